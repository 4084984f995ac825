// RUN: pyopt %s --load %S/.. --fix-drop-saturations --check-each | FileCheck %s

// The sum of two counts of 8 bits fits in 9, but not in 8.
// CHECK-LABEL: func @sum
// CHECK: %[[SUM:.*]] = fix.add
// CHECK-NEXT: %[[NARROW:.*]] = fix.saturate %[[SUM]] to 8
// CHECK-NEXT: return %[[SUM]], %[[NARROW]]
func.func @sum(%x: !fix.q<4>) -> (!fix.q<4>, !fix.q<4>) {
  %byte = fix.saturate %x to 8 : !fix.q<4>
  %sum = fix.add %byte, %byte : !fix.q<4>
  %wide = fix.saturate %sum to 9 : !fix.q<4>
  %narrow = fix.saturate %sum to 8 : !fix.q<4>
  return %wide, %narrow : !fix.q<4>, !fix.q<4>
}

// A sum that a loop carries may grow to any size.
// CHECK-LABEL: func @doubling
// CHECK: fix.saturate %{{.*}} to 10
func.func @doubling(%x: !fix.q<4>) -> !fix.q<4> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c9 = arith.constant 9 : index
  %byte = fix.saturate %x to 8 : !fix.q<4>
  %total = scf.for %i = %c0 to %c9 step %c1 iter_args(%sum = %byte) -> !fix.q<4> {
    %next = fix.add %sum, %sum : !fix.q<4>
    scf.yield %next : !fix.q<4>
  }
  %out = fix.saturate %total to 10 : !fix.q<4>
  return %out : !fix.q<4>
}

// Neither yielded tensor is equivalent to its iteration argument, so both are copied.

// RUN: pyopt %s --one-shot-bufferize="bufferize-function-boundaries allow-return-allocs-from-loops" \
// RUN:   --check-each --trials=24 | FileCheck %s
// CHECK-COUNT-2: memref.copy
// CHECK-NOT: {{memref.copy|tensor<}}

!T = tensor<4xi32>

func.func @main(%a: !T, %b: !T, %v: i32, %f: i1) -> (!T, i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %r, %q = scf.for %i = %c0 to %c3 step %c1 iter_args(%t = %a, %u = %b) -> (!T, !T) {
    %w = tensor.insert %v into %t[%i] : !T
    scf.yield %u, %w : !T, !T
  }
  %x = tensor.extract %q[%c1] : !T
  return %r, %x : !T, i32
}

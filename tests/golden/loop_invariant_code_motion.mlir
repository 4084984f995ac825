// RUN: pyopt %s --loop-invariant-code-motion --check-each | FileCheck %s

// The product leaves the loop. The quotient stays: it may divide by zero, and the loop may not run.

// CHECK:      arith.muli
// CHECK-NEXT: scf.for
// CHECK-NEXT:   arith.divsi
func.func @main(%m: memref<8xi32>, %a: i32, %b: i32, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %n step %c1 {
    %product = arith.muli %a, %a : i32
    %quotient = arith.divsi %product, %b : i32
    memref.store %quotient, %m[%i] : memref<8xi32>
  }
  return
}

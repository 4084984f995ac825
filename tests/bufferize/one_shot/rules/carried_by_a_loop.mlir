// Each iteration defines %t anew, and yields the buffer that it was given.

// RUN: pyopt %s --one-shot-bufferize=bufferize-function-boundaries \
// RUN:   --check-each --trials=24 | FileCheck %s
// CHECK-NOT: {{memref.copy|tensor<}}

!T = tensor<4xi32>

func.func @main(%a: !T, %b: !T, %v: i32, %f: i1) -> (!T, i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %x = tensor.extract %a[%c1] : !T
  %r = scf.for %i = %c0 to %c4 step %c1 iter_args(%t = %a) -> !T {
    %u = tensor.insert %v into %t[%i] : !T
    scf.yield %u : !T
  }
  return %r, %x : !T, i32
}

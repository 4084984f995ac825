// %a is defined outside the loop, so the write of one iteration comes before the read of the next.

// RUN: pyopt %s --one-shot-bufferize=bufferize-function-boundaries \
// RUN:   --check-each --trials=24 | FileCheck %s
// CHECK: memref.copy
// CHECK-NOT: {{memref.copy|tensor<}}

!T = tensor<4xi32>

func.func @main(%a: !T, %b: !T, %v: i32, %f: i1) -> (!T, i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %x = scf.for %i = %c0 to %c4 step %c1 iter_args(%sum = %v) -> i32 {
    %y = tensor.extract %a[%c0] : !T
    %u = tensor.insert %sum into %a[%c0] : !T
    %z = tensor.extract %u[%i] : !T
    %s = arith.addi %y, %z : i32
    scf.yield %s : i32
  }
  %r = tensor.cast %b : !T to !T
  return %r, %x : !T, i32
}

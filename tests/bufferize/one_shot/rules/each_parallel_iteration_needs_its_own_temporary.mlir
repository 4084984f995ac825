// The fill gets a buffer in each iteration, which is then copied into the shared output.

// RUN: pyopt %s --one-shot-bufferize=bufferize-function-boundaries \
// RUN:   --check-each --trials=24 | FileCheck %s
// CHECK: memref.copy
// CHECK-NOT: {{memref.copy|tensor<}}

!T = tensor<4xi32>

func.func @main(%a: !T, %b: !T, %v: i32, %f: i1) -> (!T, i32) {
  %c1 = arith.constant 1 : index
  %e = tensor.empty() : tensor<1xi32>
  %r = scf.forall (%i) in (4) shared_outs(%o = %a) -> !T {
    %y = tensor.extract %b[%i] : !T
    %p = linalg.fill ins(%y : i32) outs(%e : tensor<1xi32>) -> tensor<1xi32>
    scf.forall.in_parallel { tensor.parallel_insert_slice %p into %o[%i] [1] [1] : tensor<1xi32> into !T }
  }
  %x = tensor.extract %b[%c1] : !T
  return %r, %x : !T, i32
}

// Each iteration stays within the slice that it inserts.

// RUN: pyopt %s --one-shot-bufferize=bufferize-function-boundaries \
// RUN:   --check-each --trials=24 | FileCheck %s
// CHECK-NOT: {{memref.copy|tensor<}}

!T = tensor<4xi32>

func.func @main(%a: !T, %b: !T, %v: i32, %f: i1) -> (!T, i32) {
  %c1 = arith.constant 1 : index
  %r = scf.forall (%i) in (4) shared_outs(%o = %a) -> !T {
    %y = tensor.extract %o[%i] : !T
    %z = arith.addi %y, %v : i32
    %s = tensor.extract_slice %o[%i] [1] [1] : !T to tensor<1xi32>
    %p = linalg.fill ins(%z : i32) outs(%s : tensor<1xi32>) -> tensor<1xi32>
    scf.forall.in_parallel { tensor.parallel_insert_slice %p into %o[%i] [1] [1] : tensor<1xi32> into !T }
  }
  %x = tensor.extract %b[%c1] : !T
  return %r, %x : !T, i32
}

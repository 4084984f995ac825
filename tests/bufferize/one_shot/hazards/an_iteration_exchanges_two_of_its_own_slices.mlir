// Each slice is updated where it lies, so the first insertion would overwrite the source of the second.

// RUN: pyopt %s --one-shot-bufferize=bufferize-function-boundaries \
// RUN:   --convert-linalg-to-loops --check-each --trials=24 | FileCheck %s
// RUN: pyopt %s --one-shot-bufferize="bufferize-function-boundaries precise-analysis" \
// RUN:   --convert-linalg-to-loops --check-each --trials=24 | FileCheck %s
// RUN: pyopt %s --one-shot-bufferize="bufferize-function-boundaries analysis-heuristic=top-down" \
// RUN:   --convert-linalg-to-loops --check-each --trials=24 | FileCheck %s
// RUN: pyopt %s --one-shot-bufferize="bufferize-function-boundaries copy-before-write" \
// RUN:   --convert-linalg-to-loops --check-each --trials=24 | FileCheck %s
// CHECK-NOT: tensor<

!T = tensor<4xi32>

func.func @main(%a: !T, %b: !T, %v: i32, %f: i1) -> (!T, i32) {
  %c2 = arith.constant 2 : index
  %r = scf.forall (%i) in (2) shared_outs(%o = %a) -> !T {
    %j = arith.addi %i, %c2 : index
    %s = tensor.extract_slice %o[%i] [1] [1] : !T to tensor<1xi32>
    %k = tensor.extract_slice %o[%j] [1] [1] : !T to tensor<1xi32>
    %t = linalg.add ins(%s, %s : tensor<1xi32>, tensor<1xi32>) outs(%s : tensor<1xi32>) -> tensor<1xi32>
    %u = linalg.mul ins(%k, %k : tensor<1xi32>, tensor<1xi32>) outs(%k : tensor<1xi32>) -> tensor<1xi32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %t into %o[%j] [1] [1] : tensor<1xi32> into !T
      tensor.parallel_insert_slice %u into %o[%i] [1] [1] : tensor<1xi32> into !T }
  }
  return %r, %v : !T, i32
}

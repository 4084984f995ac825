// The first insertion would overwrite %t before the second has read it.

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
  %c1 = arith.constant 1 : index
  %r, %q = scf.forall (%i) in (4) shared_outs(%o = %a, %p = %b) -> (!T, !T) {
    %s = tensor.extract_slice %o[%i] [1] [1] : !T to tensor<1xi32>
    %t = tensor.extract_slice %p[%i] [1] [1] : !T to tensor<1xi32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %s into %p[%i] [1] [1] : tensor<1xi32> into !T
      tensor.parallel_insert_slice %t into %o[%i] [1] [1] : tensor<1xi32> into !T
    }
  }
  %x = tensor.extract %q[%c1] : !T
  return %r, %x : !T, i32
}

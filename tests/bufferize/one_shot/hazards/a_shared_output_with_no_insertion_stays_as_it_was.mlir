// %o is never inserted into, so the fill must not write to its buffer.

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
  %r, %q = scf.forall (%i) in (4) shared_outs(%o = %a, %p = %b) -> (!T, !T) {
    %s = tensor.extract_slice %o[%i] [1] [1] : !T to tensor<1xi32>
    %t = linalg.fill ins(%v : i32) outs(%s : tensor<1xi32>) -> tensor<1xi32>
    scf.forall.in_parallel { tensor.parallel_insert_slice %t into %p[%i] [1] [1] : tensor<1xi32> into !T }
  }
  return %r, %v : !T, i32
}

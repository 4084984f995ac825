// %s may be new, but it may also be the buffer of %e, which all iterations would share.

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
  %e = tensor.empty() : tensor<1xi32>
  %r = scf.forall (%i) in (4) shared_outs(%o = %a) -> !T {
    %y = tensor.extract %b[%i] : !T
    %s = scf.if %f -> tensor<1xi32> {
      scf.yield %e : tensor<1xi32>
    } else {
      %n = tensor.from_elements %v : tensor<1xi32>
      scf.yield %n : tensor<1xi32>
    }
    %p = linalg.fill ins(%y : i32) outs(%s : tensor<1xi32>) -> tensor<1xi32>
    scf.forall.in_parallel { tensor.parallel_insert_slice %p into %o[%i] [1] [1] : tensor<1xi32> into !T }
  }
  return %r, %v : !T, i32
}

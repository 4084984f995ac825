// The fill writes to a block argument within the loop, but that is the buffer of %e, from outside.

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
    %p = scf.execute_region -> tensor<1xi32> {
      cf.br ^next(%e : tensor<1xi32>)
    ^next(%s: tensor<1xi32>):
      %t = linalg.fill ins(%y : i32) outs(%s : tensor<1xi32>) -> tensor<1xi32>
      scf.yield %t : tensor<1xi32>
    }
    scf.forall.in_parallel { tensor.parallel_insert_slice %p into %o[%i] [1] [1] : tensor<1xi32> into !T }
  }
  return %r, %v : !T, i32
}

// Nothing reads %e or %g in the loop, but the callee reads back what it wrote. Each iteration needs its own.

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

func.func private @two_scratch(%p: !T, %q: !T, %v: i32) -> i32 {
  %c0 = arith.constant 0 : index
  %w = arith.addi %v, %v : i32
  %f = linalg.fill ins(%v : i32) outs(%p : !T) -> !T
  %g = linalg.fill ins(%w : i32) outs(%q : !T) -> !T
  %x = tensor.extract %f[%c0] : !T
  %y = tensor.extract %g[%c0] : !T
  %s = arith.subi %x, %y : i32
  return %s : i32
}

func.func @main(%a: !T, %b: !T, %v: i32, %f: i1) -> (!T, i32) {
  %e = tensor.empty() : !T
  %g = tensor.empty() : !T
  %r = scf.forall (%i) in (4) shared_outs(%o = %a) -> !T {
    %y = tensor.extract %b[%i] : !T
    %z = func.call @two_scratch(%e, %g, %y) : (!T, !T, i32) -> i32
    %p = tensor.from_elements %z : tensor<1xi32>
    scf.forall.in_parallel { tensor.parallel_insert_slice %p into %o[%i] [1] [1] : tensor<1xi32> into !T }
  }
  return %r, %v : !T, i32
}

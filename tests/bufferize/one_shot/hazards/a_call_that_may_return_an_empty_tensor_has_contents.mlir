// %p may alias %e, which has no contents. But it may also be new, so the fill must not overwrite it.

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

func.func private @either(%t: !T, %u: !T, %f: i1) -> !T {
  %e = tensor.empty() : !T
  %d = linalg.add ins(%u, %u : !T, !T) outs(%e : !T) -> !T
  %r = arith.select %f, %t, %d : !T
  return %r : !T
}

func.func @main(%a: !T, %b: !T, %v: i32, %f: i1) -> (!T, i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %e = tensor.empty() : !T
  %no = arith.constant false
  %p = call @either(%e, %a, %no) : (!T, !T, i1) -> !T
  %g = linalg.fill ins(%v : i32) outs(%e : !T) -> !T
  %r = tensor.insert %v into %p[%c0] : !T
  %x = tensor.extract %g[%c1] : !T
  return %r, %x : !T, i32
}

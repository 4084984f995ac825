// The loop works in the buffer of %e. The fill must not write there, though nothing reads its result.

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
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %e = tensor.empty() : !T
  %r = scf.for %i = %c0 to %c2 step %c1 iter_args(%t = %e) -> !T {
    %u = linalg.add ins(%a, %b : !T, !T) outs(%t : !T) -> !T
    %dead = linalg.fill ins(%v : i32) outs(%e : !T) -> !T
    scf.yield %u : !T
  }
  return %r, %v : !T, i32
}

// %e has no contents, but the callee takes its two arguments to be distinct, and reads back what it wrote to each.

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
  %x = call @two_scratch(%e, %e, %v) : (!T, !T, i32) -> i32
  return %a, %x : !T, i32
}

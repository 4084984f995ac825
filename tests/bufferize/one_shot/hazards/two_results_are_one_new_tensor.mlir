// %p and %q are one buffer, though neither aliases an operand.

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

func.func private @fresh_twice(%t: !T) -> (!T, !T) {
  %e = tensor.empty() : !T
  %d = linalg.add ins(%t, %t : !T, !T) outs(%e : !T) -> !T
  return %d, %d : !T, !T
}

func.func @main(%a: !T, %b: !T, %v: i32, %f: i1) -> (!T, i32) {
  %c1 = arith.constant 1 : index
  %p, %q = call @fresh_twice(%a) : (!T) -> (!T, !T)
  %u = tensor.insert %v into %q[%c1] : !T
  %x = tensor.extract %p[%c1] : !T
  return %u, %x : !T, i32
}

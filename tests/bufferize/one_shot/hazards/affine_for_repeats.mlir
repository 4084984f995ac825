// The multiplication reads and writes %a, which is defined outside the loop. In place, each iteration would square the
// square of the one before.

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
  %x = affine.for %i = 0 to 3 iter_args(%sum = %v) -> i32 {
    %t = linalg.mul ins(%a, %a : !T, !T) outs(%a : !T) -> !T
    %y = tensor.extract %t[%c1] : !T
    %s = arith.addi %sum, %y : i32
    affine.yield %s : i32
  }
  return %b, %x : !T, i32
}

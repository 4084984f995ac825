// The vector covers only the first row, so a new buffer needs a copy of the second.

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
  %m = tensor.expand_shape %a [[0, 1]] output_shape [2, 2] : !T into tensor<2x2xi32>
  %lanes = vector.broadcast %v : i32 to vector<2xi32>
  %w = vector.transfer_write %lanes, %m[%c0, %c0] : vector<2xi32>, tensor<2x2xi32>
  %r = tensor.collapse_shape %w [[0, 1]] : tensor<2x2xi32> into !T
  %x = tensor.extract %m[%c0, %c0] : tensor<2x2xi32>
  return %r, %x : !T, i32
}

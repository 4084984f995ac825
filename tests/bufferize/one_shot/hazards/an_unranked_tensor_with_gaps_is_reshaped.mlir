// The type of %u hides its stride, so the reshape must copy it.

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

func.func private @flattened(%u: tensor<*xi32>) -> !T {
  %c4 = arith.constant 4 : index
  %shape = tensor.from_elements %c4 : tensor<1xindex>
  %r = tensor.reshape %u(%shape) : (tensor<*xi32>, tensor<1xindex>) -> !T
  return %r : !T
}

func.func @main(%a: !T, %b: !T, %v: i32, %f: i1) -> (!T, i32) {
  %t = tensor.concat dim(0) %a, %b : (!T, !T) -> tensor<8xi32>
  %s = tensor.extract_slice %t[1] [4] [2] : tensor<8xi32> to !T
  %u = tensor.cast %s : !T to tensor<*xi32>
  %r = call @flattened(%u) : (tensor<*xi32>) -> !T
  return %r, %v : !T, i32
}

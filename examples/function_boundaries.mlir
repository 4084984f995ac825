// A callee may write to its argument, so the caller copies a tensor that it still needs: here, for the first call only.
//   pyopt examples/function_boundaries.mlir --one-shot-bufferize=bufferize-function-boundaries --explain-copies
func.func private @set_first(%t: tensor<4xf32>, %x: f32) -> tensor<4xf32> {
  %c0 = arith.constant 0 : index
  %new = tensor.insert %x into %t[%c0] : tensor<4xf32>
  return %new : tensor<4xf32>
}

func.func @main(%t: tensor<4xf32>, %x: f32, %y: f32) -> (tensor<4xf32>, tensor<4xf32>) {
  %with_x = call @set_first(%t, %x) : (tensor<4xf32>, f32) -> tensor<4xf32>
  %with_y = call @set_first(%t, %y) : (tensor<4xf32>, f32) -> tensor<4xf32>
  return %with_x, %with_y : tensor<4xf32>, tensor<4xf32>
}

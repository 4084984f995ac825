// The old tensor is read after the insert, so the insert must work on a copy.
//   pyopt examples/insert_conflict.mlir --one-shot-bufferize=bufferize-function-boundaries --explain-copies
func.func @main(%t: tensor<4xf32>, %x: f32) -> (tensor<4xf32>, f32) {
  %c1 = arith.constant 1 : index
  %new = tensor.insert %x into %t[%c1] : tensor<4xf32>
  %old = tensor.extract %t[%c1] : tensor<4xf32>
  return %new, %old : tensor<4xf32>, f32
}

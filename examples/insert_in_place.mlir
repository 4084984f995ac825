// Nothing needs the old tensor after the insert, so the insert becomes a plain store.
//   pyopt examples/insert_in_place.mlir --one-shot-bufferize=bufferize-function-boundaries
func.func @main(%t: tensor<4xf32>, %x: f32) -> (tensor<4xf32>, f32) {
  %c1 = arith.constant 1 : index
  %old = tensor.extract %t[%c1] : tensor<4xf32>
  %new = tensor.insert %x into %t[%c1] : tensor<4xf32>
  return %new, %old : tensor<4xf32>, f32
}

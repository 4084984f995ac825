// An op writes its result into its `outs` operand. With a slice as that destination, no buffer is made and none copied.
// (--bufferize-pipeline does copy the result, because a public function must return a buffer that its caller can free.)
//   pyopt examples/destination_passing.mlir --one-shot-bufferize=bufferize-function-boundaries --canonicalize
func.func @main(%a: tensor<4xf32>, %b: tensor<4xf32>, %whole: tensor<16xf32>) -> tensor<16xf32> {
  %part = tensor.extract_slice %whole[8] [4] [1] : tensor<16xf32> to tensor<4xf32>
  %sum = linalg.add ins(%a, %b : tensor<4xf32>, tensor<4xf32>) outs(%part : tensor<4xf32>) -> tensor<4xf32>
  %result = tensor.insert_slice %sum into %whole[8] [4] [1] : tensor<4xf32> into tensor<16xf32>
  return %result : tensor<16xf32>
}

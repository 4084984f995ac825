// The op of a plugin bufferizes in place: the sums go straight into the second half of %whole.
//   pyopt examples/custom_dialect.mlir --load examples/custom_dialect.py --one-shot-bufferize=bufferize-function-boundaries --check-each
func.func @main(%x: tensor<4xf32>, %whole: tensor<8xf32>) -> tensor<8xf32> {
  %half = tensor.extract_slice %whole[4] [4] [1] : tensor<8xf32> to tensor<4xf32>
  %sums = toy.running_sum %x into %half : tensor<4xf32>, tensor<4xf32> -> tensor<4xf32>
  %result = tensor.insert_slice %sums into %whole[4] [4] [1] : tensor<4xf32> into tensor<8xf32>
  return %result : tensor<8xf32>
}

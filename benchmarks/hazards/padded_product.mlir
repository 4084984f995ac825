// No side of this product is a multiple of the matrix instruction's, so every tile is padded.
func.func @main(%a: tensor<70x37xf16>, %b: tensor<37x21xf16>, %c: tensor<70x21xf32>) -> tensor<70x21xf32> {
  %sum = linalg.matmul ins(%a, %b : tensor<70x37xf16>, tensor<37x21xf16>) outs(%c : tensor<70x21xf32>) -> tensor<70x21xf32>
  return %sum : tensor<70x21xf32>
}

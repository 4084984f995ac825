// Kernels compute these with no library: polynomials in f32, series in f64, and wide integers for large angles.
func.func @main(%x: tensor<64xf32>, %y: tensor<64xf64>) -> (tensor<64xf32>, tensor<64xf64>, tensor<64xf64>) {
  %exp = math.exp %x : tensor<64xf32>
  %erf = math.erf %exp : tensor<64xf32>
  %atan = math.atan %y : tensor<64xf64>
  %huge = arith.constant dense<1.0e200> : tensor<64xf64>
  %angles = arith.mulf %y, %huge : tensor<64xf64>
  %sin = math.sin %angles : tensor<64xf64>
  return %erf, %atan, %sin : tensor<64xf32>, tensor<64xf64>, tensor<64xf64>
}

// A matrix product is cut into tiles. The whole ones become a vector.contract of 6x16, and the ragged edge one of 2x16.
//   pyopt examples/scheduled_matmul.mlir --bufferize-pipeline --linalg-tile=tile-sizes=6,16 --scf-for-loop-peeling --canonicalize --linalg-vectorize-tiles --check-each
func.func @main(%a: tensor<20x64xf32>, %b: tensor<64x48xf32>) -> tensor<20x48xf32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<20x48xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<20x48xf32>) -> tensor<20x48xf32>
  %c = linalg.matmul ins(%a, %b : tensor<20x64xf32>, tensor<64x48xf32>) outs(%zeros : tensor<20x48xf32>) -> tensor<20x48xf32>
  return %c : tensor<20x48xf32>
}

// Two dense layers with a ReLU between them. The hidden layer goes into an arena, and every pass is checked.
//   pyopt examples/mlp.mlir --bufferize-pipeline --plan-memory --check-each
#each = affine_map<(i, j) -> (i, j)>
#column = affine_map<(i, j) -> (j)>
func.func @main(%x: tensor<2x8xf32>, %w1: tensor<8x8xf32>, %bias: tensor<8xf32>, %w2: tensor<8x3xf32>) -> tensor<2x3xf32> {
  %zero = arith.constant 0.0 : f32
  %wide = tensor.empty() : tensor<2x8xf32>
  %wide_zeros = linalg.fill ins(%zero : f32) outs(%wide : tensor<2x8xf32>) -> tensor<2x8xf32>
  %product = linalg.matmul ins(%x, %w1 : tensor<2x8xf32>, tensor<8x8xf32>) outs(%wide_zeros : tensor<2x8xf32>) -> tensor<2x8xf32>
  %hidden = linalg.generic {indexing_maps = [#each, #column, #each], iterator_types = ["parallel", "parallel"]}
      ins(%product, %bias : tensor<2x8xf32>, tensor<8xf32>) outs(%product : tensor<2x8xf32>) {
  ^bb0(%p: f32, %b: f32, %unused: f32):
    %sum = arith.addf %p, %b : f32
    %relu = arith.maximumf %sum, %zero : f32
    linalg.yield %relu : f32
  } -> tensor<2x8xf32>
  %narrow = tensor.empty() : tensor<2x3xf32>
  %narrow_zeros = linalg.fill ins(%zero : f32) outs(%narrow : tensor<2x3xf32>) -> tensor<2x3xf32>
  %y = linalg.matmul ins(%hidden, %w2 : tensor<2x8xf32>, tensor<8x3xf32>) outs(%narrow_zeros : tensor<2x3xf32>) -> tensor<2x3xf32>
  return %y : tensor<2x3xf32>
}

// mlir-opt --one-shot-bufferize='bufferize-function-boundaries allow-return-allocs-from-loops'
func.func @main(%t: tensor<2x2xi32>, %x: i32) -> (tensor<2x2xi32>, tensor<2x2xi32>) {
  %diagonal = linalg.generic {indexing_maps = [affine_map<(i) -> (0, i)>, affine_map<(i) -> (i, i)>], iterator_types = ["parallel"]}
      ins(%t : tensor<2x2xi32>) outs(%t : tensor<2x2xi32>) {
  ^bb0(%in: i32, %out: i32):
    linalg.yield %x : i32
  } -> tensor<2x2xi32>
  return %t, %diagonal : tensor<2x2xi32>, tensor<2x2xi32>
}

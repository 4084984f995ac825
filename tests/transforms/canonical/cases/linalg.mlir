// folds: linalg.index linalg.transpose
// applies: erase_empty_nest unpack_packed
func.func @main(%t: tensor<1xindex>, %a: tensor<2x0xi32>, %b: tensor<2xi32>, %c: tensor<4xi32>, %e: tensor<2x2xi32>)
    -> (tensor<1xindex>, tensor<2x2xi32>, tensor<2xi32>, tensor<4xi32>) {
  %places = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]} outs(%t : tensor<1xindex>) {
  ^bb0(%out: index):
    %i = linalg.index 0 : index
    linalg.yield %i : index
  } -> tensor<1xindex>
  %ones = arith.constant dense<1> : tensor<2x2xi32>
  %turned = linalg.transpose ins(%ones : tensor<2x2xi32>) outs(%e : tensor<2x2xi32>) permutation = [1, 0]
  %sums = linalg.reduce { arith.addi } ins(%a : tensor<2x0xi32>) outs(%b : tensor<2xi32>) dimensions = [1]
  %packed = linalg.pack %c inner_dims_pos = [0] inner_tiles = [2] into %e : tensor<4xi32> -> tensor<2x2xi32>
  %plain = linalg.unpack %packed inner_dims_pos = [0] inner_tiles = [2] into %c : tensor<2x2xi32> -> tensor<4xi32>
  return %places, %turned, %sums, %plain : tensor<1xindex>, tensor<2x2xi32>, tensor<2xi32>, tensor<4xi32>
}
// -----
// applies: join_transposes join_broadcasts rearrange_fill erase_identity
func.func @main(%t: tensor<2x2x2xi32>, %e: tensor<2x2x2xi32>, %v: tensor<2xi32>, %m: tensor<2x2xi32>, %x: i32)
    -> (tensor<2x2x2xi32>, tensor<2x2x2xi32>, tensor<2x2x2xi32>, tensor<2x2x2xi32>) {
  %a = linalg.transpose ins(%t : tensor<2x2x2xi32>) outs(%e : tensor<2x2x2xi32>) permutation = [1, 2, 0]
  %b = linalg.transpose ins(%a : tensor<2x2x2xi32>) outs(%e : tensor<2x2x2xi32>) permutation = [0, 2, 1]
  %same = linalg.transpose ins(%a : tensor<2x2x2xi32>) outs(%e : tensor<2x2x2xi32>) permutation = [2, 0, 1]
  %c = linalg.broadcast ins(%v : tensor<2xi32>) outs(%m : tensor<2x2xi32>) dimensions = [1]
  %d = linalg.broadcast ins(%c : tensor<2x2xi32>) outs(%e : tensor<2x2x2xi32>) dimensions = [0]
  %filled = linalg.fill ins(%x : i32) outs(%m : tensor<2x2xi32>) -> tensor<2x2xi32>
  %f = linalg.broadcast ins(%filled : tensor<2x2xi32>) outs(%e : tensor<2x2x2xi32>) dimensions = [1]
  return %b, %same, %d, %f : tensor<2x2x2xi32>, tensor<2x2x2xi32>, tensor<2x2x2xi32>, tensor<2x2x2xi32>
}
// -----
// applies: absorb_casts erase_identity
// keeps: linalg.generic
func.func @main(%a: memref<2x2xi32>, %b: memref<2x2xi32>, %c: memref<2x2xi32>) {
  %loose = memref.cast %a : memref<2x2xi32> to memref<?x?xi32, strided<[?, ?], offset: ?>>
  linalg.copy ins(%loose : memref<?x?xi32, strided<[?, ?], offset: ?>>) outs(%a : memref<2x2xi32>)
  linalg.matmul ins(%loose, %a : memref<?x?xi32, strided<[?, ?], offset: ?>>, memref<2x2xi32>) outs(%b : memref<2x2xi32>)
  linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}
      ins(%b : memref<2x2xi32>) outs(%c : memref<2x2xi32>) {
  ^bb0(%in: i32, %out: i32):
    linalg.yield %in : i32
  }
  return
}
// -----
// keeps: linalg.unpack
func.func @main(%a: tensor<?xi32>) -> tensor<?xi32> {
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %tiles = tensor.empty(%c2) : tensor<?x2xi32>
  %packed = linalg.pack %a inner_dims_pos = [0] inner_tiles = [2] into %tiles : tensor<?xi32> -> tensor<?x2xi32>
  %shorter = tensor.empty(%c3) : tensor<?xi32>
  %plain = linalg.unpack %packed inner_dims_pos = [0] inner_tiles = [2] into %shorter : tensor<?x2xi32> -> tensor<?xi32>
  return %plain : tensor<?xi32>
}
// -----
// applies: pack_fill
func.func @main(%x: i32) -> tensor<2x2xi32> {
  %empty = tensor.empty() : tensor<3xi32>
  %filled = linalg.fill ins(%x : i32) outs(%empty : tensor<3xi32>) -> tensor<3xi32>
  %tiles = tensor.empty() : tensor<2x2xi32>
  %packed = linalg.pack %filled padding_value(%x : i32) inner_dims_pos = [0] inner_tiles = [2] into %tiles : tensor<3xi32> -> tensor<2x2xi32>
  return %packed : tensor<2x2xi32>
}

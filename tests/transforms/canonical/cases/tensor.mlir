// folds: tensor.dim tensor.rank tensor.extract tensor.from_elements tensor.splat tensor.extract_slice tensor.cast
// folds: tensor.collapse_shape tensor.expand_shape tensor.reshape
func.func @main(%n: index) -> (index, index, i32, index, tensor<2xi32>, tensor<2x3xi32>, tensor<6x1xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %seven = arith.constant 7 : i32
  %empty = tensor.empty(%n) : tensor<3x?xi32>
  %size = tensor.dim %empty, %c1 : tensor<3x?xi32>
  %rank = tensor.rank %empty : tensor<3x?xi32>
  %table = arith.constant dense<[[1, 2], [3, 4], [5, 6]]> : tensor<3x2xi32>
  %three = tensor.extract %table[%c1, %c0] : tensor<3x2xi32>
  %pair = tensor.from_elements %c0, %n : tensor<2xindex>
  %second = tensor.extract %pair[%c1] : tensor<2xindex>
  %sevens = tensor.splat %seven : tensor<5xi32>
  %few = tensor.extract_slice %sevens[%n] [2] [1] : tensor<5xi32> to tensor<2xi32>
  %same = tensor.cast %table : tensor<3x2xi32> to tensor<3x2xi32>
  %flat = tensor.collapse_shape %same [[0, 1]] : tensor<3x2xi32> into tensor<6xi32>
  %wide = tensor.expand_shape %flat [[0, 1]] output_shape [2, 3] : tensor<6xi32> into tensor<2x3xi32>
  %c6 = arith.constant 6 : index
  %shape = tensor.from_elements %c6, %c1 : tensor<2xindex>
  %tall = tensor.reshape %wide(%shape) : (tensor<2x3xi32>, tensor<2xindex>) -> tensor<6x1xi32>
  return %size, %rank, %three, %second, %few, %wide, %tall : index, index, i32, index, tensor<2xi32>, tensor<2x3xi32>, tensor<6x1xi32>
}
// -----
// applies: extract_inserted extract_from_splat extract_from_fill extract_through_cast insert_extracted extract_generated
func.func @main(%t: tensor<4xi32>, %i: index, %j: index, %x: i32) -> (i32, i32, i32, i32, tensor<4xi32>, index) {
  %u = tensor.insert %x into %t[%i] : tensor<4xi32>
  %a = tensor.extract %u[%i] : tensor<4xi32>
  %elsewhere = tensor.extract %u[%j] : tensor<4xi32>
  %splat = tensor.splat %a : tensor<4xi32>
  %b = tensor.extract %splat[%j] : tensor<4xi32>
  %filled = linalg.fill ins(%x : i32) outs(%t : tensor<4xi32>) -> tensor<4xi32>
  %c = tensor.extract %filled[%j] : tensor<4xi32>
  %loose = tensor.cast %t : tensor<4xi32> to tensor<?xi32>
  %d = tensor.extract %loose[%j] : tensor<?xi32>
  %same = tensor.insert %d into %t[%j] : tensor<4xi32>
  %squares = tensor.generate {
  ^bb0(%k: index):
    %square = arith.muli %k, %k : index
    tensor.yield %square : index
  } : tensor<4xindex>
  %e = tensor.extract %squares[%i] : tensor<4xindex>
  return %elsewhere, %b, %c, %d, %same, %e : i32, i32, i32, i32, tensor<4xi32>, index
}
// -----
// applies: extract_inserted_slice insert_extracted_slice insert_over_slice insert_empty_slice insert_everything
func.func @main(%t: tensor<6xi32>, %p: tensor<2xi32>, %q: tensor<2xi32>, %none: tensor<0xi32>, %i: index)
    -> (tensor<2xi32>, tensor<2xi32>, tensor<6xi32>, tensor<6xi32>, tensor<2xi32>) {
  %u = tensor.insert_slice %p into %t[%i] [2] [1] : tensor<2xi32> into tensor<6xi32>
  %a = tensor.extract_slice %u[%i] [2] [1] : tensor<6xi32> to tensor<2xi32>
  %strided = tensor.extract_slice %u[%i] [2] [2] : tensor<6xi32> to tensor<2xi32>
  %b = tensor.insert_slice %q into %u[%i] [2] [1] : tensor<2xi32> into tensor<6xi32>
  %part = tensor.extract_slice %t[%i] [2] [1] : tensor<6xi32> to tensor<2xi32>
  %same = tensor.insert_slice %part into %t[%i] [2] [1] : tensor<2xi32> into tensor<6xi32>
  %c = tensor.insert_slice %none into %same[%i] [0] [1] : tensor<0xi32> into tensor<6xi32>
  %d = tensor.insert_slice %p into %q[0] [2] [1] : tensor<2xi32> into tensor<2xi32>
  return %a, %strided, %b, %c, %d : tensor<2xi32>, tensor<2xi32>, tensor<6xi32>, tensor<6xi32>, tensor<2xi32>
}
// -----
// applies: static_extract_slice static_insert_slice static_pad static_sizes static_expand_shape
// applies: collapse_before_cast cast_empty dim_of_destination
func.func @main(%t: tensor<4x4xi32>, %x: i32, %n: index) -> (tensor<?x?xi32>, tensor<?x2xi32>, tensor<?xi32>, index, tensor<?xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c8 = arith.constant 8 : index
  %loose = tensor.cast %t : tensor<4x4xi32> to tensor<?x?xi32>
  %row = tensor.extract_slice %loose[%c1, 0] [1, %c2] [1, %c2] : tensor<?x?xi32> to tensor<?xi32>
  %padded = tensor.pad %row low[%c1] high[%c1] {
  ^bb0(%i: index):
    tensor.yield %x : i32
  } : tensor<?xi32> to tensor<?xi32>
  %size = tensor.dim %padded, %c0 : tensor<?xi32>
  %updated = tensor.insert_slice %padded into %loose[0, %c2] [%size, 1] [1, 1] : tensor<?xi32> into tensor<?x?xi32>
  %flat = tensor.collapse_shape %updated [[0, 1]] : tensor<?x?xi32> into tensor<?xi32>
  %pairs = tensor.expand_shape %flat [[0, 1]] output_shape [%c8, 2] : tensor<?xi32> into tensor<?x2xi32>
  %splat = tensor.splat %x[%c2] : tensor<?xi32>
  %empty = tensor.empty(%n) : tensor<?xi32>
  %exact = tensor.cast %empty : tensor<?xi32> to tensor<2xi32>
  %two = linalg.fill ins(%x : i32) outs(%exact : tensor<2xi32>) -> tensor<2xi32>
  %filled = linalg.fill ins(%x : i32) outs(%empty : tensor<?xi32>) -> tensor<?xi32>
  %count = tensor.dim %filled, %c0 : tensor<?xi32>
  %sum = linalg.add ins(%two, %splat : tensor<2xi32>, tensor<?xi32>) outs(%splat : tensor<?xi32>) -> tensor<?xi32>
  return %updated, %pairs, %sum, %count, %filled : tensor<?x?xi32>, tensor<?x2xi32>, tensor<?xi32>, index, tensor<?xi32>
}
// -----
// applies: concat_one pad_nothing tensor_bitcast_twice tensor_bitcast_to_same reshape_twice reshape_to_same
func.func @main(%t: tensor<4xi32>, %x: i32) -> tensor<4xi32> {
  %a = tensor.concat dim(0) %t : (tensor<4xi32>) -> tensor<4xi32>
  %b = tensor.pad %a low[0] high[0] {
  ^bb0(%i: index):
    tensor.yield %x : i32
  } : tensor<4xi32> to tensor<4xi32>
  %c = tensor.bitcast %b : tensor<4xi32> to tensor<4xf32>
  %d = tensor.bitcast %c : tensor<4xf32> to tensor<4xi32>
  %square = arith.constant dense<2> : tensor<2xindex>
  %line = arith.constant dense<4> : tensor<1xindex>
  %e = tensor.reshape %d(%square) : (tensor<4xi32>, tensor<2xindex>) -> tensor<2x2xi32>
  %f = tensor.reshape %e(%line) : (tensor<2x2xi32>, tensor<1xindex>) -> tensor<4xi32>
  return %f : tensor<4xi32>
}
// -----
// applies: join_reshapes
func.func @main(%t: tensor<?x2x3xi32>, %u: tensor<1x6x1xi32>, %n: index) -> (tensor<?xi32>, tensor<?x2x3xi32>, tensor<1x2x3x1xi32>) {
  %c0 = arith.constant 0 : index
  %size = tensor.dim %t, %c0 : tensor<?x2x3xi32>
  %rows = tensor.collapse_shape %t [[0, 1], [2]] : tensor<?x2x3xi32> into tensor<?x3xi32>
  %flat = tensor.collapse_shape %rows [[0, 1]] : tensor<?x3xi32> into tensor<?xi32>
  %wide = tensor.expand_shape %flat [[0, 1]] output_shape [%size, 6] : tensor<?xi32> into tensor<?x6xi32>
  %again = tensor.expand_shape %wide [[0], [1, 2]] output_shape [%size, 2, 3] : tensor<?x6xi32> into tensor<?x2x3xi32>
  %six = tensor.collapse_shape %u [[0, 1, 2]] : tensor<1x6x1xi32> into tensor<6xi32>
  %split = tensor.expand_shape %six [[0, 1, 2, 3]] output_shape [1, 2, 3, 1] : tensor<6xi32> into tensor<1x2x3x1xi32>
  return %flat, %again, %split : tensor<?xi32>, tensor<?x2x3xi32>, tensor<1x2x3x1xi32>
}
// -----
// Two dynamic sizes need not be split as they were joined.
// keeps: tensor.collapse_shape tensor.expand_shape
func.func @main(%t: tensor<?x?xi32>, %n: index) -> tensor<?x?xi32> {
  %c16 = arith.constant 16 : index
  %m = arith.divui %c16, %n : index
  %flat = tensor.collapse_shape %t [[0, 1]] : tensor<?x?xi32> into tensor<?xi32>
  %other = tensor.expand_shape %flat [[0, 1]] output_shape [%n, %m] : tensor<?xi32> into tensor<?x?xi32>
  return %other : tensor<?x?xi32>
}
// -----
// folds: tensor.gather
func.func @main() -> tensor<2x3xi32> {
  %sevens = arith.constant dense<7> : tensor<4x3xi32>
  %rows = arith.constant dense<[[3], [0]]> : tensor<2x1xindex>
  %0 = tensor.gather %sevens[%rows] gather_dims([0]) : (tensor<4x3xi32>, tensor<2x1xindex>) -> tensor<2x3xi32>
  return %0 : tensor<2x3xi32>
}
// -----
// applies: cast_of_signs
func.func @main(%x: tensor<4xi8>) -> tensor<4xui8> {
  %0 = builtin.unrealized_conversion_cast %x : tensor<4xi8> to tensor<4xui8>
  return %0 : tensor<4xui8>
}

// What JAX and torch-mlir seldom or never print. The interpreter and the lowering share nothing, and must agree.
func.func @batch_norms(%x: tensor<2x3x4xf32>, %scale: tensor<3xf32>, %offset: tensor<3xf32>) -> (tensor<2x3x4xf32>, tensor<2x3x4xf32>, tensor<3xf32>, tensor<3xf32>) {
  %y, %mean, %variance = "stablehlo.batch_norm_training"(%x, %scale, %offset) {epsilon = 0.001 : f32, feature_index = 1 : i64} : (tensor<2x3x4xf32>, tensor<3xf32>, tensor<3xf32>) -> (tensor<2x3x4xf32>, tensor<3xf32>, tensor<3xf32>)
  %z = "stablehlo.batch_norm_inference"(%y, %scale, %offset, %mean, %variance) {epsilon = 0.001 : f32, feature_index = 1 : i64} : (tensor<2x3x4xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>) -> tensor<2x3x4xf32>
  %g:3 = "stablehlo.batch_norm_grad"(%x, %scale, %mean, %variance, %z) {epsilon = 0.001 : f32, feature_index = 1 : i64} : (tensor<2x3x4xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<2x3x4xf32>) -> (tensor<2x3x4xf32>, tensor<3xf32>, tensor<3xf32>)
  return %z, %g#0, %g#1, %g#2 : tensor<2x3x4xf32>, tensor<2x3x4xf32>, tensor<3xf32>, tensor<3xf32>
}
// -----
func.func @matrices(%x: tensor<3x3xf64>, %v: tensor<3xf64>) -> (tensor<3x3xf64>, tensor<2x3xf64>) {
  %square = stablehlo.dot_general %x, %x, contracting_dims = [1] x [1], precision = [HIGH, DEFAULT] : (tensor<3x3xf64>, tensor<3x3xf64>) -> tensor<3x3xf64>
  %upper = stablehlo.cholesky %square : tensor<3x3xf64>
  %0 = "stablehlo.triangular_solve"(%upper, %x) {left_side = false, lower = false, transpose_a = #stablehlo<transpose TRANSPOSE>, unit_diagonal = false} : (tensor<3x3xf64>, tensor<3x3xf64>) -> tensor<3x3xf64>
  %1 = stablehlo.dot %upper, %v : (tensor<3x3xf64>, tensor<3xf64>) -> tensor<3xf64>
  %2 = stablehlo.broadcast %1, sizes = [2] : (tensor<3xf64>) -> tensor<2x3xf64>
  return %0, %2 : tensor<3x3xf64>, tensor<2x3xf64>
}
// -----
func.func @regions(%x: tensor<2x5xi32>, %flag: tensor<i1>) -> (tensor<2x5xi32>, tensor<2xi64>, tensor<ui32>) {
  %token = stablehlo.create_token : !stablehlo.token
  %later = stablehlo.after_all %token, %token : !stablehlo.token
  %pair = stablehlo.tuple %x, %flag : tuple<tensor<2x5xi32>, tensor<i1>>
  %y = stablehlo.get_tuple_element %pair[0] : (tuple<tensor<2x5xi32>, tensor<i1>>) -> tensor<2x5xi32>
  %0 = "stablehlo.map"(%x, %y) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %c = "stablehlo.if"(%flag) ({
      %p = stablehlo.power %a, %b : tensor<i32>
      stablehlo.return %p : tensor<i32>
    }, {
      stablehlo.return %b : tensor<i32>
    }) : (tensor<i1>) -> tensor<i32>
    stablehlo.return %c : tensor<i32>
  }) {dimensions = array<i64: 0, 1>} : (tensor<2x5xi32>, tensor<2x5xi32>) -> tensor<2x5xi32>
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %1 = stablehlo.reduce(%0 init: %zero) applies stablehlo.add across dimensions = [1] : (tensor<2x5xi32>, tensor<i32>) -> tensor<2xi64>
  %id = stablehlo.replica_id : tensor<ui32>
  return %0, %1, %id : tensor<2x5xi32>, tensor<2xi64>, tensor<ui32>
}
// -----
func.func @dynamic(%x: tensor<1x?x2xf32>, %w: tensor<2x2x4xf32>) -> (tensor<?x?x?xf32>, tensor<?xi32>) {
  %padding = stablehlo.constant dense<[[2, -1]]> : tensor<1x2xi64>
  %0 = "stablehlo.dynamic_conv"(%x, %w, %padding) {batch_group_count = 1 : i64, dimension_numbers = #stablehlo.conv<[b, 0, f]x[0, i, o]->[b, 0, f]>, feature_group_count = 1 : i64, window_reversal = array<i1: true>} : (tensor<1x?x2xf32>, tensor<2x2x4xf32>, tensor<1x2xi64>) -> tensor<1x?x4xf32>
  %n = stablehlo.get_dimension_size %0, dim = 1 : (tensor<1x?x4xf32>) -> tensor<i32>
  %size = stablehlo.reshape %n : (tensor<i32>) -> tensor<1xi32>
  %two = stablehlo.constant dense<[0, -1]> : tensor<2xi32>
  %low = stablehlo.concatenate %size, %two, dim = 0 : (tensor<1xi32>, tensor<2xi32>) -> tensor<3xi32>
  %ones = stablehlo.constant dense<1> : tensor<3xi32>
  %fill = stablehlo.constant dense<7.0> : tensor<f32>
  %1 = stablehlo.dynamic_pad %0, %fill, %low, %ones, %ones : (tensor<1x?x4xf32>, tensor<f32>, tensor<3xi32>, tensor<3xi32>, tensor<3xi32>) -> tensor<?x?x?xf32>
  %2 = stablehlo.dynamic_iota %size, dim = 0 : (tensor<1xi32>) -> tensor<?xi32>
  return %1, %2 : tensor<?x?x?xf32>, tensor<?xi32>
}
// -----
sdy.mesh @mesh = <["data"=1]>
func.func @special(%x: tensor<8xf32> {sdy.sharding = #sdy.sharding<@mesh, [{"data"}]>}, %i: tensor<8xui8>) -> (tensor<8xf32>, tensor<8xf32>, tensor<8xi1>, tensor<8xui8>) {
  %y = sdy.sharding_constraint %x <@mesh, [{"data"}]> : tensor<8xf32>
  %0 = chlo.erf_inv %y : tensor<8xf32> -> tensor<8xf32>
  %1 = stablehlo.logistic %y : tensor<8xf32>
  %2 = chlo.is_neg_inf %0 : tensor<8xf32> -> tensor<8xi1>
  %3 = chlo.mulhi %i, %i : tensor<8xui8>, tensor<8xui8> -> tensor<8xui8>
  return %0, %1, %2, %3 : tensor<8xf32>, tensor<8xf32>, tensor<8xi1>, tensor<8xui8>
}
// -----
func.func @scan_and_top(%x: tensor<2x?xi32>, %start: tensor<2xi32>) -> (tensor<2x?xi32>, tensor<2xi32>, tensor<2x2xi32>, tensor<2x2xi32>) {
  %0:2 = tm_tensor.scan dimension(1) inclusive(false) ins(%x : tensor<2x?xi32>) outs(%x, %start : tensor<2x?xi32>, tensor<2xi32>) {
  ^bb0(%a: i32, %b: i32):
    %c = arith.subi %a, %b : i32
    tm_tensor.yield %c : i32
  } -> tensor<2x?xi32>, tensor<2xi32>
  %least = arith.constant dense<-99> : tensor<2x2xi32>
  %1:2 = tm_tensor.topk dimension(1) ins(%x : tensor<2x?xi32>) outs(%least, %least : tensor<2x2xi32>, tensor<2x2xi32>) {
  ^bb0(%a: i32, %b: i32):
    %c = arith.cmpi sgt, %a, %b : i32
    tm_tensor.yield %c : i1
  } -> tensor<2x2xi32>, tensor<2x2xi32>
  return %0#0, %0#1, %1#0, %1#1 : tensor<2x?xi32>, tensor<2xi32>, tensor<2x2xi32>, tensor<2x2xi32>
}
// -----
func.func @attention(%q: tensor<2x3x4xf32>, %k: tensor<2x2x4xf32>, %v: tensor<2x2x5xf32>, %mask: tensor<2x3x2xi1>) -> tensor<2x3x5xf32> {
  %empty = tensor.empty() : tensor<2x3x5xf32>
  %0 = tm_tensor.attention ins(%q, %k, %v, %mask : tensor<2x3x4xf32>, tensor<2x2x4xf32>, tensor<2x2x5xf32>, tensor<2x3x2xi1>) outs(%empty : tensor<2x3x5xf32>) -> tensor<2x3x5xf32>
  return %0 : tensor<2x3x5xf32>
}
// -----
func.func @unsigned_cast(%x: tensor<8xi8>) -> tensor<8xui8> {
  %0 = stablehlo.not %x : tensor<8xi8>
  %1 = builtin.unrealized_conversion_cast %0 : tensor<8xi8> to tensor<8xui8>
  return %1 : tensor<8xui8>
}

// Each function is run as it is, after pyopt's lowering, and after MLIR's.
func.func @floats(%a: tensor<2x3xf32>, %b: tensor<1x3xf32>) -> (tensor<2x3xf32>, tensor<2x3xf32>, tensor<2x3xi8>, tensor<2x3xi1>) {
  %shift = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %0 = tosa.mul %a, %b, %shift : (tensor<2x3xf32>, tensor<1x3xf32>, tensor<1xi8>) -> tensor<2x3xf32>
  %1 = tosa.sigmoid %0 : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %2 = tosa.reciprocal %1 : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %3 = tosa.negate %2, %zero, %zero : (tensor<2x3xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<2x3xf32>
  %4 = tosa.log %a : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %5 = tosa.maximum %4, %b {nan_mode = IGNORE} : (tensor<2x3xf32>, tensor<1x3xf32>) -> tensor<2x3xf32>
  %6 = tosa.clamp %5 {max_val = 0.5 : f32, min_val = -0.25 : f32} : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %7 = tosa.cast %3 : (tensor<2x3xf32>) -> tensor<2x3xi8>
  %8 = tosa.greater_equal %a, %b : (tensor<2x3xf32>, tensor<1x3xf32>) -> tensor<2x3xi1>
  %9 = tosa.select %8, %6, %b : (tensor<2x3xi1>, tensor<2x3xf32>, tensor<1x3xf32>) -> tensor<2x3xf32>
  return %3, %9, %7, %8 : tensor<2x3xf32>, tensor<2x3xf32>, tensor<2x3xi8>, tensor<2x3xi1>
}
// -----
func.func @dynamic_broadcast(%a: tensor<?x?xf32>, %b: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %0 = tosa.reduce_sum %a {axis = 0 : i32} : (tensor<?x?xf32>) -> tensor<1x?xf32>
  %1 = tensor.cast %0 : tensor<1x?xf32> to tensor<?x?xf32>
  %2 = tosa.sub %1, %b : (tensor<?x?xf32>, tensor<?x3xf32>) -> tensor<?x3xf32>
  return %2 : tensor<?x3xf32>
}
// -----
func.func @integers(%a: tensor<8xi32>) -> (tensor<8xi32>, tensor<8xi32>, tensor<8xi32>) {
  %shift = "tosa.const"() <{values = dense<2> : tensor<1xi8>}> : () -> tensor<1xi8>
  %b = "tosa.const"() <{values = dense<[1, 2, 3, 1, 2, 3, 1, 5]> : tensor<8xi32>}> : () -> tensor<8xi32>
  %0 = tosa.mul %a, %b, %shift : (tensor<8xi32>, tensor<8xi32>, tensor<1xi8>) -> tensor<8xi32>
  %1 = tosa.arithmetic_right_shift %a, %b {round = true} : (tensor<8xi32>, tensor<8xi32>) -> tensor<8xi32>
  %2 = tosa.intdiv %a, %b : (tensor<8xi32>, tensor<8xi32>) -> tensor<8xi32>
  %3 = tosa.logical_right_shift %2, %b : (tensor<8xi32>, tensor<8xi32>) -> tensor<8xi32>
  %4 = tosa.clz %3 : (tensor<8xi32>) -> tensor<8xi32>
  return %0, %1, %4 : tensor<8xi32>, tensor<8xi32>, tensor<8xi32>
}
// -----
func.func @quantized(%x: tensor<1x5x6x2xi8>, %w: tensor<3x2x2x2xi8>, %bias: tensor<3xi32>) -> (tensor<1x3x5x3xi8>, tensor<1x3x5x3xi8>) {
  %three = "tosa.const"() <{values = dense<3> : tensor<1xi8>}> : () -> tensor<1xi8>
  %less = "tosa.const"() <{values = dense<-2> : tensor<1xi8>}> : () -> tensor<1xi8>
  %zero = "tosa.const"() <{values = dense<0> : tensor<1xi32>}> : () -> tensor<1xi32>
  %multiplier = "tosa.const"() <{values = dense<[1073741824, 1518500250, 2000000000]> : tensor<3xi32>}> : () -> tensor<3xi32>
  %shift = "tosa.const"() <{values = dense<[31, 36, 38]> : tensor<3xi8>}> : () -> tensor<3xi8>
  %0 = tosa.conv2d %x, %w, %bias, %three, %less {acc_type = i32, dilation = array<i64: 1, 2>, pad = array<i64: 1, 0, 0, 1>, stride = array<i64: 2, 1>} : (tensor<1x5x6x2xi8>, tensor<3x2x2x2xi8>, tensor<3xi32>, tensor<1xi8>, tensor<1xi8>) -> tensor<1x3x5x3xi32>
  %1 = tosa.rescale %0, %multiplier, %shift, %zero, %three {input_unsigned = false, output_unsigned = false, per_channel = true, rounding_mode = DOUBLE_ROUND, scale32 = true} : (tensor<1x3x5x3xi32>, tensor<3xi32>, tensor<3xi8>, tensor<1xi32>, tensor<1xi8>) -> tensor<1x3x5x3xi8>
  %2 = tosa.avg_pool2d %1, %three, %less {acc_type = i32, kernel = array<i64: 3, 2>, pad = array<i64: 1, 1, 1, 0>, stride = array<i64: 1, 1>} : (tensor<1x3x5x3xi8>, tensor<1xi8>, tensor<1xi8>) -> tensor<1x3x5x3xi8>
  %3 = tosa.negate %2, %three, %less : (tensor<1x3x5x3xi8>, tensor<1xi8>, tensor<1xi8>) -> tensor<1x3x5x3xi8>
  return %1, %3 : tensor<1x3x5x3xi8>, tensor<1x3x5x3xi8>
}
// -----
func.func @tables(%a: tensor<9xi8>, %s: tensor<256xi8>, %b: tensor<9xi16>, %t: tensor<513xi16>) -> (tensor<9xi8>, tensor<9xi32>) {
  %0 = tosa.table %a, %s : (tensor<9xi8>, tensor<256xi8>) -> tensor<9xi8>
  %1 = tosa.table %b, %t : (tensor<9xi16>, tensor<513xi16>) -> tensor<9xi32>
  return %0, %1 : tensor<9xi8>, tensor<9xi32>
}
// -----
func.func @windows(%x: tensor<2x5x4x3xf32>, %w: tensor<2x3x3x2xf32>, %bias: tensor<6xf32>, %t: tensor<6x2x3x3xf32>) -> (tensor<2x2x2x6xf32>, tensor<2x11x6x6xf32>) {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %0 = tosa.depthwise_conv2d %x, %w, %bias, %zero, %zero {acc_type = f32, dilation = array<i64: 1, 1>, pad = array<i64: 0, 0, 1, 1>, stride = array<i64: 1, 1>} : (tensor<2x5x4x3xf32>, tensor<2x3x3x2xf32>, tensor<6xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<2x4x4x6xf32>
  %1 = tosa.max_pool2d %0 {kernel = array<i64: 3, 2>, pad = array<i64: 1, 0, 0, 0>, stride = array<i64: 2, 2>} : (tensor<2x4x4x6xf32>) -> tensor<2x2x2x6xf32>
  %2 = tosa.transpose_conv2d %x, %t, %bias, %zero, %zero {acc_type = f32, out_pad = array<i64: 0, 1, 0, 0>, stride = array<i64: 2, 1>} : (tensor<2x5x4x3xf32>, tensor<6x2x3x3xf32>, tensor<6xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<2x11x6x6xf32>
  return %1, %2 : tensor<2x2x2x6xf32>, tensor<2x11x6x6xf32>
}
// -----
func.func @resizes(%x: tensor<1x3x4x2xf32>, %i: tensor<1x3x4x2xi8>) -> (tensor<1x6x8x2xf32>, tensor<1x6x8x2xf32>, tensor<1x6x8x2xi32>) {
  %scale = tosa.const_shape {values = dense<[4, 2, 4, 2]> : tensor<4xindex>} : () -> !tosa.shape<4>
  %offset = tosa.const_shape {values = dense<-1> : tensor<2xindex>} : () -> !tosa.shape<2>
  %border = tosa.const_shape {values = dense<1> : tensor<2xindex>} : () -> !tosa.shape<2>
  %0 = tosa.resize %x, %scale, %offset, %border {mode = BILINEAR} : (tensor<1x3x4x2xf32>, !tosa.shape<4>, !tosa.shape<2>, !tosa.shape<2>) -> tensor<1x6x8x2xf32>
  %1 = tosa.resize %x, %scale, %offset, %border {mode = NEAREST_NEIGHBOR} : (tensor<1x3x4x2xf32>, !tosa.shape<4>, !tosa.shape<2>, !tosa.shape<2>) -> tensor<1x6x8x2xf32>
  // With a negative offset MLIR divides integers toward zero, and the specification downwards.
  %zeros = tosa.const_shape {values = dense<0> : tensor<2xindex>} : () -> !tosa.shape<2>
  %twos = tosa.const_shape {values = dense<2> : tensor<2xindex>} : () -> !tosa.shape<2>
  %2 = tosa.resize %i, %scale, %zeros, %twos {mode = BILINEAR} : (tensor<1x3x4x2xi8>, !tosa.shape<4>, !tosa.shape<2>, !tosa.shape<2>) -> tensor<1x6x8x2xi32>
  return %0, %1, %2 : tensor<1x6x8x2xf32>, tensor<1x6x8x2xf32>, tensor<1x6x8x2xi32>
}
// -----
func.func @moves(%x: tensor<2x3xf32>, %fill: tensor<1xf32>) -> (tensor<2x2x2xf32>, tensor<2x5x2xf32>, tensor<2x2xi32>) {
  %amounts = tosa.const_shape {values = dense<[1, 0, 0, 2]> : tensor<4xindex>} : () -> !tosa.shape<4>
  %twice = tosa.const_shape {values = dense<[2, 1]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %start = tosa.const_shape {values = dense<[1, 0]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %size = tosa.const_shape {values = dense<[4, 5]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %shape = tosa.const_shape {values = dense<[2, -1, 2]> : tensor<3xindex>} : () -> !tosa.shape<3>
  %rows = "tosa.const"() <{values = dense<[[4, 0], [1, 2]]> : tensor<2x2xi32>}> : () -> tensor<2x2xi32>
  %0 = tosa.pad %x, %amounts, %fill : (tensor<2x3xf32>, !tosa.shape<4>, tensor<1xf32>) -> tensor<3x5xf32>
  %1 = tosa.tile %0, %twice : (tensor<3x5xf32>, !tosa.shape<2>) -> tensor<6x5xf32>
  %2 = tosa.slice %1, %start, %size : (tensor<6x5xf32>, !tosa.shape<2>, !tosa.shape<2>) -> tensor<4x5xf32>
  %3 = tosa.reverse %2 {axis = 1 : i32} : (tensor<4x5xf32>) -> tensor<4x5xf32>
  %4 = tosa.reshape %3, %shape : (tensor<4x5xf32>, !tosa.shape<3>) -> tensor<2x5x2xf32>
  %5 = tosa.gather %4, %rows : (tensor<2x5x2xf32>, tensor<2x2xi32>) -> tensor<2x2x2xf32>
  %6 = tosa.transpose %5 {perms = array<i32: 2, 0, 1>} : (tensor<2x2x2xf32>) -> tensor<2x2x2xf32>
  %7 = tosa.scatter %4, %rows, %6 : (tensor<2x5x2xf32>, tensor<2x2xi32>, tensor<2x2x2xf32>) -> tensor<2x5x2xf32>
  %8 = tosa.argmax %7 {axis = 1 : i32} : (tensor<2x5x2xf32>) -> tensor<2x2xi32>
  return %6, %7, %8 : tensor<2x2x2xf32>, tensor<2x5x2xf32>, tensor<2x2xi32>
}
// -----
func.func @fourier(%x: tensor<2x4x8xf32>, %y: tensor<2x4x8xf32>) -> (tensor<2x4x5xf32>, tensor<2x4x5xf32>, tensor<2x4x8xf32>) {
  %0, %1 = tosa.fft2d %x, %y {inverse = true} : (tensor<2x4x8xf32>, tensor<2x4x8xf32>) -> (tensor<2x4x8xf32>, tensor<2x4x8xf32>)
  %2, %3 = tosa.rfft2d %0 : (tensor<2x4x8xf32>) -> (tensor<2x4x5xf32>, tensor<2x4x5xf32>)
  return %2, %3, %1 : tensor<2x4x5xf32>, tensor<2x4x5xf32>, tensor<2x4x8xf32>
}
// -----
tosa.variable @total = dense<1> : tensor<i32>
func.func @control(%x: tensor<2xf32>) -> (tensor<2xf32>, tensor<i32>) {
  %one = tosa.variable_read @total : tensor<i32>
  %four = "tosa.const"() <{values = dense<4> : tensor<i32>}> : () -> tensor<i32>
  %0:2 = tosa.while_loop (%i = %one, %y = %x) : (tensor<i32>, tensor<2xf32>) -> (tensor<i32>, tensor<2xf32>) {
    %more = tosa.greater %four, %i : (tensor<i32>, tensor<i32>) -> tensor<i1>
    tosa.yield %more : tensor<i1>
  } do {
  ^bb0(%i: tensor<i32>, %y: tensor<2xf32>):
    %next = tosa.add %i, %one : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %first = tosa.equal %i, %one : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %z = tosa.cond_if %first (%v = %y) : tensor<i1> (tensor<2xf32>) -> tensor<2xf32> {
    ^bb0(%v: tensor<2xf32>):
      %e = tosa.exp %v : (tensor<2xf32>) -> tensor<2xf32>
      tosa.yield %e : tensor<2xf32>
    } else {
    ^bb0(%v: tensor<2xf32>):
      %s = tosa.add %v, %v : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
      tosa.yield %s : tensor<2xf32>
    }
    tosa.yield %next, %z : tensor<i32>, tensor<2xf32>
  }
  tosa.variable_write @total, %0#0 : tensor<i32>
  %last = tosa.variable_read @total : tensor<i32>
  return %0#1, %last : tensor<2xf32>, tensor<i32>
}

// Rules that hold only where their flags do, which edge values would break.
// applies: divsi_product mulf_zero
func.func @main(%x: i32, %y: i32, %f: f32) -> (i32, f32) {
  %product = arith.muli %x, %y overflow<nsw> : i32
  %q = arith.divsi %product, %y : i32
  %zero = arith.constant 0.0 : f32
  %size = math.absf %f : f32
  %nothing = arith.mulf %size, %zero fastmath<nnan,nsz> : f32
  return %q, %nothing : i32, f32
}
// -----
// applies: divui_product
func.func @main(%x: index, %y: index) -> index {
  %product = arith.muli %x, %y overflow<nuw> : index
  %q = arith.divui %product, %y : index
  return %q : index
}
// -----
// applies: constant_to_the_right compare_constant_on_the_right drop_unused_high_part
func.func @main(%x: i8, %y: i8) -> (i8, i1, i1, i8, i8) {
  %three = arith.constant 3 : i8
  %sum = arith.addi %three, %x : i8
  %less = arith.cmpi slt, %three, %x : i8
  %above = arith.cmpi uge, %three, %x : i8
  %low, %high = arith.mulsi_extended %x, %y : i8
  %total, %carry = arith.addui_extended %x, %y : i8, i1
  return %sum, %less, %above, %low, %total : i8, i1, i1, i8, i8
}
// -----
// Shaped constants fold element by element, and splats match as numbers.
// folds: arith.muli arith.select arith.sitofp
func.func @main(%x: tensor<3xf32>) -> (tensor<3xf32>, tensor<3xf32>) {
  %a = arith.constant dense<[100, -2, 3]> : tensor<3xi8>
  %b = arith.constant dense<3> : tensor<3xi8>
  %mask = arith.constant dense<[true, false, true]> : tensor<3xi1>
  %product = arith.muli %a, %b : tensor<3xi8>
  %chosen = arith.select %mask, %product, %b : tensor<3xi1>, tensor<3xi8>
  %floats = arith.sitofp %chosen : tensor<3xi8> to tensor<3xf32>
  %one = arith.constant dense<1.0> : tensor<3xf32>
  %same = arith.mulf %one, %x : tensor<3xf32>
  return %floats, %same : tensor<3xf32>, tensor<3xf32>
}
// -----
// A tensor of dynamic shape has no constant zero.
// keeps: arith.subi
func.func @main(%x: tensor<?xi32>, %y: tensor<?xi32>) -> (tensor<?xi32>, tensor<?xi32>) {
  %zero = arith.subi %x, %x : tensor<?xi32>
  %difference = arith.subi %x, %y : tensor<?xi32>
  %negated = arith.subi %difference, %x : tensor<?xi32>
  return %zero, %negated : tensor<?xi32>, tensor<?xi32>
}
// -----
// keeps: arith.addf arith.subf arith.mulf arith.maxnumf arith.index_cast arith.truncf arith.extf
func.func @main(%x: f32, %i: index) -> (f32, f32, f32, f32, index, f32) {
  %zero = arith.constant 0.0 : f32
  %lowest = arith.constant 0xFF800000 : f32
  %a = arith.addf %x, %zero : f32
  %b = arith.subf %x, %x : f32
  %c = arith.mulf %x, %zero : f32
  %d = arith.maxnumf %x, %lowest : f32
  %byte = arith.index_cast %i : index to i8
  %e = arith.index_cast %byte : i8 to index
  %half = arith.truncf %x : f32 to f16
  %f = arith.extf %half : f16 to f32
  return %a, %b, %c, %d, %e, %f : f32, f32, f32, f32, index, f32
}
// -----
// folds: arith.select builtin.unrealized_conversion_cast
// applies: call_directly
func.func private @twice(%x: i32) -> i32 {
  %y = arith.addi %x, %x : i32
  return %y : i32
}
func.func @main(%x: i32) -> i32 {
  %poison = ub.poison : i32
  %always = arith.cmpi eq, %x, %x : i32
  %y = arith.select %always, %x, %poison : i32
  %z = builtin.unrealized_conversion_cast %y : i32 to i32
  %f = func.constant @twice : (i32) -> i32
  %r = func.call_indirect %f(%z) : (i32) -> i32
  return %r : i32
}

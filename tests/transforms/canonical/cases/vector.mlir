// folds: vector.broadcast vector.transpose vector.extract_strided_slice vector.shape_cast vector.from_elements
// folds: vector.extract vector.to_elements vector.constant_mask
func.func @main(%x: i32, %y: i32) -> (vector<1x2xi32>, vector<2xi32>, i32, i32, i32, vector<2x2xi1>, vector<2x2xi1>) {
  %one = arith.constant 1 : i32
  %two = arith.constant 2 : i32
  %ones = vector.broadcast %one : i32 to vector<2x3xi32>
  %turned = vector.transpose %ones, [1, 0] : vector<2x3xi32> to vector<3x2xi32>
  %a = vector.extract_strided_slice %turned {offsets = [1], sizes = [1], strides = [1]} : vector<3x2xi32> to vector<1x2xi32>
  %line = vector.from_elements %one, %one, %two, %one : vector<4xi32>
  %square = vector.shape_cast %line : vector<4xi32> to vector<2x2xi32>
  %b = vector.extract %square[1] : vector<2xi32> from vector<2x2xi32>
  %c = vector.extract %square[1, 0] : i32 from vector<2x2xi32>
  %pair = vector.from_elements %x, %y : vector<2xi32>
  %d = vector.extract %pair[1] : i32 from vector<2xi32>
  %e:2 = vector.to_elements %pair : vector<2xi32>
  %all = vector.constant_mask [2, 2] : vector<2x2xi1>
  %some = vector.constant_mask [2, 1] : vector<2x2xi1>
  return %a, %b, %c, %d, %e#0, %all, %some : vector<1x2xi32>, vector<2xi32>, i32, i32, i32, vector<2x2xi1>, vector<2x2xi1>
}
// -----
// applies: broadcast_to_same broadcast_twice shape_cast_twice shape_cast_to_same vector_bitcast_twice
// applies: vector_bitcast_to_same transpose_twice transpose_in_order extract_whole_vector insert_whole_vector
// applies: extract_whole_box insert_whole_box shuffle_first from_own_elements
func.func @main(%v: vector<2xi32>, %w: vector<2xi32>, %cube: vector<2x2x2xi32>) -> (vector<2x2x2xi32>, vector<2x2x2xi32>, vector<2x2x2xi32>) {
  %a = vector.broadcast %v : vector<2xi32> to vector<2xi32>
  %b = vector.shape_cast %a : vector<2xi32> to vector<1x2xi32>
  %c = vector.shape_cast %b : vector<1x2xi32> to vector<2xi32>
  %d = vector.bitcast %c : vector<2xi32> to vector<8xi8>
  %e = vector.bitcast %d : vector<8xi8> to vector<2xi32>
  %f = vector.extract %e[] : vector<2xi32> from vector<2xi32>
  %g = vector.insert %f, %w[] : vector<2xi32> into vector<2xi32>
  %h = vector.extract_strided_slice %g {offsets = [0], sizes = [2], strides = [1]} : vector<2xi32> to vector<2xi32>
  %i = vector.insert_strided_slice %h, %w {offsets = [0], strides = [1]} : vector<2xi32> into vector<2xi32>
  %j = vector.shuffle %i, %w [0, 1] : vector<2xi32>, vector<2xi32>
  %parts:2 = vector.to_elements %j : vector<2xi32>
  %k = vector.from_elements %parts#0, %parts#1 : vector<2x1xi32>
  %l = vector.broadcast %k : vector<2x1xi32> to vector<2x2xi32>
  %m = vector.broadcast %l : vector<2x2xi32> to vector<2x2x2xi32>
  %turned = vector.transpose %cube, [1, 2, 0] : vector<2x2x2xi32> to vector<2x2x2xi32>
  %further = vector.transpose %turned, [0, 2, 1] : vector<2x2x2xi32> to vector<2x2x2xi32>
  %back = vector.transpose %turned, [2, 0, 1] : vector<2x2x2xi32> to vector<2x2x2xi32>
  return %m, %further, %back : vector<2x2x2xi32>, vector<2x2x2xi32>, vector<2x2x2xi32>
}
// -----
// applies: from_equal_elements shape_cast_splat transpose_splat extract_box_of_splat extract_part_of_splat
// applies: extract_broadcast_scalar
func.func @main(%x: i32) -> i32 {
  %a = vector.from_elements %x, %x, %x, %x : vector<4xi32>
  %b = vector.shape_cast %a : vector<4xi32> to vector<2x2xi32>
  %c = vector.transpose %b, [1, 0] : vector<2x2xi32> to vector<2x2xi32>
  %d = vector.extract_strided_slice %c {offsets = [1], sizes = [1], strides = [1]} : vector<2x2xi32> to vector<1x2xi32>
  %e = vector.extract %d[0] : vector<2xi32> from vector<1x2xi32>
  %f = vector.extract %e[1] : i32 from vector<2xi32>
  return %f : i32
}
// -----
// applies: extract_inserted_part extract_past_inserts extract_from_extracted insert_extracted_part static_position
func.func @main(%m: vector<4x2xi32>, %v: vector<2xi32>, %i: index) -> (vector<2xi32>, i32, vector<2xi32>, vector<4x2xi32>) {
  %c1 = arith.constant 1 : index
  %updated = vector.insert %v, %m[%c1] : vector<2xi32> into vector<4x2xi32>
  %a = vector.extract %updated[1] : vector<2xi32> from vector<4x2xi32>
  %row = vector.extract %updated[2] : vector<2xi32> from vector<4x2xi32>
  %b = vector.extract %row[1] : i32 from vector<2xi32>
  %c = vector.extract %updated[%i] : vector<2xi32> from vector<4x2xi32>
  %d = vector.insert %row, %m[2] : vector<2xi32> into vector<4x2xi32>
  return %a, %b, %c, %d : vector<2xi32>, i32, vector<2xi32>, vector<4x2xi32>
}
// -----
// applies: static_mask load_no_lane load_every_lane store_no_lane store_every_lane mask_nothing
// applies: transfer_through_cast simplify_transfer
func.func @main(%m: memref<8xi32>, %v: vector<4xi32>, %i: index, %x: i32) -> (vector<4xi32>, vector<4xi32>, i32, vector<4xi32>, vector<4xi32>) {
  %c2 = arith.constant 2 : index
  %c6 = arith.constant 6 : index
  %negative = arith.constant -1 : index
  %all = vector.create_mask %c6 : vector<4xi1>
  %none = vector.create_mask %negative : vector<4xi1>
  %a = vector.maskedload %m[%i], %none, %v : memref<8xi32>, vector<4xi1>, vector<4xi32> into vector<4xi32>
  %b = vector.maskedload %m[%i], %all, %v : memref<8xi32>, vector<4xi1>, vector<4xi32> into vector<4xi32>
  vector.maskedstore %m[%i], %none, %v : memref<8xi32>, vector<4xi1>, vector<4xi32>
  vector.maskedstore %m[%c2], %all, %v : memref<8xi32>, vector<4xi1>, vector<4xi32>
  %c = vector.mask %all { vector.reduction <add>, %v : vector<4xi32> into i32 } : vector<4xi1> -> i32
  %loose = memref.cast %m : memref<8xi32> to memref<?xi32>
  %d = vector.transfer_read %loose[%c2], %x, %all : memref<?xi32>, vector<4xi32>
  %e = vector.transfer_read %loose[%c6], %x : memref<?xi32>, vector<4xi32>
  return %a, %b, %c, %d, %e : vector<4xi32>, vector<4xi32>, i32, vector<4xi32>, vector<4xi32>
}
// -----
// applies: read_what_was_written write_what_was_read overwrite_write
func.func @main(%t: tensor<8xi32>, %v: vector<4xi32>, %w: vector<4xi32>, %i: index, %x: i32) -> (vector<4xi32>, tensor<8xi32>) {
  %old = vector.transfer_read %t[%i], %x {in_bounds = [true]} : tensor<8xi32>, vector<4xi32>
  %same = vector.transfer_write %old, %t[%i] {in_bounds = [true]} : vector<4xi32>, tensor<8xi32>
  %first = vector.transfer_write %v, %same[%i] {in_bounds = [true]} : vector<4xi32>, tensor<8xi32>
  %second = vector.transfer_write %w, %first[%i] {in_bounds = [true]} : vector<4xi32>, tensor<8xi32>
  %back = vector.transfer_read %second[%i], %x {in_bounds = [true]} : tensor<8xi32>, vector<4xi32>
  return %back, %second : vector<4xi32>, tensor<8xi32>
}
// -----
// Lanes that are masked or out of bounds read as the padding.
// keeps: vector.transfer_read vector.transfer_write
func.func @main(%t: tensor<4xi32>, %v: vector<4xi32>, %i: index, %x: i32) -> (tensor<4xi32>, vector<4xi32>) {
  %c0 = arith.constant 0 : index
  %mask = vector.create_mask %i : vector<4xi1>
  %some = vector.transfer_read %t[%c0], %x, %mask {in_bounds = [true]} : tensor<4xi32>, vector<4xi32>
  %padded = vector.transfer_write %some, %t[%c0] {in_bounds = [true]} : vector<4xi32>, tensor<4xi32>
  %shifted = vector.transfer_write %v, %t[%i] : vector<4xi32>, tensor<4xi32>
  %back = vector.transfer_read %shifted[%i], %x : tensor<4xi32>, vector<4xi32>
  return %padded, %back : tensor<4xi32>, vector<4xi32>
}

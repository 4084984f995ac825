// folds: memref.dim memref.rank
// applies: dim_of_origin erase_unread_buffer static_sizes
func.func @main(%m: memref<?x4xi32>, %n: index, %x: i32) -> (index, index, index, index, index, i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %unread = memref.alloc(%n) : memref<2x?xi32>
  memref.store %x, %unread[%c0, %c0] : memref<2x?xi32>
  %a = memref.dim %unread, %c1 : memref<2x?xi32>
  memref.dealloc %unread : memref<2x?xi32>
  %row = memref.subview %m[1, 0] [1, %n] [1, 1] : memref<?x4xi32> to memref<?xi32, strided<[1], offset: 4>>
  %b = memref.dim %row, %c0 : memref<?xi32, strided<[1], offset: 4>>
  %any = memref.cast %m : memref<?x4xi32> to memref<*xi32>
  %c = memref.dim %any, %c0 : memref<*xi32>
  %d = memref.dim %any, %c1 : memref<*xi32>
  %e = memref.rank %m : memref<?x4xi32>
  %cell = memref.alloca(%c1) : memref<?xi32>
  memref.store %x, %cell[%c0] : memref<?xi32>
  %f = memref.load %cell[%c0] : memref<?xi32>
  return %a, %b, %c, %d, %e, %f : index, index, index, index, index, i32
}
// -----
// applies: join_casts absorb_casts access_through_cast copy_onto_itself copy_nothing slice_of_everything static_subview
func.func @main(%a: memref<4x4xi32>, %b: memref<2x2xi32>, %none: memref<0xi32>, %nor: memref<0xi32>) -> i32 {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %loose = memref.cast %a : memref<4x4xi32> to memref<?x4xi32>
  %looser = memref.cast %loose : memref<?x4xi32> to memref<?x?xi32, strided<[?, ?], offset: ?>>
  memref.copy %loose, %looser : memref<?x4xi32> to memref<?x?xi32, strided<[?, ?], offset: ?>>
  memref.copy %none, %nor : memref<0xi32> to memref<0xi32>
  %corner = memref.subview %looser[%c1, 0] [%c2, 2] [1, %c2] : memref<?x?xi32, strided<[?, ?], offset: ?>> to memref<?x2xi32, strided<[?, ?], offset: ?>>
  %all = memref.subview %b[0, 0] [2, 2] [1, 1] : memref<2x2xi32> to memref<2x2xi32, strided<[2, 1]>>
  memref.copy %corner, %all : memref<?x2xi32, strided<[?, ?], offset: ?>> to memref<2x2xi32, strided<[2, 1]>>
  %x = memref.load %looser[%c1, %c2] : memref<?x?xi32, strided<[?, ?], offset: ?>>
  return %x : i32
}
// -----
// A constant may put a view out of bounds on a path that is never taken, and the op must stay valid.
// keeps: memref.subview memref.alloc
func.func @main(%m: memref<4xi32>, %n: index) {
  %c9 = arith.constant 9 : index
  %negative = arith.constant -1 : index
  %never = arith.cmpi eq, %n, %c9 : index
  scf.if %never {
    %view = memref.subview %m[%c9] [%c9] [1] : memref<4xi32> to memref<?xi32, strided<[1], offset: ?>>
    %new = memref.alloc(%negative) : memref<?xi32>
    memref.copy %new, %view : memref<?xi32> to memref<?xi32, strided<[1], offset: ?>>
  }
  return
}
// -----
// applies: collapse_through_cast static_expansion join_reshapes
func.func @main(%m: memref<2x6xi32>, %i: index) -> (i32, i32) {
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %loose = memref.cast %m : memref<2x6xi32> to memref<?x6xi32>
  %flat = memref.collapse_shape %loose [[0, 1]] : memref<?x6xi32> into memref<?xi32>
  %rows = memref.expand_shape %flat [[0, 1]] output_shape [%c4, 3] : memref<?xi32> into memref<?x3xi32>
  %x = memref.load %rows[%i, %c1] : memref<?x3xi32>
  %cube = memref.expand_shape %m [[0], [1, 2]] output_shape [2, 2, 3] : memref<2x6xi32> into memref<2x2x3xi32>
  %line = memref.collapse_shape %cube [[0, 1, 2]] : memref<2x2x3xi32> into memref<12xi32>
  %y = memref.load %line[%i] : memref<12xi32>
  return %x, %y : i32, i32
}
// -----
// applies: static_metadata reinterpret_original static_reinterpretation pointer_of_original
func.func @main(%m: memref<?x4xi32>, %i: index) -> (i32, i32, i1) {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %m : memref<?x4xi32> -> memref<i32>, index, index, index, index, index
  %same = memref.reinterpret_cast %base to offset: [0], sizes: [%sizes#0, 4], strides: [4, 1] : memref<i32> to memref<?x4xi32>
  %x = memref.load %same[%i, %c1] : memref<?x4xi32>
  %loose = memref.cast %m : memref<?x4xi32> to memref<?x?xi32>
  %column = memref.reinterpret_cast %loose to offset: [%c2], sizes: [%sizes#1], strides: [%strides#0] : memref<?x?xi32> to memref<?xi32, strided<[?], offset: ?>>
  %y = memref.load %column[%i] : memref<?xi32, strided<[?], offset: ?>>
  %p = memref.extract_aligned_pointer_as_index %column : memref<?xi32, strided<[?], offset: ?>> -> index
  %q = memref.extract_aligned_pointer_as_index %m : memref<?x4xi32> -> index
  %equal = arith.cmpi eq, %p, %q : index
  return %x, %y, %equal : i32, i32, i1
}
// -----
// applies: space_cast_twice space_cast_to_same assume_alignment_again transpose_view_in_order inline_scope
func.func @main(%m: memref<4xi32, strided<[1]>>, %i: index) -> i32 {
  %far = memref.memory_space_cast %m : memref<4xi32, strided<[1]>> to memref<4xi32, strided<[1]>, 1>
  %near = memref.memory_space_cast %far : memref<4xi32, strided<[1]>, 1> to memref<4xi32, strided<[1]>>
  %a = memref.assume_alignment %near, 4 : memref<4xi32, strided<[1]>>
  %b = memref.assume_alignment %a, 4 : memref<4xi32, strided<[1]>>
  %c = memref.transpose %b (i) -> (i) : memref<4xi32, strided<[1]>> to memref<4xi32, strided<[1]>>
  %r = memref.alloca_scope -> (i32) {
    %x = memref.load %c[%i] : memref<4xi32, strided<[1]>>
    memref.alloca_scope.return %x : i32
  }
  return %r : i32
}

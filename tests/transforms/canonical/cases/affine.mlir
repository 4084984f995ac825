// folds: affine.apply affine.min affine.max affine.linearize_index affine.delinearize_index
func.func @main() -> (index, index, index, index, index, index) {
  %x = arith.constant -7 : index
  %y = arith.constant 17 : index
  %a = affine.apply affine_map<(x)[y] -> (x floordiv 2 + x ceildiv 3 + x mod 5 + y)>(%x)[%y]
  %b = affine.min affine_map<(x, y) -> (x, y, 0)>(%x, %y)
  %c = affine.max affine_map<(x, y) -> (x, y, 0)>(%x, %y)
  %d:2 = affine.delinearize_index %y into (4, 5) : index, index
  %e = affine.linearize_index [%d#1, %d#0] by (5, 4) : index
  return %a, %b, %c, %d#0, %d#1, %e : index, index, index, index, index, index
}
// -----
// applies: simplify_map
func.func @main(%i: index, %j: index) -> (index, index, index, index, index) {
  %c3 = arith.constant 3 : index
  %x = affine.apply affine_map<(i, j) -> (i * 5 - j * 4)>(%i, %j)
  %a = affine.apply affine_map<(x, i)[j, k] -> (x - i * 5 + j * k)>(%x, %i)[%j, %c3]
  %b = affine.apply affine_map<(x) -> (x + (x floordiv 5 - 5))>(%x)
  %c = affine.apply affine_map<(x) -> (x - (x ceildiv 5) * 5)>(%x)
  %d = affine.min affine_map<(x)[k] -> (x + 1, x, k, 2, x + k)>(%x)[%c3]
  %e = affine.max affine_map<(x)[k] -> (x + 1, x, k, 2, x - k)>(%x)[%c3]
  return %a, %b, %c, %d, %e : index, index, index, index, index
}
// -----
// applies: simplify_bounds affine_for_never_runs simplify_condition affine_access_through_cast drop_empty_else
func.func @main(%m: memref<4xi32>, %x: i32, %n: index) -> (i32, i32) {
  %c2 = arith.constant 2 : index
  %loose = memref.cast %m : memref<4xi32> to memref<?xi32>
  %r:2 = affine.for %i = 0 to min affine_map<()[k] -> (k + 1, 4)>()[%c2] iter_args(%same = %x, %last = %x) -> (i32, i32) {
    %j = affine.apply affine_map<(i) -> (i + 1)>(%i)
    %old = affine.load %loose[%j] : memref<?xi32>
    affine.if affine_set<(j)[k, n] : (j - n >= 0, k - 2 == 0)>(%j)[%c2, %n] {
      affine.store %same, %loose[%j] : memref<?xi32>
    } else {
    }
    affine.yield %same, %old : i32, i32
  }
  affine.for %i = %c2 to 2 { affine.store %x, %m[0] : memref<4xi32> }
  affine.if affine_set<(k) : (k - 3 >= 0)>(%c2) { affine.store %x, %m[0] : memref<4xi32> }
  affine.if affine_set<(k) : (k - 2 >= 0)>(%c2) { affine.store %r#1, %m[1] : memref<4xi32> }
  return %r#0, %r#1 : i32, i32
}
// -----
// applies: static_basis delinearize_linearized linearize_delinearized
func.func @main(%i: index, %j: index) -> (index, index, index, index) {
  %c4 = arith.constant 4 : index
  %flat = affine.linearize_index disjoint [%i, %j] by (4, %c4) : index
  %a:2 = affine.delinearize_index %flat into (4, 4) : index, index
  %b:2 = affine.delinearize_index %i into (2, 2) : index, index
  %again = affine.linearize_index [%b#0, %b#1] by (2, 2) : index
  %overlapping = affine.linearize_index [%i, %j] by (8, 2) : index
  %c:2 = affine.delinearize_index %overlapping into (8, 2) : index, index
  return %a#0, %a#1, %again, %c#1 : index, index, index, index
}

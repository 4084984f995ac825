// applies: real_of_created imaginary_of_created create_from_own_parts complex_negate_twice conjugate_twice
func.func @main(%x: f32, %y: f32, %z: complex<f32>) -> (f32, f32, complex<f32>) {
  %made = complex.create %x, %y : complex<f32>
  %re = complex.re %made : complex<f32>
  %im = complex.im %made : complex<f32>
  %z_re = complex.re %z : complex<f32>
  %z_im = complex.im %z : complex<f32>
  %same = complex.create %z_re, %z_im : complex<f32>
  %0 = complex.neg %same : complex<f32>
  %1 = complex.neg %0 : complex<f32>
  %2 = complex.conj %1 : complex<f32>
  %3 = complex.conj %2 : complex<f32>
  return %re, %im, %3 : f32, f32, complex<f32>
}
// -----
// applies: complex_bitcast_to_same complex_bitcast_back
// folds: complex.re complex.im
func.func @main(%x: i64) -> (i64, f32, f32) {
  %0 = complex.bitcast %x : i64 to i64
  %1 = complex.bitcast %0 : i64 to complex<f32>
  %2 = complex.bitcast %1 : complex<f32> to i64
  %z = complex.constant [1.0 : f32, 2.0 : f32] : complex<f32>
  %re = complex.re %z : complex<f32>
  %im = complex.im %z : complex<f32>
  return %2, %re, %im : i64, f32, f32
}

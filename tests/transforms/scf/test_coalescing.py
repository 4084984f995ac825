import pyopt
from tests.support import count, parse

NESTS = """func.func @main(%m: memref<8xf32>, %x: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  affine.for %i = 0 to 4 { affine.for %j = 0 to 2 { affine.for %k = 0 to 0 {
    affine.store %x, %m[%i + %k] : memref<8xf32>
  } } }
  scf.for %i = %c0 to %c2 step %c1 { scf.for %j = %c0 to %c2 step %c1 { scf.for %k = %c0 to %c0 step %c1 {
    memref.store %x, %m[%k] : memref<8xf32>
  } } }
  return
}"""


def test_a_band_ends_above_a_loop_of_no_trips():
    pyopt.check(module := parse(NESTS), "affine-loop-coalescing", trials=1)
    assert (count(module, "affine.for"), count(module, "scf.for")) == (2, 2)

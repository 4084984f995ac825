"""Failures and allocations on the threads of the pool."""

import numpy as np
import pytest

import pyopt

pytest.importorskip("llvmlite")

SCRATCH_ROWS = """
func.func @main(%lengths: memref<?xindex>) -> memref<?xindex> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c7 = arith.constant 7 : index
  %n = memref.dim %lengths, %c0 : memref<?xindex>
  %sums = memref.alloc(%n) : memref<?xindex>
  scf.parallel (%i) = (%c0) to (%n) step (%c1) {
    %length = memref.load %lengths[%i] : memref<?xindex>
    %some = arith.cmpi ne, %length, %c0 : index
    cf.assert %some, "empty"
    %lucky = arith.cmpi ne, %length, %c7 : index
    cf.assert %lucky, "seven"
    %row = memref.alloc(%length) : memref<?xindex>
    linalg.fill ins(%i : index) outs(%row : memref<?xindex>)
    %j = arith.remui %i, %length : index
    %x = memref.load %row[%j] : memref<?xindex>
    memref.store %x, %sums[%i] : memref<?xindex>
    memref.dealloc %row : memref<?xindex>
  }
  return %sums : memref<?xindex>
}"""
ROWS = 50_000


@pytest.fixture(scope="module")
def divided():
    module = pyopt.parse(SCRATCH_ROWS)
    pyopt.PassManager.parse("outline-parallel-loops{least-work=0}").run(module)
    assert "pyopt.divisible" in str(module)
    return pyopt.compile(module, threads=4, pipeline="lower-to-llvm-pipeline")


@pytest.mark.parametrize("row", [0, ROWS // 3, ROWS - 1])
@pytest.mark.parametrize(("length", "words"), [(0, "assertion failed: empty"), (1 << 55, "out of memory")])
def test_a_failure_in_any_part_raises_and_leaves_the_pool_usable(divided, row, length, words):
    lengths = np.full(ROWS, 3)
    for _ in range(3):
        lengths[row] = length
        with pytest.raises(pyopt.Error, match=words):
            divided(lengths)
        lengths[row] = 5
        assert np.array_equal(divided(lengths), np.arange(ROWS))


def test_the_first_failure_in_loop_order_is_the_one_raised(divided):
    lengths = np.zeros(ROWS, np.int64)
    lengths[:1500], lengths[1500] = 2000, 7
    for _ in range(10):
        with pytest.raises(pyopt.Error, match="seven") as caught:
            divided(lengths)
        assert caught.value.location.line == 13

"""Writes through a view in which several indices name one element keep their order."""

import numpy as np
import pytest

import pyopt
from pyopt.interpreter import run
from tests.lowering.gpu.support import assert_alike, for_gpu, randoms
from tests.support import count, transformed

WRITES = {
    "affine": """affine.for %i = 0 to 16 { affine.for %j = 0 to 16 {
      %a = affine.load %frames[%i, %j] : memref<16x16xf32>
      %b = affine.load %view[%i, %j] : VIEW
      %sum = arith.addf %a, %b : f32
      affine.store %sum, %view[%i, %j] : VIEW
    } }""",
    "add": "linalg.add ins(%frames, %view : memref<16x16xf32>, VIEW) outs(%view : VIEW)",
    "product": "linalg.matmul ins(%frames, %frames : memref<16x16xf32>, memref<16x16xf32>) outs(%view : VIEW)",
    "transpose": "linalg.transpose ins(%frames : memref<16x16xf32>) outs(%view : VIEW) permutation = [1, 0]",
    "copy": "memref.copy %frames, %view : memref<16x16xf32> to VIEW",
}


def windows(write, hop):
    return f"""func.func @main(%frames: memref<16x16xf32>, %out: memref<512xf32>, %hop: index) {{
      %view = memref.reinterpret_cast %out to offset: [256], sizes: [16, 16], strides: [{"%hop" if hop == "?" else hop}, 1] : memref<512xf32> to VIEW
      {WRITES[write]}
      return
    }}""".replace("VIEW", f"memref<16x16xf32, strided<[{hop}, 1], offset: 256>>")


@pytest.mark.parametrize("write", WRITES)
@pytest.mark.parametrize("hop", [1, 15, -8])
def test_windows_that_overlap(write, hop):
    assert_alike(for_gpu(windows(write, hop)), windows(write, hop), *randoms((16, 16), 512), 0)


@pytest.mark.parametrize("write", WRITES)
def test_windows_that_may_overlap(write):
    module = for_gpu(windows(write, "?"))
    for hop in 0, 15, -3, 16, -16:
        assert_alike(module, windows(write, "?"), *randoms((16, 16), 512), hop)


@pytest.mark.parametrize("pipeline", ["cpu-pipeline", "stage-in-scratchpad{capacity=512}"])
@pytest.mark.parametrize("write", ["add", "product"])
@pytest.mark.parametrize("hop", [3, "?"])
def test_the_other_targets_keep_the_order_too(pipeline, write, hop):
    assert_alike(transformed(windows(write, hop), pipeline), windows(write, hop), *randoms((16, 16), 512), 3)


@pytest.mark.parametrize(("hop", "loops"), [(16, 2), (-16, 2), (15, 0), ("?", 0)])
def test_only_windows_that_lie_apart_become_parallel(hop, loops):
    assert count(transformed(windows("affine", hop), "affine-parallelize{assume-disjoint}"), "affine.parallel") == loops


def test_an_argument_that_overlaps_itself_is_not_written_through_a_dense_copy():
    type = "memref<4x4xf32, strided<[?, 1]>>"
    module = for_gpu(f"""func.func @double(%m: {type}) attributes {{no_inline}} {{
      linalg.add ins(%m, %m : {type}, {type}) outs(%m : {type})
      return
    }}
    func.func @main(%out: memref<16xf32>, %hop: index) {{
      %view = memref.reinterpret_cast %out to offset: [0], sizes: [4, 4], strides: [%hop, 1] : memref<16xf32> to {type}
      func.call @double(%view) : ({type}) -> ()
      return
    }}""")
    run(module, out := np.ones(16, np.float32), 4, mutate=True)
    np.testing.assert_array_equal(out, 2)
    with pytest.raises(pyopt.Error, match="argument 0 of @double has strides that overlap its own elements"):
        run(module, out, 3)

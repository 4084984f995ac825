"""Single ops of unusual shapes and types beside IREE, on one thread."""

from functools import partial

import numpy as np

import pyopt
from benchmarks import peers
from benchmarks.kernels import ROUNDS, one_op, with_iree
from benchmarks.measuring import figure, least_in_turns, times
from pyopt.runtime.calling import entry_function
from pyopt.runtime.numbers import dtype_of

OPS = [
    ("matmul", "32x2048xf32", "2048x2048xf32", "32x2048xf32"),
    ("matmul", "20000x64xf32", "64x10xf32", "20000x10xf32"),
    ("matmul", "2000x3xf32", "3x500xf32", "2000x500xf32"),
    ("matmul", "256x512xi8", "512x512xi8", "256x512xi32"),
    ("matmul", "256x512xf16", "512x512xf16", "256x512xf16"),
    *(("matmul", "1x2048xf32", f"2048x2048x{stored}", "1x2048xf32") for stored in ("f32", "i8", "bf16", "f16")),
    *(("matmul", "128x768xf32", f"768x768x{stored}", "128x768xf32") for stored in ("i8", "bf16", "f16")),
    ("matvec", "4096x1024xf32", "1024xf32", "4096xf32"),
    ("batch_matmul", "4096x8x8xf32", "4096x8x8xf32", "4096x8x8xf32"),
    ("conv_2d_nhwc_hwcf", "1x58x58x64xf32", "3x3x64x64xf32", "1x56x56x64xf32"),
    ("conv_2d_nchw_fchw", "1x512x9x9xf32", "512x512x3x3xf32", "1x512x7x7xf32"),
    ("depthwise_conv_2d_nhwc_hwc", "1x58x58x144xf32", "3x3x144xf32", "1x56x56x144xf32"),
    ("depthwise_conv_2d_nchw_chw", "1x576x16x16xf32", "576x3x3xf32", "1x576x14x14xf32"),
]


def race(op, *shapes):
    text, generator = one_op(op, *shapes), np.random.default_rng(0)
    module = pyopt.parse(text)
    # The sums of such numbers are exact in every type and order.
    types = entry_function(module).signature.inputs
    arguments = [generator.integers(-1, 2, type.shape).astype(dtype_of(type.element)) for type in types]
    calls = [partial(pyopt.compile(module, threads=1), *arguments)]
    if peers.HAS_IREE:
        calls += [with_iree(text, arguments), with_iree(text, arguments, "--iree-opt-data-tiling")]
    for call in calls[1:]:
        np.testing.assert_array_equal(np.asarray(call()).copy(), calls[0]())
    ours, *theirs = least_in_turns(calls, ROUNDS)
    return {
        "Op": f"`{op}`",
        "Inputs": f"`{shapes[0]}`, `{shapes[1]}`",
        "pyopt": figure(ours * 1e3, " ms"),
        "IREE": times(min(theirs) / ours) if theirs else None,
    }


def races():
    return (race(*row) for row in OPS)

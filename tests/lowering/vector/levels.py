"""Runs a program on vectors at every level, and natively."""

import numpy as np

import pyopt
from pyopt.interpreter import run
from tests.lowering.behaviour import lowered_alike
from tests.support import parse

TO_LLVM = "lower-to-llvm-pipeline"
DTYPES = {"f16": np.float16, "f32": np.float32, "i1": bool, "i8": np.int8, "i32": np.int32}


def numbers(spelled, seed=0):
    """Small whole numbers, on which no order of rounding shows, for a type such as `2x3xf32`."""
    *shape, element = spelled.split("x")
    low, high = (0, 2) if element == "i1" else (-4, 5)
    return np.random.default_rng(seed).integers(low, high, list(map(int, shape))).astype(DTYPES[element])


def on_vectors(inputs, output, body, extra=""):
    """A function that reads `%a`, `%b`, ... from memrefs, and returns in one the `%r` that `body` defines."""
    names = "abcd"[: len(inputs)]

    def start(spelled):
        return ", ".join(["%zero"] * spelled.count("x"))

    loads = [
        f"%{name} = vector.load %m{name}[{start(type)}] : memref<{type}>, vector<{type}>"
        for name, type in zip(names, inputs, strict=True)
    ]
    parameters = ", ".join(f"%m{name}: memref<{type}>" for name, type in zip(names, inputs, strict=True))
    return f"""func.func @f({parameters}{extra}) -> memref<{output}> {{
      %zero = arith.constant 0 : index
      {chr(10).join(loads)}
      {body}
      %out = memref.alloc() : memref<{output}>
      vector.store %r, %out[{start(output)}] : memref<{output}>, vector<{output}>
      return %out : memref<{output}>
    }}"""


def agrees_everywhere(text, *calls, through=()):
    """After each pass of `through`, in the LLVM dialect, and in machine code. Gives the module in the LLVM dialect."""
    for pipeline, gone in dict(through).items():
        lowered_alike(text, pipeline, *calls, gone=gone)
    lowered = lowered_alike(text, TO_LLVM, *calls, gone=("vector.",))
    native = pyopt.compile(lowered)
    for arguments in calls:
        np.testing.assert_equal(native(*arguments), run(parse(text), *arguments))
    return lowered


def check(inputs, output, body, through=()):
    arrays = [numbers(type, seed) for seed, type in enumerate(inputs)]
    return agrees_everywhere(on_vectors(inputs, output, body), arrays, through=through)

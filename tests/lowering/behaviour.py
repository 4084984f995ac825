"""Checks that a lowering keeps what a program computes."""

import shutil

import numpy as np

from pyopt.interpreter import execute
from tests.support import mlir_opt, parse, transformed

LEAST, GREATEST = -(2**63), 2**63 - 1


def floats(*shape):
    return np.random.default_rng(sum(shape)).uniform(-2, 2, shape).astype(np.float32)


def observed(module, arguments):
    """The results, and then what the memref arguments hold in the end."""
    outcome = execute(module, arguments)
    return [*outcome.results, *outcome.buffers.values()]


def lowered_alike(text, pipeline, *calls, gone=(), tolerance=0):
    """The lowered module, once it is seen to agree on each list of arguments, and to be valid for MLIR too.

    No op is left whose name starts with one of `gone`.
    """
    before, after = parse(text), transformed(text, pipeline)
    assert not [op.name for op in after.walk() if op.name.startswith(gone)]
    for arguments in calls:
        wanted = observed(before, arguments)
        assert wanted
        for got, want in zip(observed(after, arguments), wanted, strict=True):
            if tolerance:
                np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance)
            else:
                np.testing.assert_equal(got, want, err_msg=str(arguments))
    if shutil.which("mlir-opt-22"):
        mlir_opt(str(after))
    return after

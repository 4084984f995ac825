"""Checks that lowering to the LLVM dialect keeps what a program computes."""

import numpy as np

import pyopt
from tests.support import parse, transformed

FULL = "record-signatures,convert-scf-to-cf,convert-to-llvm{full}"
"""No pass here simplifies, so each op meets its own pattern."""


def assert_agrees(text, *argument_lists, pipeline=FULL, rtol=0):
    """Runs the program before and after lowering, and returns the lowered module."""
    original, lowered = parse(text), transformed(text, pipeline)
    for arguments in argument_lists or [()]:
        wanted, got = (pyopt.run(module, *arguments, check_leaks=True) for module in (original, lowered))
        for a, b in zip(*(r if isinstance(r, tuple) else (r,) for r in (got, wanted)), strict=True):
            assert np.shape(a) == np.shape(b)
            if rtol:
                np.testing.assert_allclose(np.asarray(a, float), np.asarray(b, float), rtol=rtol)
            else:
                np.testing.assert_array_equal(a, b)
    return lowered

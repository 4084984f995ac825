"""Checks a pass against the interpreter."""

import contextlib

import numpy as np

import pyopt
from pyopt import ir
from pyopt.interpreter import run
from pyopt.runtime.numbers import dtype_of
from tests.support import parse, transformed

DYNAMIC_SIZE = 4
_DRAWS = 12


def assert_same(got, want):
    """Any NaN is as good as another, but the sign of a zero counts."""
    got, want = np.asarray(got), np.asarray(want)
    np.testing.assert_array_equal(got, want, strict=True)
    if want.dtype.kind == "f":
        np.testing.assert_array_equal(np.signbit(got[got == 0]), np.signbit(want[want == 0]))


def assert_equivalent(before, after):
    """`@main` gives the same, and leaves the same in its buffers, for all drawn arguments that it accepted before."""
    pyopt.verify(after)
    signature = next(op for op in before.walk(ir.FunctionLike) if op.symbol == "main").signature
    compared = 0
    for seed in range(_DRAWS if signature.inputs else 1):
        wanted = None
        with contextlib.suppress(pyopt.Error):
            wanted = _observe(before, signature, seed)
        if wanted is not None:
            for got, want in zip(_observe(after, signature, seed), wanted, strict=True):
                assert_same(got, want)
            compared += 1
    if not compared:
        _observe(before, signature, 0)  # raises, and shows why


def checked(text, pipeline):
    """The module after a pipeline that must not change what it does."""
    after = transformed(text, pipeline)
    assert_equivalent(parse(text), after)
    return after


def _observe(module, signature, seed):
    random = np.random.default_rng(seed)
    arguments = [_draw(type, random) for type in signature.inputs]
    results = run(module, *arguments, entry="main", mutate=True)
    buffers = [
        array for array, type in zip(arguments, signature.inputs, strict=True) if isinstance(type, ir.MemRefType)
    ]
    return [*(results if isinstance(results, tuple) else [] if results is None else [results]), *buffers]


def _draw(type, random):
    """An index is small, since it is usually a position or a size."""
    element = ir.element_of(type)
    shape = [DYNAMIC_SIZE if size is None else size for size in getattr(type, "shape", ())]
    low, high = (0, 2) if element is ir.I1 else (0, 4) if element is ir.INDEX else (-9, 10)
    return np.asarray(random.integers(low, high, shape)).astype(dtype_of(element))

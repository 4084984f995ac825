import math

import numpy as np
import pytest

import pyopt
from tests.support import count, transformed

EXACT = {"exp": np.exp, "log": np.log, "tanh": np.tanh, "erf": np.vectorize(math.erf)}
MOST_ULPS = 1.5


def applying(name, type):
    return f"func.func @main(%x: {type}) -> {type} {{\n%y = math.{name} %x : {type}\nreturn %y : {type}\n}}"


def approximated(name, x, fma=True, element="f32"):
    """What the polynomial gives, and the exact values in double precision."""
    module = transformed(applying(name, f"vector<{x.size}x{element}>"), f"math-polynomial-approximation{{fma={fma}}}")
    assert not count(module, f"math.{name}")
    with np.errstate(all="ignore"):
        return pyopt.run(module, x), EXACT[name](x.astype(np.float64))


@pytest.mark.parametrize("fma", [True, False])
@pytest.mark.parametrize("name", EXACT)
def test_the_error_is_small_over_all_floats(name, fma):
    generator = np.random.default_rng(0)
    anywhere = generator.integers(0, 0x7F800000, 4000, np.uint32).view(np.float32)
    x = np.concatenate([anywhere, -anywhere, generator.uniform(-4, 4, 8000), generator.uniform(-105, 89, 4000)])
    got, want = approximated(name, x.astype(np.float32), fma)
    finite = abs(want) <= np.finfo(np.float32).max
    ulps = abs(got[finite] - want[finite]) / np.spacing(abs(want[finite]).astype(np.float32))
    assert ulps.max() <= MOST_ULPS
    with np.errstate(over="ignore"):
        np.testing.assert_equal(got[~finite], want[~finite].astype(np.float32))


@pytest.mark.parametrize("name", EXACT)
def test_special_values_are_those_of_the_c_library(name):
    got, want = approximated(
        name, np.array([0.0, -0.0, np.inf, -np.inf, np.nan, -1e30, -200, 1 if name == "log" else 200], np.float32)
    )
    with np.errstate(over="ignore"):
        np.testing.assert_equal(got.tolist(), want.astype(np.float32).tolist())


def test_halves_are_computed_in_single_precision():
    got, want = approximated("tanh", np.linspace(-3, 3, 50, dtype=np.float16), element="f16")
    np.testing.assert_array_equal(got, want.astype(np.float16))


@pytest.mark.parametrize("type", ["f64", "tensor<4xf32>"])
def test_other_types_are_left_alone(type):
    assert count(transformed(applying("exp", type), "math-polynomial-approximation"), "math.exp") == 1

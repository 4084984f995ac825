"""The series that stand for `math` in a kernel."""

import math

import numpy as np
import pytest

import pyopt
from pyopt.interpreter import run
from pyopt.lowering.gpu.llvm.math import expand_functions
from tests.lowering.gpu.support import assemble, assembly, assert_alike, for_gpu, on_both_targets
from tests.support import count, parse

SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.5, 2.0, -2.0, 3.0, -3.0, np.inf, -np.inf, np.nan]
SAMPLES = np.concatenate([SPECIAL, np.linspace(-30, 30, 61) + 0.123, np.geomspace(1e-320, 1e12, 60), [709.7, -740]])


def expanded(name, element, *arrays):
    name = name if "." in name else f"math.{name}"
    type = f"vector<{len(arrays[0])}x{element}>"
    names = ["%x", "%y"][: len(arrays)]
    module = parse(f"""func.func @main({", ".join(f"{each}: {type}" for each in names)}) -> {type} {{
      %r = {name} {", ".join(names)} : {type}
      return %r : {type}
    }}""")
    expand_functions(module)
    assert not count(module, name)
    return run(module, *arrays)


@pytest.mark.parametrize(
    "name", ["exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "tanh", "sin", "cos", "tan", "sinh", "cosh"]
)
def test_functions_agree_with_numpy(name):
    with np.errstate(all="ignore"):
        tolerance = 1e-13 if name == "exp2" else 2e-15
        np.testing.assert_allclose(expanded(name, "f64", SAMPLES), getattr(np, name)(SAMPLES), tolerance, 1e-323)
        narrow = SAMPLES.astype(np.float32)
        wanted = getattr(np, name)(narrow.astype(np.float64)).astype(np.float32)
        np.testing.assert_allclose(expanded(name, "f32", narrow), wanted, 5e-7, 3e-45)


NEAREST_TO_A_QUARTER_TURN = 6381956970095103 * 2.0**797
LARGE = np.concatenate([np.geomspace(1e14, 1e308, 300), [2.0**48, np.finfo(float).max, NEAREST_TO_A_QUARTER_TURN]])


@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_large_angles(name):
    angles = np.concatenate([LARGE, -LARGE])
    np.testing.assert_allclose(expanded(name, "f64", angles), [getattr(math, name)(x) for x in angles], 2e-15)


@on_both_targets
def test_large_angles_in_a_kernel(target, tmp_path):
    text = """func.func @main(%x: tensor<5xf32>, %v: vector<2xf64>) -> (tensor<5xf32>, vector<2xf64>) {
      %y = math.sin %x : tensor<5xf32>
      %w = math.cos %v : vector<2xf64>
      return %y, %w : tensor<5xf32>, vector<2xf64>
    }"""
    module = for_gpu(text, target)
    assert_alike(module, text, np.float32([2, 1e20, -3e38, np.inf, np.nan]), np.array([1e300, 1]))
    assemble(assembly(module), target, tmp_path)


def test_powers_agree_with_numpy():
    x, y = (each.ravel() for each in np.meshgrid(*[[*SPECIAL, 0.9, -0.5, 17.25]] * 2))
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(expanded("powf", "f64", x, y), np.float_power(x, y), 1e-13)
        np.testing.assert_allclose(expanded("atan2", "f64", x, y), np.arctan2(x, y), 2e-15)


def test_erf_and_atan():
    samples = np.concatenate([SAMPLES, np.linspace(-6.5, 6.5, 99)])
    np.testing.assert_allclose(expanded("erf", "f64", samples), [math.erf(x) for x in samples], 1e-14, 3e-323)
    np.testing.assert_allclose(expanded("atan", "f64", samples), np.arctan(samples), 2e-15, 3e-323)


@pytest.mark.parametrize("name", ["asin", "acos", "asinh", "acosh", "atanh", "cbrt"])
def test_inverses_agree_with_numpy(name):
    samples = np.concatenate([SAMPLES, np.linspace(-1, 1, 41), 1 + np.array([-1e-12, 1e-12]), [1e300, -1e300]])
    with np.errstate(all="ignore"):
        wanted = getattr(np, name if name == "cbrt" else f"arc{name[1:]}")(samples)
        np.testing.assert_allclose(expanded(name, "f64", samples), wanted, 2e-15, 3e-323)


def test_a_remainder_is_exact():
    x, y = (each.ravel() for each in np.meshgrid(*[np.float32([*SPECIAL, 0.1, -7.3, 3e38, 1e-45, 12345.678])] * 2))
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(expanded("arith.remf", "f32", x, y), np.fmod(x, y))


@pytest.mark.parametrize("power", [0, 1, 6, -3])
def test_a_constant_power_is_multiplied_out(power):
    module = parse(f"""func.func @main(%x: f32) -> f32 {{
      %n = arith.constant {power} : i32
      %r = math.fpowi %x, %n : f32, i32
      return %r : f32
    }}""")
    expand_functions(module)
    assert not count(module, "math.fpowi") and run(module, np.float32(-2)) == (-2.0) ** power


def test_a_function_with_no_expansion_is_refused():
    with pytest.raises(pyopt.Error, match=r"'math.erfc' on vector<1xf32> is not supported in a kernel"):
        expanded("erfc", "f32", np.ones(1, np.float32))

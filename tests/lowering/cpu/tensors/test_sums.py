"""Narrow products are summed in f32, where that loses nothing."""

import numpy as np
import pytest

import pyopt


def widened(factor, total, depth):
    a, b, c = f"tensor<16x{depth}x{factor}>", f"tensor<{depth}x16x{factor}>", f"tensor<16x16x{total}>"
    module = pyopt.parse(f"""
    func.func @main(%a: {a}, %b: {b}, %c: {c}) -> {c} {{
      %0 = linalg.matmul ins(%a, %b : {a}, {b}) outs(%c : {c}) -> {c}
      return %0 : {c}
    }}""")
    pyopt.PassManager.parse("linalg-widen-sums{target=avx2}").run(module)
    return module


@pytest.mark.parametrize(("depth", "fits"), [(1023, True), (1101, False)])
def test_integers_stay_exact(depth, fits):
    module = widened("i8", "i32", depth)
    assert ("f32" in str(module)) == fits
    a, b, c = np.full((16, depth), -128), np.full((depth, 16), -128), np.full((16, 16), (1 << 30) + 1)
    a[:, -1] = b[-1] = 127
    assert (pyopt.run(module, a, b, c) == a @ b + c).all()


def test_halves_are_rounded_once():
    """A sum of ones in f16 would stop at 2048."""
    module = widened("f16", "f16", 3000)
    assert (pyopt.run(module, np.ones((16, 3000)), np.ones((3000, 16)), np.zeros((16, 16))) == 3000).all()

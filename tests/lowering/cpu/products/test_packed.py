"""The micro-kernels for packed factors: pairs of bytes, and depthwise windows."""

import numpy as np
import pytest

import pyopt
from tests.lowering.cpu.cases import numbers
from tests.support import count, parse

KERNELS = "linalg-widen-sums,linalg-pack-factors,bufferize-pipeline,linalg-lower-packed-contractions{assume-disjoint}"


def one_op(name, *shapes):
    a, b, c = (f"tensor<{shape}>" for shape in shapes)
    return f"""
    module attributes {{pyopt.target = "avx2"}} {{
      func.func @main(%a: {a}, %b: {b} {{pyopt.constant}}, %c: {c}) -> {c} {{
        %0 = linalg.{name} ins(%a, %b : {a}, {b}) outs(%c : {c}) -> {c}
        return %0 : {c}
      }}
    }}"""


def lowered(text):
    pyopt.PassManager.parse(KERNELS).run(module := parse(text))
    return module


@pytest.mark.parametrize(("cast", "dtype", "columns"), [("signed", "i1", 32), ("unsigned", "u1", 21)])
def test_bytes_are_summed_in_pairs(cast, dtype, columns):
    name = f"matmul {{cast = #linalg.type_fn<cast_{cast}>}}"
    module = lowered(one_op(name, "7x18xi8", f"18x{columns}xi8", f"7x{columns}xi32"))
    assert "vector<16xi16> to vector<16xi32>" in str(module)
    a, b = (np.random.default_rng(0).integers(-128, 128, shape, "i1") for shape in [(7, 18), (18, columns)])
    a[0] = b[:, 0] = -128
    c = numbers((7, columns), "i32")
    np.testing.assert_array_equal(pyopt.run(module, a, b, c), a.view(dtype).astype("i4") @ b.view(dtype) + c)


@pytest.mark.parametrize(("width", "stride", "loads"), [(7, 1, 9), (6, 2, 13), (11, 1, None)])
def test_neighbouring_windows_share_their_loads(width, stride, loads):
    shapes = (1, stride + 3, (width - 1) * stride + 3, 40), (3, 3, 40), (1, 2, width, 40)
    name = f"depthwise_conv_2d_nhwc_hwc {{strides = dense<{stride}> : vector<2xi64>}}"
    text = one_op(name, *("x".join(map(str, (*shape, "f32"))) for shape in shapes))
    module, arguments = lowered(text), list(map(numbers, shapes))
    np.testing.assert_array_equal(pyopt.run(module, *arguments), pyopt.run(parse(text), *arguments))
    if loads:
        assert (count(module, "vector.fma"), count(module, "vector.transfer_read")) == (3 * width, loads + 3 + width)

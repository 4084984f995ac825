"""Interning, types, floats, affine expressions and diagnostics."""

import copy
import operator
import random

import ml_dtypes
import numpy as np
import pytest

from pyopt import ir
from pyopt.ir.builtin.floats import FLOAT_FORMATS
from pyopt.syntax import parse_attribute, parse_type

DTYPES = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
    "f6E2M3FN": ml_dtypes.float6_e2m3fn,
    "f4E2M1FN": ml_dtypes.float4_e2m1fn,
}


def test_equal_values_are_one_object():
    type = ir.TensorType([2, None], ir.F32)
    assert (
        type is ir.TensorType(element=ir.F32, shape=(2, None)) is parse_type("tensor<2x?xf32>") is copy.deepcopy(type)
    )
    assert type.replace(element=ir.I1) is parse_type("tensor<2x?xi1>")
    assert ir.IntegerAttr(255, ir.I8) is ir.IntegerAttr(-1, ir.I8)
    assert ir.FloatAttr.of(0.0, ir.F32) is not ir.FloatAttr.of(-0.0, ir.F32)
    assert parse_attribute("dense<[7, 7]> : tensor<2xi8>") is parse_attribute("dense<7> : tensor<2xi8>")
    with pytest.raises(AttributeError, match="immutable"):
        type.shape = ()


@pytest.mark.parametrize(
    ("type", "layout"),
    [
        ("memref<2x?x4xf32>", "strided<[?, 4, 1]>"),
        ("memref<2x4xf32, affine_map<(i, j)[s] -> ((i * 2 + j) * 3 + s)>>", "strided<[6, 3], offset: ?>"),
        ("memref<2x4xf32, affine_map<(i, j) -> (j, i)>>", "None"),
        ("memref<4xf32, affine_map<(i) -> (i floordiv 2)>>", "None"),
    ],
)
def test_strides(type, layout):
    assert str(parse_type(type).strided) == layout


@pytest.mark.parametrize("name", DTYPES)
def test_floats_convert_as_in_numpy(name):
    format, dtype = FLOAT_FORMATS[name], np.dtype(DTYPES[name])
    codes = np.arange(0, 1 << format.width, 1 if format.width < 16 else 37).astype(f"u{dtype.itemsize}")
    with np.errstate(invalid="ignore"):
        values = codes.view(dtype).astype(np.float64)
    np.testing.assert_array_equal([format.decode(int(code)) for code in codes], values)
    finite = np.sort(values[np.isfinite(values)])
    between = np.concatenate([finite, (finite[1:] + finite[:-1]) / 2]).astype(np.float32)  # ties, for the small formats
    assert [format.encode(float(value)) for value in between] == list(between.astype(dtype).view(codes.dtype))


def test_simplifying_keeps_the_value_of_an_affine_expression():
    chance = random.Random(0)

    def build(depth, point):
        if depth == 0:
            at = chance.randrange(3)
            return [ir.AffineDim(0), ir.AffineDim(1), ir.AffineSymbol(0)][at], point[at]
        expression, value = build(depth - 1, point)
        function = chance.choice([operator.add, operator.sub, operator.mul, operator.mod, operator.floordiv, None])
        number = chance.choice([1, 2, 4, 6])
        if function is None:
            return expression.ceildiv(number), -(-value // number)
        other = build(depth - 1, point) if function in (operator.add, operator.sub) and number > 1 else (number, number)
        return function(expression, other[0]), function(value, other[1])

    for _ in range(1000):
        point = [chance.randint(-50, 50) for _ in range(3)]
        expression, value = build(4, point)
        assert expression.evaluate(point[:2], point[2:]) == value


def test_composition_applies_the_inner_map_first():
    outer, inner = (
        parse_attribute("affine_map<(i, j)[s] -> (i * 2 + j + s)>"),
        parse_attribute("affine_map<(i)[t] -> (i mod 3, t)>"),
    )
    assert outer.compose(inner).evaluate([5, 100, 10]) == outer.evaluate([*inner.evaluate([5, 10]), 100]) == (114,)


def test_a_diagnostic_shows_its_line_and_keeps_control_characters_out():
    source = ir.Source("one\n\ttwo \x1b[2J\n", "f.mlir", first_line=10)
    error = ir.Error("bad", ir.Position(source, 6)).note("see", ir.FileLoc("g.py", 1, 2))
    assert str(error) == "f.mlir:11:3: error: bad\n\ttwo ?[2J\n\t ^\ng.py:1:2: note: see"


def test_a_long_line_is_cut_around_the_caret():
    _, line, caret = str(ir.Error("bad", ir.Position(ir.Source("a" * 9999 + "X" + "a" * 9999), 9999))).splitlines()
    assert len(line) < 300
    assert line[caret.index("^")] == "X"

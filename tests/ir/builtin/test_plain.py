"""A plain value is taken where it has one obvious meaning, and is refused on the spot otherwise."""

import numpy as np
import pytest

import pyopt
from pyopt import ir
from pyopt.dialects import builtin, scf
from pyopt.ir.constraints import instance_of
from pyopt.ir.traits import has_parent


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (3, "3 : i64"),
        (True, "true"),
        (0.5, "5.000000e-01 : f64"),
        ("a", '"a"'),
        ([1, {"b": False}], "[1, {b = false}]"),
        (np.int8(-3), "-3 : i8"),
        (np.float32(2), "2.000000e+00 : f32"),
        (np.array([1, 2], "u1"), "dense<[1, 2]> : tensor<2xui8>"),
    ],
)
def test_attributes(value, text):
    ops = [builtin.Module(attributes={"x.a": value}), *(builtin.Module() for _ in range(5))]
    ops[1].attributes["x.a"] = value
    ops[2].attributes.update({"x.a": value})
    ops[3].attributes.setdefault("x.a", value)
    ops[4].attributes |= {"x.a": value}
    ops[5].attributes = {"x.a": value}
    for op in ops:
        assert f"{{x.a = {text}}}" in str(pyopt.parse(str(op)))


def test_element_types():
    assert ir.TensorType((3,), np.float32) is ir.TensorType((3,), ir.F32)
    assert ir.MemRefType((3,), "i8") is ir.MemRefType((3,), ir.I8)
    assert ir.VectorType((3,), np.dtype("u2")).element is ir.IntegerType(16, "u")
    assert ir.UnrankedTensorType(bool).element is ir.I1


def test_a_class_stands_for_its_name():
    assert ir.Body(terminator=scf.Yield).terminator == "scf.yield"
    assert has_parent(scf.For, "scf.if").meaning == has_parent("scf.for", "scf.if").meaning
    floats = instance_of(ir.FloatType)
    assert (floats.accepts(ir.F32), floats.accepts(ir.I32), floats.description) == (True, False, "FloatType")


@pytest.mark.parametrize(
    ("slip", "words"),
    [
        (lambda: builtin.Module().attributes.update(a=None), "cannot be made of a NoneType"),
        (lambda: ir.to_attribute(1 << 63), "does not fit in i64"),
        (lambda: ir.TensorType((3,), ir.IntegerType), "class of types"),
        (lambda: ir.TensorType((3,), 32), "not 32"),
        (lambda: ir.TensorType((3,), str), "no type stands for"),
        (lambda: ir.Body(terminator=ir.FloatType), "name of an op"),
        (lambda: instance_of(ir.F32), "exactly"),
        (lambda: instance_of("a float"), "takes classes"),
    ],
)
def test_a_slip_is_named(slip, words):
    with pytest.raises((TypeError, ValueError), match=words):
        slip()

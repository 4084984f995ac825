"""Arithmetic, intrinsics, constants and aggregates of the `llvm` dialect."""

import math

import numpy as np
import pytest

from pyopt import ir
from pyopt.interpreter import EVALUATORS
from tests.interpreter.support import assert_faults, evaluate, main


def applied(op, types, result):
    """A function that applies `op` to %a, %b, ... and returns %r."""
    parameters = ", ".join(f"%{name}: {type}" for name, type in zip("abcd", types, strict=False))
    return main(f"{op}\nreturn %r : {result} // here", parameters, result)


def generic(name, types, result, properties=""):
    operands = ", ".join(f"%{name}" for name in "abcd"[: len(types)])
    return applied(
        f'%r = "llvm.{name}"({operands}) <{{{properties}}}> : ({", ".join(types)}) -> {result}', types, result
    )


def test_every_op_has_an_evaluator():
    ops = [op for op in ir.all_op_classes() if op.name.startswith("llvm.")]
    assert {op.name for op in ops if not EVALUATORS.get(op)} == {"llvm.func", "llvm.mlir.global", "llvm.return"}


@pytest.mark.parametrize(
    ("name", "type", "operands", "expected"),
    [
        ("add", "i8", (127, 1), -128),
        ("sub", "i3", (-4, 1), 3),
        ("mul", "i64", (1 << 62, 4), 0),
        ("sdiv", "i32", (-7, 2), -3),
        ("udiv", "i8", (-1, 2), 127),
        ("srem", "i32", (-7, 2), -1),
        ("urem", "i8", (-1, 10), 5),
        ("ashr", "i8", (-8, 1), -4),
        ("lshr", "i8", (-8, 1), 124),
        ("frem", "f32", (-7.5, 2), -1.5),
        ("intr.umax", "i8", (-1, 3), -1),
        ("intr.smin", "i8", (-1, 3), -1),
        ("intr.bswap", "i32", (0x01020304,), 0x04030201),
        ("intr.bitreverse", "i5", (0b00110,), 0b01100),
        ("intr.ctpop", "i8", (-1,), 8),
        ("intr.maxnum", "f32", (math.nan, 2), 2),
        ("intr.maximum", "f32", (math.nan, 2), math.nan),
        ("intr.rint", "f32", (2.5,), 2),
        ("intr.round", "f32", (2.5,), 3),
        ("intr.trunc", "f64", (-2.7,), -2),
        ("intr.exp10", "f64", (3,), 1000),
        ("intr.fma", "f32", (1 + 2**-12, 1 + 2**-12, -1), 2**-11 + 2**-24),
    ],
)
def test_scalars_and_vectors_agree_with_the_definition(name, type, operands, expected):
    np.testing.assert_equal(evaluate(generic(name, [type] * len(operands), type), *operands), expected)
    vector = f"vector<2x{type}>"
    lanes = evaluate(generic(name, [vector] * len(operands), vector), *([x, x] for x in operands))
    np.testing.assert_array_equal(lanes, [expected] * 2)


@pytest.mark.parametrize(
    ("op", "result", "kept", "broken"),
    [
        ("llvm.add %a, %b overflow<nsw> : i8", "i8", (126, 1), (127, 1)),
        ("llvm.sub %a, %b overflow<nuw> : i8", "i8", (1, 1), (0, 1)),
        ("llvm.sdiv exact %a, %b : i8", "i8", (6, 3), (7, 3)),
        ("llvm.or disjoint %a, %b : i8", "i8", (1, 2), (3, 2)),
        ("llvm.shl %a, %b : i8", "i8", (1, 7), (1, 8)),
        ("llvm.zext nneg %a : i8 to i16", "i16", (127, 0), (-1, 0)),
        ("llvm.trunc %a overflow<nsw> : i8 to i4", "i4", (-8, 0), (8, 0)),
        ('"llvm.intr.abs"(%a) <{is_int_min_poison = true}> : (i8) -> i8', "i8", (-127, 0), (-128, 0)),
        ('"llvm.intr.ctlz"(%a) <{is_zero_poison = true}> : (i8) -> i8', "i8", (1, 0), (0, 0)),
    ],
)
def test_a_broken_promise_gives_poison(op, result, kept, broken):
    text = applied(f"%r = {op}", ["i8", "i8"], result)
    assert evaluate(text, *kept) is not None
    assert_faults(text, "poison", *broken)


def test_division_by_zero():
    assert_faults(main("%r = llvm.urem %a, %a : i32 // here", "%a: i32"), "division by zero", 0)


@pytest.mark.parametrize("verb", ["add", "sub", "mul"])
@pytest.mark.parametrize("way", "su")
def test_overflow_is_told_for_all_pairs(way, verb):
    vector, struct = "vector<64xi3>", "!llvm.struct<(vector<64xi3>, vector<64xi1>)>"
    body = f"""%s = "llvm.intr.{way}{verb}.with.overflow"(%a, %b) : ({vector}, {vector}) -> {struct}
        %r = llvm.extractvalue %s[1] : {struct}"""
    least = -4 if way == "s" else 0
    a, b = np.indices((8, 8)).reshape(2, -1) + least
    exact = {"add": a + b, "sub": a - b, "mul": a * b}[verb]
    result = evaluate(applied(body, [vector] * 2, "vector<64xi1>"), a, b)
    np.testing.assert_array_equal(result, (exact < least) | (exact >= least + 8))


@pytest.mark.parametrize("bit", range(10))
def test_float_classes(bit):
    one_of_each = np.array([0x7C01, 0x7E00, 0xFC00, 0xBC00, 0x8001, 0x8000, 0, 1, 0x3C00, 0x7C00], np.uint16)
    text = generic("intr.is.fpclass", ["vector<10xf16>"], "vector<10xi1>", f"bit = {1 << bit} : i32")
    assert np.flatnonzero(evaluate(text, one_of_each.view(np.float16))).tolist() == [bit]


@pytest.mark.parametrize(
    ("source", "target", "value", "expected"),
    [
        ("f32", "i32", 1, 0x3F800000),
        ("i16", "vector<2xi8>", 0x0102, [2, 1]),
        ("vector<4xi1>", "i4", [True, True, False, False], 3),
        ("vector<2xi6>", "vector<3xi4>", [0b010001, 0b001100], [1, 1, 3]),
        ("vector<2xi64>", "i128", [1, 2], 1 + (2 << 64)),
        ("i128", "vector<2xi64>", -2, [-2, -1]),
    ],
)
def test_bitcast(source, target, value, expected):
    np.testing.assert_array_equal(evaluate(generic("bitcast", [source], target), value), expected)


def test_reductions():
    floats, integers = "vector<3xf32>", "vector<3xi8>"
    assert evaluate(generic("intr.vector.reduce.umin", [integers], "i8"), [-1, 5, 7]) == 5
    assert evaluate(generic("intr.vector.reduce.fadd", ["f32", floats], "f32"), 1e8, [1, -1e8, 1]) == 1
    masked = generic("intr.vp.reduce.mul", ["i8", integers, "vector<3xi1>", "i32"], "i8")
    assert evaluate(masked, 2, [3, 5, 7], [False, True, True], 2) == 10


def test_an_intrinsic_is_called_by_name():
    call = '%r = llvm.call_intrinsic "llvm.{}.f32"(%a) : (f32) -> f32 // here'
    assert evaluate(applied(call.format("sqrt"), ["f32"], "f32"), 9) == 3
    assert_faults(applied(call.format("ctpop"), ["f32"], "f32"), "does not know 'llvm.ctpop.f32'", 9)


def test_poison_stays_in_its_member_until_it_is_frozen():
    struct = "!llvm.struct<(i32, array<2 x i32>)>"
    body = f"""%p = llvm.mlir.poison : {struct}
        %s = llvm.insertvalue %a, %p[1, 0] : {struct}
        %f = llvm.freeze %s : {struct}
        %r = llvm.extractvalue {{}} : {struct}"""
    assert evaluate(applied(body.format("%s[1, 0]"), ["i32"], "i32"), 7) == 7
    assert evaluate(applied(body.format("%f[1, 1]"), ["i32"], "i32"), 7) == 0
    assert_faults(applied(body.format("%s[1, 1]"), ["i32"], "i32"), "poison", 7)


def test_a_select_on_poison_poisons_every_member():
    body = """%c = llvm.mlir.poison : i1
        %z = llvm.mlir.zero : !llvm.array<2 x i8>
        %s = llvm.select %c, %z, %z : i1, !llvm.array<2 x i8>
        %r = llvm.extractvalue %s[1] : !llvm.array<2 x i8>"""
    assert_faults(applied(body, [], "i8"), "poison")


def test_lanes():
    body = """%v = llvm.insertelement %b, %a[%c : i32] : vector<2xi8>
        %s = llvm.shufflevector %v, %a [3, -1, 1] : vector<2xi8>
        %r = llvm.extractelement %s[%d : i32] : vector<3xi8>"""
    text = applied(body, ["vector<2xi8>", "i8", "i32", "i32"], "i8")
    assert [evaluate(text, [1, 2], 9, 1, lane) for lane in (0, 2)] == [2, 9]
    for inserted, extracted in (1, 1), (1, 3), (2, 2):
        assert_faults(text, "poison", [1, 2], 9, inserted, extracted)


@pytest.mark.parametrize(
    ("constant", "type", "expected"),
    [
        ("-1 : i8", "i32", -1),
        ("257 : index", "i8", 1),
        ("1.0 : f16", "i16", 0x3C00),
        ("dense<[1, -2]> : vector<2xindex>", "vector<2xi32>", [1, -2]),
    ],
)
def test_a_constant_takes_the_type_of_its_result(constant, type, expected):
    text = applied(f"%r = llvm.mlir.constant({constant}) : {type}", [], type)
    np.testing.assert_array_equal(evaluate(text), expected)

"""Vector ops on values, against numpy and against what upstream lowers them to."""

import operator
from functools import reduce

import numpy as np
import pytest

from pyopt import ir
from pyopt.interpreter import EVALUATORS
from pyopt.runtime.calling import entry_function, random_arguments
from tests.interpreter.lowered import run_lowered
from tests.interpreter.support import assert_faults, evaluate, main
from tests.support import parse


def giving(op, parameters, result):
    return main(f"%r = {op}\nreturn %r : {result} // here", parameters, result)


def contraction(maps, loops, kind="add"):
    dims = ", ".join(loops)
    listed = ", ".join(f"affine_map<({dims}) -> ({', '.join(map)})>" for map in maps)
    iterators = ", ".join('"parallel"' if loop in maps[2] else '"reduction"' for loop in loops)
    trait = f"indexing_maps = [{listed}], iterator_types = [{iterators}], kind = #vector.kind<{kind}>"
    return f"vector.contract {{{trait}}}"


A, B, C, M = "vector<2x3xf32>", "vector<3x4xf32>", "vector<2x4xf32>", "vector<2x3xi1>"
PARAMETERS = f"%a: {A}, %b: {B}, %c: {C}, %u: vector<2xf32>, %v: vector<4xf32>, %x: f32"
CASES = [
    ("vector.broadcast %v : vector<4xf32> to " + C, C, lambda v, **_: [v, v]),
    (f"vector.transpose %a, [1, 0] : {A} to vector<3x2xf32>", "vector<3x2xf32>", lambda a, **_: a.T),
    (f"vector.shape_cast %a : {A} to vector<6xf32>", "vector<6xf32>", lambda a, **_: a.ravel()),
    (f"vector.bitcast %c : {C} to vector<2x2xi64>", "vector<2x2xi64>", lambda c, **_: c.view(np.int64)),
    (f"vector.extract %a[1, %c2] : f32 from {A}", "f32", lambda a, **_: a[1, 2]),
    (f"vector.insert %v, %c[1] : vector<4xf32> into {C}", C, lambda c, v, **_: [c[0], v]),
    ("vector.from_elements %x, %one : vector<2xf32>", "vector<2xf32>", lambda x, **_: [x, 1]),
    (f"vector.shuffle %b, %c [4, 0] : {B}, {C}", C, lambda b, c, **_: [c[1], b[0]]),
    (
        f"vector.extract_strided_slice %b {{offsets = [1], sizes = [2], strides = [1]}} : {B} to {C}",
        C,
        lambda b, **_: b[1:],
    ),
    (
        f"vector.insert_strided_slice %u, %a {{offsets = [1, 1], strides = [1]}} : vector<2xf32> into {A}",
        A,
        lambda a, u, **_: [a[0], [a[1, 0], *u]],
    ),
    (f"vector.create_mask %c4, %c1 : {M}", M, lambda **_: [[1, 0, 0]] * 2),
    (f"vector.constant_mask [1, 2] : {M}", M, lambda **_: [[1, 1, 0], [0, 0, 0]]),
    ("vector.step : vector<3xindex>", "vector<3xindex>", lambda **_: [0, 1, 2]),
    (f"vector.fma %a, %a, %a : {A}", A, lambda a, **_: a * a + a),
    ("vector.outerproduct %u, %v, %c : vector<2xf32>, vector<4xf32>", C, lambda u, v, c, **_: np.outer(u, v) + c),
    ("vector.outerproduct %v, %x : vector<4xf32>, f32", "vector<4xf32>", lambda v, x, **_: v * x),
    ("vector.reduction <mul>, %v, %x : vector<4xf32> into f32", "f32", lambda v, x, **_: v.prod() * x),
    (
        f"vector.multi_reduction <maximumf>, %b, %v [0] : {B} to vector<4xf32>",
        "vector<4xf32>",
        lambda b, v, **_: np.maximum(b.max(axis=0), v),
    ),
    (f"{contraction(['ik', 'kj', 'ij'], 'kji')} %a, %b, %c : {A}, {B} into {C}", C, lambda a, b, c, **_: a @ b + c),
    (
        f"{contraction(['ij', 'ij', ''], 'ij')} %a, %a, %x : {A}, {A} into f32",
        "f32",
        lambda a, x, **_: (a * a).sum() + x,
    ),
]


def test_every_op_has_an_evaluator():
    ops = [op for op in ir.all_op_classes() if op.name.startswith("vector.")]
    assert [op.name for op in ops if not EVALUATORS.get(op)] == ["vector.yield"]


def test_ops_agree_with_numpy_before_and_after_lowering():
    ops, types, formulas = zip(*CASES, strict=True)
    body = "\n".join(f"%r{n} = {op}" for n, op in enumerate(ops))
    names = ", ".join(f"%r{n}" for n in range(len(ops)))
    text = main(f"{body}\nreturn {names} : {', '.join(types)}", PARAMETERS, ", ".join(types))
    function = entry_function(parse(text))
    arguments = random_arguments(function, function.signature)
    expected = [formula(**dict(zip("abcuvx", arguments, strict=True))) for formula in formulas]
    for run in evaluate, lambda *given: run_lowered(*given).results:
        for op, result, wanted in zip(ops, run(text, *arguments), expected, strict=True):
            np.testing.assert_allclose(result, wanted, rtol=1e-5, atol=1e-6, err_msg=op)


def as_i3(number):
    return (number + 4) % 8 - 4


INTEGER_KINDS = {
    "add": (operator.add, 0),
    "mul": (operator.mul, 1),
    "and": (operator.and_, -1),
    "or": (operator.or_, 0),
    "xor": (operator.xor, 0),
    "minsi": (min, 3),
    "maxsi": (max, -4),
    "minui": (lambda a, b: min(a % 8, b % 8), -1),
    "maxui": (lambda a, b: max(a % 8, b % 8), 0),
}


@pytest.mark.parametrize("kind", INTEGER_KINDS)
@pytest.mark.parametrize("mask", [[1, 1, 1, 1], [1, 0, 1, 0], [0, 0, 0, 0]])
def test_masked_integer_reductions(kind, mask):
    op = f"vector.mask %m {{ vector.reduction <{kind}>, %v : vector<4xi3> into i3 }} : vector<4xi1> -> i3"
    lanes, (combine, identity) = [3, -4, -1, 2], INTEGER_KINDS[kind]
    expected = reduce(combine, [lane for lane, chosen in zip(lanes, mask, strict=True) if chosen], identity)
    assert evaluate(giving(op, "%v: vector<4xi3>, %m: vector<4xi1>", "i3"), lanes, mask) == as_i3(expected)


@pytest.mark.parametrize(
    ("kind", "expected"), [("minnumf", -1), ("maxnumf", 2), ("minimumf", np.nan), ("maximumf", np.nan)]
)
def test_float_extrema_and_nan(kind, expected):
    text = giving(f"vector.reduction <{kind}>, %v : vector<3xbf16> into bf16", "%v: vector<3xbf16>", "bf16")
    np.testing.assert_equal(float(evaluate(text, [np.nan, 2, -1])), expected)


def test_a_sum_is_rounded_at_each_step():
    text = giving("vector.reduction <add>, %v : vector<3xf16> into f16", "%v: vector<3xf16>", "f16")
    assert evaluate(text, [2048, 1, 1]) == 2048


def test_a_masked_contraction_extends_its_factors_and_skips_points():
    op = f"{contraction(['ik', 'k', 'i'], 'ik', 'maxsi')} %a, %b, %c : vector<2x3xi8>, vector<3xi8> into vector<2xi32>"
    parameters = f"%a: vector<2x3xi8>, %b: vector<3xi8>, %c: vector<2xi32>, %m: {M}"
    text = giving(f"vector.mask %m {{ {op} }} : {M} -> vector<2xi32>", parameters, "vector<2xi32>")
    result = evaluate(text, [[-100, 1, 127], [1, 2, 3]], [-100, 1, 127], [0, -5], [[1, 1, 0], [0, 0, 0]])
    assert result.tolist() == [10000, -5]


def test_a_masked_outer_product_keeps_the_accumulator():
    op = "vector.outerproduct %a, %x, %a {kind = #vector.kind<xor>} : vector<2xi8>, i8"
    text = giving(
        f"vector.mask %m {{ {op} }} : vector<2xi1> -> vector<2xi8>",
        "%a: vector<2xi8>, %x: i8, %m: vector<2xi1>",
        "vector<2xi8>",
    )
    assert evaluate(text, [3, 5], 2, [1, 0]).tolist() == [6 ^ 3, 5]


def test_lanes_that_are_masked_off_may_be_uninitialized():
    text = main(
        """%buffer = memref.alloca() : memref<2xf32>
        memref.store %one, %buffer[%c0] : memref<2xf32>
        %v = vector.load %buffer[%c0] : memref<2xf32>, vector<2xf32>
        %r = vector.mask %m { vector.multi_reduction <add>, %v, %one [0] : vector<2xf32> to f32 } // here
          : vector<2xi1> -> f32
        return %r : f32""",
        "%m: vector<2xi1>",
        "f32",
    )
    assert evaluate(text, [1, 0]) == 2
    assert_faults(text, "uninitialized", [1, 1])


@pytest.mark.parametrize(
    ("op", "result"),
    [
        ("vector.extract %v[%c2] : f32 from vector<2xf32>", "f32"),
        ("vector.insert %one, %v[-1] : f32 into vector<2xf32>", "vector<2xf32>"),
        ("vector.shuffle %v, %v [0, -1] : vector<2xf32>, vector<2xf32>", "vector<2xf32>"),
    ],
)
def test_a_position_outside_the_vector_gives_poison(op, result):
    assert_faults(giving(op, "%v: vector<2xf32>", result), "poison", [1, 2])

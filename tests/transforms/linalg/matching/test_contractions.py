import pytest

import pyopt
from pyopt import ir
from pyopt.dialects import linalg
from pyopt.transforms.linalg.matching.contractions import factors_of, infer_contraction_dims

MULTIPLY_ADD = "%p = arith.mulf %x, %y : T \n %s = arith.addf %z, %p : T"


def generic(loops, subscripts, payload=MULTIPLY_ADD, element="f32"):
    """Builds an op from the names of its loops and the subscripts of its three operands."""
    maps = ", ".join(f"affine_map<({', '.join(loops)}) -> ({each})>" for each in subscripts)
    iterators = ", ".join('"parallel"' if loop in subscripts[2] else '"reduction"' for loop in loops)
    a, b, c = (f"tensor<{'?x' * len(each.split(','))}T>" for each in subscripts)
    text = f"""
    func.func @main(%a: {a}, %b: {b}, %c: {c}) -> {c} {{
      %r = linalg.generic {{indexing_maps = [{maps}], iterator_types = [{iterators}]}}
          ins(%a, %b : {a}, {b}) outs(%c : {c}) {{
        ^bb0(%x: T, %y: T, %z: T):
          {payload}
          linalg.yield %s : T
      }} -> {c}
      return %r : {c}
    }}"""
    return next(pyopt.parse(text.replace("T", element)).walk(linalg.Generic))


@pytest.mark.parametrize(
    ("loops", "subscripts", "dims"),
    [
        ("mnk", ["m, k", "k, n", "m, n"], ([], [0], [1], [2], True)),
        ("knbm", ["k, b, m", "n, k, b", "b, m, n"], ([2], [3], [1], [0], True)),
        ("wfrc", ["w + r, c", "r, c, f", "w, f"], ([], [0], [1], [2, 3], True)),
        ("mk", ["m, k", "k", "m"], ([], [0], [], [1], True)),
        ("mnk", ["m, k", "n", "m, n"], ([], [0], [1], [2], False)),
        ("mnk", ["k", "k, n", "m, n"], ([], [0], [1], [2], False)),
    ],
)
def test_loops_are_sorted_by_the_operands_that_they_index(loops, subscripts, dims):
    assert infer_contraction_dims(generic(loops, subscripts)) == dims


@pytest.mark.parametrize(
    ("payload", "operands"),
    [
        (MULTIPLY_ADD, [0, 1]),
        ("%p = arith.mulf %y, %x : T \n %s = arith.addf %p, %z : T", [1, 0]),
        ("%p = arith.mulf %x, %z : T \n %s = arith.addf %z, %p : T", []),
        ("%p = arith.mulf %x, %y : T \n %s = arith.subf %z, %p : T", []),
        ("%p = arith.addf %x, %y : T \n %s = arith.addf %z, %p : T", []),
    ],
)
def test_only_a_sum_of_products_has_factors(payload, operands):
    factors = factors_of(generic("mk", ["m, k", "k", "m"], payload))
    assert [factor.operand for factor in factors or []] == operands


def test_a_narrow_sum_counts_only_when_asked_for():
    op = generic("mk", ["m, k", "k", "m"], element="f16")
    assert factors_of(op) is None
    assert len(factors_of(op, [ir.F16])) == 2

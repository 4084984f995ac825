"""Formulas on values compute what they do on Python's numbers, with no op for what is known."""

import itertools

import numpy as np
import pytest

import pyopt
from pyopt import ir
from pyopt.dialects import builtin, func, memref
from pyopt.rewrite.emit import Range, as_values, compare, constant, if_then, insert, loops, minimum
from pyopt.rewrite.emit.emitter import emitter_for
from tests.support import count


def build(types, formula):
    entry = ir.Block(types)
    with ir.Builder(entry):
        results = as_values(formula(*entry.arguments))
        insert(func.Return(results))
    signature = ir.FunctionType(tuple(types), tuple(result.type for result in results))
    module = builtin.Module(body=ir.Block(ops=[func.Func("main", signature, entry)]))
    pyopt.verify(module)
    return module


@pytest.mark.parametrize("type", [ir.INDEX, ir.I32])
def test_integers_round_as_in_python(type):
    def formula(x, y):
        return [3 + x * y - 1, 7 - x, x // y, x % y, 100 // y, 100 % y, -x, ~x, x & y | 8 ^ x, x << 2, x >> 1]

    module = build([type, type], formula)
    for x, y in itertools.product([-7, 0, 9], [-2, 4]):
        assert list(pyopt.run(module, x, y)) == formula(x, y)


def test_floats_keep_the_sign_of_zero():
    module = build([ir.F32], lambda x: [x + 0, -x, 1 / (2.0 * x - 4), minimum(x, 1.0)])
    results = pyopt.run(module, np.float32(-0.0))
    assert list(results) == [0, 0, -0.25, 0]
    assert list(np.signbit(results)) == [False, False, True, True]


def test_what_is_known_emits_no_arithmetic():
    module = build([ir.INDEX], lambda x: [(x + 0) * 1 + x * 0, constant(3) * 4 + 1, minimum(5, 2)])
    assert {op.name for op in module.contents.first.body.walk()} == {"arith.constant", "func.return"}
    assert list(pyopt.run(module, 6)) == [6, 13, 2]


def test_loops_and_branches_move_the_insertion_point():
    def fill_above_diagonal(matrix):
        with loops([Range(0, 1), Range(0, 3), Range(0, 3)]) as (_, i, j), if_then(compare("ult", i, j)):
            insert(memref.Store(i * 3 + j, matrix, [i, j]))
        return []

    module, matrix = build([ir.MemRefType((3, 3), ir.INDEX)], fill_above_diagonal), np.zeros((3, 3), np.int64)
    pyopt.run(module, matrix, mutate=True)
    assert np.array_equal(matrix, np.triu(np.arange(9).reshape(3, 3), 1))
    assert count(module, "scf.for") == 2


def test_slips_are_named():
    (x,) = ir.Block([ir.I32]).arguments
    with pytest.raises(ir.MisuseError, match="no insertion point"):
        x + 1
    with ir.Builder(x.block), pytest.raises(TypeError, match="'/' does not apply to values of type i32"):
        x / 2


def test_an_emitter_computes_indices_by_its_methods_too():
    module = pyopt.parse("func.func @main(%i: index, %b: i1) -> i1 { return %b : i1 }")
    end = next(module.walk(func.Return))
    emitter, index = emitter_for(end), end.block.arguments[0]
    limit = emitter.add(emitter.multiply(2, 3), 1)
    end.set_operand(0, emitter.compare("slt", emitter.multiply(index, 2), emitter.value(limit)))
    assert limit == 7 and [bool(pyopt.run(module, each, False)) for each in (3, 4)] == [True, False]

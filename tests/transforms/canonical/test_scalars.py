"""Every rule and folder on scalars, against the interpreter on edge values.

A rule's own left side is its test: types and constants are drawn for it until it applies.
"""

import itertools
import math
import random

import numpy as np
import pytest

import pyopt
from pyopt import ir
from pyopt.dialects import arith, func
from pyopt.interpreter import run
from pyopt.ir.constraints import Constraint
from pyopt.ir.schema.fields import PropertyField
from pyopt.ir.traits import NoEffects
from pyopt.rewrite import FOLDERS, Patterns, Variable, apply_greedily, fold, match, variables
from pyopt.rewrite.rules.matching import core
from pyopt.rewrite.rules.terms import Application
from tests.support import parse
from tests.transforms.canonical.test_cases import DRAWN_RULES, SCALAR_OPS
from tests.transforms.equivalence import assert_same, dtype_of

TYPES = [ir.I1, ir.I8, ir.I32, ir.I64, ir.INDEX, ir.F16, ir.F32, ir.F64]
MOST_ROWS = 250


def edges(type):
    if type is ir.I1:
        return [0, 1]
    if isinstance(type, ir.FloatType):
        limits = np.finfo(dtype_of(type))
        sizes = [0.0, 0.5, 1.0, 2.5, 100.0, 1 / 3, math.inf, float(limits.max), float(limits.smallest_subnormal)]
        return [ir.FloatAttr.of(x, type).value for x in (*sizes, *(-size for size in sizes), math.nan)]
    top = 1 << type.width - 1
    # The last is one that rounds differently by way of f64.
    return [0, 1, -1, 2, -3, 7, type.width, -top, 1 - top, top - 1, top // 2 + (top >> 25) + 1]


def rows_for(types, rng):
    rows = list(itertools.product(*map(edges, types)))
    return rows if len(rows) <= MOST_ROWS else rng.sample(rows, MOST_ROWS)


class Instance:
    """A function `@f` that computes a term, with an argument for each variable. Raises if the types do not fit."""

    def __init__(self, term, rng):
        self.rng, self.block, self.bound = rng, ir.Block(), {}
        self.builder = ir.Builder(self.block)
        self.op = self._op(term, None)
        self.builder.insert(func.Return(self.op.results))
        self.function = func.Func("f", ir.FunctionType(self.block.argument_types, self.op.result_types), self.block)
        self.module = parse("module {}")
        self.module.contents.insert(self.function)
        pyopt.verify(self.module)

    def _type(self, field):
        allowed = field.constraint
        if isinstance(allowed, ir.Type) or field.name == "condition":
            return allowed or ir.I1
        return self.rng.choice([t for t in TYPES if not isinstance(allowed, Constraint) or allowed.accepts(t)])

    def _op(self, term, wanted):
        schema, given = term.op_class.schema, {}
        result = schema.results[0]
        types = {result.like: wanted} if wanted and isinstance(result.like, str) else {}
        for field in schema.operands:
            type = types.setdefault(field.like or field.name, self._type(field))
            given[field.name] = self._value(core(term.arguments[field.name]), type)
        for name, argument in term.arguments.items():
            if isinstance(field := schema.fields[name], PropertyField):
                choices = list(getattr(field.kind, "cases", [(), ("nnan", "nsz")]))
                given[name] = self.rng.choice(choices) if isinstance(argument, Variable) else argument
        if result.like is None:
            given[result.name] = wanted or self._type(result)
        return self.builder.insert(term.op_class(**given))

    def _value(self, term, type):
        if isinstance(term, Application):
            return self._op(term, type).results[0]
        if not isinstance(term, Variable):
            return self.builder.emit(arith.Constant.of(term, type))
        if term.name not in self.bound or term.name == "_":
            number = self.rng.choice(edges(type))
            new = self.builder.emit(arith.Constant.of(number, type)) if term.constant else self.block.add_argument(type)
            self.bound[term.name] = new
        return self.bound[term.name]


def instances(term, rng, tries):
    for _ in range(tries):
        try:
            yield Instance(term, rng)
        except pyopt.Error:
            continue


def tabulate(function, rows):
    """An array for each result of `function`, with an element for each row of arguments."""
    inputs, results = function.signature.inputs, function.signature.results
    count = len(rows)
    tensors = [f"tensor<{count}x{type}>" for type in inputs + results]
    names = [f"%t{n}" for n in range(len(tensors))]
    carried, carried_types = ", ".join(tensors[len(inputs) :]), ", ".join(f"%r#{n}" for n in range(len(results)))
    lines = [f"%a{n} = tensor.extract %t{n}[%i] : {tensors[n]}" for n in range(len(inputs))]
    lines += [
        f"%y:{len(results)} = func.call @f({', '.join(f'%a{n}' for n in range(len(inputs)))}) : {function.signature}"
    ]
    lines += [f"%u{n} = tensor.insert %y#{n} into %o{n}[%i] : {tensors[len(inputs) + n]}" for n in range(len(results))]
    module = parse(f"""
        {function}
        func.func @main({", ".join(map("{}: {}".format, names, tensors))}) -> ({carried}) {{
          %r:{len(results)} = affine.for %i = 0 to {count}
              iter_args({", ".join(f"%o{n} = {name}" for n, name in enumerate(names[len(inputs) :]))}) -> ({carried}) {{
            {" ".join(lines)}
            affine.yield {", ".join(f"%u{n}" for n in range(len(results)))} : {carried}
          }}
          return {carried_types} : {carried}
        }}""")
    columns = [np.array([row[n] for row in rows], dtype_of(type)) for n, type in enumerate(inputs)]
    outputs = run(module, *columns, *(np.zeros(count, dtype_of(type)) for type in results), entry="main")
    return outputs if isinstance(outputs, tuple) else (outputs,)


@pytest.mark.parametrize("pattern", DRAWN_RULES, ids=lambda pattern: pattern.name)
def test_rule(pattern):
    rng, seen = random.Random(pattern.name), set()
    for instance in instances(pattern.rewrite.root, rng, tries=1500):
        if NoEffects in instance.op.traits and ir.I1 in instance.op.operand_types:
            continue  # there 1 is -1, and to divide by it may overflow
        before = instance.function.clone()
        if apply_greedily(instance.module, Patterns([pattern]), fold=False).applied[pattern.name]:
            pyopt.verify(instance.module)
            rows = rows_for(before.signature.inputs, rng)
            for got, want in zip(tabulate(instance.function, rows), tabulate(before, rows), strict=True):
                assert_same(got, want)
            seen.add(instance)
            if len(seen) == 3:
                break
    assert seen, "nothing that was drawn made the rule apply"


def attribute(number, type):
    return ir.FloatAttr.of(number, type) if isinstance(type, ir.FloatType) else ir.IntegerAttr(number, type)


EXACT_MATH = "absf ceil copysign floor fma round roundeven sqrt trunc"


@pytest.mark.parametrize("op_class", [op for op in SCALAR_OPS if FOLDERS.get(op)], ids=lambda op: op.name)
def test_folder(op_class):
    rng, schema = random.Random(op_class.name), op_class.schema
    names = [field.name for field in schema.operands] + ["predicate"] * ("predicate" in schema.fields)
    term = match(op_class)(**dict(zip(names, variables(" ".join(names)), strict=True)))
    distinct = {str(instance.function): instance for instance in instances(term, rng, tries=40)}
    for instance in list(distinct.values())[: None if "predicate" in names else 4]:
        op = instance.op
        folded = [
            (row, fold(op, list(map(attribute, row, op.operand_types)))) for row in rows_for(op.operand_types, rng)
        ]
        folded = [(row, outcomes) for row, outcomes in folded if outcomes]
        assert folded or ir.I1 in op.operand_types
        for n, want in enumerate(tabulate(instance.function, [row for row, _ in folded]) if folded else ()):
            got = np.array(
                [row[x[n].index] if isinstance(x[n], ir.Value) else x[n].value for row, x in folded], want.dtype
            )
            dialect, name = op.name.split(".")
            if dialect == "math" and want.dtype.kind == "f" and name not in EXACT_MATH.split():
                limits = np.finfo(want.dtype)
                with np.errstate(all="ignore"):
                    np.testing.assert_allclose(got, want, rtol=4 * limits.eps, atol=limits.tiny)
            else:
                assert_same(got, want)
    assert distinct


@pytest.mark.parametrize(
    ("name", "operands"),
    [("divsi", (1, 0)), ("divsi", (-128, -1)), ("remui", (1, 0)), ("floordivsi", (-128, -1)), ("shli", (1, 8))],
)
def test_what_is_undefined_is_left_for_run_time(name, operands):
    values = [arith.Constant.of(number, ir.I8).result for number in operands]
    assert fold(ir.find_op_class(f"arith.{name}")(*values)) is None


@pytest.mark.parametrize(("given", "expected"), [(0xFFC00001, 0xFFC00001), (0x7F800002, 0x7FC00002)])
def test_a_nan_keeps_its_sign_and_payload(given, expected):
    nan = arith.Constant(ir.FloatAttr(given, ir.F32)).result
    assert fold(arith.AddF(arith.Constant.of(1, ir.F32).result, nan))[0].bits == expected

"""Computes conditions in `arith`, in an integer type wide enough that nothing wraps."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from functools import reduce

from pyopt import ir
from pyopt.analysis import ValueBounds
from pyopt.dialects import arith
from pyopt.ir import DimSize, LinearForm, Value
from pyopt.ir.linear import Atom, Nonlinear
from pyopt.lowering.runtime_checks.conditions import Comparison, Condition
from pyopt.rewrite.emit import all_of, compare, constant, emit

Integer = ir.IntegerType | ir.IndexType
Materialize = Callable[[Value | DimSize], Value]

_OPERATORS: dict[str, Callable[..., Value]] = {"*": operator.mul, "floordiv": operator.floordiv, "mod": operator.mod}


def emit_condition(condition: Condition, bounds: ValueBounds, materialize: Materialize, word: Integer) -> Value:
    """Computes the condition as an `i1`. `materialize` gives the value of each leaf, and `word` has 64 bits."""
    if isinstance(condition, Comparison):
        predicate, *sides = condition
        type = _type_for([form for side in sides for form in _exact_parts(side)], bounds, word)
        return compare(predicate, *(emit_form(side, type, materialize) for side in sides))
    parts = [emit_condition(part, bounds, materialize, word) for part in condition.parts]
    return all_of(parts) if condition.operator == "and" else reduce(operator.or_, parts or [constant(0, ir.I1)])


def resized(value: Value, type: Integer) -> Value:
    """Casts a signed integer to another type."""
    assert isinstance(value.type, ir.IntegerType | ir.IndexType)
    if value.type is type:
        return value
    if ir.INDEX in (value.type, type):
        return emit(arith.IndexCast(value, type))
    return emit((arith.ExtSI if value.type.width < type.width else arith.TruncI)(value, type))


def _exact_parts(form: LinearForm) -> Iterator[LinearForm]:
    """The forms that must not wrap. Sums and products may wrap on the way, but what is divided may not."""
    yield form
    for atom in form.coefficients:
        if isinstance(atom, Nonlinear):
            yield from _exact_parts(atom.lhs)
            yield from _exact_parts(atom.rhs)


def _type_for(forms: list[LinearForm], bounds: ValueBounds, word: Integer) -> Integer:
    bits = 1 + max(max(~low, high).bit_length() for low, high in map(bounds.interval, forms))
    return word if bits <= word.width else ir.IntegerType(1 << (bits - 1).bit_length())


def emit_form(form: LinearForm, type: Integer, materialize: Materialize) -> Value:
    def value_of(atom: Atom) -> Value:
        if not isinstance(atom, Nonlinear):
            return resized(materialize(atom), type)
        return _OPERATORS[atom.operator](*(emit_form(side, type, materialize) for side in (atom.lhs, atom.rhs)))

    total = sum(value_of(atom) * coefficient for atom, coefficient in form.coefficients.items()) + form.constant
    return constant(total, type) if isinstance(total, int) else total

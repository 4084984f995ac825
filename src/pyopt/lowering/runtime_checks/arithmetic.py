"""Computes conditions in `arith`, in an integer type wide enough that nothing wraps."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import reduce

from pyopt import ir
from pyopt.analysis import ValueBounds
from pyopt.dialects import arith
from pyopt.ir import DimSize, LinearForm, Value
from pyopt.ir.linear import Atom, Nonlinear
from pyopt.lowering.runtime_checks.conditions import Comparison, Condition
from pyopt.rewrite.emit.emitter import Emitter

Materialize = Callable[[Value | DimSize], Value]


def emit_condition(emitter: Emitter, condition: Condition, bounds: ValueBounds, materialize: Materialize) -> Value:
    """An `i1`. `materialize` gives the value of each leaf."""
    if isinstance(condition, Comparison):
        predicate, *sides = condition
        type = _type_for([form for side in sides for form in _exact_parts(side)], bounds)
        lhs, rhs = (_emit_form(emitter, side, type, materialize) for side in sides)
        return emitter.emit(arith.CmpI(predicate, lhs, rhs))
    parts = [emit_condition(emitter, part, bounds, materialize) for part in condition.parts]
    join = arith.AndI if condition.operator == "and" else arith.OrI
    return reduce(lambda a, b: emitter.emit(join(a, b)), parts or [emitter.constant(join is arith.AndI, ir.I1)])


def resized(emitter: Emitter, value: Value, type: ir.IntegerType | ir.IndexType) -> Value:
    """A signed integer in another type."""
    assert isinstance(value.type, ir.IntegerType | ir.IndexType)
    if value.type is type:
        return value
    if ir.INDEX in (value.type, type):
        return emitter.emit(arith.IndexCast(value, type))
    return emitter.emit((arith.ExtSI if value.type.width < type.width else arith.TruncI)(value, type))


def _exact_parts(form: LinearForm) -> Iterator[LinearForm]:
    """The forms that must not wrap. Sums and products may wrap on the way, but what is divided may not."""
    yield form
    for atom in form.coefficients:
        if isinstance(atom, Nonlinear):
            yield from _exact_parts(atom.lhs)
            yield from _exact_parts(atom.rhs)


def _type_for(forms: list[LinearForm], bounds: ValueBounds) -> ir.IntegerType | ir.IndexType:
    bits = 1 + max(max(~low, high).bit_length() for low, high in map(bounds.interval, forms))
    return ir.INDEX if bits <= ir.INDEX.width else ir.IntegerType(1 << (bits - 1).bit_length())


def _emit_form(
    emitter: Emitter, form: LinearForm, type: ir.IntegerType | ir.IndexType, materialize: Materialize
) -> Value:
    def value_of(atom: Atom) -> Value:
        if not isinstance(atom, Nonlinear):
            return resized(emitter, materialize(atom), type)
        lhs, rhs = (_emit_form(emitter, side, type, materialize) for side in (atom.lhs, atom.rhs))
        if atom.operator == "*":
            return emitter.emit(arith.MulI(lhs, rhs))
        quotient = emitter.emit(arith.FloorDivSI(lhs, rhs))
        if atom.operator == "floordiv":
            return quotient
        return emitter.emit(arith.SubI(lhs, emitter.emit(arith.MulI(quotient, rhs))))

    def constant(number: int) -> Value:
        return emitter.constant(ir.IntegerAttr(number, type).value, type)

    terms = [
        value_of(atom) if coefficient == 1 else emitter.emit(arith.MulI(value_of(atom), constant(coefficient)))
        for atom, coefficient in form.coefficients.items()
    ]
    if form.constant or not terms:
        terms.append(constant(form.constant))
    return reduce(lambda a, b: emitter.emit(arith.AddI(a, b)), terms)

"""Affine expressions and linear forms as `arith` ops, at the insertion point."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from pyopt.dialects import arith
from pyopt.ir import (
    AffineBinary,
    AffineConstant,
    AffineDim,
    AffineExpr,
    AffineMap,
    AffineSymbol,
    LinearForm,
    MixedIndex,
    ShapedType,
    Value,
)
from pyopt.ir.builtin.affine import AffineOperator, affine_binary
from pyopt.ir.linear import Atom, Nonlinear
from pyopt.rewrite.emit.arithmetic import as_values, compare, emit, emit_size, select, size_of


def expand_map(map: AffineMap, operands: Sequence[Value]) -> list[MixedIndex]:
    """The results of a map. A common subexpression is computed once."""

    @cache
    def expand(expr: AffineExpr) -> MixedIndex:
        match expr:
            case AffineDim(position):
                return operands[position]
            case AffineSymbol(position):
                return operands[map.num_dims + position]
            case AffineConstant(value):
                return value
            case AffineBinary("+", lhs, AffineBinary("*", rhs, AffineConstant(-1))):
                return expand(lhs) - expand(rhs)
            case AffineBinary("+", lhs, rhs):
                return expand(lhs) + expand(rhs)
            case AffineBinary("*", lhs, rhs):
                return expand(lhs) * expand(rhs)
        assert isinstance(expr, AffineBinary)
        return divide(expr.operator, expand(expr.lhs), expand(expr.rhs))

    return [expand(result) for result in map.results]


def divide(kind: AffineOperator, dividend: MixedIndex, divisor: MixedIndex) -> MixedIndex:
    """`floordiv`, `ceildiv` or `mod` by a positive divisor. No step overflows, whatever the dividend."""
    if isinstance(divisor, int) and divisor > 0:
        if isinstance(dividend, int):
            return int(affine_binary(kind, dividend, divisor).evaluate(()))
        if divisor.bit_count() == 1 and kind == "mod":
            return dividend & (divisor - 1)
        if divisor.bit_count() == 1 and kind == "floordiv":
            return dividend >> (divisor.bit_length() - 1)
    a, b = as_values([dividend, divisor])
    # The machine's division rounds toward zero, and the sign of the remainder says which way that was.
    remainder = emit(arith.RemSI(a, b))
    truncated = remainder if kind == "mod" else emit(arith.DivSI(a, b))
    is_off = compare("sgt" if kind == "ceildiv" else "slt", remainder, 0)
    corrections: dict[str, MixedIndex] = {"mod": b, "ceildiv": 1, "floordiv": -1}
    return select(is_off, truncated + corrections[kind], truncated)


def expand_form(form: LinearForm) -> MixedIndex:
    """A linear form, with a `dim` op for each size in it."""

    def expand(atom: Atom) -> MixedIndex:
        if not isinstance(atom, Nonlinear):
            return emit_size(atom)
        lhs, rhs = expand_form(atom.lhs), expand_form(atom.rhs)
        return lhs * rhs if atom.operator == "*" else divide(atom.operator, lhs, rhs)

    total: MixedIndex = 0
    for atom, factor in form.coefficients.items():
        total = total - expand(atom) if factor == -1 else total + expand(atom) * factor
    return total + form.constant


def result_size(result: Value[ShapedType], dim: int) -> MixedIndex:
    """A size of an op's result, from the operands if the op can tell."""
    form = result.op.size_of_result(result, dim) if result.op and result.type.shape[dim] is None else None
    return size_of(result, dim) if form is None else expand_form(form)


def dynamic_result_sizes(result: Value[ShapedType]) -> list[Value]:
    return as_values(result_size(result, dim) for dim in result.type.dynamic_dims)

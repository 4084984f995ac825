"""Affine expressions as `arith` ops."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.dialects import arith
from pyopt.ir import AffineBinary, AffineConstant, AffineDim, AffineExpr, AffineMap, AffineSymbol, MixedIndex, Value
from pyopt.ir.builtin.affine import AffineOperator, affine_binary
from pyopt.rewrite.emit.emitter import Emitter


def expand_map(emitter: Emitter, map: AffineMap, operands: Sequence[Value]) -> list[MixedIndex]:
    """The results of a map. What occurs in it more than once is computed once."""
    known: dict[AffineExpr, MixedIndex] = {}

    def expand(expr: AffineExpr) -> MixedIndex:
        if expr not in known:
            known[expr] = compute(expr)
        return known[expr]

    def compute(expr: AffineExpr) -> MixedIndex:
        match expr:
            case AffineDim(position):
                return operands[position]
            case AffineSymbol(position):
                return operands[map.num_dims + position]
            case AffineConstant(value):
                return value
            case AffineBinary("+", lhs, AffineBinary("*", rhs, AffineConstant(-1))):
                return emitter.emit(arith.SubI(*emitter.values([expand(lhs), expand(rhs)])))
            case AffineBinary("+", lhs, rhs):
                return emitter.add(expand(lhs), expand(rhs))
            case AffineBinary("*", lhs, rhs):
                return emitter.multiply(expand(lhs), expand(rhs))
        assert isinstance(expr, AffineBinary)
        return divide(emitter, expr.operator, expand(expr.lhs), expand(expr.rhs))

    return [expand(result) for result in map.results]


def divide(emitter: Emitter, kind: AffineOperator, dividend: MixedIndex, divisor: MixedIndex) -> MixedIndex:
    """`floordiv`, `ceildiv` or `mod` by a positive divisor. No step overflows, whatever the dividend."""
    if isinstance(divisor, int) and divisor > 0:
        if isinstance(dividend, int):
            return int(affine_binary(kind, dividend, divisor).evaluate(()))
        if divisor.bit_count() == 1 and kind == "mod":
            return emitter.emit(arith.AndI(dividend, emitter.constant(divisor - 1)))
        if divisor.bit_count() == 1 and kind == "floordiv":
            return emitter.emit(arith.ShRSI(dividend, emitter.constant(divisor.bit_length() - 1)))
    a, b = emitter.values([dividend, divisor])
    # The machine's division rounds toward zero, and the sign of the remainder says which way that was.
    remainder = emitter.emit(arith.RemSI(a, b))
    truncated = remainder if kind == "mod" else emitter.emit(arith.DivSI(a, b))
    is_off = emitter.compare("sgt" if kind == "ceildiv" else "slt", remainder, 0)
    correction = b if kind == "mod" else 1 if kind == "ceildiv" else -1
    return emitter.emit(arith.Select(is_off, emitter.add(truncated, correction), truncated))

"""What the approximations of elementary functions share. They run on `f32` or `f64`, or on vectors of either."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import inf, nan
from typing import NamedTuple

from pyopt import ir
from pyopt.dialects import arith, math
from pyopt.ir import Op, Value
from pyopt.rewrite.emit import compare, constant, emit, select

Number = Value | float
MultiplyAdd = Callable[[Value, Number, Number], Value]


class Encoding(NamedTuple):
    integer: ir.Type
    fraction_bits: int
    bias: int
    sqrt_half: int
    """The bits of sqrt(1/2)."""


ENCODINGS: dict[ir.Type, Encoding] = {
    ir.F32: Encoding(ir.I32, 23, 127, 0x3F3504F3),
    ir.F64: Encoding(ir.I64, 52, 1023, 0x3FE6A09E667F3BCD),
}


def in_precision(op: Op, element: ir.Type, formula: Callable[..., Value]) -> Value:
    """Widens the operands of an op to floats of `element`, applies the formula, and rounds to the type of the op."""
    (type,) = op.result_types
    wide = ir.with_element(type, element)

    def widen(x: Value) -> Value:
        cast = arith.ExtF if isinstance(ir.element_of(x.type), ir.FloatType) else arith.SIToFP
        return x if x.type is wide else emit(cast(x, wide))

    result = formula(*map(widen, op.operands))
    return result if type is wide else emit(arith.TruncF(result, type))


def like(x: Value, number: Number) -> Value:
    return number if isinstance(number, Value) else constant(number, x.type)


def convert(cast: type[ir.Op], x: Value, element: ir.Type) -> Value:
    return emit(cast(x, ir.with_element(x.type, element)))


def where(x: Value, predicate: str, bound: Number, chosen: Number, otherwise: Number) -> Value:
    """Selects by comparing `x` with a bound."""
    return select(compare(predicate, x, bound), like(x, chosen), otherwise)


def fabs(x: Value) -> Value:
    return emit(math.AbsF(x))


def copysign(size: Number, sign: Value) -> Value:
    return emit(math.CopySign(like(sign, size), sign))


def fma(a: Value, b: Number, c: Number) -> Value:
    return emit(math.Fma(a, like(a, b), like(a, c)))


def polynomial(x: Value, coefficients: Sequence[float], multiply_add: MultiplyAdd = fma) -> Value:
    """Evaluates by Horner's rule. The lowest power comes first."""
    total = multiply_add(x, coefficients[-1], coefficients[-2])
    for coefficient in reversed(coefficients[:-2]):
        total = multiply_add(total, x, coefficient)
    return total


def bits_of(x: Value) -> Value:
    return convert(arith.Bitcast, x, ENCODINGS[ir.element_of(x.type)].integer)


def scale(x: Value, n: Value) -> Value:
    """Computes `x * 2^n`, where that power is a normal number."""
    encoding = ENCODINGS[ir.element_of(x.type)]
    return x * emit(arith.Bitcast((n + encoding.bias) << encoding.fraction_bits, x.type))


def ldexp(x: Value, n: Value) -> Value:
    """Computes `x * 2^n` in two steps, so that the result can overflow or be subnormal."""
    half = n >> 1
    return scale(scale(x, half), n - half)


def frexp(x: Value) -> tuple[Value, Value]:
    """Splits a positive number into `m * 2^e`, with m between sqrt(1/2) and sqrt(2). Both are floats."""
    _, fraction_bits, bias, sqrt_half = ENCODINGS[ir.element_of(x.type)]
    is_subnormal = compare("olt", x, 2.0 ** (1 - bias))
    bits = bits_of(x * select(is_subnormal, like(x, 2**fraction_bits), 1)) - sqrt_half
    e = emit(arith.SIToFP(bits >> fraction_bits, x.type)) - select(is_subnormal, like(x, fraction_bits), 0)
    return emit(arith.Bitcast((bits & (2**fraction_bits - 1)) + sqrt_half, x.type)), e


def with_limits_of_log(x: Value, logarithm: Value) -> Value:
    """Corrects the logarithm of an `x` that is not positive and finite."""
    return where(x, "ult", 0, nan, where(x, "oeq", inf, inf, where(x, "oeq", 0, -inf, logarithm)))

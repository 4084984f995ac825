"""The elementary functions on `f64`, or vectors of it, as range reductions and Taylor series with no call."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import factorial, inf, nan, pi, prod
from math import log as ln

from pyopt import ir
from pyopt.dialects import arith, math, scf
from pyopt.ir import Op, Value
from pyopt.rewrite.emit import compare, constant, emit, insert, select, within
from pyopt.transforms.math import formulas
from pyopt.transforms.math.formulas import bits_of, convert, copysign, fabs, fma, like, polynomial, where

_LN2 = (0.6931471805599453, 2.3190468138462996e-17)
_HALF_PI = (1.5707963267948966, 6.123233995736766e-17, -1.4973849048591698e-33)
"""Each constant is the sum of its parts."""
_LARGE_ANGLE = 2.0**48
"""From here on, the three parts of `_HALF_PI` are too few."""
_TWO_OVER_PI = int(
    "a2f9836e4e441529fc2757d1f534ddc0db6295993c439041fe5163abdebbc561b7246e3a424dd2e006492eea09d1921cfe1d"
    "eb1cb129a73ee88235f52ebb4484e99c7026b45f7e413991d639835339f49c845f8bbdf9283b1ff897ffde05980fef2f118b"
    "5a0a6d1f6d367ecf27cb09b74f463f669e5fea2d7527bac7ebe5f17b3d0739f78a5292ea6bfb5fb11f8d5d0856033046fc7b",
    16,
)
"""Its first 1200 bits after the point."""


def _sqrt(x: Value) -> Value:
    return emit(math.Sqrt(x))


def _reduce(x: Value, period: Sequence[float]) -> tuple[Value, Value]:
    """Splits `x` into the nearest whole number of periods, and what is left. This is Cody and Waite's reduction."""
    count = emit(math.RoundEven(x * (1 / period[0])))
    for part in period:
        x = fma(count, -part, x)
    return convert(arith.FPToSI, count, ir.I64), x


# Exponentials.


def _exp_tail(r: Value) -> Value:
    """Computes `exp(r) - 1` for |r| <= ln(2) / 2."""
    return r * polynomial(r, [1 / factorial(n) for n in range(1, 14)])


def exp(x: Value) -> Value:
    n, r = _reduce(where(x, "ogt", 710, 710, where(x, "ogt", -746, x, -746)), _LN2)
    return where(x, "uno", x, x, formulas.ldexp(_exp_tail(r) + 1, n))


def expm1(x: Value) -> Value:
    return where(fabs(x), "olt", ln(2) / 2, _exp_tail(x), exp(x) - 1)


def tanh(x: Value) -> Value:
    tail = expm1(fabs(x) * -2.0)
    return copysign(tail / (tail + 2), x)


def cosh(x: Value) -> Value:
    root = exp(fabs(x) * 0.5)  # so that nothing overflows before the result does
    half = root * 0.5 * root
    return half + 0.25 / half


def erf(x: Value) -> Value:
    """Sums the series whose terms are all positive, which is long but loses nothing to cancellation."""
    size = fabs(x)
    square = size * size
    series = polynomial(square, [2 ** (n + 1) / prod(range(1, 2 * n + 2, 2)) / pi**0.5 for n in range(100)])
    return copysign(where(size, "ogt", 6, 1, series * size * exp(-square)), x)


# Logarithms and powers.


def log(x: Value) -> Value:
    m, e = formulas.frexp(x)
    s = (m - 1) / (m + 1)
    series = polynomial(s * s, [2 / n for n in range(1, 23, 2)])  # log(m) = 2 atanh(s)
    return formulas.with_limits_of_log(x, fma(e, ln(2), s * series))


def log1p(x: Value) -> Value:
    total = x + 1
    result = log(total) * (x / (total - 1))  # the quotient makes up for the rounding of the sum
    return where(total, "oeq", 1, x, where(x, "oeq", inf, inf, result))


def _log_of_double(x: Value, otherwise: Value) -> Value:
    """Gives `log(2x)` where the square of `x` would swamp 1, or overflow."""
    return where(x, "ogt", 2.0**28, log(x) + ln(2), otherwise)


def asinh(x: Value) -> Value:
    size = fabs(x)
    excess = fma(size, size / (_sqrt(fma(x, x, 1)) + 1), size)
    return copysign(_log_of_double(size, log1p(excess)), x)


def acosh(x: Value) -> Value:
    return where(x, "olt", 1, nan, _log_of_double(x, log1p(x - 1 + _sqrt(fma(x, x, -1)))))


def atanh(x: Value) -> Value:
    size = fabs(x)
    return copysign(log1p((size + size) / (1 - size)) * 0.5, x)


def cbrt(x: Value) -> Value:
    """Takes one step of Newton's method, to make up for the rounding of the logarithm."""
    size = fabs(x)
    guess = exp(log(size) / 3)
    root = copysign(fma(size / (guess * guess) - guess, 1 / 3, guess), x)
    return where(root, "uno", root, x, root)


def power(x: Value, y: Value) -> Value:
    size, half = fabs(x), y * 0.5
    result = where(size, "oeq", 1, 1, exp(log(size) * y))
    whole = where(half, "oeq", emit(math.Floor(half)), result, copysign(result, x))
    fractional = where(x, "oeq", -inf, result, where(x, "olt", 0, nan, result))
    return where(y, "oeq", 0, 1, where(y, "oeq", emit(math.Floor(y)), whole, fractional))


def remainder(x: Value, y: Value) -> Value:
    """Does long division with digits of 24 bits, which is exact for operands that were at most `f32`."""
    rest = x
    for shift in range(264, -1, -24):
        divisor = y * -(2.0**shift)
        rest = fma(-emit(math.Trunc(rest / divisor)), divisor, rest)
    return where(fabs(x), "olt", fabs(y), x, copysign(rest, x))


# Trigonometry.


def atan2(y: Value, x: Value) -> Value:
    """Brings the angle into the first octant, and then halves it twice."""
    rise, run = fabs(y), fabs(x)
    slope = where(rise, "ogt", run, run, rise) / where(rise, "ogt", run, rise, run)
    slope = where(rise, "oeq", run, where(rise, "oeq", 0, 0, 1), slope)
    for _ in range(2):
        slope /= _sqrt(fma(slope, slope, 1)) + 1
    angle = slope * polynomial(slope * slope, [4 * (-1) ** k / (2 * k + 1) for k in range(12)])
    angle = where(rise, "ogt", run, pi / 2 - angle, angle)
    return copysign(where(copysign(1, x), "olt", 0, pi - angle, angle), y)


def asin(x: Value) -> Value:
    return where(fabs(x), "ugt", 1, nan, atan2(x, _sqrt(fma(-x, x, 1))))


def acos(x: Value) -> Value:
    return where(fabs(x), "ugt", 1, nan, atan2(_sqrt(fma(-x, x, 1)), x))


def sin(x: Value, quarters: int = 0) -> Value:
    """Computes the sine of `x` plus so many quarter turns."""
    size = fabs(x)
    n, r = _reduce_angle(x, compare("olt", size, _LARGE_ANGLE))
    n, square = n + quarters, r * r
    even, odd = (polynomial(square, [(-1) ** k / factorial(2 * k + p) for k in range(9)]) for p in (0, 1))
    swapped, negated = (convert(arith.SIToFP, n & bit, ir.F64) for bit in (1, 2))
    return where(size, "olt", inf, where(swapped, "oeq", 0, r * odd, even) * (1 - negated), nan)


def cos(x: Value) -> Value:
    return sin(x, quarters=1)


def _reduce_angle(x: Value, is_small: Value) -> Sequence[Value]:
    """Splits `x` into the nearest number of quarter turns, and what is left. A scalar branches on its size."""
    small = _reduce(select(is_small, x, 0), _HALF_PI)
    if isinstance(x.type, ir.VectorType):
        large = _reduce_large_angle(select(is_small, _LARGE_ANGLE, x))
        return [select(is_small, *pair) for pair in zip(small, large, strict=True)]
    choice = insert(scf.If.build(is_small, [ir.I64, ir.F64]))
    usual, rare = (within(region.entry) for region in choice.regions)
    with usual:
        insert(scf.Yield(small))
    with rare:
        insert(scf.Yield(_reduce_large_angle(x)))
    return choice.results


def _reduce_large_angle(x: Value) -> tuple[Value, Value]:
    """Does Payne and Hanek's reduction. For `x = m * 2**e`, only 192 bits of `2 / pi` matter to the quarter turns.

    Those above add whole turns. The product with `m` has 2 bits for the quadrant and 190 for the fraction.
    """
    _, fraction_bits, bias, _ = formulas.ENCODINGS[ir.F64]
    table, window = ir.IntegerType(1280), ir.IntegerType(192)
    bits = bits_of(fabs(x))
    mantissa = (bits & (2**fraction_bits - 1)) | 2**fraction_bits
    shift = _TWO_OVER_PI.bit_length() - 190 + bias + fraction_bits - _shift_right(bits, fraction_bits)
    digits = _shift_right(constant(_TWO_OVER_PI, ir.with_element(x.type, table)), convert(arith.ExtUI, shift, table))
    turns = convert(arith.ExtUI, mantissa, window) * convert(arith.TruncI, digits, window)
    whole, high, low = (convert(arith.TruncI, _shift_right(turns, lowest), ir.I64) for lowest in (190, 126, 62))
    count = whole + _shift_right(high, 63)  # `high` is read as signed
    rest = fma(convert(arith.UIToFP, low, ir.F64), 2.0**-64, convert(arith.SIToFP, high, ir.F64))
    sign = copysign(1, x)
    return count * convert(arith.FPToSI, sign, ir.I64), rest * (sign * (2.0**-64 * pi / 2))


def _shift_right(unsigned: Value, amount: Value | int) -> Value:
    return emit(arith.ShRUI(unsigned, like(unsigned, amount)))


SERIES: dict[type[Op], Callable[..., Value]] = {
    math.Exp: exp, math.ExpM1: expm1, math.Tanh: tanh, math.Cosh: cosh, math.Erf: erf, math.Log: log, math.Log1p: log1p,
    math.Asinh: asinh, math.Acosh: acosh, math.Atanh: atanh, math.Cbrt: cbrt, math.PowF: power, math.FPowI: power,
    math.Atan2: atan2, math.Asin: asin, math.Acos: acos, math.Sin: sin, math.Cos: cos, arith.RemF: remainder,
    math.Exp2: lambda x: exp(x * ln(2)),
    math.Sinh: lambda x: tanh(x) * cosh(x),
    math.Log2: lambda x: log(x) / ln(2),
    math.Log10: lambda x: log(x) / ln(10),
    math.Atan: lambda x: atan2(x, like(x, 1)),
    math.Tan: lambda x: sin(x) / cos(x),
}  # fmt: skip

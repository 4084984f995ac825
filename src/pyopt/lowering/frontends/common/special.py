"""Special functions and inverse trigonometry as formulas, on doubles and on complex numbers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from math import factorial, inf, log, nan, pi, prod, sqrt
from operator import add, mul

from pyopt import ir
from pyopt.dialects import complex as complex_dialect
from pyopt.dialects import math
from pyopt.ir import Value
from pyopt.lowering.frontends.common.numbers import complex_of, convert, index_of, parts_of
from pyopt.rewrite.emit import Range, loops_carrying
from pyopt.rewrite.emit.arithmetic import apply, compare, constant, maximum, minimum, select
from pyopt.transforms.math.formulas import polynomial

_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)
"""B2, B4 and so on."""
_SHIFT = 12
"""A recurrence takes the argument at least this far from 0, where series in those numbers converge to a double."""


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """From the constant term up."""
    return polynomial(x, coefficients, lambda a, b, c: a * b + c)


def _is_whole(x: Value) -> Value:
    return compare("oeq", x, apply(math.Floor, x))


def _is_pole(x: Value) -> Value:
    return compare("ole", x, 0) & _is_whole(x)


def _reflected(x: Value) -> tuple[Value, Value, Value]:
    """Whether `x` is negative; `1 - x` if so, and otherwise `x`; and `π x`, reduced exactly to within ±π/2."""
    is_negative = compare("olt", x, 0)
    return is_negative, select(is_negative, 1 - x, x), (x - apply(math.RoundEven, x)) * pi


def lgamma(x: Value) -> Value:
    """Stirling's series, after Γ(x + 1) = x Γ(x), and with Γ(x) Γ(1 - x) = π / sin(π x)."""
    is_negative, y, angle = _reflected(x)
    is_near = compare("olt", y, _SHIFT)
    far, skipped = select(is_near, y + _SHIFT, y), select(is_near, reduce(mul, (y + k for k in range(_SHIFT))), 1)
    series = _polynomial(1 / (far * far), [b / (2 * k * (2 * k - 1)) for k, b in enumerate(_BERNOULLI, 1)]) / far
    value = (far - 0.5) * (apply(math.Log, far) - 1) + (log(2 * pi) - 1) / 2 + series - apply(math.Log, skipped)
    value = select(is_negative, apply(math.Log, pi / apply(math.AbsF, apply(math.Sin, angle))) - value, value)
    return select(_is_pole(x), inf, select(compare("oeq", x, 1) | compare("oeq", x, 2), 0, value))


def digamma(x: Value) -> Value:
    """The derivative of what `lgamma` computes."""
    is_negative, y, angle = _reflected(x)
    far = y + _SHIFT
    series = _polynomial(1 / (far * far), [0, *(b / (2 * k) for k, b in enumerate(_BERNOULLI, 1))])
    value = apply(math.Log, far) - reduce(add, (1 / (y + k) for k in reversed(range(_SHIFT))), 0.5 / far + series)
    return select(_is_pole(x), nan, select(is_negative, value - pi / apply(math.Tan, angle), value))


def zeta(s: Value, q: Value) -> Value:
    """Hurwitz's: the terms up to `_SHIFT`, and the rest by the Euler-Maclaurin formula."""
    negatives = convert(minimum(maximum(-q, 0), 1e6), ir.I32)

    def add_term(_: Sequence[Value], carried: Sequence[Value]) -> list[Value]:
        return [carried[0] + apply(math.PowF, carried[1], -s), carried[1] + 1]

    total, far = loops_carrying([Range(0, index_of(negatives) + 2 * _SHIFT)], [constant(0, q.type), q], add_term)
    power = apply(math.PowF, far, -s)
    total, factor = total + apply(math.PowF, far, 1 - s) / (s - 1) + power / 2, power * s / far
    for k, b in enumerate(_BERNOULLI, 1):
        total += select(compare("oeq", power, 0), 0, factor * (b / factorial(2 * k)))
        factor = factor * ((s + (2 * k - 1)) / far) * ((s + 2 * k) / far)
    total = select(_is_pole(q), select(_is_whole(s / 2), constant(inf, q.type), nan), total)
    is_undefined = compare("ule", s, 1) | (compare("ole", q, 0) & ~_is_whole(s))
    return select(compare("oeq", s, 1), inf, select(is_undefined, nan, total))


def polygamma(n: Value, x: Value) -> Value:
    magnitude = apply(math.Exp, lgamma(n + 1)) * zeta(n + 1, x)
    value = select(_is_whole(n / 2), -magnitude, magnitude)
    return select(compare("oeq", n, 0), digamma(x), select(compare("ogt", n, 0) & _is_whole(n), value, nan))


def erf_inv(x: Value) -> Value:
    """Winitzki's approximation, which is good to 0.2%, and three steps of Halley's method."""
    a = apply(math.AbsF, x)
    logarithm = -apply(math.Log1p, -a * a)
    middle, square = 2 / (pi * 0.147) - logarithm / 2, logarithm / 0.147
    y = apply(math.Sqrt, square / (apply(math.Sqrt, middle * middle + square) + middle))
    for _ in range(3):
        residual = select(compare("olt", a, 0.5), apply(math.Erf, y) - a, (1 - a) - apply(math.Erfc, y))
        step = residual * apply(math.Exp, y * y) * (sqrt(pi) / 2)
        y -= step / (1 + y * step)
    return apply(math.CopySign, select(compare("oeq", a, 1), inf, y), x)


def bessel_i1e(x: Value) -> Value:
    """The power series up to 20, and Hankel's expansion beyond."""
    a = apply(math.AbsF, x)
    near = (
        _polynomial(a * a / 4, [1 / (factorial(k) * factorial(k + 1)) for k in range(38)]) * a / 2 * apply(math.Exp, -a)
    )
    terms = [prod(((2 * j - 1) ** 2 - 4) / (8 * j) for j in range(1, k + 1)) for k in range(22)]
    far = _polynomial(1 / a, terms) / (apply(math.Sqrt, a) * sqrt(2 * pi))
    return apply(math.CopySign, select(compare("olt", a, 20), near, far), x)


# After Kahan, "Branch cuts for complex elementary functions", 1987, whose roots keep the sign of a zero on a cut.


def _root(real: Value, imaginary: Value) -> tuple[Value, Value]:
    return parts_of(apply(complex_dialect.Sqrt, complex_of(real, imaginary)))


def asin(z: Value) -> Value:
    x, y = parts_of(z)
    (a, b), (c, d) = _root(1 - x, -y), _root(1 + x, y)
    return complex_of(apply(math.Atan2, x, a * c - b * d), apply(math.Asinh, a * d - b * c))


def acos(z: Value) -> Value:
    x, y = parts_of(z)
    (a, b), (c, d) = _root(1 - x, -y), _root(1 + x, y)
    return complex_of(2.0 * apply(math.Atan2, a, c), apply(math.Asinh, b * c - a * d))


def acosh(z: Value) -> Value:
    x, y = parts_of(z)
    (a, b), (c, d) = _root(x - 1, y), _root(x + 1, y)
    return complex_of(apply(math.Asinh, a * c + b * d), 2.0 * apply(math.Atan2, b, c))


def atanh(z: Value) -> Value:
    (a, b), (c, d) = (parts_of(apply(complex_dialect.Log1p, each)) for each in (z, apply(complex_dialect.Neg, z)))
    return complex_of((a - c) / 2, (b - d) / 2)


def cosh(z: Value) -> Value:
    x, y = parts_of(z)
    return apply(complex_dialect.Cos, complex_of(-y, x))


def rotated(function: Callable[[Value], Value]) -> Callable[[Value], Value]:
    """`-i f(i z)`, which turns an odd function of the circle into that of the hyperbola, and back."""

    def apply(z: Value) -> Value:
        x, y = parts_of(z)
        u, v = parts_of(function(complex_of(-y, x)))
        return complex_of(v, -u)

    return apply

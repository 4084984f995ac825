"""Replaces `exp`, `log`, `tanh` and `erf` on `f32` by arithmetic with no branch and no call, for scalars and vectors.

The coefficients, lowest power first, are minimax fits of the relative error on the stated intervals.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from pyopt import ir
from pyopt.dialects import math
from pyopt.ir import Op, Value
from pyopt.manager import Pass, option
from pyopt.rewrite import Pattern, Patterns
from pyopt.rewrite.emit import Emitter, compare, lower, select
from pyopt.transforms.math import formulas
from pyopt.transforms.math.formulas import MultiplyAdd, bits_of, copysign, fabs, polynomial, scale, where

_EXP = (0.49999994, 0.1666652, 0.041668396, 0.008368802, 0.0013814453)
"""(exp(r) - 1 - r) / r^2 for |r| <= ln(2) / 2."""
_LOG = (-0.49999988, 0.33333325, -0.25001583, 0.20001978, -0.16609067, 0.14181738, -0.13243029, 0.1290498, -0.07622332)
"""(log(1 + f) - f) / f^2 for 1 + f between sqrt(1/2) and sqrt(2)."""
_TANH = (-0.3333328, 0.13331442, -0.05373969, 0.020639, -0.0057048844)
"""(tanh(x) - x) / x^3 in powers of x^2, for |x| <= 0.625."""
_ERF = (0.12837917, -0.37612626, 0.112835854, -0.026853811, 0.0051883245, -0.00080101634, 7.8537545e-05)
"""erf(x) / x - 1 in powers of x^2, for |x| <= 1."""
_LOG_ERFC = (-1.8496056, -2.6389656, -0.84313536, -0.041424543, 0.009749327, -0.0017136056, 0.0001542287)
"""log(1 - erf(x)) in powers of x - 1, for x from 1 to 4."""

_LOG2_E = 1.4426950408889634
_LN2_HIGH, _LN2_LOW = 0.693145751953125, 1.4286068203094173e-06
"""The first has so few bits that its product with an exponent is exact."""
_ROUNDER, _ROUNDER_BITS = 1.5 * 2**23, 0x4B400000
"""A sum with this number is rounded to an integer, which its low bits then hold."""


class MathPolynomialApproximation(Pass, name="math-polynomial-approximation"):
    """Replace `exp`, `log`, `tanh` and `erf` on floats of up to 32 bits by inline polynomials."""

    fma: bool = option(default=True, help="Use `math.fma`, which is slow on a processor that lacks it.")

    def run(self, op: Op) -> None:
        lower(op, Patterns([Pattern("approximate", tuple(_FORMULAS), self._approximate)]))

    def _approximate(self, op: Op, emitter: Emitter) -> bool:
        (given,) = op.result_types
        if isinstance(given, ir.TENSOR_TYPES) or ir.element_of(given) not in (ir.F16, ir.BF16, ir.F32):
            return False
        fma: MultiplyAdd = formulas.fma if self.fma else lambda a, b, c: a * b + c
        return emitter.replace(op, formulas.in_precision(op, ir.F32, partial(_FORMULAS[type(op)], fma)))


def _at_most(x: Value, bound: float) -> Value:
    """Clamps from above. A NaN stays."""
    return where(x, "ogt", bound, bound, x)


def _split_exp(fma: MultiplyAdd, x: Value) -> tuple[Value, Value]:
    """Computes exp(r) and an integer n, for x = n ln(2) + r. This is Cody and Waite's range reduction."""
    shifted = fma(x, _LOG2_E, _ROUNDER)
    n = shifted - _ROUNDER
    r = fma(n, -_LN2_LOW, fma(n, -_LN2_HIGH, x))
    return fma(polynomial(r, _EXP, fma), r * r, r) + 1, bits_of(shifted) - _ROUNDER_BITS


def _exp(fma: MultiplyAdd, x: Value) -> Value:
    # An underflow is slow on some processors, and a masked softmax is full of them.
    vanishes = compare("olt", x, -104)
    return select(vanishes, 0, formulas.ldexp(*_split_exp(fma, select(vanishes, 0, _at_most(x, 89)))))


def _log(fma: MultiplyAdd, x: Value) -> Value:
    m, e = formulas.frexp(x)
    f = m - 1
    small = fma(polynomial(f, _LOG, fma), f * f, e * _LN2_LOW)
    return formulas.with_limits_of_log(x, fma(e, _LN2_HIGH, small + f))


def _tanh(fma: MultiplyAdd, x: Value) -> Value:
    size = _at_most(fabs(x), 10)
    square = size * size
    small = fma(polynomial(square, _TANH, fma), square * size, size)
    large = 1 - 2 / (scale(*_split_exp(fma, size + size)) + 1)
    return copysign(where(size, "ogt", 0.625, large, small), x)


def _erf(fma: MultiplyAdd, x: Value) -> Value:
    size = _at_most(fabs(x), 4)
    small = fma(polynomial(size * size, _ERF, fma), size, size)
    large = 1 - scale(*_split_exp(fma, polynomial(size - 1, _LOG_ERFC, fma)))
    return copysign(where(size, "ogt", 1, large, small), x)


_FORMULAS: dict[type[Op], Callable[[MultiplyAdd, Value], Value]] = {
    math.Exp: _exp,
    math.Log: _log,
    math.Tanh: _tanh,
    math.Erf: _erf,
}

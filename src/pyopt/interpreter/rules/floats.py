"""Float arithmetic, and conversions to and from integers.

A narrow result is computed in a type with over twice its precision and then rounded, which for the basic operations
is the same as rounding once. The functions of `math` are computed in f64.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np

from pyopt import ir
from pyopt.interpreter.rules.kernels import ElementKernel, ScalarRule
from pyopt.runtime.numbers import Array, Integer, largest_float, rounded, to_odd

_ERF_STEPS = 4096
_ERF_END = 4.5


def _function(compute: Callable[..., Any], name: str) -> ScalarRule:
    return ScalarRule("d", compute, f"math.{name}({{0}})")


def _each(function: Callable[..., float], *operands: Array) -> Array:
    return np.asarray(np.frompyfunc(function, len(operands), 1)(*operands), np.float64)


@cache
def _erf_table() -> tuple[Array, Array]:
    points = np.arange(_ERF_STEPS * _ERF_END + 1) / _ERF_STEPS
    return _each(math.erf, points), 2 / math.sqrt(math.pi) * np.exp(-points * points)


def _erf(kernel: ElementKernel, x: Array) -> Any:
    """Computes erf, which numpy lacks. Below f64, two terms of a Taylor series about a tabulated point are enough."""
    if kernel.result is ir.F64:
        return _each(math.erf, x)
    values, slopes = _erf_table()
    h = np.abs(x).clip(max=_ERF_END)
    point = np.rint(h * _ERF_STEPS)
    nearest = point.astype(np.intp)
    point /= _ERF_STEPS
    h -= point
    h -= point * h * h
    h *= slopes.take(nearest, mode="clip")
    h += values.take(nearest, mode="clip")
    return np.copysign(h, x, out=h)


def _integer_power(x: Array, n: Array) -> Any:
    """Raises to an integer power. The sign is worked out apart, since a huge power is even once it is a float."""
    return np.copysign(np.power(x, n.astype(np.float64)), np.where(n & 1, x, 1.0))


def _exact_fma(a: float, b: float, c: float) -> float:
    if not (math.isfinite(a) and math.isfinite(b)):
        return a * b + c
    if not math.isfinite(c):
        return c
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    try:
        return float(exact) if exact else a * b + c
    except OverflowError:
        return math.inf if exact > 0 else -math.inf


def _fma(kernel: ElementKernel, a: Array, b: Array, c: Array) -> Array:
    if kernel.result is ir.F64:
        return _each(_exact_fma, a, b, c)
    product = a * b  # exact in f64
    total = product + c
    part = total - product
    return to_odd(total, (product - (total - part)) + (c - part))


def _round_half_away(x: Array) -> Any:
    whole = np.trunc(x)
    return np.copysign(whole + np.copysign(np.abs(x - whole) >= 0.5, x), x)


def _to_whole(compute: Callable[..., Any], name: str) -> ScalarRule:
    return ScalarRule("f", compute, f"math.copysign({name}({{0}}), {{0}})", fits=True)


def _with_sign(kernel: ElementKernel, bits: Array, sign_bits: Any) -> Any:
    """Changes only the sign bit, even of a signalling NaN."""
    assert isinstance(kernel.result, ir.FloatType)
    format = kernel.result.format
    sign = bits.dtype.type(format.signed << (format.width - 1))
    magnitude = bits & ~sign
    result = magnitude | sign_bits & sign
    return np.where(magnitude, result, bits) if format.specials == "minus zero" else result


def _extremum(greater: bool, keeps_nan: bool) -> ScalarRule:
    """Makes a minimum or a maximum for which -0 is less than +0, and a signalling NaN is as any other."""

    def compute(a: Array, b: Array) -> Any:
        result = np.maximum(a, b) if greater else np.minimum(a, b)
        if not keeps_nan and np.isnan(result).any():
            result = np.where(np.isnan(b), a, np.where(np.isnan(a), b, result))
        if result.all():
            return result
        return np.where((a == 0) & (b == 0), a + b if greater else -(-a - b), result)

    order, zero = (">", "{0} + {1}") if greater else ("<", "-(-{0} - {1})")
    of_nan = "{0} if {0} != {0} else {1}" if keeps_nan else "{0} if {1} != {1} else {1}"
    rest = f"{zero} if {{0}} == {{1}} else {of_nan}"
    return ScalarRule(
        "ff",
        compute,
        f"{{0}} if {{0}} {order} {{1}} or {{0}} == {{1}} != 0 else {{1}} if {{1}} {order} {{0}} else {rest}",
        fits=True,
    )


def _to_integer(is_signed: bool) -> ScalarRule:
    def outside(kernel: ElementKernel, x: Array) -> Any:
        assert isinstance(kernel.result, Integer)
        limit = np.ldexp(1.0, kernel.result.width - is_signed)
        return ~(np.isfinite(x) & (np.trunc(x) >= (-limit if is_signed else 0)) & (x < limit))

    def compute(kernel: ElementKernel, x: Array) -> Any:
        if kernel.dtype == object:
            return np.frompyfunc(int, 1, 1)(x)
        return x.astype(np.int64 if is_signed else np.uint64)

    inline = "int({0})" if is_signed else "int({0}) if {0} >= 0 else miss()"
    return ScalarRule("d", compute, inline, typed=True, poison=outside)


def _is_normal(kernel: ElementKernel, x: Array) -> Any:
    type = kernel.operands[0]
    assert isinstance(type, ir.FloatType)
    return np.isfinite(x) & (np.abs(x) >= 2.0 ** (1 - type.format.bias))


_NARROW_FMA = (
    "t if {w} < 64 and (math.frexp(t := {0} * {1} + {2})[0] * 2**26 % 1 or not math.fsum(({0} * {1}, {2}, -t))) "
    "else miss()"
)
"""Rounding twice does harm only if the first result is inexact, and short enough to lie halfway between two floats."""
_EXACT_IN_DOUBLE = f"float({{0}}) if abs({{0}}) < {1 << 53} else miss()"
_CONVERSION = ScalarRule("f", lambda x: x * 1, "{0} * 1.0")
"""The product makes a signalling NaN quiet, as processors do."""
_NAMED_AS_IN_NUMPY = "cbrt cos cosh exp exp2 expm1 log log10 log1p log2 sin sinh tan tanh"

FLOAT_RULES = {
    "addf": ScalarRule("ff", operator.add, "{0} + {1}"),
    "subf": ScalarRule("ff", operator.sub, "{0} - {1}"),
    "mulf": ScalarRule("ff", operator.mul, "{0} * {1}"),
    "divf": ScalarRule("ff", operator.truediv, "{0} / {1}"),
    "remf": ScalarRule("ff", np.fmod, "math.fmod({0}, {1})"),
    "negf": ScalarRule("b", lambda kernel, bits: _with_sign(kernel, bits, ~bits), "-{0}", typed=True),
    "absf": ScalarRule("b", lambda kernel, bits: _with_sign(kernel, bits, 0), "abs({0})", typed=True),
    "copysign": ScalarRule("bb", _with_sign, "math.copysign({0}, {1})", typed=True),
    "maximumf": _extremum(greater=True, keeps_nan=True),
    "minimumf": _extremum(greater=False, keeps_nan=True),
    "maxnumf": _extremum(greater=True, keeps_nan=False),
    "minnumf": _extremum(greater=False, keeps_nan=False),
    "fma": ScalarRule("ddd", _fma, _NARROW_FMA, typed=True),
    "sqrt": ScalarRule("f", np.sqrt, "math.sqrt({0})"),
    "rsqrt": ScalarRule("d", lambda x: 1 / np.sqrt(x), "1 / math.sqrt({0})"),
    "powf": ScalarRule("dd", np.power, "math.pow({0}, {1})"),
    "fpowi": ScalarRule("ds", _integer_power),
    "atan2": ScalarRule("dd", np.arctan2, "math.atan2({0}, {1})"),
    "erf": ScalarRule("d", _erf, "math.erf({0})", typed=True),
    "erfc": _function(lambda x: _each(math.erfc, x), "erfc"),
    "ceil": _to_whole(np.ceil, "math.ceil"),
    "floor": _to_whole(np.floor, "math.floor"),
    "trunc": _to_whole(np.trunc, "math.trunc"),
    "roundeven": _to_whole(np.rint, "round"),
    "round": ScalarRule("f", _round_half_away),
    "isnan": ScalarRule("f", np.isnan, "math.isnan({0})", fits=True),
    "isinf": ScalarRule("f", np.isinf, "math.isinf({0})", fits=True),
    "isfinite": ScalarRule("f", np.isfinite, "math.isfinite({0})", fits=True),
    "isnormal": ScalarRule("d", _is_normal, typed=True),
    "extf": _CONVERSION,
    "truncf": _CONVERSION,
    "sitofp": ScalarRule("s", np.asarray, _EXACT_IN_DOUBLE),
    "uitofp": ScalarRule("u", np.asarray, _EXACT_IN_DOUBLE),
    "fptosi": _to_integer(is_signed=True),
    "fptoui": _to_integer(is_signed=False),
}
for _name in _NAMED_AS_IN_NUMPY.split():
    FLOAT_RULES[_name] = _function(getattr(np, _name), _name)
for _name in ("acos", "acosh", "asin", "asinh", "atan", "atanh"):
    FLOAT_RULES[_name] = _function(getattr(np, f"arc{_name[1:]}"), _name)


def _negated(rule: ScalarRule) -> ScalarRule:
    return rule._replace(compute=lambda a, b: ~rule.compute(a, b), inline=f"not ({rule.inline})")


_ORDERED = {
    "false": ScalarRule("ff", lambda a, b: (a < b) & (a > b), "{0} < {1} < {0}", fits=True),
    "oeq": ScalarRule("ff", operator.eq, "{0} == {1}", fits=True),
    "ogt": ScalarRule("ff", operator.gt, "{0} > {1}", fits=True),
    "oge": ScalarRule("ff", operator.ge, "{0} >= {1}", fits=True),
    "olt": ScalarRule("ff", operator.lt, "{0} < {1}", fits=True),
    "ole": ScalarRule("ff", operator.le, "{0} <= {1}", fits=True),
    "one": ScalarRule("ff", lambda a, b: (a < b) | (a > b), "{0} < {1} or {0} > {1}", fits=True),
    "ord": ScalarRule("ff", lambda a, b: (a < b) | (a >= b), "{0} < {1} or {0} >= {1}", fits=True),
}
_OPPOSITES = ("true", "une", "ule", "ult", "uge", "ugt", "ueq", "uno")

FLOAT_COMPARISONS = _ORDERED | dict(zip(_OPPOSITES, map(_negated, _ORDERED.values()), strict=True))


@cache
def truncation(mode: str | None) -> ScalarRule:
    """Returns the rule for `truncf` under a rounding mode."""

    def compute(kernel: ElementKernel, x: Array) -> Array:
        type = kernel.result
        assert isinstance(type, ir.FloatType)
        nearest = rounded(x, type).astype(np.float64)
        # The spacing of the narrow type at x makes the choice one of rounding to a whole number.
        exponent = np.maximum(np.frexp(x)[1] - 1, 1 - type.format.bias) - type.format.fraction_bits
        result = np.ldexp(_ROUNDINGS[str(mode)](np.ldexp(x, -exponent)), exponent)
        if mode in ("toward_zero", "downward"):
            result = np.minimum(result, largest_float(type))
        if mode in ("toward_zero", "upward"):
            result = np.maximum(result, -largest_float(type))
        return np.where(np.isfinite(x), result, nearest)

    return ScalarRule("d", compute, typed=True) if mode in _ROUNDINGS else FLOAT_RULES["truncf"]


_ROUNDINGS: dict[str, Callable[[Array], Any]] = {
    "downward": np.floor,
    "upward": np.ceil,
    "toward_zero": np.trunc,
    "to_nearest_away": _round_half_away,
}

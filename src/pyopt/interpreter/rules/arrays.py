"""What the elementwise ops of `stablehlo`, `chlo` and `tosa` mean. Unlike those of `arith`, they are total.

A rule takes the element type of its last operand, and then arrays that broadcast together. Floats come as doubles,
and `stored` rounds or wraps the result.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from pyopt import ir
from pyopt.interpreter.rules import special
from pyopt.interpreter.rules.complexes import COMPLEX_RULES, from_parts
from pyopt.runtime.numbers import Array, dtype_of, from_bits, integer_range, rounded, to_bits, unsigned, wrapped

ArrayRule: TypeAlias = Callable[..., Any]


def widened(array: Array) -> Array:
    """Floats and complex numbers in double precision; integers as they are."""
    return array if array.dtype.kind in "biuO" else array.astype(complex if array.dtype.kind == "c" else float)


def stored(array: Any, element: ir.Type) -> Array:
    """Numbers of the same kind as an element type, rounded or wrapped to it."""
    array = np.asarray(array)
    if isinstance(element, ir.IntegerType):
        return wrapped(array.astype(np.uint8) if array.dtype == bool and element is not ir.I1 else array, element)
    return rounded(array, element) if isinstance(element, ir.FloatType) else array.astype(dtype_of(element), copy=False)


def converted(array: Array, element: ir.Type) -> Array:
    """Numbers of any kind as an element type. Floats are cut toward zero, and saturate."""
    if element is ir.I1:
        return np.asarray(array != 0)
    if array.dtype.kind == "c" and not isinstance(element, ir.ComplexType):
        array = array.real
    if isinstance(element, ir.IntegerType) and array.dtype.kind not in "biuO":
        low, high = (np.array(bound, dtype_of(element)) for bound in integer_range(element))
        whole = np.trunc(np.nan_to_num(widened(array)))
        within = np.where((whole > float(low)) & (whole < float(high) + 1), whole, 0).astype(low.dtype)
        return np.where(whole >= float(high), high, np.where(whole <= float(low), low, within))
    return stored(array if array.dtype.kind in "iuO" else widened(array * 1), element)


def total_order(array: Array, element: ir.Type) -> Array:
    """Integers that are in the order of these numbers, by IEEE's totalOrder for floats."""
    if not isinstance(element, ir.FloatType):
        return array
    bits, sign = to_bits(np.asarray(array), element).astype(np.uint64), 1 << element.width - 1
    return np.where(bits >= sign, sign - 1 - (bits - np.uint64(sign)), bits + np.uint64(sign))


def _lexicographic(strict: ArrayRule, test: ArrayRule) -> ArrayRule:
    def compare(a: Array, b: Array) -> Array:
        if a.dtype.kind != "c":
            return np.asarray(test(a, b))
        return strict(a.real, b.real) | ((a.real == b.real) & test(a.imag, b.imag))  # type: ignore[no-any-return]

    return compare


COMPARISONS: dict[str, ArrayRule] = {
    "EQ": np.equal,
    "NE": np.not_equal,
    "GE": _lexicographic(np.greater, np.greater_equal),
    "GT": _lexicographic(np.greater, np.greater),
    "LE": _lexicographic(np.less, np.less_equal),
    "LT": _lexicographic(np.less, np.less),
}


def maximum(a: Array, b: Array) -> Array:
    """A NaN wins, and +0 is above -0."""
    if a.dtype.kind == "c":
        return np.where(COMPARISONS["GE"](a, b), a, b)
    return np.where((a == 0) & (b == 0), a + b, np.maximum(a, b))


def minimum(a: Array, b: Array) -> Array:
    if a.dtype.kind == "c":
        return np.where(COMPARISONS["LE"](a, b), a, b)
    return -maximum(-a, -b) if a.dtype.kind == "f" else np.minimum(a, b)


def _divide(a: Array, b: Array) -> Array:
    """As in XLA, an integer over 0 has all its bits set."""
    if a.dtype.kind in "fc":
        return a / b
    divisor = np.where(b == 0, 1, b)
    return np.where(b == 0, ~b, (a - _remainder(a, divisor)) // divisor)


def _remainder(a: Array, b: Array) -> Array:
    return np.fmod(a, b) if a.dtype.kind == "f" else np.where(b == 0, a, np.fmod(a, np.where(b == 0, 1, b)))


def _power(a: Array, b: Array) -> Array:
    if a.dtype.kind in "fc":
        return np.power(a, b)
    return np.where((b < 0) & (abs(a) != 1), 0, np.power(a, np.where(b < 0, b & 1, b)))


def _shift(left: bool, fills_with_sign: bool = False) -> ArrayRule:
    def shift(type: ir.IntegerType, a: Array, b: Array) -> Any:
        amount = np.minimum(unsigned(np.asarray(b), type), type.width).astype(np.uint8)
        if fills_with_sign:  # numpy's shifts are total too
            signed = wrapped(np.asarray(a), ir.IntegerType(type.width))
            return signed >> amount.astype(signed.dtype)
        return (np.left_shift if left else np.right_shift)(unsigned(np.asarray(a), type), amount)

    return shift


def _each(function: Callable[..., Any], kind: type = float) -> ArrayRule:
    return lambda *arrays: np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays), kind)


def _round_half_away(x: Array) -> Array:
    return np.where(abs(x - np.trunc(x)) == 0.5, np.trunc(x) + np.sign(x), np.rint(x))


def _real_or_complex(on_floats: ArrayRule, on_complex: ArrayRule) -> ArrayRule:
    return lambda *arrays: (on_complex if arrays[0].dtype.kind == "c" else on_floats)(*arrays)


def _mulhi(type: ir.IntegerType, a: Array, b: Array) -> Array:
    return np.asarray(a.astype(object) * b.astype(object) >> type.width, object)


def _next_after(type: ir.FloatType, x: Array, y: Array) -> Array:
    bits = to_bits(rounded(np.abs(x), type).reshape(x.shape), type).astype(np.int64)
    magnitude = widened(from_bits(np.asarray(bits + np.where((x == 0) | ((y > x) == (x > 0)), 1, -1)), type))
    return np.where(
        np.isnan(x) | np.isnan(y), np.nan, np.where(x == y, y, np.copysign(magnitude, np.where(x == 0, y, x)))
    )


_UNTYPED: dict[str, ArrayRule] = {
    "abs": np.abs, "acos": np.arccos, "acosh": np.arccosh, "add": np.add, "and": np.bitwise_and, "asin": np.arcsin,
    "asinh": np.arcsinh, "atan": np.arctan, "atanh": np.arctanh, "ceil": np.ceil, "complex": from_parts,
    "conj": np.conj, "cosh": np.cosh, "cosine": np.cos, "divide": _divide, "exponential": np.exp,
    "exponential_minus_one": np.expm1, "floor": np.floor, "imag": np.imag, "is_finite": np.isfinite, "is_inf": np.isinf,
    "is_neg_inf": np.isneginf, "is_pos_inf": np.isposinf, "log": np.log, "maximum": maximum, "minimum": minimum,
    "negate": np.negative, "not": np.invert, "or": np.bitwise_or, "power": _power, "real": np.real,
    "remainder": _remainder, "round_nearest_afz": _round_half_away, "round_nearest_even": np.rint, "sine": np.sin,
    "sinh": np.sinh, "sqrt": np.sqrt, "square": np.square, "subtract": np.subtract, "tan": np.tan, "tanh": np.tanh,
    "xor": np.bitwise_xor,
}  # fmt: skip
_UNTYPED |= {
    "atan2": _real_or_complex(np.arctan2, COMPLEX_RULES["atan2"]),
    "cbrt": _real_or_complex(np.cbrt, lambda z: z ** (1 / 3)),
    "clamp": lambda low, x, high: minimum(maximum(x, low), high),
    "erf": _each(math.erf),
    "erfc": _each(math.erfc),
    "log_plus_one": _real_or_complex(np.log1p, COMPLEX_RULES["log1p"]),
    "logistic": lambda x: 1 / (1 + np.exp(-x)),
    "multiply": _real_or_complex(np.multiply, COMPLEX_RULES["mul"]),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sign": _real_or_complex(lambda x: np.where(x == 0, x, np.sign(x)), COMPLEX_RULES["sign"]),
    **{
        name: _each(getattr(special, name))
        for name in ("bessel_i1e", "digamma", "erf_inv", "lgamma", "polygamma", "zeta")
    },
}


def _ignoring_type(rule: ArrayRule) -> ArrayRule:
    return lambda _, *arrays: rule(*arrays)


ARRAY_RULES: dict[str, ArrayRule] = {name: _ignoring_type(rule) for name, rule in _UNTYPED.items()} | {
    "count_leading_zeros": lambda type, x: type.width - _each(int.bit_length, int)(unsigned(x, type)),
    "mulhi": _mulhi,
    "next_after": _next_after,
    "popcnt": lambda type, x: np.bitwise_count(unsigned(x, type)),
    "shift_left": _shift(left=True),
    "shift_right_arithmetic": _shift(left=False, fills_with_sign=True),
    "shift_right_logical": _shift(left=False),
}
"""By the names of `stablehlo` and `chlo`."""


def apply_rule(name: str, type: ir.Type, *arrays: Array) -> Array:
    return np.asarray(ARRAY_RULES[name](ir.element_of(type), *map(widened, arrays)))

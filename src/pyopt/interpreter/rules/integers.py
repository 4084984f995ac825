"""Integer arithmetic. Each rule holds for numpy's integers and for arrays of Python's."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from pyopt import ir
from pyopt.interpreter.rules.kernels import ElementKernel, ScalarRule
from pyopt.runtime.numbers import Array
from pyopt.runtime.printing import number_text


def _same(a: Array) -> Array:
    return a


def _each(function: Callable[..., int]) -> Callable[..., Any]:
    """Makes a typed `compute` from a function of the width and of Python integers."""
    return lambda kernel, *operands: np.frompyfunc(function, 1 + len(operands), 1)(kernel.width, *operands)


def _has_remainder(a: Array, b: Array) -> Any:
    return a % b != 0


def _truncated_quotient(a: Array, b: Array) -> Any:
    return a // b + (_has_remainder(a, b) & ((a < 0) != (b < 0))).astype(a.dtype)


def _ceiling_quotient(a: Array, b: Array) -> Any:
    return a // b + _has_remainder(a, b).astype(a.dtype)


def _truncated_remainder(a: Array, b: Array) -> Any:
    return a - _truncated_quotient(a, b) * b


def _signed_division(divide: Callable[[Array, Array], Any], inline: str) -> ScalarRule:
    def compute(kernel: ElementKernel, a: Array, b: Array) -> Any:
        if ((a == (least := -1 << (kernel.width - 1))) & (b == -1)).any():
            raise ir.Error(f"signed division overflows: {number_text(least)} / -1 does not fit in {kernel.result}")
        return divide(a, b)

    return ScalarRule("ss", compute, inline, typed=True, inexact=_has_remainder, divides=True)


def _shift(reads: str, compute: Callable[..., Any], symbol: str) -> ScalarRule:
    return ScalarRule(
        reads,
        compute,
        f"{{0}} {symbol} {{1}} if 0 <= {{1}} < {{w}} else miss()",
        poison=lambda kernel, _, amount: (amount < 0) | (amount >= kernel.width),
        inexact=lambda a, amount: a >> amount << amount != a,
    )


def _power(width: int, base: int, exponent: int) -> int:
    if exponent >= 0 or abs(base) == 1:
        return pow(base, abs(exponent), 1 << width)
    if base == 0:
        raise ir.Error("division by zero: 0 to a negative power")
    return 0


_REMAINDER = "{0} % {1} if {0} ^ {1} >= 0 else -(-{0} % {1})"

INTEGER_RULES = {
    "addi": ScalarRule("ss", operator.add, "{0} + {1}"),
    "subi": ScalarRule("ss", operator.sub, "{0} - {1}"),
    "muli": ScalarRule("ss", operator.mul, "{0} * {1}"),
    "andi": ScalarRule("ss", operator.and_, "{0} & {1}", fits=True),
    "ori": ScalarRule("ss", operator.or_, "{0} | {1}", fits=True),
    "xori": ScalarRule("ss", operator.xor, "{0} ^ {1}", fits=True),
    "shli": _shift("ss", operator.lshift, "<<"),
    "shrsi": _shift("ss", operator.rshift, ">>"),
    "shrui": _shift("uu", operator.rshift, ">>"),
    "maxsi": ScalarRule("ss", np.maximum, "{0} if {0} > {1} else {1}", fits=True),
    "minsi": ScalarRule("ss", np.minimum, "{0} if {0} < {1} else {1}", fits=True),
    "maxui": ScalarRule("uu", np.maximum, "{0} if {0} > {1} else {1}"),
    "minui": ScalarRule("uu", np.minimum, "{0} if {0} < {1} else {1}"),
    "divsi": _signed_division(_truncated_quotient, "{0} // {1} if {0} ^ {1} >= 0 else -(-{0} // {1})"),
    "ceildivsi": _signed_division(_ceiling_quotient, "-(-{0} // {1})"),
    "floordivsi": _signed_division(operator.floordiv, "{0} // {1}"),
    "divui": ScalarRule("uu", operator.floordiv, "{0} // {1}", inexact=_has_remainder, divides=True),
    "ceildivui": ScalarRule("uu", _ceiling_quotient, "-(-{0} // {1})", divides=True),
    "remsi": ScalarRule("ss", _truncated_remainder, _REMAINDER, divides=True),
    # Unlike `remsi`, LLVM's remainder is undefined where the quotient overflows.
    "srem": _signed_division(_truncated_remainder, f"miss() if {{1}} == -1 else {_REMAINDER}"),
    "remui": ScalarRule("uu", operator.mod, "{0} % {1}", divides=True),
    "carry": ScalarRule("uu", _each(lambda width, a, b: (a + b) >> width), "{0} + {1} >> {w}", typed=True),
    "mulhsi": ScalarRule("ss", _each(lambda width, a, b: (a * b) >> width), "{0} * {1} >> {w}", typed=True),
    "mulhui": ScalarRule("uu", _each(lambda width, a, b: (a * b) >> width), "{0} * {1} >> {w}", typed=True),
    "absi": ScalarRule("s", np.abs, "abs({0})"),
    "ctlz": ScalarRule("u", _each(lambda width, a: width - a.bit_length()), "{w} - int({0}).bit_length()", typed=True),
    "cttz": ScalarRule("u", _each(lambda width, a: (a & -a).bit_length() - 1 if a else width), typed=True),
    "ctpop": ScalarRule("u", _each(lambda _, a: a.bit_count()), "int({0}).bit_count()", typed=True),
    "ipowi": ScalarRule("ss", _each(_power), typed=True),
    "extsi": ScalarRule("s", _same, "{0} + 0"),
    "extui": ScalarRule("u", _same, "{0} + 0"),
    "trunci": ScalarRule("s", _same, "{0} + 0"),
    "bitcast": ScalarRule("b", _same),
}

_ORDERS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">="}

INTEGER_COMPARISONS = {
    "eq": ScalarRule("ss", operator.eq, "{0} == {1}", fits=True),
    "ne": ScalarRule("ss", operator.ne, "{0} != {1}", fits=True),
} | {
    way + order: ScalarRule(way * 2, getattr(operator, order), f"{{0}} {symbol} {{1}}", fits=True)
    for way in "su"
    for order, symbol in _ORDERS.items()
}

"""Divisions that round up or down, from the machine's, which rounds toward zero.

Each corrects the truncated quotient by one. Adjusting the dividend first would overflow at the extremes.
"""

from __future__ import annotations

from collections.abc import Callable

from pyopt.dialects import arith
from pyopt.ir import Op, Value
from pyopt.rewrite.emit.arithmetic import apply, compare, select


def _ceil_divide_unsigned(a: Value, b: Value) -> Value:
    is_inexact, truncated = compare("ne", apply(arith.RemUI, a, b), 0), apply(arith.DivUI, a, b)
    return select(is_inexact, truncated + 1, truncated)


def _divide_signed(sign_test: str, step: int) -> Callable[[Value, Value], Value]:
    """Takes a `step` if there is a remainder, and the sign of the true quotient passes `sign_test`."""

    def divide(a: Value, b: Value) -> Value:
        truncated = apply(arith.DivSI, a, b)
        is_off = compare("ne", apply(arith.RemSI, a, b), 0) & compare(sign_test, a ^ b, 0)
        return select(is_off, truncated + step, truncated)

    return divide


ROUNDED_DIVISIONS: dict[type[Op], Callable[[Value, Value], Value]] = {
    arith.CeilDivUI: _ceil_divide_unsigned,
    arith.CeilDivSI: _divide_signed("sge", 1),
    arith.FloorDivSI: _divide_signed("slt", -1),
}

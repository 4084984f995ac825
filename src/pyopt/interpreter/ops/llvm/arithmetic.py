"""Arithmetic, comparisons and casts, by the rules that `arith` follows."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from pyopt import ir
from pyopt.dialects import llvm
from pyopt.interpreter import EVALUATORS, Code, emits, evaluates
from pyopt.interpreter.ops.common.elementwise import Elementwise, follows, selects
from pyopt.interpreter.ops.common.llvm_values import filled, lane_type
from pyopt.interpreter.rules import RULES
from pyopt.interpreter.rules.floats import FLOAT_COMPARISONS
from pyopt.interpreter.rules.integers import INTEGER_COMPARISONS
from pyopt.interpreter.rules.kernels import ElementKernel, ScalarRule, kernel_of
from pyopt.interpreter.values.bits import reinterpreted
from pyopt.interpreter.values.poison import POISON, Partial, Undefined, as_shaped, as_value, choose

_RULE_NAMES = {
    "add": "addi", "sub": "subi", "mul": "muli", "shl": "shli", "ashr": "shrsi", "lshr": "shrui", "sdiv": "divsi",
    "udiv": "divui", "srem": "srem", "urem": "remui", "and": "andi", "or": "ori", "xor": "xori", "fadd": "addf",
    "fsub": "subf", "fmul": "mulf", "fdiv": "divf", "frem": "remf", "fneg": "negf", "sext": "extsi", "zext": "extui",
    "trunc": "trunci", "sitofp": "sitofp", "uitofp": "uitofp", "fptosi": "fptosi", "fptoui": "fptoui", "fpext": "extf",
    "fptrunc": "truncf",
}  # fmt: skip

_PROMISES: dict[str, Callable[..., Any]] = {
    "disjoint": lambda _, a, b: (a & b) != 0,
    "non_negative": lambda kernel, a: a >> (kernel.width - 1) != 0,
}
"""By flag, where the op breaks it."""


@cache
def poisoned(rule: ScalarRule, where: Callable[..., Any]) -> ScalarRule:
    return rule._replace(inline=None, poison=where)


def _by_name(op: ir.Op) -> list[ScalarRule]:
    rule = RULES[_RULE_NAMES[op.name.removeprefix("llvm.")]]
    for flag, broken in _PROMISES.items():
        if getattr(op, flag, False):
            return [poisoned(rule, broken)]
    return [rule.with_flags_of(op)]


class _OnPointers(Elementwise):
    """For an op that may take or give pointers, which it treats as integers."""

    def kernels(self, op: ir.Op) -> list[ElementKernel]:
        return [kernel_of(self.rules(op)[0], tuple(map(lane_type, op.operands)), lane_type(op.results[0]))]


for _name in _RULE_NAMES:
    follows(f"llvm.{_name}", _by_name)
follows(llvm.FCmp, lambda op: [FLOAT_COMPARISONS[op.predicate]])
EVALUATORS.add(llvm.ICmp, _OnPointers(lambda op: [INTEGER_COMPARISONS[op.predicate]]))

_resize = _OnPointers(lambda _: [RULES["extui"]])


@emits(llvm.PtrToInt, llvm.IntToPtr, llvm.AddrSpaceCast)
def _pointer_cast(code: Code, op: llvm.Cast) -> None:
    if lane_type(op.source) is lane_type(op.result):
        code.copy(op.results, op.operands)
    else:
        _resize(code, op)


@evaluates(llvm.Bitcast)
def _bitcast(op: llvm.Bitcast, source: Any) -> Any:
    before, after = lane_type(op.source), lane_type(op.result)
    return as_value(reinterpreted(as_shaped(source, before), before, after), op.result.type)


def _select(op: llvm.Select, condition: Any, chosen: Any, other: Any) -> Any:
    if isinstance(condition, Undefined) and condition.state == POISON:
        return filled(op.result.type, condition)
    return choose(condition, chosen, other, op.result.type)


selects(llvm.Select, _select)


@evaluates(llvm.Freeze)
def _freeze(op: llvm.Freeze, operand: Any) -> Any:
    return _frozen(operand, filled(op.result.type, 0))


def _frozen(value: Any, zero: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_frozen, value, zero))
    if isinstance(value, Partial):
        return np.where(value.states, zero, value.data)
    return zero if isinstance(value, Undefined) else value

"""Builds the tests that decide at run time whether to free a buffer, leaving out those whose answer is known."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeAlias

from pyopt.dialects import arith, memref
from pyopt.ir import I1, Value
from pyopt.rewrite.emit.arithmetic import constant, insert
from pyopt.rewrite.emit.control import if_then

Condition: TypeAlias = Value | bool


def condition_of(value: Value) -> Condition:
    known = arith.constant_integer(value)
    return value if known is None else bool(known)


def as_flag(condition: Condition) -> Value:
    return constant(condition, I1) if isinstance(condition, bool) else condition


def both(a: Condition, b: Condition) -> Condition:
    if isinstance(a, bool):
        return a and b
    return (b and a) if isinstance(b, bool) else a & b


def either(conditions: Iterable[Condition]) -> Condition:
    found: Condition = False
    for condition in dict.fromkeys(conditions):
        if condition is True:
            return True
        if condition is not False:
            found = condition if isinstance(found, bool) else found | condition
    return found


def negated(condition: Condition) -> Condition:
    return not condition if isinstance(condition, bool) else ~condition


def free_if(buffer: Value, condition: Condition) -> None:
    if isinstance(condition, Value):
        with if_then(condition):
            insert(memref.Dealloc(buffer))
    elif condition:
        insert(memref.Dealloc(buffer))

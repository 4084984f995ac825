"""Builds the tests that decide at run time whether to free a buffer, leaving out those whose answer is known."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeAlias

from pyopt.dialects import arith, memref, scf
from pyopt.ir import I1, Builder, Value

Condition: TypeAlias = Value | bool


def condition_of(value: Value) -> Condition:
    known = arith.constant_integer(value)
    return value if known is None else bool(known)


class Conditions:
    """Emits at one place."""

    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self._addresses: dict[Value, Value] = {}
        self._constants: dict[bool, Value] = {}

    def value(self, condition: Condition) -> Value:
        if not isinstance(condition, bool):
            return condition
        if condition not in self._constants:
            self._constants[condition] = self.builder.emit(arith.Constant.of(condition, I1))
        return self._constants[condition]

    def both(self, a: Condition, b: Condition) -> Condition:
        if isinstance(a, bool):
            return b if a else False
        return self.both(b, a) if isinstance(b, bool) else self.builder.emit(arith.AndI(a, b))

    def either(self, conditions: Iterable[Condition]) -> Condition:
        found: Condition = False
        for condition in dict.fromkeys(conditions):
            if condition is True:
                return True
            if condition is not False:
                found = condition if isinstance(found, bool) else self.builder.emit(arith.OrI(found, condition))
        return found

    def negated(self, condition: Condition) -> Condition:
        return (
            not condition if isinstance(condition, bool) else self.builder.emit(arith.XOrI(condition, self.value(True)))
        )

    def same_allocation(self, a: Value, b: Value) -> Condition:
        return a is b or self.builder.emit(arith.CmpI("eq", self._address(a), self._address(b)))

    def _address(self, buffer: Value) -> Value:
        if buffer not in self._addresses:
            self._addresses[buffer] = self.builder.emit(memref.ExtractAlignedPointerAsIndex(buffer))
        return self._addresses[buffer]

    def free(self, buffer: Value, condition: Condition) -> None:
        """Free the allocation of `buffer` if the condition holds."""
        if condition is False:
            return
        builder = self.builder
        if condition is not True:
            builder = builder.at(builder.insert(scf.If.build(condition)).then_block)
        builder.insert(memref.Dealloc(buffer))
        if condition is not True:
            builder.insert(scf.Yield([]))

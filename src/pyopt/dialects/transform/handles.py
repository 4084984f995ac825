"""The types of handles, and the base classes of transform ops."""

from __future__ import annotations

from collections.abc import Callable
from typing import ClassVar

from pyopt import ir
from pyopt.ir import DialectType, Op, Operand, Value
from pyopt.ir.constraints import instance_of


class AnyOpType(DialectType, mnemonic="!transform.any_op"):
    """A handle to any ops of the payload."""


class OpType(DialectType, mnemonic="!transform.op"):
    """A handle to ops of one name."""

    op_name: str
    rule = '"<" STRING ">"'

    def print(self, spell: Callable[[ir.Attribute], str]) -> str:
        return f"<{spell(ir.StringAttr(self.op_name))}>"


class AnyValueType(DialectType, mnemonic="!transform.any_value"):
    """A handle to values of the payload."""


class AnyParamType(DialectType, mnemonic="!transform.any_param"):
    """A list of attributes."""


class ParamType(DialectType, mnemonic="!transform.param"):
    """A list of integers of one type."""

    element: ir.Type
    rule = '"<" TYPE ">"'

    def print(self, spell: Callable[[ir.Attribute], str]) -> str:
        return f"<{spell(self.element)}>"


Ops = instance_of("a handle to ops", AnyOpType, OpType)
Values = instance_of("a handle to values", AnyValueType)
Params = instance_of("a parameter", AnyParamType, ParamType)
AnyHandle = Ops | Values | Params

FUNCTIONAL = "attr-dict `:` functional-type(operands, results)"


class Transform(Op):
    """An op of a schedule. `pyopt.schedules.STEPS` says what it does."""

    consumes: ClassVar[tuple[str, ...]] = ()
    """The operand fields whose ops it may erase. No handle to those, or to anything within them, can be used after."""
    edits: ClassVar[bool] = True
    """Whether it may change the payload."""

    def consumed_handles(self) -> list[Value]:
        return [self.operands[at] for field in self.consumes for at in self.operand_indices(field)]


class Query(Transform):
    edits = False


class InPlace(Transform):
    """Edits the ops of `target`, and they remain."""

    target = Operand(Ops)
    format = "$target attr-dict `:` type($target)"


class Replacing(Transform):
    """Puts other ops in the place of those of `target`."""

    target = Operand(Ops)
    consumes = ("target",)
    format = f"$target {FUNCTIONAL}"

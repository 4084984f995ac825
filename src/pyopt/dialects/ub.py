"""The `ub` dialect: undefined behaviour made explicit."""

from __future__ import annotations

from pyopt.ir import DialectAttribute, Op, Property, Result, kinds
from pyopt.ir.traits import ConstantLike, Pure, Terminator

__all__ = ["Poison", "PoisonAttr", "Unreachable"]


class PoisonAttr(DialectAttribute, mnemonic="#ub.poison"):
    """The constant of a value that must not decide anything."""


class Poison(Op, name="ub.poison", traits=[ConstantLike, Pure]):
    result = Result()
    value = Property(kinds.Attr("#ub.poison", PoisonAttr), default=PoisonAttr())
    format = "attr-dict (`<` $value^ `>`)? `:` type($result)"


class Unreachable(Op, name="ub.unreachable", traits=[Terminator]):
    """Ends a block that control never reaches."""

    format = "attr-dict"

"""Reads the constants that ops of any dialect define."""

from __future__ import annotations

from pyopt.ir.builtin.attributes import IntegerAttr
from pyopt.ir.builtin.base import Attribute
from pyopt.ir.graph.values import Value
from pyopt.ir.traits import ConstantLike


def constant_value(value: Value) -> Attribute | None:
    """The attribute of a value that a constant op defines."""
    op = value.op
    return op.properties.get("value") if op is not None and ConstantLike in op.traits else None


def constant_integer(index: Value | int) -> int | None:
    """The number, if it is an int or a constant integer scalar."""
    if isinstance(index, int):
        return index
    attribute = constant_value(index)
    return attribute.value if isinstance(attribute, IntegerAttr) else None

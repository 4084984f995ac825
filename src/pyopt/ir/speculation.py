"""Whether an op may run earlier than it is written. MLIR's interface for this is ConditionallySpeculatable.

MLIR has two answers, and counts every pure op as speculatable. But a loop's bounds may be all that keeps a slice within
its tensor, so there is a third answer here:

    scf.for %i = %c0 to %n step %c1 {
      %s = tensor.extract_slice %t[0] [%n] [1]      // a fault before the loop, if %n is negative
"""

from __future__ import annotations

import enum
from collections.abc import Iterable
from typing import TYPE_CHECKING

from pyopt.ir.builtin.types import INDEX, MEMREF_TYPES, TENSOR_TYPES, ShapedType
from pyopt.ir.constants import constant_integer
from pyopt.ir.traits import Isolated

if TYPE_CHECKING:
    from pyopt.ir.graph.operation import Op
    from pyopt.ir.graph.values import Value

_ARRAYS = (*TENSOR_TYPES, *MEMREF_TYPES)


class Speculatability(enum.IntEnum):
    """Of an op apart from the ops within it. `min` gives the stricter of two."""

    NEVER = 0
    """The op has effects, or is undefined for some operands."""
    IF_REACHED = 1
    """The op may fault, so it may run early only where it would surely have run."""
    ALWAYS = 2


def by_shapes(op: Op) -> Speculatability:
    """Judge an op without effects. Making an array may fault, given indices or dynamic shapes."""
    if not any(isinstance(type, _ARRAYS) for type in op.result_types):
        return Speculatability.ALWAYS
    arrays = [type for type in op.operand_types + op.result_types if isinstance(type, _ARRAYS)]
    is_static = all(isinstance(type, ShapedType) and not type.dynamic_dims for type in arrays)
    return Speculatability.ALWAYS if is_static and INDEX not in op.operand_types else Speculatability.IF_REACHED


def branching_on(conditions: Iterable[Value]) -> Speculatability:
    """Judge control flow. A branch on poison is undefined, and any computed value may be poison."""
    for value in conditions:
        owner = value.block.parent_op
        is_parameter = (
            value.op is None and value.block.previous is None and owner is not None and Isolated in owner.traits
        )
        if not is_parameter and constant_integer(value) is None:
            return Speculatability.IF_REACHED
    return Speculatability.ALWAYS

"""The `ub` dialect."""

from __future__ import annotations

from typing import Any

from pyopt import ir
from pyopt.dialects import ub
from pyopt.interpreter import batches, evaluates
from pyopt.interpreter.values.poison import POISON, Undefined, as_shaped, element_shape, spread


@evaluates(ub.Poison)
def _poison(op: ub.Poison) -> Any:
    type, poison = op.result.type, Undefined(POISON, op)
    if isinstance(type, ir.VectorType | ir.TensorType) and not type.dynamic_dims:
        return spread(as_shaped(poison, type), type.static_shape + element_shape(type.element))
    return poison


batches(ub.Poison)(lambda op: [_poison(op)])


@evaluates(ub.Unreachable)
def unreachable() -> None:
    raise ir.Error("reached an op that is marked unreachable")

"""`ub`. The executor itself knows `ub.unreachable`, which is a terminator."""

from __future__ import annotations

from typing import Any

from pyopt import ir
from pyopt.checking.proving.executor import Executor, means
from pyopt.checking.proving.outcomes import UnknownError
from pyopt.checking.proving.terms import filled, sort_of
from pyopt.dialects import ub


@means(ub.Poison)
def _poison(ex: Executor, op: ub.Poison) -> Any:
    type = op.result.type
    if not isinstance(type, ir.ContainerType):
        return ex.terms.poison(sort_of(type))
    if not isinstance(type, ir.VectorType | ir.TensorType) or type.dynamic_dims:
        raise UnknownError(f"a proof has no model of poison of the type {type}")
    return filled(type.static_shape, ex.terms.poison(sort_of(type)))

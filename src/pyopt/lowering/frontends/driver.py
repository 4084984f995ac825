"""The table of lowerings, and what applies it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, cast

from pyopt import ir
from pyopt.ir import Op, Value
from pyopt.rewrite import Pattern, Patterns, apply_greedily
from pyopt.rewrite.emit import Emitter, lower
from pyopt.rewrite.emit.tensors import as_shape, empty

LOWERINGS: ir.Registry[Callable[[Any], Value | Sequence[Value]]] = ir.Registry("pyopt.lowering.frontends")
"""Each builds what stands for an op's results at the insertion point. Their types may know other sizes."""
lowers = LOWERINGS.register


def legalize(root: Op, is_chosen: Callable[[Op], bool]) -> None:
    """Lowers the chosen ops in order, and then the copies of them that came from regions into payloads."""
    for op in root.walk(ir.Unregistered):
        if ir.find_op_class(op.name) and is_chosen(op):
            raise op.error("was kept as it is written; to lower it, leave out --allow-unregistered-dialect")
    patterns, is_changed = Patterns([Pattern("legalize", (Op,), _replace)]), False
    while ops := [op for op in root.walk() if op is not root and is_chosen(op) and LOWERINGS.get(type(op))]:
        lower(root, patterns, ops)
        is_changed = True
    if is_changed:
        apply_greedily(root, Patterns(), simplify_regions=False)  # scalars were wrapped as tensors, and unwrapped


def _replace(op: Op, emitter: Emitter) -> bool:
    types = op.result_types
    if types and all(isinstance(type, ir.TensorType) and type.size == 0 for type in types) and ir.is_removable(op):
        return emitter.replace(op, [empty(type.shape, type.element) for type in cast(Any, types)])
    lowering = LOWERINGS.get(type(op))
    assert lowering is not None
    given = lowering(op)
    return emitter.replace(op, fitted([given] if isinstance(given, Value) else given, types))


def fitted(values: Sequence[Value], types: Sequence[ir.Type]) -> list[Value]:
    pairs = zip(values, types, strict=True)
    return [as_shape(value, type.shape) if isinstance(type, ir.TensorType) else value for value, type in pairs]

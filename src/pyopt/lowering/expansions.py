"""How the ops of a plugin join the pipelines: once on buffers, they are spelled out in ops that pyopt knows."""

from __future__ import annotations

from pyopt import ir
from pyopt.ir import Op
from pyopt.manager import Pass
from pyopt.rewrite import Patterns
from pyopt.rewrite.emit.emitter import lower

EXPANSIONS = Patterns()
"""Patterns that take an op that has no tensors, and an `Emitter`. Every pipeline applies them after bufferization."""

_MAX_ROUNDS = 64


class ExpandPluginOps(Pass, name="expand-plugin-ops"):
    """Turn a plugin's ops on memrefs and scalars into built-in ones, by the patterns that it put in `EXPANSIONS`."""

    def run(self, op: Op) -> None:
        expand_ops(op)


def expandable_ops(root: ir.Op) -> list[ir.Op]:
    ops = (op for op in root.walk() if op is not root and EXPANSIONS.matching(type(op)))
    return [
        op for op in ops if not any(isinstance(type, ir.TENSOR_TYPES) for type in op.operand_types + op.result_types)
    ]


def expand_ops(root: ir.Op) -> None:
    """The ops that a pattern makes are expanded in turn."""
    tried: set[ir.Op] = set()
    for _ in range(_MAX_ROUNDS):
        if not (ops := [op for op in expandable_ops(root) if op not in tried]):
            return
        tried.update(ops)
        lower(root, EXPANSIONS, ops)
    for op in (op for op in expandable_ops(root) if op not in tried):
        raise op.error(f"is still to be expanded after {_MAX_ROUNDS} rounds, so its patterns may never end")

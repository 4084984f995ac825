"""How the ops of a plugin join the pipelines: once on buffers, they are spelled out in ops that pyopt knows."""

from __future__ import annotations

from pyopt.ir import Op
from pyopt.lowering.leftovers import has_tensor
from pyopt.manager import Pass
from pyopt.rewrite import Patterns
from pyopt.rewrite.emit.emitter import lower

EXPANSIONS = Patterns()
"""Patterns that take an op that has no tensors, and an `Emitter`. Every pipeline applies them after bufferization."""

_MAX_ROUNDS = 64


class ExpandPluginOps(Pass, name="expand-plugin-ops"):
    """Turn a plugin's ops on memrefs and scalars into built-in ones, by the patterns that it put in `EXPANSIONS`."""

    def run(self, op: Op) -> None:
        """The ops that a pattern makes are expanded in turn."""
        tried: set[Op] = set()
        for _ in range(_MAX_ROUNDS):
            if not (ops := _expandable_ops(op, tried)):
                return
            tried.update(ops)
            lower(op, EXPANSIONS, ops)
        if ops := _expandable_ops(op, tried):
            raise ops[0].error(f"is still to be expanded after {_MAX_ROUNDS} rounds, so its patterns may never end")


def _expandable_ops(root: Op, tried: set[Op]) -> list[Op]:
    if not any(EXPANSIONS):
        return []
    ops = [op for op in root.walk() if EXPANSIONS.matching(type(op)) and op is not root and op not in tried]
    return [op for op in ops if not has_tensor(op.operand_types + op.result_types)]

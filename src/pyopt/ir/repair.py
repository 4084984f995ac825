"""Keeps ops valid whose validity depends on how their operands are computed.

A rewrite may put an equal value in the place of another, far from such an op, and so break it unknowingly. The pass
manager and the greedy driver therefore edit within `repairing`, which gives those ops the chance to restate themselves.
"""

from __future__ import annotations

from collections.abc import Container, Iterator
from contextlib import contextmanager

from pyopt.ir.graph.operation import Op
from pyopt.ir.traits import Isolated, NonLocalVerifier, SymbolScope
from pyopt.ir.verifier import sharing_memo


class Repairable(Op, traits=[NonLocalVerifier]):
    """An op that can restore its own validity after an edit elsewhere."""

    def repair(self) -> None:
        """If the op has become invalid, edit or replace it so that it is valid and computes the same."""
        raise NotImplementedError


@contextmanager
def repairing(root: Op) -> Iterator[None]:
    """Afterwards, repair the `Repairable` ops of each function of `root` that has been edited meanwhile."""
    members = [op for block in root.regions[0] for op in block] if SymbolScope in root.traits else []
    revision, functions = root._revision, {op: op._revision for op in members if Isolated in op.traits}
    yield
    if root._revision != revision:
        repair(root, {op for op, before in functions.items() if op._revision == before})


def repair(root: Op, unedited: Container[Op] = ()) -> None:
    """Repair the `Repairable` ops within `root`, but for those within `unedited`."""
    found: list[Repairable] = []
    _collect(root, unedited, found)
    with sharing_memo():
        for op in found:
            op.repair()


def _collect(holder: Op, unedited: Container[Op], found: list[Repairable]) -> None:
    """The verifier never counts an op as verified while it holds a `NonLocalVerifier`, so those it does are skipped."""
    for region in holder.regions:
        for block in region:
            op = block.first
            while op is not None:
                if op._verified != op._revision and op not in unedited:
                    if op.regions:
                        _collect(op, unedited, found)
                    if isinstance(op, Repairable):
                        found.append(op)
                op = op.next

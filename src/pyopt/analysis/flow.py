"""The edges along which control flow forwards values, in structured control and between blocks alike."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pyopt.ir import MEMREF_TYPES, Branch, Op, Region, RegionBranch, Value
from pyopt.ir.traits import ExclusiveRegions


class FlowEdge(NamedTuple):
    """The operands that `source` forwards, MLIR's successor operands, and each list of `targets` that they may become.

    It stands for all the `ir.Edge`s with these operands: a loop's yield goes both to its body and to its results.
    """

    source: Op
    operands: range
    targets: Sequence[Sequence[Value]]
    successor: int | None = None
    """The index of the successor, if `source` is a branch."""

    @property
    def values(self) -> tuple[Value, ...]:
        return self.source.operands[self.operands.start : self.operands.stop]


def flow_edges(op: Op) -> list[FlowEdge]:
    """Returns the edges from a branch to its successors, or into, between and out of the regions of an op."""
    if isinstance(op, Branch):
        return [
            FlowEdge(op, span, [op.successors[index].arguments], index) for index, span in enumerate(op.forwarded())
        ]
    if not isinstance(op, RegionBranch):
        return []
    grouped: dict[tuple[Op, range], list[Sequence[Value]]] = {}
    for edge in op.edges():
        grouped.setdefault((edge.source, edge.operands), []).append(edge.targets)
    return [FlowEdge(source, operands, targets) for (source, operands), targets in grouped.items()]


def branches(op: Op) -> Sequence[Region]:
    """Returns the regions of an op that chooses one of several, if each has at most one block."""
    is_choice = isinstance(op, RegionBranch) and ExclusiveRegions in op.traits and len(op.regions) > 1
    return op.regions if is_choice and all(region.has_one_block or region.empty for region in op.regions) else ()


def memrefs(values: Iterable[Value]) -> list[Value]:
    return [value for value in values if isinstance(value.type, MEMREF_TYPES)]

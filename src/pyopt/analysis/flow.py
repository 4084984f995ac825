"""The order of the ops of a function, and the ways in which control flow hands values on."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from pyopt.ir import MEMREF_TYPES, Block, Branch, FunctionLike, Op, Region, RegionBranch, Value, reverse_post_order
from pyopt.ir.traits import ExclusiveRegions


class Passage(NamedTuple):
    """Some operands of `source` become each list of `targets`: a loop's yield goes to its body and to its results."""

    source: Op
    operands: range
    targets: Sequence[Sequence[Value]]
    successor: int | None = None
    """The index of the successor, if `source` is a branch."""

    @property
    def values(self) -> tuple[Value, ...]:
        return self.source.operands[self.operands.start : self.operands.stop]


def passages(op: Op) -> list[Passage]:
    """Those from a branch to its successors, or those into, between and out of the regions of structured control."""
    if isinstance(op, Branch):
        return [Passage(op, span, [op.successors[index].arguments], index) for index, span in enumerate(op.forwarded())]
    grouped: dict[tuple[Op, range], list[Sequence[Value]]] = {}
    for edge in op.edges() if isinstance(op, RegionBranch) else ():
        grouped.setdefault((edge.source, edge.operands), []).append(edge.targets)
    return [Passage(source, operands, targets) for (source, operands), targets in grouped.items()]


class Order:
    """Numbers a function so that a definition comes before its uses.

    An op or block has the position `start`, and what it holds has those up to `end`. Results are defined at `end`.
    """

    def __init__(self, function: Op) -> None:
        self.ops: list[Op] = []
        self.start: dict[Op | Block, int] = {}
        self.end: dict[Op | Block, int] = {}
        self._number(function, 0)

    def _number(self, op: Op, position: int) -> int:
        self.ops.append(op)
        self.start[op] = position
        for region in op.regions:
            for block in dict.fromkeys([*reverse_post_order(region), *region]):
                self.start[block] = position = position + 1
                for nested in block:
                    position = self._number(nested, position + 1)
                self.end[block] = position
            position += 1
        self.end[op] = position
        return position

    def position(self, value: Value) -> int:
        return self.end[value.op] if value.op else self.start[value.block]

    def is_within(self, value: Value, op: Op) -> bool:
        """Whether the value is defined in one of the regions of `op`."""
        return self.start[op] < self.position(value) < self.end[op]


def functions_in(root: Op) -> Iterator[FunctionLike]:
    """The functions that have a body, without looking into them."""
    if not isinstance(root, FunctionLike):
        yield from (found for region in root.regions for block in region for op in block for found in functions_in(op))
    elif not root.is_external:
        yield root


def branches(op: Op) -> Sequence[Region]:
    """The regions of an op that chooses one of several, if each has at most one block."""
    is_choice = isinstance(op, RegionBranch) and ExclusiveRegions in op.traits and len(op.regions) > 1
    return op.regions if is_choice and all(region.has_one_block or region.empty for region in op.regions) else ()


def memrefs(values: Iterable[Value]) -> list[Value]:
    return [value for value in values if isinstance(value.type, MEMREF_TYPES)]

"""Numbers the ops once, and answers questions about the order in which they run."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypeAlias

from pyopt.bufferize.context import Context
from pyopt.ir import Block, Dominance, Op, Region, Unregistered, Value, reverse_post_order
from pyopt.ir.dominance import ancestor_in
from pyopt.ir.traits import ExclusiveRegions, Loop, ParallelLoop

Window: TypeAlias = tuple[int, int]
"""The positions from the first to the second, both included."""


class Timeline:
    """An op or block has the position `start`, and what it holds has those up to `end`. Dominators come first."""

    def __init__(self, root: Op, context: Context) -> None:
        self.start: dict[Op | Block, int] = {}
        self.end: dict[Op | Block, int] = {}
        self.post_order: list[Op] = []
        self._context = context
        self._nests: dict[Block, tuple[Block, ...]] = {}
        self._loops: set[Op] = set()
        self._dominance = Dominance()
        self._reachable: dict[tuple[Block, Block | None], set[Block]] = {}
        self._number(root, ())

    def _number(self, op: Op, nest: tuple[Block, ...]) -> None:
        start, end = self.start, self.end
        start[op] = len(start)
        if op.regions and self._may_repeat(op):
            self._loops.add(op)
        for region in op.regions:
            for block in blocks_in_dominance_order(region):
                start[block] = len(start)
                inner = self._nests[block] = (*nest, block)
                for nested in self._context.members(block):
                    self._number(nested, inner)
                end[block] = len(start) - 1
        end[op] = len(start) - 1
        self.post_order.append(op)

    def _may_repeat(self, op: Op) -> bool:
        model = self._context.model(op)
        return model.repeats(op) if model else Loop in op.traits or isinstance(op, Unregistered)

    def position(self, value: Value) -> int:
        return self.start[value.op or value.block]

    def holds(self, holder: Op | Block, position: int) -> bool:
        """Whether the position is that of `holder`, or within it."""
        return self.start[holder] <= position <= self.end[holder]

    def precedes(self, a: Op, b: Op) -> bool:
        """Whether `a`, or an op around it, dominates `b`. An op is not before those within it."""
        at = self.start[b]
        while not self.holds(a, at):
            block = a.block
            if self.holds(block, at):
                return self.start[a] < at
            if not block.region.has_one_block and (peer := ancestor_in(block.region, b)):
                return self._dominance.tree(block.region).dominates(block, peer.block)
            a = block.region.op
        return False

    def are_exclusive(self, a: Op, b: Op) -> bool:
        """Whether the two lie in different regions of an op that runs only one."""
        for one, other in zip(self._nests[a.block], self._nests[b.block], strict=False):
            if one is not other:
                owner = one.region.op
                return owner is other.region.op and one.region is not other.region and ExclusiveRegions in owner.traits
        return False

    def recur(self, read: Op, write: Op, definition: Value) -> bool:
        """Whether a loop, or a cycle of blocks, runs both again without running the definition again."""
        defined, written = self.position(definition), self.start[write]
        for block in self._nests[read.block]:
            owner = block.region.op
            if not self.holds(owner, written):
                return False
            if owner in self._loops and not self.start[owner] < defined <= self.end[owner]:
                return True
            if not block.region.has_one_block and (peer := ancestor_in(block.region, write)):
                barrier = self._block_in(block.region, definition)
                if self._reaches(block, peer.block, barrier) and self._reaches(peer.block, block, barrier):
                    return True
        return False

    def may_intervene(self, argument: Value, write: Op, read: Op) -> bool:
        """Whether `write` may run once a block argument is set, and `read` then run before it is set again."""
        home = argument.block
        if self.holds(home, self.start[write]):
            return True
        writer, reader = ancestor_in(home.region, write), ancestor_in(home.region, read)
        if writer is None or reader is None or not self._reaches(home, writer.block, None):
            return False
        return writer.block is reader.block or self._reaches(writer.block, reader.block, home)

    def is_cut_off(self, read: Op, write: Op) -> bool:
        """Whether the two lie in different blocks of one region, and no branches lead from the write to the read."""
        for reader, writer in zip(self._nests[read.block], self._nests[write.block], strict=False):
            if reader is not writer:
                return reader.parent is writer.parent and not self._reaches(writer, reader, None)
        return False

    def parallel_start(self, op: Op) -> int:
        """The position of the innermost parallel loop around `op`, or -1."""
        for block in reversed(self._nests[op.block]):
            owner = block.region.op
            if ParallelLoop in owner.traits and owner in self._loops:
                return self.start[owner]
        return -1

    def windows(self, defined: int, read: Op) -> list[Window]:
        """Where a write must lie to have any chance of coming between a definition's position and a read."""
        start, end = self.start, self.end
        windows: list[Window] = []
        first = defined
        for block in self._nests[read.block]:
            region = block.region
            owner = region.op
            branches = region.first is not region.last
            if branches or (len(owner.regions) > 1 and ExclusiveRegions not in owner.traits):
                windows += (start[owner], start[block]), (end[block] + 1, end[owner])
            elif owner.operands and start[owner] < defined:
                windows.append((start[owner], start[owner]))  # what a loop writes, it writes all along
            if defined < start[block]:
                if branches or owner in self._loops:
                    return [*windows, (first, end[owner])]
                if ExclusiveRegions in owner.traits:
                    windows.append((first, start[owner]))
                    first = start[block]
        return [*windows, (first, end[read])]

    def _block_in(self, region: Region, value: Value) -> Block | None:
        return next((block for block in self._nests[value.block] if block.parent is region), None)

    def _reaches(self, source: Block, target: Block, barrier: Block | None) -> bool:
        """Whether one or more branches lead from `source` to `target` without entering `barrier`."""
        if (source, barrier) not in self._reachable:
            seen: set[Block] = set()
            pending = [source]
            while pending:
                fresh = set(pending.pop().successors) - seen - {barrier}
                seen |= fresh
                pending += fresh
            self._reachable[source, barrier] = seen
        return target in self._reachable[source, barrier]


def blocks_in_dominance_order(region: Region) -> Iterator[Block]:
    """All blocks, with the unreachable ones last."""
    if region.first is region.last:
        return iter(region)
    return iter(dict.fromkeys([*reverse_post_order(region), *region]))

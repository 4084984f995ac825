"""The paths among the blocks of one region."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from pyopt.analysis.graphs import closure
from pyopt.ir import Block, Region, reverse_post_order
from pyopt.ir.graph.dominance import DominatorTree


class _Return(NamedTuple):
    """How far from behind control comes back to the block of this `rank`, without entering its immediate dominator."""

    rank: int
    source: int
    outer: _Return | None
    """The same for the nearest dominator to which control comes back from at least as far."""


class Branches:
    """`blocks` has dominators first. It is the order of the text if that will do, which keeps a loop together."""

    def __init__(self, region: Region) -> None:
        tree = DominatorTree(region)
        self.dominates = tree.dominates
        self.blocks = sorted(region, key=lambda block: not tree.is_reachable(block))
        self._rank = {block: rank for rank, block in enumerate(self.blocks)}
        if any(self._rank[parent] > self._rank[block] for block, parent in tree.parents.items()):
            self.blocks = list(blocks_in_flow_order(region))
            self._rank = {block: rank for rank, block in enumerate(self.blocks)}
        self.last_dominated = self._find_last_dominated()
        """For each block, the end of the unbroken run of blocks that it dominates."""
        self._tree = tree
        self._cycle_end = self._find_cycle_ends()
        """For each block that a backward branch spans, the last block that might lead to it."""
        self._returns = self._find_returns()
        self._reachable: dict[tuple[Block, Block | None, int, int], set[Block]] = {}
        self._cycles: dict[tuple[Block, Block | None], dict[Block, None]] = {}

    def last_source(self, target: Block, barrier: Block | None) -> Block | None:
        """The last block that may lead to `target` without entering `barrier`; None if all such come before it."""
        if target is barrier or target not in self._cycle_end:
            return None
        if barrier is None or not self._guards(barrier, target):
            return self._cycle_end[target]
        source = self._widest_return(target, barrier).source
        return self.blocks[source] if source >= self._rank[target] else None

    def reaches(self, source: Block, target: Block, barrier: Block | None) -> bool:
        """Whether one or more branches lead from `source` to `target` without entering `barrier`."""
        if target is barrier:
            return False
        if self.share_cycle(source, target, barrier):
            return True
        first = self._rank[barrier] if barrier is not None and self._guards(barrier, target) else 0
        last = self._rank[self.last_source(target, barrier) or target]
        if (known := self._reachable.get((source, barrier, first, last))) is not None:
            return target in known
        seen: set[Block] = set()
        pending = [source]
        while pending:
            for block in pending.pop().successors:
                if block in seen or block is barrier or not first <= self._rank[block] <= last:
                    continue
                is_past = barrier is None or self._guards(barrier, block)
                if block is target or (is_past and self._guards(block, target)):  # a dominator leads on to it
                    return True
                seen.add(block)
                pending.append(block)
        self._reachable[source, barrier, first, last] = seen
        return False

    def share_cycle(self, a: Block, b: Block, barrier: Block | None) -> bool:
        """Whether each leads to the other without entering `barrier`."""
        if self.last_source(a, barrier) is None:
            return False
        end = self._cycle_end[a]
        if barrier is not None and self._guards(barrier, a):  # the nearest that cuts the same cycles, to share answers
            barrier = self._tree.parents[self.blocks[self._widest_return(a, barrier).rank]]
        if (a, barrier) not in self._cycles:
            before = closure(
                [a], lambda block: [p for p in block.predecessors if p is not barrier and self._cycle_end.get(p) is end]
            )

            def successors(block: Block) -> list[Block]:
                return [other for other in block.successors if other in before]

            cycle = closure(successors(a), successors)
            self._cycles.update(((member, barrier), cycle) for member in (a, *cycle))
        return b in self._cycles[a, barrier]

    def _guards(self, a: Block, b: Block) -> bool:
        return self._tree.is_reachable(b) and self.dominates(a, b)

    def _widest_return(self, block: Block, dominator: Block) -> _Return:
        """Among those of the block, and of its dominators below `dominator`."""
        way = self._returns[block]
        while way.outer is not None and way.outer.rank > self._rank[dominator]:
            way = way.outer
        return way

    def _find_returns(self) -> dict[Block, _Return]:
        """A path to a block that avoids a far dominator enters some dominator in between, avoiding its parent."""
        found: dict[Block, _Return] = {}
        for rank, block in enumerate(self.blocks):
            if block in self._cycle_end and (parent := self._tree.parents.get(block)):
                source, outer = max(map(self._rank.__getitem__, _sources(block, parent)), default=-1), found.get(parent)
                while outer is not None and outer.source < max(source, rank):
                    outer = outer.outer
                found[block] = _Return(rank, source, outer)
        return found

    def _find_last_dominated(self) -> dict[Block, Block]:
        found: dict[Block, Block] = {}
        dominators: list[Block] = []
        for rank, block in enumerate(self.blocks):
            while dominators and not self.dominates(dominators[-1], block):
                found[dominators.pop()] = self.blocks[rank - 1]
            dominators.append(block)
        return found | dict.fromkeys(dominators, self.blocks[-1])

    def _find_cycle_ends(self) -> dict[Block, Block]:
        found: dict[Block, Block] = {}
        first = last = -1
        for rank, block in enumerate(self.blocks):
            first = rank if rank > last else first
            last = max([last, *(self._rank[source] for source in block.predecessors)])
            if rank == last:
                found |= dict.fromkeys(self.blocks[first : last + 1], block)
        return found


def _sources(target: Block, barrier: Block) -> dict[Block, None]:
    """The blocks that lead to `target` without entering `barrier`."""

    def predecessors(block: Block) -> list[Block]:
        return [other for other in block.predecessors if other is not barrier]

    return closure(predecessors(target), predecessors)


def blocks_in_flow_order(region: Region) -> Iterator[Block]:
    """Each block after its dominators and one of its predecessors, and the unreachable ones last."""
    if region.first is region.last:
        return iter(region)
    return iter(dict.fromkeys([*reverse_post_order(region), *region]))

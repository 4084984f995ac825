"""The control-flow graph (CFG) of a region: an order for its blocks, its cycles, and which block can reach which.

The questions of reachability take a *barrier*, a block that the path may not enter. It is usually the block that
defines a value, since a path that enters it gives the value a new meaning:

    ^outer:                                   reaches(^latch, ^inner, barrier=None) holds, by way of ^outer.
      %t = tensor.empty()                     reaches(^latch, ^inner, barrier=^outer) does not.
      cf.br ^inner                            share_cycle(^inner, ^inner, barrier=^outer) holds.
    ^inner:
      cf.cond_br %c, ^inner, ^latch
    ^latch:
      cf.br ^outer

A search for each question would take quadratic time. So blocks are ranked in `flow_order`, in which a cycle lies within
the span of its backward branches, and a search stays within the ranks from which its target can be reached.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pyopt.analysis.graphs import closure
from pyopt.ir import Block, Region, reverse_post_order
from pyopt.ir.graph.dominance import DominatorTree


def flow_order(region: Region) -> list[Block]:
    """Returns the blocks such that only a branch that closes a cycle goes backward, with the unreachable ones last.

    Dominators therefore come first. The order of the text is kept if it qualifies, since it keeps a loop together.
    """
    if region.first is region.last:
        return [region.first] if region.first else []
    tree = DominatorTree(region)
    rank = {block: index for index, block in enumerate(filter(tree.is_reachable, region))}
    backward = ((block, target) for block in rank for target in block.successors if rank[target] < rank[block])
    text_qualifies = all(tree.dominates(target, block) for block, target in backward)
    return list(dict.fromkeys([*(rank if text_qualifies else reverse_post_order(region)), *region]))


def blocks_on_cycles(region: Region) -> set[Block]:
    """Returns all blocks that can run twice in one run of the region, and perhaps a few that lie between those."""
    return set(_cycle_ends(reverse_post_order(region)))


class _BackEdge(NamedTuple):
    """The highest rank, `source`, that leads to the block of this `rank` without entering its immediate dominator."""

    rank: int
    source: int
    outer: _BackEdge | None
    """The same for the nearest dominator to which control comes back from at least as far."""


class CFG:
    """Reachability among the blocks of one region. It holds while no branch or block changes."""

    def __init__(self, region: Region) -> None:
        self._tree = DominatorTree(region)
        self.dominates = self._tree.dominates
        self.blocks = flow_order(region)
        self._rank = {block: rank for rank, block in enumerate(self.blocks)}
        self.last_dominated = self._find_last_dominated()
        """For each block, the end of the unbroken run of blocks that it dominates."""
        self._cycle_end = _cycle_ends(self.blocks)
        self._back_edges = self._find_back_edges()
        self._reachable: dict[tuple[Block, Block | None, int, int], set[Block]] = {}
        self._cycles: dict[tuple[Block, Block | None], dict[Block, None]] = {}

    def last_source(self, target: Block, barrier: Block | None) -> Block | None:
        """The last block that may lead to `target` without entering `barrier`; None if all such come before it."""
        if target is barrier or target not in self._cycle_end:
            return None
        if barrier is None or not self._guards(barrier, target):
            return self._cycle_end[target]
        source = self._widest_back_edge(target, barrier).source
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
            barrier = self._tree.parents[self.blocks[self._widest_back_edge(a, barrier).rank]]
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

    def _widest_back_edge(self, block: Block, dominator: Block) -> _BackEdge:
        """Returns the back edge that starts latest, of those to the block and to its dominators below `dominator`."""
        way = self._back_edges[block]
        while way.outer is not None and way.outer.rank > self._rank[dominator]:
            way = way.outer
        return way

    def _find_back_edges(self) -> dict[Block, _BackEdge]:
        """A path to a block that avoids a far dominator enters some dominator in between, avoiding its parent."""
        found: dict[Block, _BackEdge] = {}
        for rank, block in enumerate(self.blocks):
            if block in self._cycle_end and (parent := self._tree.parents.get(block)):
                source, outer = max(map(self._rank.__getitem__, _sources(block, parent)), default=-1), found.get(parent)
                while outer is not None and outer.source < max(source, rank):
                    outer = outer.outer
                found[block] = _BackEdge(rank, source, outer)
        return found

    def _find_last_dominated(self) -> dict[Block, Block]:
        found: dict[Block, Block] = {}
        dominators: list[Block] = []
        for rank, block in enumerate(self.blocks):
            while dominators and not self.dominates(dominators[-1], block):
                found[dominators.pop()] = self.blocks[rank - 1]
            dominators.append(block)
        return found | dict.fromkeys(dominators, self.blocks[-1])


def _cycle_ends(blocks: Sequence[Block]) -> dict[Block, Block]:
    """Maps each block that a backward branch spans to the last block that might lead to it."""
    ranks = {block: rank for rank, block in enumerate(blocks)}
    ends: dict[Block, Block] = {}
    first = last = -1
    for rank, block in enumerate(blocks):
        if rank > last:
            first = rank
        last = max([last, *(ranks.get(source, -1) for source in block.predecessors)])
        if rank == last:
            ends |= dict.fromkeys(blocks[first : last + 1], block)
    return ends


def _sources(target: Block, barrier: Block) -> dict[Block, None]:
    """The blocks that lead to `target` without entering `barrier`."""

    def predecessors(block: Block) -> list[Block]:
        return [other for other in block.predecessors if other is not barrier]

    return closure(predecessors(target), predecessors)

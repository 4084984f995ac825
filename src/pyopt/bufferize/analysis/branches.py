"""The paths among the blocks of one region."""

from __future__ import annotations

from collections.abc import Iterator

from pyopt.bufferize.placement.flow import closure
from pyopt.ir import Block, Region, reverse_post_order
from pyopt.ir.dominance import DominatorTree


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
        self.cycle_end = self._find_cycle_ends()
        """For each block that a backward branch spans, the last block that might lead to it."""
        self._reachable: dict[tuple[Block, Block | None, int], dict[Block, None]] = {}

    def reaches(self, source: Block, target: Block, barrier: Block | None) -> bool:
        """Whether one or more branches lead from `source` to `target` without entering `barrier`."""
        limit = self._rank[self.cycle_end.get(target, target)]

        def successors(block: Block) -> list[Block]:
            return [other for other in block.successors if other is not barrier and self._rank[other] <= limit]

        if (source, barrier, limit) not in self._reachable:
            self._reachable[source, barrier, limit] = closure(successors(source), successors)
        return target in self._reachable[source, barrier, limit]

    def share_cycle(self, a: Block, b: Block, barrier: Block | None) -> bool:
        """Whether each leads to the other without entering `barrier`."""
        spanned = a in self.cycle_end and self.cycle_end[a] is self.cycle_end.get(b)
        return spanned and self.reaches(a, b, barrier) and self.reaches(b, a, barrier)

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


def blocks_in_flow_order(region: Region) -> Iterator[Block]:
    """Each block after its dominators and one of its predecessors, and the unreachable ones last."""
    if region.first is region.last:
        return iter(region)
    return iter(dict.fromkeys([*reverse_post_order(region), *region]))

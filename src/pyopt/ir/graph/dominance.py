"""Orders and dominance among the blocks of a region."""

from __future__ import annotations

from pyopt.ir.graph.blocks import Block, Region
from pyopt.ir.graph.operation import Op
from pyopt.ir.graph.values import Value


def reverse_post_order(region: Region) -> list[Block]:
    """The reachable blocks, each after all blocks that dominate it."""
    if region.first is region.last:
        return list(region)
    order: list[Block] = []
    seen = {region.entry}
    stack = [(region.entry, reversed(region.entry.successors))]
    while stack:
        successors = stack[-1][1]
        following = next((successor for successor in successors if successor not in seen), None)
        if following is None:
            order.append(stack.pop()[0])
        else:
            seen.add(following)
            stack.append((following, reversed(following.successors)))
    return order[::-1]


class DominatorTree:
    """Built by the iteration of Cooper, Harvey and Kennedy. Unreachable blocks are not in it."""

    def __init__(self, region: Region) -> None:
        order = reverse_post_order(region)
        self.parents = _immediate_dominators(order)
        self.children: dict[Block, list[Block]] = {block: [] for block in order}
        sizes = dict.fromkeys(order, 1)
        for block in order[1:]:
            self.children[self.parents[block]].append(block)
        for block in reversed(order[1:]):
            sizes[self.parents[block]] += sizes[block]
        self._spans = {block: range(sizes[block]) for block in order[:1]}
        for block in order:
            start = self._spans[block].start + 1
            for child in self.children[block]:
                self._spans[child] = range(start, start + sizes[child])
                start += sizes[child]

    def is_reachable(self, block: Block) -> bool:
        return block in self._spans

    def dominates(self, a: Block, b: Block) -> bool:
        """Whether every path from the entry to `b` passes `a`, as holds trivially if there is no such path."""
        return b not in self._spans or (a in self._spans and self._spans[b].start in self._spans[a])


def _immediate_dominators(order: list[Block]) -> dict[Block, Block]:
    rank = {block: index for index, block in enumerate(order)}
    parents = {block: block for block in order[:1]}
    changed = True
    while changed:
        changed = False
        for block in order[1:]:
            sources = (source for source in block.predecessors if source in parents)
            common, *others = sorted(sources, key=rank.__getitem__, reverse=True)  # so the tree is climbed once
            for other in others:
                while common is not other:
                    common, other = (parents[common], other) if rank[common] > rank[other] else (common, parents[other])
            changed |= parents.get(block) is not common
            parents[block] = common
    return parents


class Dominance:
    """Dominance across regions. It holds while no branch or block changes; ops may come and go."""

    def __init__(self) -> None:
        self._trees: dict[Region, DominatorTree] = {}

    def tree(self, region: Region) -> DominatorTree:
        if region not in self._trees:
            self._trees[region] = DominatorTree(region)
        return self._trees[region]

    def precedes(self, a: Op, b: Op) -> bool:
        """Whether `a` has always finished when `b` starts. An op does not precede those within it."""
        peer = ancestor_in(a.block.region, b)
        if peer is None or peer is a:
            return False
        return (
            a.is_before(peer) if peer.parent is a.parent else self.tree(a.block.region).dominates(a.block, peer.block)
        )

    def is_available(self, value: Value, at: Op) -> bool:
        """Whether `at` could use `value`."""
        if value.op is not None:
            return self.precedes(value.op, at)
        block = value.block
        peer = ancestor_in(block.region, at)
        return peer is not None and (peer.parent is block or self.tree(block.region).dominates(block, peer.block))


def ancestor_in(region: Region, op: Op | None) -> Op | None:
    """`op` or the op that holds it, whichever lies directly in `region`."""
    while op is not None and (op.parent is None or op.parent.parent is not region):
        op = op.parent_op
    return op

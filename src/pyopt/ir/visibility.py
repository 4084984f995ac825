"""The verifier's check that each value is defined wherever it is used: SSA dominance, and isolation."""

from __future__ import annotations

from collections.abc import Container

from pyopt.ir.graph.blocks import Block, Region
from pyopt.ir.graph.dominance import DominatorTree
from pyopt.ir.graph.operation import Op, Unregistered
from pyopt.ir.graph.values import Value
from pyopt.ir.traits import GraphRegions, Isolated


def check_visibility(root: Op, entered: Container[Op]) -> bool:
    """Check the uses in the regions of `root`, and of those ops within it that are in `entered`.

    Returns whether all were checked: a value from outside `root` is taken on trust.
    """
    walk = _Walk(root, entered)
    walk.check_regions(root)
    return not walk.trusted


class _Walk:
    """Walks in order of dominance, keeping the set of values that may be used."""

    def __init__(self, root: Op, entered: Container[Op]) -> None:
        self.trusted = False
        self._root, self._entered = root, entered
        self._visible: set[Value] = set()

    def check_regions(self, op: Op) -> None:
        outer = self._visible
        if Isolated in op.traits:
            self._visible = set()
        for region in op.regions:
            if region.first is not region.last:
                self._check_graph_of_blocks(region)
            elif region.first is not None:
                unordered = GraphRegions in op.traits or isinstance(op, Unregistered)
                self._visible.difference_update(self._check_block(region.first, unordered))
        self._visible = outer

    def _check_graph_of_blocks(self, region: Region) -> None:
        tree = DominatorTree(region)
        pending: list[Block | list[Value]] = [region.entry]
        while pending:
            item = pending.pop()
            if isinstance(item, Block):
                pending += self._check_block(item), *reversed(tree.children[item])
            else:
                self._visible.difference_update(item)
        if unreachable := [block for block in region if not tree.is_reachable(block)]:
            everything = [value for block in region for value in _defined_in(block)]  # all dominate dead code
            self._visible.update(everything)
            for block in unreachable:
                self._check_block(block)
            self._visible.difference_update(everything)

    def _check_block(self, block: Block, unordered: bool = False) -> list[Value]:
        """Returns the values that the block made visible."""
        visible = self._visible
        defined: list[Value] = _defined_in(block) if unordered else [*block.arguments]
        visible.update(defined)
        op = block.first
        while op is not None:
            for operand in op.operands:
                if operand not in visible:
                    self._explain(op)
            if op.regions and op in self._entered:
                self.check_regions(op)
            if op.successors and op.next is not None:
                raise op.error("branches, so it must be the last op of its block")
            for result in op.results:
                visible.add(result)
                defined.append(result)
            op = op.next
        return defined

    def _explain(self, op: Op) -> None:
        for index, value in enumerate(op.operands):
            if value in self._visible:
                continue
            what = value.name or f"operand {index}"
            home = None if value.op is not None and value.op.parent is None else value.block.parent_op
            if home is None:
                raise op.error(f"uses {what}, whose definition is not in the IR")
            for owner in op.ancestors():
                if owner is not home and Isolated in owner.traits and home.contains(owner):
                    problem = f"from outside '{owner.name}', which is isolated"
                    raise op.error(f"uses {what} {problem}").note("defined here", value.location)
            if self._root.contains(home):
                raise op.error(f"uses {what} where it is not always defined").note("defined here", value.location)
            self.trusted = True


def _defined_in(block: Block) -> list[Value]:
    return [*block.arguments, *(result for op in block for result in op.results)]

"""Numbers the ops once, and answers questions about the order in which they run."""

from __future__ import annotations

from typing import TypeAlias

from pyopt.analysis.cfg import CFG
from pyopt.analysis.flow import memrefs
from pyopt.analysis.graphs import closure
from pyopt.analysis.numbering import Numbering
from pyopt.bufferize.one_shot.context import Context
from pyopt.bufferize.one_shot.interface import tensors
from pyopt.ir import Block, Op, Region, Unregistered, Value
from pyopt.ir.graph.dominance import ancestor_in
from pyopt.ir.traits import ExclusiveRegions, Loop, ParallelLoop, Terminator

Window: TypeAlias = tuple[int, int]
"""The positions from the first to the second, both included."""


class Timeline(Numbering):
    """An op or block has the position `start`, and what it holds has those up to `end`. Dominators come first."""

    def __init__(self, root: Op, context: Context) -> None:
        super().__init__(root, context.members)
        self._context = context
        self._follows_paths = context.options.precise_analysis
        self._nests: dict[Block, tuple[Block, ...]] = {}
        self._loops: set[Op] = set()
        self._branches: dict[Region, CFG] = {}
        for op in self.ops:
            if op.regions and self._may_repeat(op):
                self._loops.add(op)
            for region in op.regions:
                if region.first is not region.last:
                    self._branches[region] = CFG(region)
                for block in region:
                    self._nests[block] = (block,) if op is root else (*self._nests[op.block], block)

    def begins(self, value: Value) -> int:
        return self.start[value.op or value.block]

    def _may_repeat(self, op: Op) -> bool:
        model = self._context.model(op)
        return model.repeats(op) if model else Loop in op.traits or isinstance(op, Unregistered)

    def precedes(self, a: Op, b: Op) -> bool:
        """Whether `a`, or an op around it, dominates `b`. An op is not before those within it."""
        at = self.start[b]
        while not self.holds(a, at):
            block = a.block
            if self.holds(block, at):
                return self.start[a] < at
            if block.region in self._branches and (peer := ancestor_in(block.region, b)):
                return self._branches[block.region].dominates(block, peer.block)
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
        defined, written = self.begins(definition), self.start[write]
        for block in self._nests[read.block]:
            owner = block.region.op
            if not self.holds(owner, written):
                return False
            if owner in self._loops and not self.start[owner] < defined <= self.end[owner]:
                return True
            branches = self._branches.get(block.region)
            peer = branches and ancestor_in(block.region, write)
            if branches and peer and branches.share_cycle(block, peer.block, self._block_in(block.region, definition)):
                return True
        return False

    def is_on_cycle(self, block: Block) -> bool:
        branches = self._branches.get(block.region)
        return branches is not None and branches.share_cycle(block, block, None)

    def may_intervene(self, argument: Value, write: Op, read: Op) -> bool:
        """Whether `write` may run once a block argument is set, and `read` then run before it is set again."""
        home = argument.block
        if self.holds(home, self.start[write]):
            return True
        writer, reader = ancestor_in(home.region, write), ancestor_in(home.region, read)
        if writer is None or reader is None:
            return False
        branches = self._branches[home.region]
        return branches.dominates(home, writer.block) and (
            writer.block is reader.block or branches.reaches(writer.block, reader.block, home)
        )

    def is_cut_off(self, read: Op, write: Op, definition: Value) -> bool:
        """Whether the two lie in different blocks of a region, and no path from the write avoids the definition."""
        for reader, writer in zip(self._nests[read.block], self._nests[write.block], strict=False):
            if reader is not writer:
                region = reader.region
                return region is writer.region and not self._branches[region].reaches(
                    writer, reader, self._block_in(region, definition)
                )
        return False

    def parallel_start(self, op: Op) -> int:
        """The position of the innermost parallel loop around `op`, or -1."""
        for block in reversed(self._nests[op.block]):
            owner = block.region.op
            if ParallelLoop in owner.traits and owner in self._loops:
                return self.start[owner]
        return -1

    def write_positions(self, write: Op) -> list[int]:
        """Its own, and an echo for each block around it that fails to dominate a later one.

        To MLIR, a write comes after every definition that it does not dominate. An echo says from where on that is so.
        Echoes lie beyond all real positions, so that a window can take in these writes and no other early ones.
        """
        positions = [self.start[write]]
        for block in self._nests[write.block] if self._branches and not self._follows_paths else ():
            branches = self._branches.get(block.region)
            if branches and (last := branches.last_dominated[block]) is not branches.blocks[-1]:
                positions.append(self._echo(self.end[last]))
        return positions

    def windows(self, definition: Value, read: Op) -> list[Window]:
        """Where a write must lie to have any chance of coming between a definition and a read."""
        start, end = self.start, self.end
        windows: list[Window] = []
        first = defined = self.begins(definition)
        for block in self._nests[read.block]:
            region = block.region
            owner, branches = region.op, self._branches.get(region)
            if len(owner.regions) > 1 and ExclusiveRegions not in owner.traits:
                windows += (start[owner], start[block]), (end[block] + 1, end[owner])
            elif owner.operands and start[owner] < defined:
                windows.append((start[owner], start[owner]))  # what a loop writes, it writes all along
            if branches and not self._follows_paths:
                windows += self._side_windows(definition, block, branches)
            if defined < start[region.entry]:
                if owner in self._loops:
                    return [*windows, (first, end[owner])]
                if ExclusiveRegions in owner.traits:
                    windows.append((first, start[owner]))
                    first = start[region.entry]
            again = branches and branches.last_source(block, self._block_in(region, definition))
            if again and defined < start[block]:
                return [*windows, (first, end[again])]
        return [*windows, (first, end[read])]

    def _side_windows(self, definition: Value, reader: Block, branches: CFG) -> list[Window]:
        """MLIR follows no paths, so a write in a block to the side of the definition or of the read counts too."""
        defined, entry = self.begins(definition), self.start[branches.blocks[0]]
        if definition.op is None and defined >= entry:  # `may_intervene` does follow them
            return []
        later = self.end[branches.last_dominated[reader]] + 1, self.end[branches.blocks[-1]]
        return [(self._echo(entry), self._echo(defined)), later]

    def exposure(self, memref: Value, op: Op) -> Window:
        """From just after the op that makes a memref, to the last use of it or of whatever is made from it."""
        block = op.block
        views = closure([memref], lambda value: [view for user, _ in value.uses for view in memrefs(user.results)])
        last = self.start[op]
        for user in (user for view in views for user, _ in view.uses):
            peer = ancestor_in(block.region, user)
            if peer is None or peer.block is not block or user.successors:
                return self.start[op] + 1, self.end[block.region.op]
            hands_on = Terminator in user.traits or tensors(user.results)
            last = max(last, self.end[block if hands_on else peer])
        return self.start[op] + 1, last

    def _echo(self, position: int) -> int:
        return self.end[self.ops[0]] + 1 + position

    def _block_in(self, region: Region, value: Value) -> Block | None:
        return next((block for block in self._nests[value.block] if block.parent is region), None)

"""The order in which ops may run, as far as dominance, loops and branches tell."""

from __future__ import annotations

from pyopt.analysis import CFG, Numbering
from pyopt.bufferize.one_shot.context import Context
from pyopt.ir import Block, Op, Region, Unregistered, Value
from pyopt.ir.graph.dominance import ancestor_in
from pyopt.ir.traits import ExclusiveRegions, Loop, ParallelLoop


class ExecutionOrder(Numbering):
    """A numbering of the ops that bufferization visits, with the loops and the control-flow graphs among them.

    Each op and block spans the positions from its `start` to its `end`, so `encloses(a, start[b])` says that `b` is `a`
    or is nested in it.
    """

    def __init__(self, root: Op, context: Context) -> None:
        super().__init__(root, context.members)
        self.follows_paths = context.options.precise_analysis
        """Whether blocks are ordered by the paths between them, and not, as in MLIR, only by dominance."""
        self.nests: dict[Block, tuple[Block, ...]] = {}
        """For each block, the blocks around it, outermost first, and then itself."""
        self.loops: set[Op] = set()
        """The ops that may run a region more than once."""
        self.cfgs: dict[Region, CFG] = {}
        """For the regions that have several blocks."""
        for op in self.ops:
            for region in op.regions:
                for block in region:
                    self.nests[block] = (block,) if op is root else (*self.nests[op.block], block)
                if region.first is not region.last:
                    self.cfgs[region] = CFG(region)
                if _may_repeat(op, context):
                    self.loops.add(op)

    def start_of(self, value: Value) -> int:
        """Returns the position at which the op or the block that defines a value starts."""
        return self.start[value.op or value.block]

    def precedes(self, a: Op, b: Op) -> bool:
        """Whether `a`, or an op around it, dominates `b`. An op is not before those within it."""
        at = self.start[b]
        while not self.encloses(a, at):
            block = a.block
            if self.encloses(block, at):
                return self.start[a] < at
            if block.region in self.cfgs and (peer := ancestor_in(block.region, b)):
                return self.cfgs[block.region].dominates(block, peer.block)
            a = block.region.op
        return False

    def are_exclusive(self, a: Op, b: Op) -> bool:
        """Whether the two lie in different regions of an op that runs only one."""
        for one, other in zip(self.nests[a.block], self.nests[b.block], strict=False):
            if one is not other:
                owner = one.region.op
                return owner is other.region.op and one.region is not other.region and ExclusiveRegions in owner.traits
        return False

    def repeats_both(self, read: Op, write: Op, definition: Value) -> bool:
        """Whether a loop, or a cycle of blocks, runs both again without running the definition again."""
        defined, written = self.start_of(definition), self.start[write]
        for block in self.nests[read.block]:
            owner = block.region.op
            if not self.encloses(owner, written):
                return False
            if owner in self.loops and not self.start[owner] < defined <= self.end[owner]:
                return True
            cfg = self.cfgs.get(block.region)
            peer = cfg and ancestor_in(block.region, write)
            if cfg and peer and cfg.share_cycle(block, peer.block, self.block_in(block.region, definition)):
                return True
        return False

    def is_on_cycle(self, block: Block) -> bool:
        cfg = self.cfgs.get(block.region)
        return cfg is not None and cfg.share_cycle(block, block, None)

    def may_intervene(self, argument: Value, write: Op, read: Op) -> bool:
        """Whether `write` may run once a block argument is set, and `read` then run before it is set again."""
        home = argument.block
        if self.encloses(home, self.start[write]):
            return True
        writer, reader = ancestor_in(home.region, write), ancestor_in(home.region, read)
        if writer is None or reader is None:
            return False
        cfg = self.cfgs[home.region]
        return cfg.dominates(home, writer.block) and (
            writer.block is reader.block or cfg.reaches(writer.block, reader.block, home)
        )

    def is_cut_off(self, read: Op, write: Op, definition: Value) -> bool:
        """Whether the two lie in different blocks of a region, and each path from write to read passes the definition.

          %t = linalg.fill ins(%x) outs(%e)
          cf.cond_br %c, ^left, ^right          No path leads from ^left to ^right. But the read does not dominate
        ^left:                                  the write, so without `precise-analysis` this is a conflict.
          %u = tensor.insert %x into %t[%i]
          return %u
        ^right:
          return %t
        """
        for reader, writer in zip(self.nests[read.block], self.nests[write.block], strict=False):
            if reader is not writer:
                region = reader.region
                return region is writer.region and not self.cfgs[region].reaches(
                    writer, reader, self.block_in(region, definition)
                )
        return False

    def parallel_start(self, op: Op) -> int:
        """Returns the position of the innermost parallel loop around `op`, or -1."""
        for block in reversed(self.nests[op.block]):
            owner = block.region.op
            if ParallelLoop in owner.traits and owner in self.loops:
                return self.start[owner]
        return -1

    def block_in(self, region: Region, value: Value) -> Block | None:
        """Returns the block of `region` within which the value is defined, if there is one."""
        return next((block for block in self.nests[value.block] if block.parent is region), None)


def _may_repeat(op: Op, context: Context) -> bool:
    model = context.model(op)
    return model.repeats(op) if model else Loop in op.traits or isinstance(op, Unregistered)

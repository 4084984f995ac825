"""A linear numbering of the ops and blocks within an op, which turns questions of order and nesting into comparisons.

Each op and block has the interval of positions from its `start` to its `end`, which holds those of all that is in it:

                                                start  end
    func.func @f(%c: i1, %x: f32) {               0    10     the entry block is 1 to 9
      %y = arith.negf %x                          2     2
      scf.if %c {                                 3     8     its block is 4 to 6
        ...                                       5     5
        scf.yield                                 6     6
      }                                                       each of its two regions ends with a position of its own
      return                                      9     9
    }

A block's arguments are defined at its start, and an op's results at its end. Blocks are numbered in `flow_order`, so
in reachable code every definition comes before its uses. This is the numbering of linear-scan register allocation.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable

from pyopt.analysis.cfg import flow_order
from pyopt.ir import Block, Op, Value


class Numbering:
    """The positions of `root` and of all that it holds. `members` may leave out ops, along with what they hold."""

    def __init__(self, root: Op, members: Callable[[Block], Iterable[Op]] = iter) -> None:
        self.ops: list[Op] = [root]
        """The ops in pre-order, which is the order of their starts."""
        self.post_order: list[Op] = []
        """The ops in the order of their ends."""
        self.start: dict[Op | Block, int] = {root: 0}
        self.end: dict[Op | Block, int] = {}
        self.end[root] = self._number_regions(root, 0, members)
        self.post_order.append(root)

    def position(self, value: Value) -> int:
        """Returns the position at which the value is defined."""
        return self.end[value.op] if value.op else self.start[value.block]

    def encloses(self, holder: Op | Block, position: int) -> bool:
        """Whether the position is that of `holder`, or of something within it."""
        return self.start[holder] <= position <= self.end[holder]

    def is_within(self, value: Value, op: Op) -> bool:
        """Whether the value is defined in one of the regions of `op`."""
        return self.start[op] < self.position(value) < self.end[op]

    def _number_regions(self, holder: Op, position: int, members: Callable[[Block], Iterable[Op]]) -> int:
        start, end = self.start, self.end
        for region in holder.regions:
            for block in flow_order(region):
                start[block] = position = position + 1
                for op in members(block):
                    self.ops.append(op)
                    start[op] = position = position + 1
                    if op.regions:
                        position = self._number_regions(op, position, members)
                    end[op] = position
                    self.post_order.append(op)
                end[block] = position
            position += 1
        return position

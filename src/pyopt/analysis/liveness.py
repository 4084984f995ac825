"""Liveness: a value is live from its definition to its last use. The live ranges of buffers add up to a peak.

    ^entry:                                   %a is dead after its one use, so its buffer could be used again.
      %a = linalg.fill ...                    %b is live out of ^entry, and live in to ^loop.
      %b = linalg.exp ins(%a) ...
      cf.br ^loop                             A use within a region counts as a use by the op that holds the region,
    ^loop:                                    up to the end of that op, since the region may run again.
      "test.use"(%b)
      cf.cond_br %c, ^loop, ^exit

In SSA form this needs no fixed point. A value is live in to the blocks that are found by walking back from its uses to
its definition, a method known as path exploration. Each value is explored when it is first asked about.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate

from pyopt.analysis.graphs import closure
from pyopt.analysis.numbering import Numbering
from pyopt.ir import Block, Op, Value
from pyopt.ir.graph.dominance import ancestor_in


class Liveness:
    """Where the values defined within `root` are live. A subclass overrides `users` to count the uses of aliases."""

    def __init__(self, root: Op, numbering: Numbering | None = None) -> None:
        self.numbering = numbering or Numbering(root)
        self._users: dict[Value, list[Op]] = {}
        self._live_in: dict[Value, dict[Block, None]] = {}

    def users(self, value: Value) -> Sequence[Op]:
        """Returns the ops that keep the value live, in the order of their positions."""
        if value not in self._users:
            self._users[value] = sorted(value.users, key=self.numbering.start.__getitem__)
        return self._users[value]

    def is_used_between(self, value: Value, after: int, until: int) -> bool:
        """Whether there is a use past the first position, and not past the second."""
        users, start = self.users(value), self.numbering.start
        index = bisect_right(users, after, key=start.__getitem__)
        return index < len(users) and start[users[index]] <= until

    def is_live_in(self, value: Value, block: Block) -> bool:
        """Whether a use may follow the start of a block of the region that defines the value."""
        if value not in self._live_in:
            home = value.block
            users = (ancestor_in(home.region, user) for user in self.users(value))
            using = (user.block for user in users if user and user.block is not home)
            self._live_in[value] = closure(using, lambda live: (b for b in live.predecessors if b is not home))
        return block in self._live_in[value]

    def last_use(self, value: Value) -> float:
        """Returns the position at which the value dies: -1 if it has no use, and infinity if it outlives its block."""
        last, home = -1, value.block
        for user in self.users(value):
            peer = user if user.parent is home else ancestor_in_block(home, user)
            if peer is None:
                return math.inf
            last = self.numbering.end[peer]
        return last


def ancestor_in_block(block: Block, op: Op) -> Op | None:
    """Returns the op of `block` that is `op`, or holds it."""
    peer = ancestor_in(block.region, op)
    return peer if peer and peer.parent is block else None


@dataclass(frozen=True)
class LiveRange:
    """A buffer of `size` bytes that is live from the position `start` to just before `end`."""

    start: int
    end: int
    size: int


def live_bytes(ranges: Iterable[LiveRange], positions: int) -> list[int]:
    """Returns the total size that is live at each of so many positions."""
    changes = [0] * (positions + 1)
    for each in ranges:
        changes[each.start] += each.size
        changes[each.end] -= each.size
    return list(accumulate(changes[:-1]))


def peak(ranges: Sequence[LiveRange]) -> tuple[int, int]:
    """Returns the largest size that is live at once, and the first position at which it is."""
    totals = live_bytes(ranges, max((each.end for each in ranges), default=0) + 1)
    return max(totals), totals.index(max(totals))

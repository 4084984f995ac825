"""Keeps one copy of each constant, at the start of its function."""

from __future__ import annotations

from collections.abc import Hashable

from pyopt.ir import Block, Op, Unregistered
from pyopt.ir.traits import ConstantLike, Isolated


class ConstantPool:
    """The constants within `root`. None leaves an op that is isolated, or that might be for all that is known."""

    def __init__(self, root: Op) -> None:
        self._root = root
        self._known: dict[Hashable, Op] = {}

    def place(self, constant: Op, user: Op) -> Op:
        """An equal constant that `user` can see; or else `constant`, hoisted. An op in a block is its own `user`."""
        home, peer = self._home(user)
        key = (home, type(constant), constant.results[0].type, *constant.properties.values())
        known = self._known.get(key)
        if known is None or known.parent is not home:
            known = self._known[key] = constant
            if constant.parent is not home or not _follows_constant(constant):
                constant.move_to(home, home.first)
        elif known is not constant and peer.parent is home and not known.is_before(peer):
            known.move_to(home, home.first)  # a pattern has built something ahead of the constants
        return known

    def _home(self, op: Op) -> tuple[Block, Op]:
        """The block for the constants that `op` uses, and the op of that block's region that holds `op`."""
        while True:
            region = op.block.region
            holder = region.op
            if holder is self._root or Isolated in holder.traits or isinstance(holder, Unregistered):
                return region.entry, op
            op = holder


def _follows_constant(op: Op) -> bool:
    return op.previous is None or ConstantLike in op.previous.traits

"""Keeps one copy of each constant, at the start of its function."""

from __future__ import annotations

from collections.abc import Callable, Hashable

from pyopt.dialects import arith
from pyopt.ir import Location, Op, Type, Unregistered, Value
from pyopt.ir.traits import ConstantLike, Isolated


class ConstantPool:
    """The constants within `root`. None leaves an op that is isolated, or that might be for all that is known."""

    def __init__(self, root: Op) -> None:
        self.root = root
        self._known: dict[Hashable, Op] = {}

    def place(self, constant: Op, user: Op) -> Op:
        """An equal constant that `user` can see, or else `constant`. An op that is in a block is its own `user`."""
        key = (type(constant), constant.results[0].type, *constant.properties.values())
        return self._share(key, user, lambda: constant)

    def number(self, number: float, type: Type, user: Op, location: Location) -> Value:
        """An `arith.constant` that `user` can see. The op is built only if there is none yet."""
        value = arith.constant_attribute(number, type)
        shared = self._share((arith.Constant, type, value), user, lambda: arith.Constant(value, location=location))
        return shared.results[0]

    def _share(self, key: Hashable, user: Op, make: Callable[[], Op]) -> Op:
        while True:
            assert user.parent is not None and user.parent.parent is not None
            region = user.parent.parent
            holder, home = region.parent, region.first
            assert holder is not None and home is not None
            if holder is self.root or Isolated in holder.traits or isinstance(holder, Unregistered):
                break
            user = holder
        known = self._known.get((home, key))
        if known is None or known.parent is not home:
            known = self._known[home, key] = make()
            if known.parent is not home:
                known.move_to(home, home.first)
        elif known is not user and user.parent is home and not known.is_before(user):
            known.move_to(home, home.first)
        return known

    def gather(self) -> None:
        """Move the constants ahead of all other ops. This waits until the end, since most are folded away."""
        survivors = {key: op for key, op in self._known.items() if op.parent is not None}
        self._known = survivors
        for op in survivors.values():
            if op.previous is not None and ConstantLike not in op.previous.traits:
                op.move_to(op.block, op.block.first)

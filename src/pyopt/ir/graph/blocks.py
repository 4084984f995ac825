"""Blocks, which hold ops, and regions, which hold blocks."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, KeysView
from typing import TYPE_CHECKING

from pyopt.ir.builtin.base import Type
from pyopt.ir.builtin.locations import UNKNOWN, Location
from pyopt.ir.diagnostics import MisuseError
from pyopt.ir.graph.chain import Chain, Link
from pyopt.ir.graph.edits import NEVER, record_deep_edit, record_edit
from pyopt.ir.graph.values import BlockArgument, Value
from pyopt.ir.late import resolve

if TYPE_CHECKING:
    from pyopt.ir.graph.operation import Op

_ORDER_STEP = 1 << 20


class Block(Link, Chain["Op"]):
    """Arguments and a list of ops. Iterating gives the ops."""

    __slots__ = ("_uses", "arguments", "first", "last")

    parent: Region | None

    def __init__(self, argument_types: Iterable[Type] = (), ops: Iterable[Op] = ()) -> None:
        self.parent = self.previous = self.next = self.first = self.last = None
        self._uses: dict[tuple[Op, int], None] = {}
        self.arguments: tuple[BlockArgument, ...] = tuple(
            [BlockArgument(type, self, index, UNKNOWN) for index, type in enumerate(argument_types)]
        )
        for op in ops:
            self.insert(op)

    @property
    def region(self) -> Region:
        """`parent`, for a block known to have one."""
        if self.parent is None:
            raise MisuseError("this block is not in a region")
        return self.parent

    @property
    def parent_op(self) -> Op | None:
        return None if self.parent is None else self.parent.parent

    @property
    def terminator(self) -> Op:
        """The last op, which verified IR has wherever it needs one."""
        if self.last is None:
            raise MisuseError("an empty block has no terminator")
        return self.last

    @property
    def argument_types(self) -> tuple[Type, ...]:
        return tuple([argument._type for argument in self.arguments])

    @property
    def uses(self) -> KeysView[tuple[Op, int]]:
        """The branches to this block, each with the index of the successor."""
        return self._uses.keys()

    @property
    def predecessors(self) -> list[Block]:
        """One entry for each edge."""
        return [op.parent for op, _ in self._uses if op.parent is not None]

    @property
    def successors(self) -> tuple[Block, ...]:
        return () if self.last is None else self.last.successors

    def add_argument(self, type: Type, location: Location = UNKNOWN, index: int | None = None) -> BlockArgument:
        """Add an argument at `index`, or at the end."""
        index = len(self.arguments) if index is None else index
        argument = BlockArgument(type, self, index, location)
        self._set_arguments(index, (argument, *self.arguments[index:]))
        return argument

    def erase_argument(self, index: int) -> None:
        if self.arguments[index].uses:
            raise MisuseError(f"block argument {index} is still used", self.arguments[index].location)
        self._set_arguments(index, self.arguments[index + 1 :])

    def replace_arguments(self, types: Iterable[Type]) -> tuple[BlockArgument, ...]:
        """Give the block new arguments. Returns the old ones, whose uses the caller must replace."""
        old = self.arguments
        self._set_arguments(0, tuple(BlockArgument(type, self, 0, UNKNOWN) for type in types))
        if len(old) == len(self.arguments):
            for before, after in zip(old, self.arguments, strict=True):
                after.name, after._location = before.name, before.location
        return old

    def _set_arguments(self, start: int, rest: tuple[BlockArgument, ...]) -> None:
        for index, argument in enumerate(rest, start):
            argument.index = index
        self.arguments = self.arguments[:start] + rest
        record_deep_edit(self.parent_op)

    def _record(self, link: Op) -> None:
        link._verified = NEVER
        owner = None if self.parent is None else self.parent.parent
        if link.successors:  # what dominates what may have changed
            record_deep_edit(owner)
        else:
            record_edit(owner)
        if link.parent is None:
            for result in link.results:
                for user, _ in result._uses:
                    if user.parent is not self:  # the verifier will look at every op of this block anyway
                        record_edit(user)

    def split_before(self, op: Op | None) -> Block:
        """Move `op` and what follows it to a new block, placed after this one."""
        tail = Block()
        self.region.insert(tail, self.next)
        while op is not None:
            following = op.next
            op.move_to(tail)
            op = following
        return tail

    def erase(self) -> None:
        """Remove the block and its ops. Nothing outside it may still refer to them."""
        for op in self.walk():
            op.drop_references()
        if self._uses or any(argument.uses for argument in self.arguments):
            raise MisuseError("the block, or one of its arguments, is still used")
        for op in reversed(self):
            op.erase()
        if self.parent is not None:
            self.parent.remove(self)

    def walk(self) -> Iterator[Op]:
        """Every op within, at any depth, parents first."""
        for op in self:
            yield from op.walk()

    def __repr__(self) -> str:
        return resolve("pyopt.syntax.printing.display:as_text")(self)  # type: ignore[no-any-return]

    def _repr_html_(self) -> str:
        return resolve("pyopt.syntax.printing.display:as_html")(self)  # type: ignore[no-any-return]

    def assign_order(self, op: Op) -> int:
        """Number a newly placed op between its neighbours, renumbering as few of them as leaves good gaps."""
        first = last = op
        count = 1
        while True:
            while first.previous is not None and first.previous._order is None:
                first, count = first.previous, count + 1
            while last.next is not None and last.next._order is None:
                last, count = last.next, count + 1
            low = None if first.previous is None else first.previous._order
            high = None if last.next is None else last.next._order
            step = _ORDER_STEP if low is None or high is None else (high - low) // (count + 1)
            if step >= min(count, _ORDER_STEP):
                break
            for _ in range(count):
                if first.previous is not None and last.next is not None:
                    first, last, count = first.previous, last.next, count + 2
        order = low if low is not None else (high or 0) - step * (count + 1)
        current: Op | None = first
        while current is not None and current is not last.next:
            current._order = order = order + step
            current = current.next
        assert op._order is not None
        return op._order


class Region(Chain[Block]):
    """A list of blocks, the first of which is entered. Iterating gives the blocks."""

    __slots__ = ("first", "last", "parent")

    def __init__(self, *blocks: Block) -> None:
        self.parent: Op | None = None
        self.first = self.last = None
        for block in blocks:
            self.insert(block)

    @property
    def op(self) -> Op:
        """`parent`, for a region known to have one."""
        if self.parent is None:
            raise MisuseError("this region belongs to no op")
        return self.parent

    @property
    def entry(self) -> Block:
        if self.first is None:
            raise MisuseError("this region has no block")
        return self.first

    @property
    def has_one_block(self) -> bool:
        return self.first is self.last is not None

    def _record(self, link: Block) -> None:
        record_deep_edit(self.parent)

    def take_blocks(self, source: Region, before: Block | None = None) -> Region:
        """Move all blocks of `source` here. `Region().take_blocks(old)` gives a new op the body of an old one."""
        for block in source:
            source.remove(block)
            self.insert(block, before)
        return self

    def captured_values(self) -> list[Value]:
        """The values from outside that are used within."""
        ops = list(self.walk())
        within = {op.parent for op in ops}
        return list(dict.fromkeys(value for op in ops for value in op.operands if value.block not in within))

    def walk(self) -> Iterator[Op]:
        """Every op within, at any depth, parents first."""
        for block in self:
            yield from block.walk()

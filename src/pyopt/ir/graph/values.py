"""SSA values and their use lists."""

from __future__ import annotations

from collections.abc import Callable, KeysView
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Generic, TypeAlias

from pyopt.ir.builtin.base import T_co
from pyopt.ir.builtin.locations import UNKNOWN, Location
from pyopt.ir.graph.edits import record_deep_edit
from pyopt.ir.graph.node import Node
from pyopt.ir.graph.operators import Operators

if TYPE_CHECKING:
    from pyopt.ir.graph.blocks import Block
    from pyopt.ir.graph.operation import Op

Use: TypeAlias = "tuple[Op, int]"
"""An operand slot: the op, and the index among its operands."""

type_of: Callable[[Value], Any] = attrgetter("_type")
"""`value.type` with no Python call, for `map`."""


class Value(Node, Operators, Generic[T_co]):
    """An op's result or a block's argument. `name` is what the source text called it; the printer ignores it."""

    __slots__ = ("_type", "_uses", "index", "name", "op")

    op: Op | None
    """The op that defines this value; None for a block argument."""

    def __init__(self, type: T_co, op: Op | None, index: int) -> None:
        self._type = type
        self.op = op
        self.index = index
        self.name: str | None = None
        self._uses: dict[Use, None] = {}

    def _set_type(self, type: Any) -> None:
        if type is not self._type:
            self._type = type
            record_deep_edit(self.op or (self.block.parent_op if isinstance(self, BlockArgument) else None))
            for user, _ in self._uses:
                record_deep_edit(user)

    if TYPE_CHECKING:

        @property
        def type(self) -> T_co: ...
        @type.setter
        def type(self, type: Any) -> None: ...
    else:
        type = property(type_of, _set_type)  # nothing is read more often

    @property
    def uses(self) -> KeysView[Use]:
        """A live view, oldest use first. Copy it to edit while iterating."""
        return self._uses.keys()

    @property
    def users(self) -> list[Op]:
        """The ops that use this value, each once."""
        return list({op: None for op, _ in self._uses})

    @property
    def block(self) -> Block:
        """The block in which the value is defined."""
        assert self.op is not None
        return self.op.block

    @property
    def location(self) -> Location:
        return UNKNOWN if self.op is None else self.op.location

    def replace_uses(self, replacement: Value, where: Callable[[Op], bool] | None = None) -> None:
        """Make every user, or those that `where` accepts, use `replacement`."""
        for op, index in list(self._uses):
            if where is None or where(op):
                op.set_operand(index, replacement)

    def __repr__(self) -> str:
        return f"<{self.name or 'value'} : {self.type}>"


class BlockArgument(Value[T_co]):
    __slots__ = ("_block", "_location")

    def __init__(self, type: T_co, block: Block, index: int, location: Location) -> None:
        super().__init__(type, None, index)
        self._block = block
        self._location = location

    @property
    def block(self) -> Block:
        return self._block

    @property
    def location(self) -> Location:
        return self._location

    @location.setter
    def location(self, location: Location) -> None:
        self._location = location

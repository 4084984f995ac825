"""A cursor at which new ops are inserted."""

from __future__ import annotations

import sys
from types import FrameType
from typing import Any, Self, TypeVar

from pyopt.ir.builtin.base import Type
from pyopt.ir.builtin.locations import UNKNOWN, FileLoc, Location
from pyopt.ir.builtin.types import INDEX
from pyopt.ir.diagnostics import MisuseError
from pyopt.ir.graph.blocks import Block
from pyopt.ir.graph.operation import Op
from pyopt.ir.graph.operators import ENTERED
from pyopt.ir.graph.values import Value
from pyopt.ir.late import resolve

_BUILDING = ("pyopt.ir.", "pyopt.rewrite.emit.", "contextlib")
_O = TypeVar("_O", bound=Op)


class Builder:
    """Inserts into `block`, before `anchor` or at the end. Ops with no location get `location`, or their Python line.

    total = builder.emit(arith.AddI(x, y))
    builder.insert(func.Return([total]))

    Within `with builder:` it is the insertion point, at which operators on values emit: `total = x + y`.
    """

    def __init__(self, block: Block, anchor: Op | None = None, location: Location = UNKNOWN) -> None:
        self.block = block
        self.anchor = anchor
        self.location = location

    @staticmethod
    def before(op: Op) -> Builder:
        return Builder(op.block, op, op.location)

    @staticmethod
    def after(op: Op) -> Builder:
        return Builder(op.block, op.next, op.location)

    def at(self, block: Block, anchor: Op | None = None) -> Self:
        """A builder like this one at another place."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), block=block, anchor=anchor)
        return other

    def __enter__(self) -> Self:
        ENTERED.set((self, ENTERED.get()))
        return self

    def __exit__(self, *failure: object) -> None:
        entered = ENTERED.get()
        assert entered is not None
        ENTERED.set(entered[1])

    def constant(self, number: float, type: Type = INDEX) -> Value:
        """A number of a scalar type, or its splat in a shaped type."""
        return resolve("pyopt.rewrite.emit.arithmetic:new_constant")(self, number, type)  # type: ignore[no-any-return]

    def compute(self, operation: str, *operands: Value | float) -> Any:
        """An operator such as "+", or "minimum", on values and numbers. What is known is folded."""
        return resolve("pyopt.rewrite.emit.arithmetic:compute")(self, operation, *operands)

    def counterpart(self, kind: type[Op]) -> type[Op]:
        """The op that formulas emit for an op of `arith`. A builder for another dialect overrides this."""
        return kind

    def insert(self, op: _O) -> _O:
        if op.location is UNKNOWN:
            location = _python_line() if self.location is UNKNOWN else self.location
            for new in op.walk() if op.regions else (op,):
                if new.location is UNKNOWN:
                    new.location = location
        self.block.insert(op, self.anchor)
        return op

    def emit(self, op: Op) -> Value:
        """Insert an op that has one result, and return that result."""
        if len(op.results) != 1:
            raise MisuseError(f"'{op.name}' has {len(op.results)} results; use insert()", self.location)
        return self.insert(op).results[0]


def _python_line() -> Location:
    """The line that asked for an op, unless that is in one of pyopt's own passes."""
    frame: FrameType | None = sys._getframe(2)
    while frame and (module := frame.f_globals.get("__name__", "")).startswith(_BUILDING):
        frame = frame.f_back
    if frame is None or module.startswith("pyopt."):
        return UNKNOWN
    return FileLoc(frame.f_code.co_filename, frame.f_lineno, 1)

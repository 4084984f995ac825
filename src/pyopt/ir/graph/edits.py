"""The record of edits, which lets the verifier and cached analyses pass over IR that has not changed.

Each op has a revision. An edit raises that of the op that it touches, and of every op around it:

    builtin.module                  7 -> 8
      func.func @f                  3 -> 4
        %0 = arith.addi %a, %b      1 -> 2      op.set_operand(1, %a)
        %1 = arith.muli %0, %0      1
      func.func @g                  4

While an op's revision stands, nothing in it has changed, so a fact about the op is kept together with its revision.
An edit that can also matter to the ops within an op, such as moving it away from the values that they use, is *deep*.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Self

from pyopt.ir.builtin.base import Attribute
from pyopt.ir.builtin.plain import to_attribute

if TYPE_CHECKING:
    from pyopt.ir.graph.operation import Op

NEVER = -1
"""The revision at which an op was last verified, if it is new or has had a deep edit since."""


def revision(op: Op) -> int:
    """A number that grows whenever `op`, or anything within it, is edited."""
    return op._revision


def record_edit(op: Op | None) -> None:
    while op is not None:
        op._revision += 1
        block = op.parent
        if block is None or block.parent is None:
            return
        op = block.parent.parent


def record_deep_edit(op: Op | None) -> None:
    if op is not None:
        op._verified = NEVER
        record_edit(op)


def follow(op: Op) -> Op | None:
    """The op that stands for `op` now: itself, or the last of its replacements. None if it was erased with none."""
    current: Op | None = op
    while current is not None and current.erased:
        current = current._replacement
    return current


def _recording(method: Callable[..., Any]) -> Any:
    def edit(entries: Attributes, /, *arguments: Any, **named: Any) -> Any:
        entries.record()
        return method(entries, *arguments, **named)

    return edit


def as_attributes(*entries: Any, **named: Any) -> dict[str, Attribute]:
    """As `dict`, with an attribute for each plain value."""
    return {key: to_attribute(value) for key, value in dict(*entries, **named).items()}


class Attributes(dict[str, Attribute]):
    """The discardable attributes of an op: a dictionary that records its edits, and takes plain values."""

    __slots__ = ("op",)

    op: Op

    __delitem__ = _recording(dict.__delitem__)
    clear = _recording(dict.clear)
    pop = _recording(dict.pop)
    popitem = _recording(dict.popitem)

    def __setitem__(self, key: str, value: Any) -> None:
        self.record()
        dict.__setitem__(self, key, to_attribute(value))

    def update(self, *entries: Any, **named: Any) -> None:
        self.record()
        dict.update(self, as_attributes(*entries, **named))

    def setdefault(self, key: str, value: Any = None, /) -> Attribute:
        if key not in self:
            self[key] = value
        return self[key]

    def __ior__(self, entries: Any) -> Self:  # type: ignore[override, misc]
        self.update(entries)
        return self

    def record(self) -> None:
        record_edit(self.op)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class Properties(Attributes):
    """The inherent attributes of an op. The ops within it may rely on them, as `return` does on a function's type."""

    __slots__ = ()

    def record(self) -> None:
        record_deep_edit(self.op)


@contextmanager
def recording_assignments(root: Op) -> Iterator[None]:
    """Record, afterwards, the edits that code makes by assigning to an op's tuples, as in `op.operands = (x, y)`.

    A hook on those would slow every read. pyopt's own code never assigns to them, but a pass from outside might.
    """
    before = [(op, op.operands, _outline(op)) for op in root.walk()]
    yield
    for op, operands, outline in before:
        if not op.erased and _outline(op) != outline:
            record_edit(op)
            record_deep_edit(root)
        elif not op.erased and op.operands != operands:
            record_deep_edit(op)


def _outline(op: Op) -> tuple[object, ...]:
    return op.results, op.regions, op.successors, [block.arguments for region in op.regions for block in region]

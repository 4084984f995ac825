"""The one door through which a pattern edits IR, so that its driver hears of every change."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Literal, TypeVar

from pyopt.ir import UNKNOWN, Block, Builder, Location, MisuseError, Op, Value
from pyopt.ir.graph.edits import record_deep_edit
from pyopt.ir.graph.operation import defining_op

_O = TypeVar("_O", bound=Op)


class Listener:
    """What a driver hears. An op that holds others stands for them too."""

    def inserted(self, op: Op) -> None:
        """`op` is new, or has moved."""

    def modified(self, op: Op) -> None:
        """The operands, properties or regions of `op` have changed."""

    def released(self, value: Value) -> None:
        """An edit in place may have taken a use away from `value`."""

    def replacing(self, op: Op, values: Sequence[Value]) -> None:
        """The results of `op` are about to be replaced."""

    def erasing(self, op: Op) -> None:
        """`op` is about to be erased."""

    def failed(self, reason: str) -> None:
        """The pattern being tried does not apply."""


class Rewriter(Builder):
    """A builder that also replaces, erases and moves. A driver hands it over placed before the matched op."""

    def __init__(
        self, block: Block, anchor: Op | None = None, location: Location = UNKNOWN, listener: Listener | None = None
    ) -> None:
        super().__init__(block, anchor, location)
        self.listener = listener or Listener()

    def insert(self, op: _O) -> _O:
        super().insert(op)
        self.listener.inserted(op)
        return op

    def replace(self, op: Op, replacement: Op | Value | Sequence[Value]) -> Literal[True]:
        """Replace the results of `op` and erase it. A detached op as the replacement is inserted first."""
        successor: Op | None
        if isinstance(replacement, Op):
            successor = self.insert(replacement) if replacement.parent is None else replacement
            values: Sequence[Value] = replacement.results
        else:
            values = [replacement] if isinstance(replacement, Value) else replacement
            successor = defining_op(values)
        if len(values) != len(op.results):
            raise MisuseError(f"'{op.name}' has {len(op.results)} results, not {len(values)}", op.location)
        self.listener.replacing(op, values)
        for result, value in zip(op.results, values, strict=True):
            value.name = value.name or result.name
            self.replace_uses(result, value)
        return self.erase(op, successor)

    def replace_uses(self, value: Value, replacement: Value) -> None:
        for user, index in list(value.uses):
            user.set_operand(index, replacement)
            self.listener.modified(user)

    def set_operand(self, op: Op, index: int, value: Value) -> Literal[True]:
        old = op.operands[index]
        op.set_operand(index, value)
        self.listener.released(old)
        self.listener.modified(op)
        return True

    @contextmanager
    def modifying(self, op: Op) -> Iterator[None]:
        """Wrap any other edit of an op in place: `with rewriter.modifying(op): op.predicate = "ne"`."""
        operands = op.operands
        yield
        record_deep_edit(op)
        for operand in operands:
            self.listener.released(operand)
        self.listener.modified(op)

    def erase(self, op: Op, replacement: Op | None = None) -> Literal[True]:
        self.listener.erasing(op)
        self._step_past(op)
        op.erase(replacement)
        return True

    def move(self, op: Op) -> None:
        """Move an existing op to the insertion point."""
        self._step_past(op)
        op.move_to(self.block, self.anchor)
        self.listener.inserted(op)

    def inline_block(self, block: Block, arguments: Sequence[Value] = ()) -> None:
        """Move the ops of `block`, terminator and all, to the insertion point. `arguments` stand for its own."""
        for argument, value in zip(block.arguments, arguments, strict=True):
            self.replace_uses(argument, value)
        for op in block:
            self.move(op)

    def inline_body(self, block: Block, arguments: Sequence[Value] = ()) -> tuple[Value, ...]:
        """As `inline_block`, but drop the terminator and return its operands."""
        terminator = block.terminator
        self.inline_block(block, arguments)
        yielded = terminator.operands
        self.erase(terminator)
        return yielded

    def fail(self, reason: str) -> Literal[False]:
        """`return rewriter.fail("why")` from a pattern that does not apply. Traces and errors show the reason."""
        self.listener.failed(reason)
        return False

    def _step_past(self, op: Op) -> None:
        if self.anchor is op:
            self.anchor = op.next

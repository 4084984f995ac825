"""Dialect conversion: rewrites ops until all are legal, changing types on the way.

A replaced op leaves its block at once, but its users keep its results until they are converted in turn. So a pattern
sees its op with the original types, and asks `rewriter.adapt(op)` for the converted operands. Only the uses that
remain at the end need a materialization. There is no rollback: a pattern checks first and edits afterwards.
"""

from __future__ import annotations

from typing import Literal, TypeVar

from pyopt.dialects.builtin import UnrealizedConversionCast
from pyopt.ir import Block, Builder, Error, Op, Type, Value
from pyopt.rewrite.legality import ConversionTarget, TypeConverter
from pyopt.rewrite.patterns import Pattern, Patterns
from pyopt.rewrite.rewriter import Listener, Rewriter

_O = TypeVar("_O", bound=Op)
_MAX_REENTRY = 64


def convert(
    root: Op, target: ConversionTarget, patterns: Patterns, types: TypeConverter | None = None, *, full: bool = False
) -> None:
    """Convert the ops within `root`, outer ones first. An illegal op that remains is an error.

    If `full`, so is any op that the target does not call legal.
    """
    conversion = _Conversion(target, patterns, types or TypeConverter(), full)
    for op in root.walk():
        if op is not root:
            conversion.legalize(op)
    conversion.finish()


class ConversionRewriter(Rewriter):
    """Replacements may have the converted types."""

    listener: _Conversion

    @property
    def types(self) -> TypeConverter:
        return self.listener.types

    def converted(self, value: Value) -> Value:
        """What stands for `value` now, in its converted type."""
        return self.listener.as_type(value, self.types(value.type))

    def adapt(self, op: _O) -> _O:
        """A read-only view of `op` whose operand fields give the converted values."""
        view = object.__new__(type(op))
        view.operands = tuple([self.converted(operand) for operand in op.operands])
        view.properties, view.attributes, view.location = op.properties, op.attributes, op.location
        view.results, view.regions, view.successors = op.results, op.regions, op.successors
        return view

    def convert_block(self, block: Block) -> None:
        """Give the block's arguments their converted types."""
        types = tuple(map(self.types, block.argument_types))
        if types != block.argument_types:
            for old, new in zip(block.replace_arguments(types), block.arguments, strict=True):
                self.replace_uses(old, new)

    def replace_uses(self, value: Value, replacement: Value) -> None:
        if replacement is not value:
            self.listener.replacements[value] = replacement

    def erase(self, op: Op) -> Literal[True]:
        self._step_past(op)
        self.listener.retire(op)
        return True


class _Conversion(Listener):
    def __init__(self, target: ConversionTarget, patterns: Patterns, types: TypeConverter, full: bool) -> None:
        self.types = types
        self.replacements: dict[Value, Value] = {}
        self._target, self._patterns, self._full = target, patterns, full
        self._bridges: dict[tuple[Value, Type], Value] = {}
        self._retired: list[Op] = []
        self._gone: set[Op] = set()
        self._touched: list[Op] = []
        self._active: list[tuple[Pattern, type[Op]]] = []
        self._reasons: list[str] = []

    def inserted(self, op: Op) -> None:
        self._touched.append(op)

    modified = inserted

    def failed(self, reason: str) -> None:
        self._reasons.append(reason)

    def retire(self, op: Op) -> None:
        self._retired.append(op.detach())
        self._gone.update(op.walk() if op.regions else (op,))

    def legalize(self, op: Op) -> None:
        if op in self._gone or (legal := self._target.is_legal(op)):
            return
        self._reasons = []
        for pattern in self._patterns.matching(type(op)):
            # A pattern may meet its own output, as when it peels one dimension at a time, but not for ever.
            if self._active.count((pattern, type(op))) < _MAX_REENTRY and self._apply(pattern, op):
                return
        if legal is False or self._full:
            raise op.error(f"cannot be lowered here{''.join(f': {reason}' for reason in self._reasons[-1:])}")

    def _apply(self, pattern: Pattern, op: Op) -> bool:
        touched = self._touched = []
        try:
            if not pattern.rewrite(op, ConversionRewriter(op.block, op, op.location, self)):
                return False
        except Error as error:
            raise error.locate(op.location) from None
        self._active.append((pattern, type(op)))
        for new in touched:
            for nested in new.walk() if new.regions else (new,):
                self.legalize(nested)
        self._active.pop()
        return True

    def as_type(self, value: Value, type: Type) -> Value:
        """The latest stand-in for `value`, bridged to `type` if need be."""
        while value in self.replacements:
            value = self.replacements[value]
        if value.type is type:
            return value
        cast = value.op
        if isinstance(cast, UnrealizedConversionCast) and cast.operand_types == (type,) and len(cast.results) == 1:
            return self.as_type(cast.operands[0], type)
        if (value, type) not in self._bridges:
            start = Builder(value.block, value.block.first, value.location) if cast is None else Builder.after(cast)
            self._bridges[value, type] = self.types.materialize(start, value, type)
        return self._bridges[value, type]

    def finish(self) -> None:
        for op in self._gone:
            op.drop_references()
        # A value that was used before it was converted, and needs its bridge no longer.
        for (source, type), bridge in list(self._bridges.items()):
            if source in self.replacements:
                bridge.replace_uses(self.as_type(source, type))
                _erase_if_unused(bridge)
        for old in self.replacements:
            if old.uses:
                old.replace_uses(self.as_type(old, old.type))
        for bridge in reversed(self._bridges.values()):
            _erase_if_unused(bridge)
        for op in self._retired:
            op.erase()


def _erase_if_unused(bridge: Value) -> None:
    if not bridge.uses and bridge.op is not None and not bridge.op.erased:
        bridge.op.erase()

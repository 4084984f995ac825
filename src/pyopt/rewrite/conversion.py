"""Dialect conversion: rewrites ops until all are legal, changing types on the way.

A replaced op leaves its block at once, but its users keep its results until they are converted in turn. So a pattern
sees its op with the original types, and asks `rewriter.adapt(op)` for the converted operands. Only the uses that
remain at the end need a materialization. There is no rollback: a pattern checks first and edits afterwards.
"""

from __future__ import annotations

from operator import attrgetter
from typing import Literal, TypeVar

from pyopt.dialects.builtin import UnrealizedConversionCast
from pyopt.ir import Block, Builder, Error, Op, Type, Value
from pyopt.ir.effects import has_no_effects
from pyopt.rewrite.legality import ConversionTarget, TypeConverter
from pyopt.rewrite.patterns import Pattern, Patterns, check_patterns, unreported
from pyopt.rewrite.rewriter import Listener, Rewriter

_O = TypeVar("_O", bound=Op)
_uses_of = attrgetter("uses")
_MAX_DEPTH = 100
"""Patterns may meet their own output, as when they peel one dimension at a time, but not for ever."""


class ConversionRewriter(Rewriter):
    """Replacements may have the converted types. One rewriter serves a whole conversion."""

    def __init__(self, block: Block, types: TypeConverter, listener: Listener) -> None:
        super().__init__(block, listener=listener)
        self.types = types
        self._replacements: dict[Value, Value] = {}
        self._bridges: dict[tuple[Value, Type], Value] = {}
        self._retired: dict[Op, Op | None] = {}
        self._tentative: dict[Op, None] = {}

    def converted(self, value: Value) -> Value:
        """What stands for `value` now, in its converted type."""
        return self._as_type(value, self.types(value.type))

    def adapt(self, op: _O) -> _O:
        """A read-only view of `op` whose operand fields give the converted values."""
        view = object.__new__(type(op))
        view.operands = tuple([self.converted(operand) for operand in op.operands])
        view._inherent, view._discardable, view.location = op._inherent, op._discardable, op.location
        view.results, view.regions, view.successors, view.parent = op.results, op.regions, op.successors, op.parent
        return view

    def convert_block(self, block: Block) -> None:
        """Give the block's arguments their converted types."""
        types = tuple(map(self.types, block.argument_types))
        if types != block.argument_types:
            for old, new in zip(block.replace_arguments(types), block.arguments, strict=True):
                self.replace_uses(old, new)

    def split_off_head(self) -> Block:
        """Move the block's arguments, and the ops before the insertion point, to a new block that is entered instead.

        The caller ends that block. Moving the ops already converted, and not the rest, keeps many splits linear.
        """
        tail = self.block
        head = Block(tail.argument_types)
        tail.region.insert(head, tail)
        for branch, index in list(tail.uses):
            branch.set_successor(index, head)
        for old, new in zip(tail.replace_arguments(()), head.arguments, strict=True):
            new.name = old.name
            self.replace_uses(old, new)
        while (op := tail.first) is not None and op is not self.anchor:
            op.move_to(head)
        return head

    def keep_if_used(self, op: Op) -> None:
        """Have `op` erased at the end of the conversion, unless one of its results is used then."""
        self._tentative[op] = None

    def replace_uses(self, value: Value, replacement: Value) -> None:
        if (replacement := self._latest(replacement)) is not value:
            self._replacements[value] = replacement

    def erase(self, op: Op, replacement: Op | None = None) -> Literal[True]:
        self.listener.erasing(op)
        self._step_past(op)
        self._retired[op.detach()] = replacement
        return True

    def finish(self) -> None:
        """Called by the driver after the last pattern: sends the uses that remain to the replacements."""
        waiting = self._erase_unused()
        for (source, type), bridge in list(self._bridges.items()):
            if source in self._replacements:  # it was used before it was converted
                self.replace_uses(bridge, self._as_type(source, type))
        for old in self._replacements:
            if old.uses:
                old.replace_uses(self._as_type(old, old.type))
        for op in waiting:
            op.erase(self._retired[op])
        self._sweep()

    def _erase_unused(self) -> list[Op]:
        """Erases the replaced ops, users first. Returns those that must wait, which no longer use anything."""
        waiting = []
        for op, replacement in reversed(self._retired.items()):
            if op.regions or _is_used(op):
                waiting.append(op)
                for nested in op.walk():
                    nested.drop_references()
            else:
                op.erase(replacement)
        return waiting

    def _sweep(self) -> None:
        pending = list(self._tentative)
        while pending:
            op = pending.pop()
            if not op.erased and not _is_used(op):
                pending += [value.op for value in op.operands if value.op in self._tentative]
                op.erase()

    def _latest(self, value: Value) -> Value:
        while value in self._replacements:
            value = self._replacements[value]
        return value

    def _as_type(self, value: Value, type: Type) -> Value:
        """The latest stand-in for `value`, bridged to `type` if need be."""
        value = self._latest(value)
        if value.type is type:
            return value
        cast = value.op
        if isinstance(cast, UnrealizedConversionCast) and cast.operand_types == (type,) and len(cast.results) == 1:
            self.keep_if_used(cast)
            if (source := self._latest(cast.operands[0])).type is type:
                return source
        if (value, type) not in self._bridges:
            bridge = self._bridges[value, type] = self.types.materialize(after_definition(value), value, type)
            if bridge.op is not None and has_no_effects(bridge.op):
                self.keep_if_used(bridge.op)
        return self._bridges[value, type]


def _is_used(op: Op) -> bool:
    return any(map(_uses_of, op.results))


def after_definition(value: Value) -> Builder:
    """A builder at the first place where `value` is available."""
    return Builder(value.block, value.block.first, value.location) if value.op is None else Builder.after(value.op)


def convert(
    root: Op,
    target: ConversionTarget,
    patterns: Patterns,
    types: TypeConverter | None = None,
    *,
    full: bool = False,
    rewriter_class: type[ConversionRewriter] = ConversionRewriter,
) -> None:
    """Convert the ops within `root`, outer ones first. An illegal op that remains is an error.

    If `full`, so is any op that the target does not call legal. After an error the IR is not fit for use.
    """
    check_patterns(patterns)
    ops = list(root.walk())[1:]
    if ops:
        driver = _Driver(ops, target, patterns, full)
        driver.run(rewriter_class(ops[0].block, types or TypeConverter(), driver))


class _Driver(Listener):
    def __init__(self, ops: list[Op], target: ConversionTarget, patterns: Patterns, full: bool) -> None:
        self._target, self._patterns, self._full = target, patterns, full
        self._waiting = dict.fromkeys(ops)
        self._gone: set[Op] = set()
        self._touched: list[Op] = []
        self._reason = ""

    def inserted(self, op: Op) -> None:
        self._touched += op.walk() if op.regions else (op,)

    def modified(self, op: Op) -> None:
        self._touched.append(op)

    def erasing(self, op: Op) -> None:
        self._gone.update(op.walk() if op.regions else (op,))

    def failed(self, reason: str) -> None:
        self._reason = reason

    def run(self, rewriter: ConversionRewriter) -> None:
        with rewriter:
            for op in list(self._waiting):
                del self._waiting[op]
                self._legalize(op, rewriter, 0)
            rewriter.finish()

    def _legalize(self, op: Op, rewriter: ConversionRewriter, depth: int) -> None:
        if op in self._gone or (legal := self._target.is_legal(op)):
            return
        self._reason = "no pattern applies to it"
        for pattern in self._patterns.matching(type(op)):
            if self._apply(pattern, op, rewriter):
                if depth == _MAX_DEPTH:
                    raise op.error(f"cannot be lowered: the pattern '{pattern.name}' keeps making illegal ops")
                for new in self._touched:
                    if new not in self._waiting:
                        self._legalize(new, rewriter, depth + 1)
                return
            if op in self._gone:
                raise unreported(pattern, op.location)
        if legal is False or self._full:
            raise self._target.refusal(op, self._reason)

    def _apply(self, pattern: Pattern, op: Op, rewriter: ConversionRewriter) -> bool:
        self._touched = []
        rewriter.block, rewriter.anchor, rewriter.location = op.block, op, op.location
        try:
            return pattern.rewrite(op, rewriter)
        except Error as error:
            raise error.locate(op.location) from None

"""The table of patterns, and the conversion that applies it."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from pyopt import ir
from pyopt.dialects.builtin import Module, UnrealizedConversionCast
from pyopt.ir.registry import dialect_of, load_part
from pyopt.lowering.leftovers import lowering_pass, run_first
from pyopt.lowering.llvm.functions.names import make_way_for_library
from pyopt.lowering.llvm.functions.pinned import pinned_ops
from pyopt.lowering.llvm.functions.stack import release_stack_in_loops
from pyopt.lowering.llvm.rewriter import LLVMRewriter
from pyopt.lowering.llvm.types import LLVMTypeConverter
from pyopt.rewrite import ConversionTarget, Pattern, Patterns, convert
from pyopt.rewrite.casts import reconcile

LLVM_PATTERNS = Patterns()
"""The patterns of every pass that lowers to the LLVM dialect. Each takes an op and an `LLVMRewriter`.

A pattern is tried only on an op whose operands and results all have types that convert. Those built in have the
benefit 1.
"""


def lower_to_llvm(
    root: ir.Op,
    dialects: Collection[str] | None = None,
    *,
    patterns: Iterable[Pattern] = (),
    types: LLVMTypeConverter | None = None,
    full: bool = False,
    legal: Iterable[type[ir.Op] | str] = (),
) -> None:
    """Lower the ops of some `dialects`, or of all, with `patterns` and then those of `LLVM_PATTERNS`.

    Casts join the lowered ops to those that remain. If `full`, any op that remains is an error instead,
    unless it or its dialect is among those that are `legal`.
    """
    if dialects is None or "math" in dialects:
        make_way_for_library(root)
    if dialects is None or not {"cf", "func", "memref"}.isdisjoint(dialects):
        release_stack_in_loops(root)
    target = LLVMTarget(dialects, legal, pinned=() if full and dialects is None else pinned_ops(root))
    types = types or LLVMTypeConverter.for_target_of(root)
    convert(root, target, _Table(patterns), types, full=full, rewriter_class=LLVMRewriter)
    if full and (remaining := reconcile(list(root.walk(UnrealizedConversionCast)))):
        raise _blame(remaining[0])


def _blame(cast: ir.Op) -> ir.Error:
    """The error for a cast that remains, at the op that needs or gives the type from before lowering."""
    change = ir.FunctionType(cast.operand_types, cast.result_types)
    sources = [value.op or value.block.parent_op for value in cast.operands]
    for op in (*sources, *(user for result in cast.results for user in result.users)):
        if op is not None and dialect_of(op.name) not in ("llvm", "builtin"):
            return op.error(f"has not been lowered, so the cast {change} remains{run_first(op)}")
    return cast.error(f"cannot be lowered: nothing undoes its change of type, {change}")


class LLVMTarget(ConversionTarget):
    """Leaves the ops that are `legal` or `pinned`, and those outside `dialects`."""

    def __init__(
        self, dialects: Collection[str] | None, legal: Iterable[type[ir.Op] | str], pinned: Collection[ir.Op]
    ) -> None:
        super().__init__(legal=["llvm", Module, *legal])
        self._dialects, self._pinned = dialects, pinned

    def is_legal(self, op: ir.Op) -> bool | None:
        is_filtered_out = self._dialects is not None and dialect_of(op.name) not in self._dialects
        return super().is_legal(op) or is_filtered_out or op in self._pinned or None

    def refusal(self, op: ir.Op, reason: str) -> ir.Error:
        was_tried = (lowering_pass(op) or "").endswith("-to-llvm")  # that pass has the patterns that just failed
        return super().refusal(op, reason if was_tried else reason + run_first(op))


class _Table(Patterns):
    """Some patterns of its own, and `LLVM_PATTERNS`, to which a dialect's module adds when one of its ops is met."""

    def __init__(self, patterns: Iterable[Pattern]) -> None:
        super().__init__(patterns)
        self._merged: dict[type[ir.Op], list[Pattern]] = {}
        self._convertible: set[ir.Type] = set()

    def matching(self, op_class: type[ir.Op]) -> list[Pattern]:
        if op_class not in self._merged:
            load_part("pyopt.lowering.llvm", dialect_of(op_class.name))
            found = Patterns([*super().matching(op_class), *LLVM_PATTERNS.matching(op_class)]).matching(op_class)
            self._merged[op_class] = list(map(self._checking_types, found))
        return self._merged[op_class]

    def _checking_types(self, pattern: Pattern) -> Pattern:
        def rewrite(op: ir.Op, rewriter: LLVMRewriter) -> bool:
            if not self._convertible.issuperset(types := op.operand_types + op.result_types):
                if not rewriter.require_types(types):
                    return False
                self._convertible.update(types)
            return pattern.rewrite(op, rewriter)

        return pattern._replace(rewrite=rewrite)

"""Folders and canonical patterns. Those for an op are in the module named after its dialect, loaded on first need."""

from __future__ import annotations

from collections.abc import Iterator

from pyopt.ir import Builder, Op, Value, all_op_classes, find_op_class
from pyopt.rewrite import FOLDERS, Pattern, Patterns, fold
from pyopt.rewrite.folding import realize
from pyopt.rewrite.rules.rule_sets import CompiledRule


class _CanonicalPatterns(Patterns):
    """Asking for an op's folder loads the module of its dialect, which also adds the patterns."""

    def add(self, pattern: Pattern) -> None:
        for root in pattern.roots:  # so that built-in patterns come first, whatever has been loaded so far
            if op_class := find_op_class(root) if isinstance(root, str) else root:
                FOLDERS.get(op_class)
        super().add(pattern)

    def matching(self, op_class: type[Op]) -> list[Pattern]:
        FOLDERS.get(op_class)
        return super().matching(op_class)

    def __iter__(self) -> Iterator[Pattern]:
        for op_class in all_op_classes():
            FOLDERS.get(op_class)
        return super().__iter__()


CANONICAL_PATTERNS: Patterns = _CanonicalPatterns()
"""What `canonicalize` applies. A plugin adds to it with `on`, `add` or `extend`."""


def emit_folded(builder: Builder, op: Op) -> Value:
    """Emit an op, or give the constant or existing value that it folds to."""
    if len(op.results) != 1:
        return builder.emit(op)
    outcomes = fold(op)
    for pattern in CANONICAL_PATTERNS.matching(type(op)):
        if outcomes is None and isinstance(pattern.rewrite, CompiledRule):
            outcomes = pattern.rewrite.fold(op)
    values = None if outcomes is None else realize(op, outcomes, builder.emit)
    if values is None:
        return builder.emit(op)
    op.erase()
    return values[0]

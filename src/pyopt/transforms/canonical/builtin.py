"""Conversion casts that change nothing."""

from __future__ import annotations

from pyopt.dialects.builtin import UnrealizedConversionCast
from pyopt.rewrite import FOLDERS, Constants, Folded


@FOLDERS.register(UnrealizedConversionCast)
def _fold_cast(op: UnrealizedConversionCast, constants: Constants) -> Folded:
    if op.operand_types == op.result_types:
        return op.operands
    inner = op.operands[0].op if op.operands else None
    undone = isinstance(inner, UnrealizedConversionCast) and inner.results == op.operands
    return inner.operands if inner and undone and inner.operand_types == op.result_types else None

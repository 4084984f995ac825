"""Conversion casts that change nothing."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects import tensor
from pyopt.dialects.builtin import UnrealizedConversionCast
from pyopt.rewrite import FOLDERS, Constants, Folded, Rewriter
from pyopt.transforms.canonical import CANONICAL_PATTERNS


@CANONICAL_PATTERNS.on(UnrealizedConversionCast)
def _cast_of_signs(op: UnrealizedConversionCast, rewriter: Rewriter) -> bool:
    """StableHLO's own lowering leaves such casts for unsigned integers."""
    match op.operand_types, op.result_types:
        case [ir.TensorType(shape, ir.IntegerType(width))], [ir.TensorType(same, ir.IntegerType(equal)) as type] if (
            shape,
            width,
        ) == (same, equal) and type is not op.operands[0].type:
            return rewriter.replace(op, tensor.Bitcast(op.operands[0], type))
    return rewriter.fail("it changes more than the sign of a tensor's integers")


@FOLDERS.register(UnrealizedConversionCast)
def _fold_cast(op: UnrealizedConversionCast, constants: Constants) -> Folded:
    if op.operand_types == op.result_types:
        return op.operands
    inner = op.operands[0].op if op.operands else None
    undone = isinstance(inner, UnrealizedConversionCast) and inner.results == op.operands
    return inner.operands if inner and undone and inner.operand_types == op.result_types else None

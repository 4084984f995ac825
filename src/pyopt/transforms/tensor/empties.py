"""A slice, a reshape or a concatenation of empty tensors is an empty tensor."""

from __future__ import annotations

from typing import Any

from pyopt.dialects import linalg, tensor
from pyopt.rewrite import Patterns, Rewriter
from pyopt.rewrite.emit.indices import dynamic_result_sizes

EMPTY_PATTERNS = Patterns()


@EMPTY_PATTERNS.on(tensor.ExtractSlice, tensor.CollapseShape, tensor.ExpandShape, tensor.Concat)
def _rearrange_empty(op: Any, rewriter: Rewriter) -> bool:
    sources = op.inputs if isinstance(op, tensor.Concat) else [op.source]
    if not all(isinstance(source.op, tensor.Empty) for source in sources):
        return rewriter.fail("its source has contents")
    return rewriter.replace(op, tensor.Empty(dynamic_result_sizes(op.result), op.result.type))


@EMPTY_PATTERNS.on(linalg.Pack, linalg.Unpack)
def _relayout_empty(op: linalg.Pack | linalg.Unpack, rewriter: Rewriter) -> bool:
    if not isinstance(op.source.op, tensor.Empty) or getattr(op, "padding_value", None):
        return rewriter.fail("it writes something")
    return rewriter.replace(op, op.dest)


@EMPTY_PATTERNS.on(tensor.CollapseShape, tensor.ExpandShape)
def _reshape_fill(op: Any, rewriter: Rewriter) -> bool:
    """This brings the reshape to the destination, which is mostly empty."""
    if not isinstance(fill := op.source.op, linalg.Fill):
        return rewriter.fail("its source is no fill")
    dest = rewriter.emit(op.clone({op.source: fill.outputs[0]}))
    return rewriter.replace(op, linalg.Fill(fill.inputs, [dest]))

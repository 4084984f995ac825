"""Filling a buffer element by element, for the ops that have no counterpart on memrefs."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from pyopt import ir
from pyopt.bufferize.one_shot.rewriter import BufferRewriter
from pyopt.dialects import linalg
from pyopt.ir import Builder, Value


def tabulate(rewriter: Builder, buffer: Value, element: Callable[[Builder, Sequence[Value]], Value]) -> None:
    """Set each element to what `element` builds from its indices."""
    assert isinstance(buffer.type, ir.MemRefType)
    builder = rewriter.at(rewriter.insert(linalg.Map([], [buffer])).payload)
    indices = [builder.emit(linalg.Index(dim)) for dim in range(buffer.type.rank)]
    builder.insert(linalg.Yield([element(builder, indices)]))


def convert_elements(convert: Callable[[Builder, Value, ir.Type], Value], rewriter: BufferRewriter) -> Value:
    """A new buffer for the result of a cast that changes the element type."""
    (source,), (result,) = rewriter.op.operands, rewriter.op.results
    if not isinstance(result.type, ir.TensorType) or not isinstance(source.type, ir.MemRefType):
        raise rewriter.op.error("converts an unranked tensor, for which no buffer can be made")
    buffer = rewriter.allocate_result([rewriter.index(rewriter.size(source, dim)) for dim in result.type.dynamic_dims])
    payload = rewriter.insert(linalg.Map([source], [buffer])).payload
    builder = rewriter.at(payload)
    builder.insert(linalg.Yield([convert(builder, payload.arguments[0], result.type.element)]))
    return buffer

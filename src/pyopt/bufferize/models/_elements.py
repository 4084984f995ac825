"""Filling a buffer element by element, for the ops that have no counterpart on memrefs."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from pyopt import ir
from pyopt.bufferize.one_shot.rewriter import BufferRewriter
from pyopt.dialects import linalg
from pyopt.ir import Value
from pyopt.rewrite.emit.arithmetic import as_values, emit, insert, size_of
from pyopt.rewrite.emit.control import within


def tabulate(buffer: Value, element: Callable[[Sequence[Value]], Value]) -> Value:
    """Set each element to what `element` emits for its indices. Returns the buffer, or for a tensor the new one."""
    assert isinstance(buffer.type, ir.ShapedType)
    mapped = insert(linalg.Map([], [buffer]))
    with within(mapped.payload):
        indices = [emit(linalg.Index(dim)) for dim in range(buffer.type.rank)]
        insert(linalg.Yield([element(indices)]))
    return next(iter(mapped.results), buffer)


def convert_elements(convert: Callable[[Value, ir.Type], Value], rewriter: BufferRewriter) -> Value:
    """Returns a new buffer for the result of a cast that changes the element type."""
    (source,), (result,) = rewriter.op.operands, rewriter.op.results
    if not isinstance(result.type, ir.TensorType) or not isinstance(source.type, ir.MemRefType):
        raise rewriter.op.error("converts an unranked tensor, for which no buffer can be made")
    buffer = rewriter.allocate_result(as_values(size_of(source, dim) for dim in result.type.dynamic_dims))
    payload = insert(linalg.Map([source], [buffer])).payload
    with within(payload):
        insert(linalg.Yield([convert(payload.arguments[0], result.type.element)]))
    return buffer

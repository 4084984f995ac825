"""Views become arithmetic on the offset, sizes and strides of their source, and a `memref.reinterpret_cast`.

%v = memref.subview %m[%i, 0] [1, 8] [1, 1]       %base, ... = memref.extract_strided_metadata %m
                                                  %offset = arith.muli %i, %c8
                                                  %v = memref.reinterpret_cast %base to offset: [%offset], ...
"""

from __future__ import annotations

from pyopt.dialects import arith, memref
from pyopt.ir import INDEX, MemRefType, Op, Value
from pyopt.lowering.views import VIEWS, layout_of_view
from pyopt.manager import Pass
from pyopt.rewrite import Patterns
from pyopt.rewrite.emit import Emitter, as_values, constant, dense_strides, emit, insert, lower
from pyopt.rewrite.emit.layout import Layout

_PATTERNS, _RESHAPES = Patterns(), Patterns()


class ExpandStridedMetadata(Pass, name="expand-strided-metadata"):
    """Turn subviews and reshapes of memrefs into index arithmetic and `memref.reinterpret_cast`."""

    def run(self, op: Op) -> None:
        lower(op, _PATTERNS)


class MemRefExpand(Pass, name="memref-expand"):
    """Turn each `memref.reshape` whose result has a rank into loads of its sizes and a `memref.reinterpret_cast`."""

    def run(self, op: Op) -> None:
        lower(op, _RESHAPES)


def _expanded_view(value: Value) -> memref.ReinterpretCast | None:
    """The op that defines a memref, if it is a cast of a base buffer."""
    cast = value.op
    if isinstance(cast, memref.ReinterpretCast) and isinstance(cast.source.op, memref.ExtractStridedMetadata):
        return cast
    return None


def _take_apart(source: Value) -> tuple[Value, Layout]:
    """The base buffer and the layout. Those that a cast has just put together are reused, so a chain has one query."""
    if cast := _expanded_view(source):
        return cast.source, Layout(cast.offsets[0], cast.sizes, cast.strides).knowing(source)
    query = insert(memref.ExtractStridedMetadata(source))
    return query.base_buffer, Layout(query.offset, query.sizes, query.strides).knowing(source)


@_PATTERNS.on(*VIEWS)
def _view(op: Op, emitter: Emitter) -> bool:
    source, (result,) = op.operands[0], op.results
    base, layout = _take_apart(source)
    offset, sizes, strides = layout_of_view(op, layout).knowing(result)
    # The cast refuses a negative constant as an offset or size, but not a value.
    offset, *sizes = (constant(x) if isinstance(x, int) and x < 0 else x for x in (offset, *sizes))
    emitter.replace(op, memref.ReinterpretCast(base, [offset], sizes, strides, result.type))
    if isinstance(source.op, memref.ReinterpretCast) and not source.uses:
        emitter.erase(source.op)
    return True


@_PATTERNS.on(memref.ExtractStridedMetadata)
def _query_of_cast(op: memref.ExtractStridedMetadata, emitter: Emitter) -> bool:
    if not _expanded_view(op.source):
        return False
    base, (offset, sizes, strides) = _take_apart(op.source)
    return emitter.replace(op, as_values([base, offset, *sizes, *strides]))


@_RESHAPES.on(memref.Reshape)
def _reshape(op: memref.Reshape, emitter: Emitter) -> bool:
    def load(dim: int) -> Value:
        size = emit(memref.Load(op.shape, [constant(dim)]))
        return size if size.type is INDEX else emit(arith.IndexCast(size, INDEX))

    if not isinstance(type := op.result.type, MemRefType):
        return False
    sizes = [load(dim) if size is None else size for dim, size in enumerate(type.shape)]
    strides = Layout(0, sizes, dense_strides(sizes)).knowing(op.result).strides
    return emitter.replace(op, memref.ReinterpretCast(op.source, [0], sizes, strides, type))

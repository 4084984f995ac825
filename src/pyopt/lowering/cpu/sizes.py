"""Traces a dynamic size to where it comes from, so that equal sizes are seen to be equal."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

from pyopt.dialects import arith, linalg, memref
from pyopt.ir import MemRefType, MixedIndex, Value
from pyopt.lowering.emitter import Emitter


class Dimension(NamedTuple):
    """A size that only the memref itself can tell."""

    view: Value
    dim: int


Size: TypeAlias = MixedIndex | Dimension


def loop_sizes(op: linalg.Structured, loop: int) -> list[Size]:
    """What each operand says of a loop, which must be the same number. If that is static, it stands alone."""
    if (size := op.loop_ranges[loop]) is not None:
        return [size]
    uses = zip(op.operands, op.indexing_maps, strict=True)
    return [_size_of(view, map.positions.index(loop)) for view, map in uses if loop in map.positions]


def emit_size(emitter: Emitter, size: Size) -> MixedIndex:
    return emitter.size(*size) if isinstance(size, Dimension) else size


def _size_of(view: Value, dim: int) -> Size:
    assert isinstance(view.type, MemRefType)
    match view.op:
        case _ if (size := view.type.shape[dim]) is not None:
            return size
        case memref.AllocLike() as op:
            return _traced(op.dynamic_sizes[view.type.dynamic_dims.index(dim)])
        case memref.SubView() as op:
            return _traced(op.sizes[op.kept_dims[dim]])
        case memref.ExpandShape() as op:
            return _traced(op.result_sizes[dim])
        case memref.CollapseShape() as op:
            if len(merged := [at for at in op.reassociation[dim] if op.source.type.shape[at] != 1]) == 1:
                return _size_of(op.source, merged[0])
    return Dimension(view, dim)


def _traced(size: MixedIndex) -> Size:
    if isinstance(size, Value) and isinstance(query := size.op, memref.Dim):
        dim, type = arith.constant_integer(query.index), query.source.type
        if isinstance(type, MemRefType) and dim is not None and 0 <= dim < type.rank:
            return _size_of(query.source, dim)
    return size

"""What the indices of slices show: that two are equal, that one holds another, or which elements they have."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence

from pyopt.bufferize.one_shot.interface import Box
from pyopt.dialects import tensor
from pyopt.dialects.arith import constant_integer
from pyopt.ir import MixedIndex, ShapedType, Value
from pyopt.ir.traits import Pure

_MAX_DEPTH = 4


def part_key(op: tensor.Slice) -> Hashable:
    return tuple([_index_key(index, _MAX_DEPTH) for index in (*op.offsets, *op.sizes, *op.strides)])


def slice_box(op: tensor.Slice) -> Box:
    triples = (map(constant_integer, triple) for triple in zip(op.offsets, op.sizes, op.strides, strict=True))
    return tuple(_indices(*triple) for triple in triples)


def element_box(indices: Iterable[Value]) -> Box:
    return tuple(_indices(constant_integer(index), 1, 1) for index in indices)


def _indices(offset: int | None, size: int | None, stride: int | None) -> range | None:
    if offset is None or size is None or stride is None or stride <= 0:
        return None
    return range(offset, offset + size * stride, stride)


def covers_whole(op: tensor.Slice) -> bool:
    """Whether the slice is known to be every element."""
    triples = zip(op.offsets, op.sizes, op.strides, strict=True)
    return all(
        size is not None and tuple(map(constant_integer, triple)) == (0, size, 1)
        for size, triple in zip(op.whole.type.shape, triples, strict=True)
    )


def holds_box(
    op: tensor.Slice, offsets: Sequence[MixedIndex], sizes: Sequence[MixedIndex], strides: Sequence[MixedIndex]
) -> bool:
    """Whether the slice is known to have every element of another slice of the same tensor."""
    for dim, extent in enumerate(op.whole.type.shape):
        outer = [_index_key(index[dim], _MAX_DEPTH) for index in (op.offsets, op.sizes, op.strides)]
        inner = [_index_key(index[dim], _MAX_DEPTH) for index in (offsets, sizes, strides)]
        is_all = outer == [0, (op.whole, dim) if extent is None else extent, 1]
        is_first = inner[:2] == [outer[0], 1]
        if not (inner == outer or is_all or is_first):
            return False
    return True


def _index_key(index: MixedIndex, depth: int) -> Hashable:
    """The number if it is known; otherwise how it is computed, so that two copies of a computation match."""
    if isinstance(index, int):
        return index
    op = index.op
    if (number := constant_integer(index)) is not None:
        return number
    if isinstance(op, tensor.Dim) and (dim := constant_integer(op.index)) is not None:
        shape = op.source.type.shape if isinstance(op.source.type, ShapedType) else ()
        if 0 <= dim < len(shape) and isinstance(slicer := op.source.op, tensor.ExtractSlice) and depth:
            return _index_key(slicer.sizes[slicer.kept_dims[dim]], depth - 1)
        return shape[dim] if 0 <= dim < len(shape) and shape[dim] is not None else (op.source, dim)
    if op is None or not depth or op.regions or not op.operands or Pure not in op.traits:
        return index
    return op.name, index.index, index.type, *op.properties.items(), *(_index_key(x, depth - 1) for x in op.operands)

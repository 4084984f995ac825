"""What the indices of slices show: that two slices are equal, that one holds another, or which elements they have."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence

from pyopt.analysis import ValueBounds
from pyopt.bufferize.one_shot.interface import Box
from pyopt.dialects import tensor
from pyopt.dialects.arith import constant_integer
from pyopt.ir import LinearForm, MixedIndex, Value


def part_key(op: tensor.Slice, bounds: ValueBounds) -> Hashable:
    """Returns a key that two slices share if their offsets, sizes and strides are provably equal."""
    indices = (*op.offsets, *op.sizes, *op.strides)
    return tuple([bounds.key(index) if (number := bounds.constant(index)) is None else number for index in indices])


def is_constant(part: object) -> bool:
    """Whether the key of a part depends on no value, so that it is the same part in every iteration of a loop."""
    return all(map(is_constant, part)) if isinstance(part, tuple) else not isinstance(part, Value | LinearForm)


def slice_box(op: tensor.Slice, bounds: ValueBounds) -> Box:
    return tuple(_indices(*map(bounds.constant, each)) for each in zip(op.offsets, op.sizes, op.strides, strict=True))


def element_box(indices: Iterable[Value], bounds: ValueBounds) -> Box:
    return tuple(_indices(bounds.constant(index), 1, 1) for index in indices)


def _indices(offset: int | None, size: int | None, stride: int | None) -> range | None:
    if offset is None or size is None or stride is None or stride <= 0:
        return None
    return range(offset, offset + size * stride, stride)


def covers_whole(op: tensor.Slice) -> bool:
    """Whether the slice is every element. As in MLIR, only static sizes count."""
    triples = zip(op.offsets, op.sizes, op.strides, strict=True)
    return all(
        size is not None and tuple(map(constant_integer, triple)) == (0, size, 1)
        for size, triple in zip(op.whole.type.shape, triples, strict=True)
    )


def holds_box(
    op: tensor.Slice,
    offsets: Sequence[MixedIndex],
    sizes: Sequence[MixedIndex],
    strides: Sequence[MixedIndex],
    bounds: ValueBounds,
) -> bool:
    """Whether the slice is known to have every element of another slice of the same tensor."""
    for dim, extent in enumerate(LinearForm.shape(op.whole)):
        outer = op.offsets[dim], op.sizes[dim], op.strides[dim]
        is_same = all(map(bounds.are_equal, outer, (offsets[dim], sizes[dim], strides[dim])))
        is_all = all(map(bounds.are_equal, outer, (LinearForm(0), extent, LinearForm(1))))
        is_first = bounds.are_equal(offsets[dim], outer[0]) and bounds.are_equal(sizes[dim], 1)
        if not (is_same or is_all or is_first):
            return False
    return True

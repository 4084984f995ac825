"""The types of views: how strides and offsets follow from those of the buffer that is viewed."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt import ir
from pyopt.dialects.common.reshapes import Reassociation, collapsed_shape
from pyopt.dialects.common.shaped import shapes_may_match, spell_shape
from pyopt.dialects.common.slices import find_dropped
from pyopt.ir import MemRefType, MixedIndex, StridedLayout, static_part


def strided_layout(type: MemRefType) -> StridedLayout:
    """`type.strided`, for a type that must have strides."""
    if type.strided is None:
        raise ir.Error(f"the layout of {type} cannot be written as strides and an offset")
    return type.strided


def has_identity_layout(type: MemRefType) -> bool:
    """Whether the layout is the default, or `strided<[1]>`, which MLIR counts as the same."""
    return type.layout is None or type.layout is StridedLayout((1,))


def is_contiguous(type: MemRefType) -> bool:
    """Whether the elements are sure to lie in row-major order with no gaps, at whatever offset."""
    if type.layout is None:
        return True
    return type.strided is not None and all(
        size == 1 or (stride is not None and stride == dense)
        for size, stride, dense in zip(type.shape, type.strided.strides, ir.dense_strides(type.shape), strict=True)
    )


def can_cast(source: ir.Type, result: ir.Type) -> bool:
    """Whether `memref.cast` may turn one type into the other. The cast can still fail at run time."""
    if not (isinstance(source, ir.MEMREF_TYPES) and isinstance(result, ir.MEMREF_TYPES)):
        return False
    if source.element is not result.element or source.space is not result.space or not shapes_may_match(source, result):
        return False
    if not (isinstance(source, MemRefType) and isinstance(result, MemRefType)):
        return isinstance(source, MemRefType) or isinstance(result, MemRefType)
    if source.layout is result.layout:
        return True
    a, b = source.strided, result.strided
    return a is not None and b is not None and ir.shapes_compatible([a.offset, *a.strides], [b.offset, *b.strides])


def subview_type(
    source: MemRefType,
    offsets: Sequence[MixedIndex],
    sizes: Sequence[MixedIndex],
    strides: Sequence[MixedIndex],
    shape: ir.Shape | None = None,
) -> MemRefType:
    """The type of a subview. It keeps every dimension, unless given a `shape` that leaves out some sizes of 1."""
    layout, full = strided_layout(source), static_part(sizes)
    offset = ir.static_sum([layout.offset, *map(_times, static_part(offsets), layout.strides)])
    steps = tuple(map(_times, static_part(strides), layout.strides))
    if shape is None or len(shape) == len(full):
        return source.replace(shape=full, layout=StridedLayout(steps, offset))
    # Of several sizes of 1, MLIR keeps the first here, so the search runs on the reversed lists.
    dropped = find_dropped(full[::-1], full[::-1], shape[::-1])
    if dropped is None:
        raise ir.Error(f"the sizes {spell_shape(full)} cannot be reduced to the shape {spell_shape(shape)}")
    kept = [step for from_end, step in enumerate(reversed(steps)) if from_end not in dropped]
    return source.replace(shape=tuple(shape), layout=StridedLayout(tuple(reversed(kept)), offset))


def expanded_type(source: MemRefType, reassociation: Reassociation, shape: ir.Shape) -> MemRefType | None:
    """The type that `memref.expand_shape` gives; None if `source` has no strides."""
    if has_identity_layout(source):
        return source.replace(shape=tuple(shape), layout=None)
    if source.strided is None:
        return None
    strides: list[int | None] = [1] * len(shape)
    for group, stride in zip(reassociation, source.strided.strides, strict=True):
        for dim in reversed(group):
            strides[dim], stride = stride, _times(stride, shape[dim])
    return source.replace(shape=tuple(shape), layout=StridedLayout(tuple(strides), source.strided.offset))


def collapsed_type(source: MemRefType, reassociation: Reassociation) -> MemRefType | None:
    """The type that `memref.collapse_shape` gives; None if a group is known to have gaps."""
    shape = collapsed_shape(source.shape, reassociation)
    if has_identity_layout(source):
        return source.replace(shape=shape, layout=None)
    if source.strided is None or not all(_may_merge(source, group, surely=False) for group in reassociation):
        return None
    strides = tuple(_merged_stride(source, group) for group in reassociation)
    return source.replace(shape=shape, layout=StridedLayout(strides, source.strided.offset))


def is_surely_collapsible(source: MemRefType, reassociation: Reassociation) -> bool:
    """Whether no group has gaps, whatever the dynamic sizes and strides turn out to be."""
    if has_identity_layout(source):
        return True
    return source.strided is not None and all(_may_merge(source, group, surely=True) for group in reassociation)


def transposed_type(source: MemRefType, permutation: Sequence[int]) -> MemRefType:
    """The type of a view whose dimension `i` is dimension `permutation[i]` of `source`."""
    layout = strided_layout(source)
    strides = tuple(layout.strides[dim] for dim in permutation)
    return source.replace(
        shape=tuple(source.shape[dim] for dim in permutation), layout=StridedLayout(strides, layout.offset)
    )


def metadata_types(source: MemRefType) -> list[ir.Type]:
    """The types of the base buffer, the offset, the sizes and the strides."""
    return [source.replace(shape=(), layout=None), *[ir.INDEX] * (1 + 2 * source.rank)]


def _times(a: int | None, b: int | None) -> int | None:
    """The product, which is 0 if either factor is, even if the other is dynamic."""
    return 0 if 0 in (a, b) else ir.static_product([a, b])


def _merged_stride(source: MemRefType, group: Sequence[int]) -> int | None:
    """The stride of the innermost dimension whose size is not 1. A dynamic size may be 1, so it gives no answer."""
    inner = next((dim for dim in reversed(group) if source.shape[dim] != 1), group[0])
    return None if source.shape[inner] is None and inner != group[0] else strided_layout(source).strides[inner]


def _may_merge(source: MemRefType, group: Sequence[int], surely: bool) -> bool:
    needed = _merged_stride(source, group)
    for outer in reversed(group[:-1]):
        needed, actual = _times(needed, source.shape[outer + 1]), strided_layout(source).strides[outer]
        unknown = needed is None or actual is None
        if source.shape[outer] != 1 and (surely if unknown else needed != actual):
            return False
    return True

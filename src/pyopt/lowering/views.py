"""The offset, sizes and strides of a view, from those of its source.

The formulas serve `expand-strided-metadata` in `arith`, and the lowering of descriptors in the LLVM dialect.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence

from pyopt.dialects import memref
from pyopt.ir import MixedIndex, Op
from pyopt.rewrite.emit import compare, dense_strides, product, select
from pyopt.rewrite.emit.layout import Layout

VIEWS = memref.SubView, memref.ExpandShape, memref.CollapseShape


def layout_of_view(op: Op, source: Layout, index: Callable[[MixedIndex], MixedIndex] = lambda same: same) -> Layout:
    """The layout that one of `VIEWS` gives. `index` converts each of the op's own offsets, sizes and strides."""
    if isinstance(op, memref.SubView):
        offset = sum(map(operator.mul, map(index, op.offsets), source.strides), source.offset)
        stated, steps, kept = op.sizes, op.strides, op.kept_dims
        strides = [index(steps[dim]) * source.strides[dim] for dim in kept]
        return Layout(offset, [index(stated[dim]) for dim in kept], strides)
    if isinstance(op, memref.ExpandShape):
        sizes, strides = list(map(index, op.result_sizes)), []
        for group, stride in zip(op.reassociation, source.strides, strict=True):
            strides += dense_strides([sizes[dim] for dim in group], innermost=stride)
        return Layout(source.offset, sizes, strides or [1] * len(sizes))
    assert isinstance(op, memref.CollapseShape)
    sizes = [product(source.sizes[dim] for dim in group) for group in op.reassociation]
    if op.result.type.layout is None:
        return Layout(source.offset, sizes, dense_strides(sizes))
    groups = zip(op.reassociation, memref.strided_layout(op.result.type).strides, strict=True)
    strides = [_merged_stride(source, group) if stride is None else stride for group, stride in groups]
    return Layout(source.offset, sizes, strides)


def _merged_stride(source: Layout, group: Sequence[int]) -> MixedIndex:
    """The stride of the innermost dimension whose size is not 1: a column of width 1 steps by rows."""
    outermost, *others = [dim for dim in group if source.sizes[dim] != 1] or [group[-1]]
    stride = source.strides[outermost]
    for dim in others:
        stride = select_if_equal(source.sizes[dim], 1, stride, source.strides[dim])
    return stride


def select_if_equal(index: MixedIndex, number: int, chosen: MixedIndex, otherwise: MixedIndex) -> MixedIndex:
    if isinstance(index, int) or chosen == otherwise:
        return chosen if index == number else otherwise
    return select(compare("eq", index, number), chosen, otherwise)

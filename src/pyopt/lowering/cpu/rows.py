"""The rows of a structured op, which are its outermost parallel loops, and where each lies in the op's operands."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from math import prod
from typing import NamedTuple, cast

from pyopt import ir
from pyopt.analysis.alias import offset_base, source_through
from pyopt.analysis.bounds import Size
from pyopt.dialects import linalg, memref
from pyopt.dialects.llvm.layout import element_bytes
from pyopt.ir import MemRefType, Value
from pyopt.transforms.linalg.matching.regular import estimate, linear_form, loop_sizes

_SHORTEST_RUN = 8192
"""In bytes. Where rows interleave, a tile is so wide that the hardware still fetches ahead."""


class RowSpan(NamedTuple):
    """Row `i` of the innermost loop lies within the `pitch` elements from `(first + i) * pitch` on."""

    base: Value
    pitch: int | None
    """None if it is dynamic. The rows then divide all of `base` evenly among them."""
    first: int


class RowFootprint(NamedTuple):
    operand: Value[MemRefType]
    writes: bool
    row_bytes: int
    """About what one more row adds to the memory that is touched."""
    span: RowSpan | None = None
    """None if the rows may overlap or interleave."""
    dim: int | None = None
    """The dimension of the innermost loop, if the loops index the leading dimensions in order, and no others."""
    fewest_rows: int = 1


class Rows(NamedTuple):
    op: linalg.Structured
    loops: Sequence[int]
    counts: Sequence[Size]
    """Names for the size of the innermost."""
    accesses: Sequence[RowFootprint]


def rows_of(op: linalg.Structured, depth: int) -> Rows | None:
    """The rows that the first `depth` parallel loops number, if the op has so many."""
    maps, ranges, inputs = op.indexing_maps, op.loop_ranges, len(op.inputs)
    loops = tuple([loop for loop in maps[-1].positions if loop is not None and ranges[loop] != 1][:depth])
    if len(loops) < depth:
        return None
    accesses = []
    for at, (operand, map) in enumerate(zip(op.operands, maps, strict=True)):
        if isinstance(type := operand.type, MemRefType):
            row_bytes, place, dim, fewest_rows = _row_layout(type, map, ranges, loops)
            if place is None and dim is not None and is_whole(operand):
                place = ir.static_product(type.shape[dim + 1 :]), 0
            span = place and RowSpan(offset_base(operand), *place)
            view = cast("Value[MemRefType]", operand)
            accesses.append(RowFootprint(view, at >= inputs, row_bytes, span, dim, fewest_rows))
    return Rows(op, loops, loop_sizes(op, loops[-1]), accesses)


class _RowLayout(NamedTuple):
    """The part of a `RowFootprint` that follows from types and maps, which most ops of a model share."""

    row_bytes: int
    place: tuple[int | None, int] | None = None
    """The pitch and the first row, if the layout is static."""
    dim: int | None = None
    fewest_rows: int = 1


@cache
def _row_layout(type: MemRefType, map: ir.AffineMap, ranges: ir.Shape, loops: tuple[int, ...]) -> _RowLayout:
    shape, layout, size = type.shape, memref.strided_layout(type), element_bytes(type)
    strides = [prod(_guess(shape[dim + 1 :])) if it is None else it for dim, it in enumerate(layout.strides)]
    index = sum((result * stride for result, stride in zip(map.results, strides, strict=True)), ir.AffineConstant(0))
    start, steps = linear_form(index + (layout.offset or 0), len(ranges)) or (0, ())
    within = {loop: count for loop, count in enumerate(ranges) if loop not in loops}
    reaches = [steps[loop] * (estimate(count) - 1) for loop, count in within.items()]
    low, high = start + sum(min(r, 0) for r in reaches), start + sum(max(r, 0) for r in reaches)
    pitch = steps[loops[-1]]
    if pitch == 0:
        return _RowLayout(0)
    if pitch < 0 or low // pitch != high // pitch:
        return _RowLayout(prod(_guess(list(within.values()))) * size, fewest_rows=_SHORTEST_RUN // size // abs(pitch))
    is_static = None not in (layout.offset, *layout.strides, *(count for loop, count in within.items() if steps[loop]))
    place = (pitch, low // pitch) if is_static else None
    return _RowLayout((high - low + 1) * size, place, _row_dimension(map, shape, loops))


def _guess(shape: Sequence[int | None]) -> list[int]:
    return [estimate(size) for size in shape]


def _row_dimension(map: ir.AffineMap, shape: ir.Shape, loops: Sequence[int]) -> int | None:
    leading = [dim for dim, size in enumerate(shape) if size != 1][: len(loops)]
    using = [dim for dim, result in enumerate(map.results) if not set(loops).isdisjoint(result.dims)]
    return leading[-1] if using == leading and [map.positions[dim] for dim in leading] == list(loops) else None


def is_whole(view: Value) -> bool:
    """Whether it has all elements of its base, with no gap and in their order."""
    is_dense, base = isinstance(view.type, MemRefType) and view.type.layout is None, offset_base(view)
    return is_dense and source_through(view, memref.ExpandShape, memref.CollapseShape, memref.Cast) is base

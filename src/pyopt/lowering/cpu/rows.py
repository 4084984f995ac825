"""The rows of a structured op, which are its outermost parallel loops, and where each lies in the op's operands."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import NamedTuple, cast

from pyopt import ir
from pyopt.analysis.alias import offset_base
from pyopt.analysis.bounds import Size
from pyopt.dialects import linalg, memref
from pyopt.dialects.llvm.layout import element_bytes
from pyopt.ir import MemRefType, Value
from pyopt.transforms.linalg.regular import estimate, linear_form, loop_sizes

_SHORTEST_STRETCH = 2048
"""In bytes. Where rows interleave, a tile is so wide that the hardware still fetches ahead."""


class Stretch(NamedTuple):
    """Row `i` of the innermost loop lies within the `pitch` elements from `(first + i) * pitch` on."""

    base: Value
    pitch: int | None
    """None if it is dynamic. The rows then divide all of `base` evenly among them."""
    first: int


class RowAccess(NamedTuple):
    operand: Value[MemRefType]
    writes: bool
    row_bytes: int
    """About what one more row adds to the memory that is touched."""
    stretch: Stretch | None = None
    """None if the rows may overlap or interleave."""
    dim: int | None = None
    """That of the innermost loop, if the loops index the leading dimensions in order, and no others."""
    fewest_rows: int = 1


class Rows(NamedTuple):
    op: linalg.Structured
    loops: Sequence[int]
    counts: Sequence[Size]
    """Names for the size of the innermost."""
    accesses: Sequence[RowAccess]


def rows_of(op: linalg.Structured, depth: int) -> Rows | None:
    """As that many loops number them, if the op has so many."""
    loops = [loop for loop in op.indexing_maps[-1].positions if loop is not None and op.loop_ranges[loop] != 1][:depth]
    if len(loops) < depth:
        return None
    accesses = [_access(op, at, loops) for at, type in enumerate(op.operand_types) if isinstance(type, MemRefType)]
    return Rows(op, loops, loop_sizes(op, loops[-1]), accesses)


def _access(op: linalg.Structured, at: int, loops: Sequence[int]) -> RowAccess:
    operand, map, writes = cast("Value[MemRefType]", op.operands[at]), op.indexing_maps[at], at >= len(op.inputs)
    shape, layout, size = operand.type.shape, memref.strided_layout(operand.type), element_bytes(operand.type)
    strides = [prod(_guess(shape[dim + 1 :])) if it is None else it for dim, it in enumerate(layout.strides)]
    index = sum((result * stride for result, stride in zip(map.results, strides, strict=True)), ir.AffineConstant(0))
    start, steps = linear_form(index + (layout.offset or 0), op.num_loops) or (0, ())
    within = {loop: count for loop, count in enumerate(op.loop_ranges) if loop not in loops}
    reaches = [steps[loop] * (estimate(count) - 1) for loop, count in within.items()]
    low, high = start + sum(min(r, 0) for r in reaches), start + sum(max(r, 0) for r in reaches)
    pitch, dim = steps[loops[-1]], _row_dimension(map, shape, loops)

    if pitch == 0:
        return RowAccess(operand, writes, 0)
    if pitch < 0 or low // pitch != high // pitch:
        row_bytes = prod(_guess(list(within.values()))) * size
        return RowAccess(operand, writes, row_bytes, fewest_rows=_SHORTEST_STRETCH // size // abs(pitch))
    stretch = None
    if None not in (layout.offset, *layout.strides, *(count for loop, count in within.items() if steps[loop])):
        stretch = Stretch(offset_base(operand), pitch, low // pitch)
    elif dim is not None and _is_whole(operand):
        stretch = Stretch(offset_base(operand), ir.static_product(shape[dim + 1 :]), 0)
    return RowAccess(operand, writes, (high - low + 1) * size, stretch, dim)


def _guess(shape: Sequence[int | None]) -> list[int]:
    return [estimate(size) for size in shape]


def _row_dimension(map: ir.AffineMap, shape: ir.Shape, loops: Sequence[int]) -> int | None:
    leading = [dim for dim, size in enumerate(shape) if size != 1][: len(loops)]
    using = [dim for dim, result in enumerate(map.results) if not set(loops).isdisjoint(result.dims)]
    return leading[-1] if using == leading and [map.positions[dim] for dim in leading] == list(loops) else None


def _is_whole(view: Value) -> bool:
    """Whether it has all elements of its base, with no gap and in their order."""
    is_dense, base = isinstance(view.type, MemRefType) and view.type.layout is None, offset_base(view)
    while isinstance(view.op, memref.ExpandShape | memref.CollapseShape | memref.Cast):
        view = view.op.source
    return is_dense and view is base

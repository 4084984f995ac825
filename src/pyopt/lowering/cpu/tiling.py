"""Cuts a structured op into loops around smaller ops of its own kind, which work on subviews."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple, cast

from pyopt import ir
from pyopt.dialects import arith, linalg, memref
from pyopt.ir import AffineExpr, MixedIndex, Op, Value
from pyopt.lowering.counting import subtract, tile_size
from pyopt.lowering.emitter import Emitter
from pyopt.lowering.nests import Range, enter_loops
from pyopt.lowering.overlap import rewrite_free_ops
from pyopt.lowering.regular import linear_form


class Interval(NamedTuple):
    start: MixedIndex
    size: MixedIndex


def tile_ops(root: Op, sizes: Sequence[int], interchange: Sequence[int], *, assume_disjoint: bool) -> None:
    if min(sizes, default=0) < 0:
        raise ir.Error(f"the tile sizes {list(sizes)} cannot be negative")
    if sorted(interchange) != list(range(len(interchange))):
        raise ir.Error(f"the interchange {list(interchange)} is not a permutation")
    rewrite_free_ops(root, partial(_tile, sizes, interchange), assume_disjoint)


def _tile(sizes: Sequence[int], interchange: Sequence[int], op: linalg.Structured, emitter: Emitter) -> bool:
    order = [*interchange, *range(len(interchange), len(sizes))]
    loops = [loop for loop in order if loop < min(len(sizes), op.num_loops) and sizes[loop]]
    if not loops or not can_tile(op):
        return False
    whole = [emitter.size(op.operands[operand], dim) for operand, dim in op.loop_sources]
    inside, starts = enter_loops(emitter, [Range(0, whole[loop], sizes[loop]) for loop in loops])
    intervals = [Interval(0, size) for size in whole]
    for loop, start in zip(loops, starts, strict=True):
        intervals[loop] = Interval(start, tile_size(inside, whole[loop], start, sizes[loop]))
    emit_tile(inside, op, intervals, {})
    return True


def can_tile(op: linalg.Structured) -> bool:
    """A subview starts where the first iteration of its tile is, so no index may run backward."""
    return all(min(_form(result, op)[1], default=0) >= 0 for map in op.indexing_maps for result in map.results)


def _form(result: AffineExpr, op: linalg.Structured) -> tuple[int, tuple[int, ...]]:
    form = linear_form(result, op.num_loops)
    assert form is not None
    return form


def emit_tile(
    emitter: Emitter, op: linalg.Structured, intervals: Sequence[Interval], moved: Mapping[Value, Value]
) -> None:
    """The op for one interval of each loop. An operand in `moved` is replaced by a view that begins at the tile."""
    parts: dict[tuple[Value, ir.AffineMap], Value] = {}
    for operand, map in dict.fromkeys(zip(op.operands, op.indexing_maps, strict=True)):
        if not isinstance(operand.type, ir.MemRefType):
            parts[operand, map] = operand
            continue
        box = [_image(emitter, *_form(result, op), intervals) for result in map.results]
        starts = [0 if operand in moved else start for start, _ in box]
        whole = cast("Value[ir.MemRefType]", moved.get(operand, operand))
        view = memref.SubView.of(whole, starts, [size for _, size in box], [1] * len(box))
        parts[operand, map] = emitter.emit(view)
    tile = emitter.insert(op.clone())
    tile.set_operands(parts[pair] for pair in zip(op.operands, op.indexing_maps, strict=True))
    for index in tile.walk(linalg.Index):
        if (start := intervals[index.dim].start) != 0:
            local = emitter.at(tile.payload, index).emit(linalg.Index(index.dim))
            emitter.at(tile.payload, index).replace(index, arith.AddI(local, emitter.value(start)))


def _image(emitter: Emitter, constant: int, factors: Sequence[int], intervals: Sequence[Interval]) -> Interval:
    """What an index spans. The map still adds its constant, so the interval starts that much earlier."""
    start: MixedIndex = 0
    size: MixedIndex = constant + 1
    for factor, interval in zip(factors, intervals, strict=True):
        if factor:
            start = emitter.add(start, emitter.multiply(interval.start, factor))
            size = emitter.add(size, emitter.multiply(subtract(emitter, interval.size, 1), factor))
    return Interval(start, size)

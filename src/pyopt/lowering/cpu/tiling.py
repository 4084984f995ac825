"""Cuts a structured op into loops around smaller ops of its own kind, which work on subviews."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

from pyopt import ir
from pyopt.dialects import linalg
from pyopt.ir import MixedIndex, Op, Value
from pyopt.lowering.boxes import Box, emit_on_views, reach, subscripts_of
from pyopt.lowering.counting import tile_size
from pyopt.lowering.emitter import Emitter
from pyopt.lowering.nests import Range, enter_loops
from pyopt.lowering.overlap import rewrite_free_ops


def tile_ops(root: Op, sizes: Sequence[int], interchange: Sequence[int], *, assume_disjoint: bool) -> None:
    if min(sizes, default=0) < 0:
        raise ir.Error(f"the tile sizes {list(sizes)} cannot be negative")
    if sorted(interchange) != list(range(len(interchange))):
        raise ir.Error(f"the interchange {list(interchange)} is not a permutation")
    rewrite_free_ops(root, partial(_tile, sizes, interchange), assume_disjoint)


def _tile(sizes: Sequence[int], interchange: Sequence[int], op: linalg.Structured, emitter: Emitter) -> bool:
    order = [*interchange, *range(len(interchange), len(sizes))]
    loops = [loop for loop in order if loop < min(len(sizes), op.num_loops) and sizes[loop]]
    if not loops or subscripts_of(op) is None:
        return False
    whole = [emitter.size(op.operands[operand], dim) for operand, dim in op.loop_sources]
    inside, starts = enter_loops(emitter, [Range(0, whole[loop], sizes[loop]) for loop in loops])
    offsets: list[MixedIndex] = [0] * len(whole)
    extents = list(whole)
    for loop, start in zip(loops, starts, strict=True):
        offsets[loop], extents[loop] = start, tile_size(inside, whole[loop], start, sizes[loop])
    emit_tile(inside, op, Box(offsets, extents), {})
    return True


def emit_tile(emitter: Emitter, op: linalg.Structured, tile: Box, moved: Mapping[Value, Value]) -> None:
    """An operand in `moved` is replaced by a view that begins at the tile."""
    subscripts, uses = subscripts_of(op), list(zip(op.operands, op.indexing_maps, strict=True))
    assert subscripts is not None
    views = {}  # one for each operand and map, so that an op in place is still seen to be
    for (operand, map), each in dict(zip(uses, subscripts, strict=True)).items():
        box = reach(emitter, each, tile)
        if operand in moved:
            box = box._replace(offsets=[0] * len(each))
        views[operand, map] = box.view(emitter, moved.get(operand, operand))
    emit_on_views(emitter, op, [views[use] for use in uses], tile)

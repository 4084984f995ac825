"""Tiles several structured ops on memrefs with one nest of loops, whether or not one feeds another.

    linalg.add ins(%a, %b) outs(%t)         scf.parallel (%i) = (0) to (128) step (16) {
    linalg.exp ins(%t) outs(%c)               linalg.add ins(%a[%i], %b[%i]) outs(%t[%i])
                                              linalg.exp ins(%t[%i]) outs(%c[%i])

That is right if no dependence crosses from one tile to another, which the caller must know.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cache
from typing import TypeAlias

from pyopt.dialects import linalg
from pyopt.ir import MixedIndex, Value
from pyopt.ir.builtin.locations import fused
from pyopt.rewrite.emit import Range, current_rewriter, parallel_loops
from pyopt.rewrite.emit.arithmetic import emit_size
from pyopt.rewrite.emit.emitter import emitter_for
from pyopt.transforms.linalg.interface import Box, Slicer, slice_box
from pyopt.transforms.linalg.matching.regular import domain_of, iterations
from pyopt.transforms.linalg.models.linalg import operand_boxes, restrict_to_tile

Nest: TypeAlias = Callable[[Sequence[Range]], AbstractContextManager[Sequence[MixedIndex]]]
"""Enters a nest of loops, and gives its induction variables."""


def slice_unless_whole(whole: Value, box: Box) -> Value:
    return whole if box.sizes == linalg.operand_shape(whole.type) else slice_box(whole, box)


def tile_siblings(
    loops: Mapping[linalg.Structured, Sequence[int]],
    sizes: Sequence[MixedIndex],
    nest: Nest = parallel_loops,
    slicer: Slicer = slice_unless_whole,
) -> None:
    """Move the ops into a nest where the last of them stands, and turn each into the op for one tile.

    `loops` has, for each op in order, its loop for each of `sizes`. The loops that share a size are equally long.
    The sizes of the ops are emitted first. Then `nest` is entered, and within it `slicer` gives each view.
    """
    first, last = next(iter(loops)), next(reversed(list(loops)))
    heaviest = sorted(loops, key=lambda op: -iterations(op) * len(list(op.payload)))
    with emitter_for(last).at(last.block, last.next) as emitter:
        emitter.location = fused(op.location for op in heaviest)
        size_of, view_of = cache(emit_size), cache(slicer)
        domains = {op: list(map(size_of, domain_of(op))) for op in loops}
        counts = [domains[first][loop] for loop in loops[first]]
        with nest([Range(0, count, size) for count, size in zip(counts, sizes, strict=True)]) as starts:
            shared = Box.of_tile(counts, starts, sizes)
            for op, own in loops.items():
                tile = Box.at_origin(domains[op]).narrowed(own, shared)
                views = list(map(view_of, op.operands, operand_boxes(op, tile)))
                current_rewriter().move(op)
                restrict_to_tile(op, tile, views)

"""Cuts a structured op into loops around smaller ops of its own kind, which work on subviews."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from pyopt.dialects import linalg
from pyopt.ir import MixedIndex, Op
from pyopt.manager import option
from pyopt.rewrite.emit.counting import tile_size
from pyopt.rewrite.emit.emitter import Emitter
from pyopt.rewrite.emit.nests import Range, enter_if, enter_loops
from pyopt.transforms.linalg.boxes import Box, emit_tile, subscripts_of
from pyopt.transforms.linalg.regular import dynamic_window_loops
from pyopt.transforms.linalg.selection import Selection, Step, check_not_negative, check_permutation


class LinalgTile(Step, name="linalg-tile"):
    """Cut structured ops on memrefs into loops around smaller ones."""

    tile_sizes: tuple[int, ...] = option(default=(), help="One for each loop; 0, or none, leaves a loop whole.")
    interchange: tuple[int, ...] = option(default=(), help="The order of the new loops, outermost first.")

    def run(self, op: Op) -> None:
        tile_ops(self._select(op), self.tile_sizes, self.interchange)


def tile_ops(selection: Selection, sizes: Sequence[int], interchange: Sequence[int]) -> None:
    check_not_negative("tile sizes", sizes)
    check_permutation("interchange", interchange)
    selection.rewrite(partial(_tile, sizes, interchange), partial(_nesting, sizes, interchange))


def _tiled_loops(sizes: Sequence[int], interchange: Sequence[int], op: linalg.Structured) -> list[int]:
    order = [*interchange, *range(len(interchange), len(sizes))]
    return [loop for loop in order if loop < min(len(sizes), op.num_loops) and sizes[loop]]


def _nesting(sizes: Sequence[int], interchange: Sequence[int], op: linalg.Structured) -> list[int]:
    """The loops over tiles, then those within a tile, less any of one trip."""
    tiled = _tiled_loops(sizes, interchange, op)
    outer = [loop for loop in tiled if (size := op.loop_ranges[loop]) is None or sizes[loop] < size]
    return outer + [loop for loop in range(op.num_loops) if loop not in tiled or sizes[loop] > 1]


def _tile(sizes: Sequence[int], interchange: Sequence[int], op: linalg.Structured, emitter: Emitter) -> bool:
    loops = _tiled_loops(sizes, interchange, op)
    if not loops or subscripts_of(op) is None:
        return False
    whole = [emitter.size(op.operands[operand], dim) for operand, dim in op.loop_sources]
    if filled := [emitter.compare("ne", whole[loop], 0) for loop in dynamic_window_loops(op) if loop not in loops]:
        emitter = enter_if(emitter, emitter.all_of(filled))
    inside, starts = enter_loops(emitter, [Range(0, whole[loop], sizes[loop]) for loop in loops])
    offsets: list[MixedIndex] = [0] * len(whole)
    extents = list(whole)
    for loop, start in zip(loops, starts, strict=True):
        offsets[loop], extents[loop] = start, tile_size(inside, whole[loop], start, sizes[loop])
    emit_tile(inside, op, Box(offsets, extents), {})
    return True

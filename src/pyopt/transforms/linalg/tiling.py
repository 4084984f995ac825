"""Cuts an op into loops around smaller ops of its own kind.

On tensors the loops carry the destination, and each tile is taken out of it and put back in the same place. That is
destination-passing style, in which One-Shot Bufferize computes every tile in place:

    %r = linalg.matmul ins(%a, %b) outs(%c)         %r = scf.for %i = 0 to %m step 4 iter_args(%whole = %c) {
                                                      %n = min(%m - %i, 4)
                                                      %rows = tensor.extract_slice %a[%i, 0] [%n, 16]
                                                      %old = tensor.extract_slice %whole[%i, 0] [%n, 8]
                                                      %new = linalg.matmul ins(%rows, %b) outs(%old)
                                                      scf.yield tensor.insert_slice %new into %whole[%i, 0] [%n, 8]
                                                    }

On memrefs the slices are subviews, and nothing is carried.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pyopt import ir
from pyopt.dialects import linalg, scf, tensor
from pyopt.ir import MixedIndex, Op, Value
from pyopt.manager import option
from pyopt.rewrite.emit import Range, ceil_quotient, emit, insert, known, loops_carrying, minimum, within
from pyopt.rewrite.emit.emitter import emitter_for
from pyopt.transforms.base import TransformError
from pyopt.transforms.linalg.common.arguments import size_for_each_loop, whole_permutation
from pyopt.transforms.linalg.common.legality import check_order
from pyopt.transforms.linalg.common.selection import Step, check_not_negative, check_permutation
from pyopt.transforms.linalg.forms.generalize import replace_results
from pyopt.transforms.linalg.interface import Box, destination_indices, slices_of, tiling_of


class LinalgTile(Step, name="linalg-tile"):
    """Cut structured ops into loops around smaller ones."""

    tile_sizes: tuple[int, ...] = option(default=(), help="One for each loop; 0, or none, leaves a loop whole.")
    interchange: tuple[int, ...] = option(default=(), help="The order of the new loops, outermost first.")

    def run(self, op: Op) -> None:
        check_not_negative("tile sizes", self.tile_sizes)
        check_permutation("interchange", self.interchange)
        super().run(op)

    def _transform(self, op: linalg.Structured) -> Tiled:
        sizes = [0 if _covers(*each) else each[0] for each in zip(self.tile_sizes, op.loop_ranges, strict=False)]
        order = [loop for loop in self.interchange if loop < op.num_loops]
        return tile(op, sizes, interchange=order, assume_disjoint=self.assume_disjoint)


class Tiled(NamedTuple):
    op: Op
    """The op for one tile."""
    loops: Sequence[Op]
    """Outermost first. The results of the first stand for those of the old op."""


def tile(
    op: Op, sizes: Sequence[MixedIndex], *, interchange: Sequence[int] = (), assume_disjoint: bool = False
) -> Tiled:
    """Replace the op by one `scf.for` for each size that is not 0, nested in the order of `interchange`.

    A size that is a value must be positive, and defined before the op.
    """
    plan = _Plan(op, sizes, interchange, assume_disjoint)
    if not plan.loops:
        return Tiled(op, ())
    made: list[Op] = []

    def body(starts: Sequence[Value], carried: Sequence[Value]) -> list[Value]:
        tiled, insertions = plan.emit_tile(domain, starts, carried)
        made.extend([tiled, *(start.block.region.op for start in starts)])
        return [emit(tensor.InsertSlice(part, whole, *box, box.strides)) for part, whole, box in insertions]

    with emitter_for(op) as emitter:
        domain = plan.tiling.iteration_domain(op)
        ranges = [Range(0, domain[loop], plan.steps[loop]) for loop in plan.loops]
        loops_carrying(ranges, plan.tiling.destinations(op), body)
        tiled, *loops = made
        emitter.replace(op, loops[0])
    return Tiled(tiled, loops)


def tile_to_forall(
    op: Op,
    sizes: Sequence[MixedIndex],
    *,
    interchange: Sequence[int] = (),
    mapping: Sequence[ir.Attribute] | None = None,
    assume_disjoint: bool = False,
) -> Tiled:
    """As `tile`, with one `scf.forall` that numbers the tiles from 0. Only parallel loops can be tiled so."""
    plan = _Plan(op, sizes, interchange, assume_disjoint)
    if not plan.is_parallel:
        raise TransformError(op, "whose tiles along a reduction loop would race", is_hazard=True)
    if mapping and len(mapping) != len(plan.loops):
        raise TransformError(op, f"whose {len(plan.loops)} tiled loops need a mapping each, not {len(mapping)} in all")
    if not plan.loops:
        return Tiled(op, ())
    with emitter_for(op) as emitter:
        domain, destinations = plan.tiling.iteration_domain(op), plan.tiling.destinations(op)
        counts = [ceil_quotient(domain[loop], plan.steps[loop]) for loop in plan.loops]
        forall = insert(scf.Forall.build([0] * len(counts), counts, [1] * len(counts), destinations, mapping))
        writes = ir.Block()
        with within(forall.body_block, scf.InParallel(writes)):
            numbers = zip(plan.loops, forall.induction_variables, strict=True)
            starts = [number * plan.steps[loop] for loop, number in numbers]
            tiled, insertions = plan.emit_tile(domain, starts, forall.shared_outs)
        for part, whole, box in insertions:
            emitter.at(writes).insert(tensor.ParallelInsertSlice(part, whole, *box, box.strides))
        emitter.replace(op, forall)
    return Tiled(tiled, [forall])


class Split(NamedTuple):
    first: Op
    second: Op | None
    """None if the loop is known to end by the point."""


def split(op: Op, loop: int, point: MixedIndex, *, assume_disjoint: bool = False) -> Split:
    """Replace the op by one for the iterations of a loop before `point`, and one for the rest."""
    if not 0 <= loop < len(tiling_of(op).iterator_types(op)) or known(point) == 0:
        raise TransformError(op, f"which has no loop d{loop}, or is to be split at its start")
    plan = _Plan(op, [*[0] * loop, point], (), assume_disjoint)
    if _covers(known(point), plan.tiling.static_loop_ranges(op)[loop]):
        return Split(op, None)
    with emitter_for(op):
        domain, carried, halves = plan.tiling.iteration_domain(op), plan.tiling.destinations(op), []
        middle = minimum(domain[loop], known(point))
        for start, size in (0, middle), (middle, domain[loop] - middle):
            half, insertions = plan.emit_box(Box.at_origin(domain).narrowed([loop], Box((start,), (size,))), carried)
            carried = [emit(tensor.InsertSlice(part, whole, *box, box.strides)) for part, whole, box in insertions]
            halves.append(half)
    replace_results(op, carried, halves[0])
    return Split(*halves)


class _Plan:
    """A tiling that has been checked."""

    def __init__(self, op: Op, sizes: Sequence[MixedIndex], interchange: Sequence[int], assume_disjoint: bool) -> None:
        self.op, self.tiling = op, tiling_of(op)
        kinds, ranges = self.tiling.iterator_types(op), self.tiling.static_loop_ranges(op)
        self.steps = size_for_each_loop(op, len(kinds), list(map(known, sizes)))
        self.loops = [loop for loop in whole_permutation(op, len(kinds), interchange) if self.steps[loop] != 0]
        """The tiled loops, outermost first."""
        over_tiles = [loop for loop in self.loops if not _covers(self.steps[loop], ranges[loop])]
        if whole := set(over_tiles).intersection(self.tiling.whole_loops(op)):
            raise TransformError(op, f"whose loop d{min(whole)} cannot be tiled", is_hazard=True)
        within_tile = [loop for loop, step in enumerate(self.steps) if step != 1]
        self.is_parallel = all(kinds[loop] == "parallel" for loop in over_tiles)
        if self.loops:
            check_order(op, over_tiles + within_tile, assume_disjoint=assume_disjoint)

    def emit_tile(
        self, domain: Sequence[MixedIndex], starts: Sequence[MixedIndex], carried: Sequence[Value]
    ) -> tuple[Op, list[tuple[Value, Value, Box]]]:
        """Insert the op for one tile. Also returns each of its results, with the tensor and the box where it goes."""
        tile = Box.at_origin(domain)
        for loop, start in zip(self.loops, starts, strict=True):
            if not _covers(self.steps[loop], domain[loop]):
                tile = tile.narrowed([loop], Box.of_tile([domain[loop]], [start], [self.steps[loop]]))
        return self.emit_box(tile, carried)

    def emit_box(self, tile: Box, carried: Sequence[Value]) -> tuple[Op, list[tuple[Value, Value, Box]]]:
        op = self.op
        boxes, operands = self.tiling.operand_boxes(op, tile), list(op.operands)
        for at, whole in zip(destination_indices(op), carried, strict=False):
            operands[at] = whole
        if carried and self.is_parallel:
            _share_destinations(op, operands, boxes)
        tiled = self.tiling.tiled(op, tile, slices_of(operands, boxes))
        places = [self.tiling.result_box(op, result.index, tile, boxes) for result in op.results]
        return tiled, list(zip(tiled.results, carried, places, strict=True))


def _share_destinations(op: Op, operands: list[Value], boxes: Sequence[Box]) -> None:
    """Let an input that is the very box of a destination come from the carried tensor too.

    No other tile has changed that box. A read of the old tensor would be a read-after-write conflict, and cost a copy.
    """
    destinations = destination_indices(op)
    carried = {(op.operands[at], boxes[at]): operands[at] for at in destinations}
    for at, read in enumerate(zip(op.operands, boxes, strict=True)):
        if at not in destinations and read in carried:
            operands[at] = carried[read]


def _covers(step: MixedIndex, size: MixedIndex | None) -> bool:
    """Whether one tile is the whole loop."""
    return isinstance(step, int) and isinstance(size, int) and step >= size

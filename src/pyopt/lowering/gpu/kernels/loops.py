"""Counts the iterations of an `scf.parallel`, and tiles it."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt import ir
from pyopt.dialects import scf
from pyopt.ir import MixedIndex, Op, Value
from pyopt.lowering.gpu.options import require_positive
from pyopt.manager import Pass, option
from pyopt.rewrite import Pattern, Patterns
from pyopt.rewrite.emit.counting import ceil_quotient, known, maximum, subtract, tile_size
from pyopt.rewrite.emit.emitter import Emitter, lower
from pyopt.rewrite.emit.nests import Range, enter_body, enter_if_below, parallel_loop


class SCFParallelLoopTiling(Pass, name="scf-parallel-loop-tiling"):
    """Split each innermost scf.parallel into a loop over tiles and a loop within one."""

    parallel_loop_tile_sizes: tuple[int, ...] = option(default=(), help="In iterations; those not given are 1.")
    no_min_max_bounds: bool = option(default=False, help="Keep the last tile whole, and guard its body.")

    def run(self, op: ir.Op) -> None:
        require_positive(self, "parallel_loop_tile_sizes")
        tile_parallel_loops(op, self.parallel_loop_tile_sizes, guard=self.no_min_max_bounds)


def ranges_of(loop: scf.Parallel) -> list[Range]:
    return [Range(*map(known, bounds)) for bounds in zip(loop.lower, loop.upper, loop.step, strict=True)]


def trip_count(emitter: Emitter, bounds: Range) -> MixedIndex:
    return ceil_quotient(emitter, maximum(emitter, subtract(emitter, bounds.upper, bounds.lower), 0), bounds.step)


def counter_at(emitter: Emitter, bounds: Range, iteration: MixedIndex) -> Value:
    return emitter.value(emitter.add(bounds.lower, emitter.multiply(iteration, bounds.step)))


def inner_loops(loop: Op) -> list[scf.Parallel]:
    return [inner for inner in loop.walk(scf.Parallel) if inner is not loop]


def is_in_parallel_loop(op: Op) -> bool:
    return any(isinstance(outer, scf.Parallel | scf.Forall) for outer in op.ancestors())


def tile_parallel_loops(root: Op, sizes: Sequence[int], *, guard: bool) -> None:
    """Tiles the innermost loops. The last tile is shortened, or with `guard`, its excess iterations do nothing."""

    def tile(op: scf.Parallel, emitter: Emitter) -> bool:
        if op.results or inner_loops(op):
            return False
        ranges, steps = ranges_of(op), [*sizes, *[1] * op.rank][: op.rank]
        trips = [trip_count(emitter, bounds) for bounds in ranges]
        tiles = parallel_loop(emitter, [Range(0, count, step) for count, step in zip(trips, steps, strict=True)])
        within = enter_body(emitter, tiles)
        extents = [tile_size(within, *each) for each in zip(trips, tiles.induction_variables, steps, strict=True)]
        points = parallel_loop(within, [Range(0, extent) for extent in (steps if guard else extents)])
        within = enter_body(within, points)
        numbers = list(map(within.add, tiles.induction_variables, points.induction_variables))
        for offset, extent in zip(points.induction_variables, extents, strict=True):
            if guard and isinstance(extent, Value):
                within = enter_if_below(within, offset, extent)
        within.inline_body(op.body_block, [counter_at(within, *each) for each in zip(ranges, numbers, strict=True)])
        return emitter.erase(op)

    lower(root, Patterns([Pattern("tile", (scf.Parallel,), tile)]))

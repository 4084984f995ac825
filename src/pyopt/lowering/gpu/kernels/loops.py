"""Tiles an `scf.parallel`."""

from __future__ import annotations

from contextlib import ExitStack

from pyopt import ir
from pyopt.dialects import scf
from pyopt.ir import Op, Value
from pyopt.lowering.gpu.options import require_positive
from pyopt.manager import Pass, option
from pyopt.rewrite import Pattern, Patterns
from pyopt.rewrite.emit import (
    Emitter,
    Range,
    compare,
    current_rewriter,
    if_then,
    induction_value,
    lower,
    new_parallel_loop,
    ranges_of,
    tile_size,
    trip_count,
    within,
)


class SCFParallelLoopTiling(Pass, name="scf-parallel-loop-tiling"):
    """Split each innermost scf.parallel into a loop over tiles and a loop within one."""

    parallel_loop_tile_sizes: tuple[int, ...] = option(default=(), help="In iterations; those not given are 1.")
    no_min_max_bounds: bool = option(default=False, help="Keep the last tile whole, and guard its body.")

    def run(self, op: ir.Op) -> None:
        require_positive(self, "parallel_loop_tile_sizes")
        lower(op, Patterns([Pattern("tile", (scf.Parallel,), self._tile)]))

    def _tile(self, op: scf.Parallel, emitter: Emitter) -> bool:
        if op.results or inner_loops(op):
            return False
        ranges, guard = ranges_of(op), self.no_min_max_bounds
        steps = [*self.parallel_loop_tile_sizes, *[1] * op.rank][: op.rank]
        counts = list(map(trip_count, ranges))
        tiles = new_parallel_loop([Range(0, count, step) for count, step in zip(counts, steps, strict=True)])
        with within(tiles.body_block, scf.Reduce.build()):
            extents = list(map(tile_size, counts, tiles.induction_variables, steps))
            points = new_parallel_loop([Range(0, extent) for extent in (steps if guard else extents)])
        with within(points.body_block, scf.Reduce.build()), ExitStack() as guards:
            numbers = [a + b for a, b in zip(tiles.induction_variables, points.induction_variables, strict=True)]
            for offset, extent in zip(points.induction_variables, extents, strict=True):
                if guard and isinstance(extent, Value):
                    guards.enter_context(if_then(compare("ult", offset, extent)))
            current_rewriter().inline_body(op.body_block, list(map(induction_value, ranges, numbers)))
        return emitter.erase(op)


def inner_loops(loop: Op) -> list[scf.Parallel]:
    return [inner for inner in loop.walk(scf.Parallel) if inner is not loop]


def is_in_parallel_loop(op: Op) -> bool:
    return any(isinstance(outer, scf.Parallel | scf.Forall) for outer in op.ancestors())

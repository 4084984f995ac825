"""Tiles bands of perfectly nested affine loops.

    affine.for %i = 0 to %n {             affine.for %it = 0 to %n step 32 {
      affine.for %j = 0 to 64 {     =>      affine.for %jt = 0 to 64 step 32 {
                                              affine.for %i = %it to min(%it + 32, %n) {
                                                affine.for %j = %jt to %jt + 32 {

That is legal if the band is *fully permutable*: no dependence runs backwards in any of its loops.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

from pyopt import ir
from pyopt.analysis import DependenceAnalysis
from pyopt.dialects import affine
from pyopt.ir import AffineDim, AffineMap, Op, Value
from pyopt.ir.loops import perfect_nest
from pyopt.manager import option
from pyopt.transforms.base import Reordering

_DEFAULT_SIZE = 32


class AffineLoopTile(Reordering, name="affine-loop-tile"):
    """Tile each outermost band of perfectly nested affine loops, if no dependence forbids it."""

    tile_size: int | None = option(default=None, help="The size for all loops.")
    tile_sizes: tuple[int, ...] = option(default=(), help="The sizes of a band's first loops; the others take 32.")

    def run(self, op: Op) -> None:
        sizes = self.tile_sizes if self.tile_size is None else (self.tile_size,)
        if not all(0 < size < 1 << 32 for size in sizes):
            raise ir.Error(f"tile sizes must be positive and below 2^32, unlike {list(sizes)}")
        for loop in list(op.walk(affine.For)):
            if any(isinstance(outer, affine.For) for outer in loop.ancestors()) or not (band := _band(loop)):
                continue
            if self._is_permutable(band):
                _tile(band, [*sizes, *[self.tile_size or _DEFAULT_SIZE] * len(band)][: len(band)])
                self.statistics["bands"] += 1
            else:
                advice = "" if self.assume_disjoint else "; if its arguments never overlap, give assume-disjoint"
                message = f"'{self.name}' skips this nest, since tiling might reverse a dependence{advice}"
                ir.emit(ir.Diagnostic("warning", message, loop.location))

    def _is_permutable(self, band: Sequence[affine.For]) -> bool:
        analysis = DependenceAnalysis(band[0], disjoint_arguments=self.assume_disjoint)
        pairs = product(analysis.accesses() if len(band) > 1 else (), repeat=2)
        return all(
            distance.low is not None and distance.low >= 0
            for pair in pairs
            for dependence in analysis.dependences(*pair)
            if dependence.is_within(band[0])
            for level, distance in zip(dependence.levels, dependence.distances, strict=True)
            if level.loop in band
        )


def _band(root: affine.For) -> list[affine.For]:
    """The loops from `root` inwards that carry no values, and whose bounds do not depend on each other."""
    band: list[affine.For] = []
    for loop in perfect_nest(root):
        is_independent = not any(value.block.parent_op in band for value in loop.operands)
        if loop.inits or not 0 < loop.step < 1 << 31 or not is_independent:
            break
        band.append(loop)
    return band


def _tile(band: Sequence[affine.For], sizes: Sequence[int]) -> None:
    """The old loops become those within a tile."""
    builder = ir.Builder.before(band[0])
    for loop, size in zip(band, sizes, strict=True):
        outer = builder.insert(affine.For.build(loop.lower, loop.upper, size * loop.step))
        builder = ir.Builder.before(ir.Builder(outer.body_block, location=loop.location).insert(affine.Yield()))
        loop.upper_map, loop.upper_operands = _end_of_tile(loop, outer.induction_variable, size)
        loop.lower_map, loop.lower_operands = AffineMap(1, 0, (AffineDim(0),)), [outer.induction_variable]
    band[0].move_before(outer.body_block.terminator)


def _end_of_tile(loop: affine.For, start: Value, size: int) -> tuple[AffineMap, Sequence[Value]]:
    end, trips, old = AffineDim(0) + size * loop.step, loop.inductions()[0].trip_count, loop.upper_map
    if trips is not None and trips % size == 0:
        return AffineMap(1, 0, (end,)), [start]
    shifted = [result.substitute([AffineDim(at + 1) for at in range(old.num_dims)], ()) for result in old.results]
    return AffineMap(old.num_dims + 1, old.num_symbols, (end, *shifted)), [start, *loop.upper_operands]

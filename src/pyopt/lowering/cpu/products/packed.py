"""The kernel for a contraction whose right factor is packed already. Nothing is copied, and each sum is stored once.

    scf.parallel (%block, %panel) {
      scf.for %i = %block to %block + MC step MR {
        %tile = scf.for %k iter_args(%sum = the prologue's number) { ... }     // the micro-kernel
        store epilogues(%tile)

The rows that the last tile lacks repeat the last row. A tile loads all that it needs before it stores anything, so the
repeats store the same numbers again.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import product
from math import ceil
from typing import cast

from pyopt import ir
from pyopt.dialects import linalg, memref, vector
from pyopt.dialects.llvm.layout import element_bytes
from pyopt.ir import MixedIndex, Op, Value
from pyopt.ir.builtin.locations import fused
from pyopt.lowering.cpu.nest import Loop, Positions, advance, count_of, merged, ranges_of, trip_count
from pyopt.lowering.cpu.options import Targeted
from pyopt.lowering.cpu.products.epilogues import LEFT, OUTPUT, RIGHT, Chain
from pyopt.lowering.cpu.products.micro_kernel import (
    is_packed,
    lanes_of,
    multiply_add,
    multiply_add_pairs,
    register_tile,
    tile_positions,
)
from pyopt.rewrite.constant_pool import ConstantPool
from pyopt.rewrite.emit import Emitter, Range, loops, loops_carrying, parallel_loops, size_of
from pyopt.rewrite.emit.arithmetic import as_value, divides, emit, insert, minimum, quotient, tile_size
from pyopt.rewrite.emit.lanes import Lanes
from pyopt.target import Target
from pyopt.transforms.linalg.common.overlap import is_free
from pyopt.transforms.linalg.matching.contractions import Factor, factors_of
from pyopt.transforms.linalg.matching.regular import estimate, is_regular, kept_loops, linear_form

_CACHED_WEIGHTS = 96 << 10
"""In bytes. With no more, each tile of rows goes through all the panels, and so the output is written in order."""
_CACHED_ROWS = 192 << 10
"""In bytes of the left factor. It decides MC, so that a block stays in the second cache while the panels pass."""
_STREAMS = 2
"""A lone tile waits for memory. It reads so many parts of its panel in step, since one stream does not fill the bus."""
_FEWEST_TILES = 8
"""In a block, since each block reads all the panels."""
_MOST_TAPS = 7
"""A row of a depthwise filter is unrolled if it is no longer."""

_Step = Callable[[Sequence[MixedIndex], MixedIndex, Iterator[Value]], Sequence[Value]]
"""Takes the positions in each row of the left factor and in the panel, and the sums so far."""


class LinalgLowerPackedContractions(Targeted, name="linalg-lower-packed-contractions"):
    """Turn contractions on memrefs that have a packed factor into kernels, with the elementwise ops around them."""

    def run(self, op: Op) -> None:
        target, pool = self.tune(op), ConstantPool(op)
        if not self.reassociate:
            return
        for each in op.walk(linalg.Structured):
            if (factors := packed_factors(each, target)) and is_free(each, self.assume_disjoint):
                with Emitter(each, pool):
                    chain = Chain(each, [factors[0].operand, factors[1].operand, len(each.inputs)])
                    if self.assume_disjoint:
                        chain.grow(partial(_suits, each.loop_ranges[_lane_loop(each)]))
                with Emitter(chain.ops[-1], pool) as emitter:
                    emitter.location = fused(op.location for op in chain.ops)
                    _Kernel(chain, factors, each.yielded[0].type, target).build()
                self.statistics["epilogues"] += len(chain.ops) - 1
                chain.erase()


def _lane_loop(op: linalg.Structured) -> int:
    return cast(int, op.indexing_maps[-1].positions[-1])


def packed_factors(op: linalg.Structured, target: Target) -> list[Factor] | None:
    """The left and the right factor, if the right one is dense panels whose rows are a few whole vectors."""
    factors = None if op.results or len(op.inputs) != 2 else factors_of(op)
    if not factors or factors[0].operand == factors[1].operand or not is_regular(op) or not is_packed(op, 1, target):
        return None
    lane, summed = _lane_loop(op), op.num_loops - len(kept_loops(op))
    left, right, output = (memref.strided_layout(type).strides for type in cast(list[ir.MemRefType], op.operand_types))
    panel = linalg.operand_shape(op.inputs[1].type)[-1 - summed :]
    is_dense = None not in panel and right[-len(panel) :] == ir.dense_strides(panel) and output[-1] == 1
    forms = zip((linear_form(each, op.num_loops) for each in op.indexing_maps[0].results), left, strict=True)
    lane_steps = [(form[1][lane], stride) for form, stride in forms if form and form[1][lane]]
    is_deep = ir.static_product(panel) != op.loop_ranges[lane]
    is_depthwise = lane_steps == [(1, 1)] and op.indexing_maps[1].positions[-1] == lane
    fits = is_dense and is_deep and (is_depthwise or not lane_steps)
    return sorted(factors, key=lambda each: each.operand) if fits else None


def _suits(width: int | None, nest: Sequence[Loop], written: Sequence[int]) -> bool:
    """Whether the lanes are still one loop, along which each track of the epilogues is contiguous or stands still."""
    lane = nest[-1]
    return (
        lane.size == width
        and all(stride in (0, 1) for stride in lane.strides[OUTPUT:])
        and all(lane.strides[at] for at in written)
    )


class _Kernel:
    def __init__(self, chain: Chain, factors: Sequence[Factor], element: ir.Type, target: Target) -> None:
        self._chain, self._factors, self._element, self._target = chain, factors, element, target
        *others, self._lane = chain.loops
        self._is_depthwise = is_depthwise = self._lane.strides[LEFT] != 0
        self._rows = merged(loop for loop in others if loop.strides[RIGHT] == 0)
        self._batch = [loop for loop in others if loop.strides[RIGHT] != 0 != loop.strides[LEFT] and not is_depthwise]
        self._panels = [loop for loop in others if loop.strides[RIGHT] != 0 and loop not in self._batch]
        self._depth = merged(sorted(chain.depth, key=lambda loop: -estimate(loop.strides[RIGHT])))
        self._lanes, self._nr = lanes_of(element, target), estimate(self._lane.size)
        self._mr, _ = register_tile(count_of(self._rows), self._nr, element, target, [self._nr // self._lanes])
        if is_depthwise and self._rows:  # a tile within one row of the image shares its loads
            heights = range(self._mr, (self._mr - 1) // 2, -1)
            self._mr = next((height for height in heights if divides(height, self._rows[-1].size)), self._mr)
        weight_bytes = element_bytes(chain.tracks[RIGHT].buffer.type)
        self._weights = count_of([*self._panels, *self._depth, self._lane]) * weight_bytes

    def build(self) -> None:
        start, batch, panels, total = self._chain.start, self._batch, self._panels, trip_count(self._rows)
        if self._weights <= _CACHED_WEIGHTS:
            with parallel_loops([*ranges_of(batch), Range(0, total, self._mr)]) as (*indices, row):
                rows = tile_positions(advance(start, batch, indices), self._rows, total, row, self._mr)
                with loops(ranges_of(panels)) as indices:
                    self._tile(rows, advance((0,) * len(start), panels, indices), None)
            return
        tiles = ceil(count_of(self._rows) / self._mr)
        row_bytes = max(estimate(loop.size) for loop in self._depth) * element_bytes(self._element)
        tiles = ceil(tiles / ceil(tiles / max(_CACHED_ROWS // row_bytes // self._mr, _FEWEST_TILES)))
        with parallel_loops([*ranges_of(batch), Range(0, total, tiles * self._mr), *ranges_of(panels)]) as indices:
            first = indices.pop(len(batch))
            corner = advance(start, batch + panels, indices)
            with loops([Range(first, first + tile_size(total, first, tiles * self._mr), self._mr)]) as (row,):
                ahead = None
                if tiles > 1:  # a lone tile only streams its panels, and there the hardware's own prefetching is faster
                    ahead = self._share_of_next_panel(corner[RIGHT], quotient(row - first, self._mr), tiles)
                self._tile(tile_positions(corner, self._rows, total, row, self._mr), (0,) * len(start), ahead)

    def _share_of_next_panel(self, panel: MixedIndex, tile: MixedIndex, tiles: int) -> tuple[MixedIndex, int]:
        """Each tile of a block prefetches a part of the next panel: from where, and how many elements in each step."""
        steps, share = count_of(self._depth), ceil(self._nr / tiles)
        end = size_of(self._chain.tracks[RIGHT].buffer, 0)
        return minimum(panel + steps * self._nr + tile * (steps * share), end - steps * share), share

    def _tile(self, rows: Sequence[Positions], shift: Positions, ahead: tuple[MixedIndex, int] | None) -> None:
        chain, lanes = self._chain, Lanes(self._lanes, self._lanes)
        places = [(row, first) for row in rows for first in range(0, self._nr, self._lanes)]

        @cache
        def corners(row: Positions, track: int) -> MixedIndex:
            return row[track] + shift[track]

        def position(row: Positions, first: int, track: int) -> MixedIndex:
            return corners(row, track) + first * self._lane.strides[track]

        @cache
        def load(track: int, at: MixedIndex, offset: int) -> Value:
            return self._load(lanes, track, at + offset)

        def read(row: Positions, first: int, track: int) -> Value:
            return load(track, corners(row, track), first * self._lane.strides[track])

        inits = [lanes.spread(chain.prologue.inputs[0]) if chain.prologue else read(*place, OUTPUT) for place in places]
        totals = self._sums([corners(row, LEFT) for row in rows], corners(rows[0], RIGHT), inits, ahead)
        results = [
            chain.finish(lanes, total, partial(read, *place)) for place, total in zip(places, totals, strict=True)
        ]
        for place, vectors in zip(places, results, strict=True):
            for track, value in zip(chain.stored, vectors, strict=True):
                lanes.store(value, chain.tracks[track].buffer, position(*place, track))

    def _load(self, lanes: Lanes, track: int, at: MixedIndex) -> Value:
        """A vector, or one element if the lanes do not move the track."""
        buffer = self._chain.tracks[track].buffer
        return lanes.load(buffer, at) if self._lane.strides[track] else emit(memref.Load(buffer, [as_value(at)]))

    def _sums(
        self,
        lefts: Sequence[MixedIndex],
        right: MixedIndex,
        inits: Sequence[Value],
        ahead: tuple[MixedIndex, int] | None,
    ) -> Sequence[Value]:
        """The micro-kernel."""
        (next_panel, share), (add_terms, terms) = ahead or (0, 0), self._step()
        *depth, last = (
            Loop(loop.size, (*loop.strides, count_of(self._depth[at + 1 :]) * share))
            for at, loop in enumerate(self._depth)
        )
        outer, *inner = depth = [*depth, Loop(quotient(last.size, terms), tuple(terms * each for each in last.strides))]
        is_streamed = self._weights > _CACHED_WEIGHTS and count_of(self._rows) <= self._mr
        streams = _STREAMS if is_streamed and divides(_STREAMS, outer.size) else 1
        part = outer._replace(size=quotient(outer.size, streams))

        def step(indices: Sequence[Value], sums: Sequence[Value]) -> Sequence[Value]:
            for stream in range(streams):
                first = indices[0] + stream * part.size
                down, at, prefetched = advance((0, right, next_panel), depth, [first, *indices[1:]])
                if ahead:
                    buffer = self._chain.tracks[RIGHT].buffer
                    insert(memref.Prefetch(buffer, [as_value(prefetched)], "read", 2, "data"))
                sums = add_terms([left + down for left in lefts], at, iter(sums))
            return sums

        return loops_carrying(ranges_of([part, *inner]), inits, step)

    def _step(self) -> tuple[_Step, int]:
        """Chooses the body of the micro-kernel, and says how many terms of each sum it adds."""
        size = estimate(self._depth[-1].size)
        if self._is_depthwise:
            taps = size if size <= _MOST_TAPS else 1
            return partial(self._add_window, taps), taps
        return (self._add_pairs, 2) if self._lane.strides[RIGHT] == 2 else (self._add_outer_product, 1)

    def _panel_row(self, at: MixedIndex) -> list[Value]:
        lanes = Lanes(self._lanes, self._lanes)
        return [self._load(lanes, RIGHT, at + first) for first in range(0, self._nr, self._lanes)]

    def _add_outer_product(self, lefts: Sequence[MixedIndex], right: MixedIndex, olds: Iterator[Value]) -> list[Value]:
        lanes, news = Lanes(self._lanes, self._lanes), []
        columns = list(map(self._factors[RIGHT].convert, self._panel_row(right)))
        for left in lefts:
            row = lanes.spread(self._factors[LEFT].convert(self._load(lanes, LEFT, left)))
            news += [multiply_add(row, column, next(olds), self._target) for column in columns]
        return news

    def _add_pairs(self, lefts: Sequence[MixedIndex], right: MixedIndex, olds: Iterator[Value]) -> list[Value]:
        """Two outer products at once, with the two terms of each sum in neighbouring lanes."""
        lanes, news = Lanes(2 * self._lanes, 2 * self._lanes), []
        loaded = [self._load(lanes, RIGHT, right + first) for first in range(0, 2 * self._nr, lanes.width)]
        columns = list(map(self._factors[RIGHT].convert, loaded))
        for left in lefts:
            pair = Lanes(2, 2).load(self._chain.tracks[LEFT].buffer, left, self._depth[-1].strides[LEFT])
            row = self._factors[LEFT].convert(emit(vector.Shuffle(pair, pair, [0, 1] * self._lanes)))
            news += [multiply_add_pairs(row, column, next(olds)) for column in columns]
        return news

    def _add_window(
        self, taps: int, lefts: Sequence[MixedIndex], right: MixedIndex, olds: Iterator[Value]
    ) -> list[Value]:
        """One row of a depthwise filter. Where the tile's pixels are neighbours, their windows share their loads."""
        lanes, news = Lanes(self._lanes, self._lanes), []
        weights = [
            list(map(self._factors[RIGHT].convert, self._panel_row(right + tap * self._nr))) for tap in range(taps)
        ]
        places: list[tuple[MixedIndex, MixedIndex]] = [(left, 0) for left in lefts]
        if self._rows and divides(self._mr, self._rows[-1].size):
            places = [(lefts[0], row * self._rows[-1].strides[LEFT]) for row in range(self._mr)]

        @cache
        def pixel(start: MixedIndex, offset: MixedIndex) -> Value:
            return self._factors[LEFT].convert(self._load(lanes, LEFT, start + offset))

        for (start, offset), column in product(places, range(self._nr // self._lanes)):
            total = next(olds)
            for tap, row in enumerate(weights):
                at = offset + tap * self._depth[-1].strides[LEFT] + column * self._lanes
                total = multiply_add(pixel(start, at), row[column], total, self._target)
            news.append(total)
        return news

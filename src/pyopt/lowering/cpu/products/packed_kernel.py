"""The kernel for a block of a contraction whose right factor is packed. It copies nothing, and stores each sum once.

The rows that the last tile lacks repeat the last row. A tile loads all that it needs before it stores anything, so the
repeats store the same numbers again.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator, Sequence
from functools import cache, partial
from itertools import product, starmap
from math import ceil

from pyopt import ir
from pyopt.analysis.alias import offset_base
from pyopt.dialects import linalg, memref, vector
from pyopt.dialects.llvm.layout import element_bytes
from pyopt.ir import MixedIndex, Value
from pyopt.lowering.cpu.nest import (
    Loop,
    Positions,
    advance,
    count_of,
    flat_buffer,
    merged,
    only,
    strided_loops,
    track_of,
    whole_ranges,
)
from pyopt.lowering.cpu.products.blocks import Blocks
from pyopt.lowering.cpu.products.epilogues import EpilogueChain
from pyopt.lowering.cpu.products.micro_kernel import lanes_of, multiply_add, multiply_add_pairs, register_tile
from pyopt.lowering.cpu.products.normal_form import LEFT, OUTPUT, RIGHT, Groups
from pyopt.rewrite.emit import loops, loops_carrying, size_of
from pyopt.rewrite.emit.arithmetic import as_value, divides, emit, insert, maximum, minimum, quotient
from pyopt.rewrite.emit.lanes import Lanes
from pyopt.target import Target
from pyopt.transforms.linalg.matching.contractions import factors_in_order
from pyopt.transforms.linalg.matching.regular import estimate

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


class BlockPlan:
    """The loops of a chain, in groups whose columns are the panels and then the lanes, and the size of a block."""

    def __init__(self, chain: EpilogueChain, target: Target) -> None:
        op, (*others, lane) = chain.ops[0], chain.loops
        self.target, self.element = target, op.yielded[0].type
        self.is_depthwise = is_depthwise = lane.strides[LEFT] != 0
        rows = merged(loop for loop in others if loop.strides[RIGHT] == 0)
        batch = [loop for loop in others if loop.strides[RIGHT] != 0 != loop.strides[LEFT] and not is_depthwise]
        panels = [loop for loop in others if loop.strides[RIGHT] != 0 and loop not in batch]
        depth = merged(sorted(chain.depth, key=lambda loop: -estimate(loop.strides[RIGHT])))
        self.groups = Groups(batch, rows, [*panels, lane], depth)
        self.lanes, self.nr = lanes_of(self.element, target), estimate(lane.size)
        mr, _ = register_tile(count_of(rows), self.nr, self.element, target, [self.nr // self.lanes])
        if is_depthwise and rows:  # a tile within one row of the image shares its loads
            mr = next((height for height in range(mr, (mr - 1) // 2, -1) if divides(height, rows[-1].size)), mr)
        self.is_cached = count_of([*panels, *depth, lane]) * element_bytes(op.inputs[RIGHT].type) <= _CACHED_WEIGHTS
        self.rows = Blocks(rows, mr if self.is_cached else self._tiles_per_block(mr) * mr, mr)
        panel_sizes = [maximum(loop.size, 1) if self.is_cached else 1 for loop in panels]
        self.sizes = [*[1] * len(batch), *self.rows.sizes, *panel_sizes]

    def _tiles_per_block(self, mr: int) -> int:
        tiles = ceil(count_of(self.groups.rows) / mr)
        row_bytes = max(estimate(loop.size) for loop in self.groups.depth) * element_bytes(self.element)
        return ceil(tiles / ceil(tiles / max(_CACHED_ROWS // row_bytes // mr, _FEWEST_TILES)))


class PackedKernel:
    """Stands for the ops of one block. Each of their views is a track, and the contraction's three come first."""

    def __init__(
        self, ops: Sequence[linalg.Structured], plan: BlockPlan, init: Value | None, temporaries: Container[Value]
    ) -> None:
        self._plan, self._init, self._epilogues = plan, init, ops[1:]
        self._factors = factors_in_order(ops[0])
        users = {
            view: (op, at) for op in ops for at, view in enumerate(op.operands) if isinstance(view.type, ir.MemRefType)
        }
        assert tuple(users)[: OUTPUT + 1] == ops[0].operands
        self._numbers = {view: number for number, view in enumerate(users)}
        self._buffers, tracks = list(map(flat_buffer, users)), list(starmap(track_of, users.values()))
        written = dict.fromkeys(op.outputs[0] for op in ops)
        self._stored = [self._numbers[view] for view in written if offset_base(view) not in temporaries]
        self._start = tuple(track.start for track in tracks)
        _, self._rows, (*self._panels, self._lane), depth = plan.groups.like(strided_loops(ops[0], tracks))
        self._depth, self._lanes, self._nr, self._target = only(depth, LEFT, RIGHT), plan.lanes, plan.nr, plan.target

    def build(self) -> None:
        blocks, still = self._plan.rows, (0,) * len(self._start)
        tiles = ceil(blocks.largest / blocks.unit)
        # A lone tile only streams its panels, and there the hardware's own prefetching is faster.
        prefetches = tiles > 1 and not self._plan.is_cached
        with loops([blocks.tiles(self._rows)]) as (row,):
            ahead = self._share_of_next_panel(quotient(row, blocks.unit), tiles) if prefetches else None
            rows = blocks.positions(self._start, self._rows, row)
            with loops(whole_ranges(self._panels)) as indices:
                self._tile(rows, advance(still, self._panels, indices), ahead)

    def _share_of_next_panel(self, tile: MixedIndex, tiles: int) -> tuple[MixedIndex, int]:
        """Each tile of a block prefetches a part of the next panel: from where, and how many elements in each step."""
        steps, share = count_of(self._depth), ceil(self._nr / tiles)
        end = size_of(self._buffers[RIGHT], 0)
        return minimum(self._start[RIGHT] + steps * self._nr + tile * (steps * share), end - steps * share), share

    def _tile(self, rows: Sequence[Positions], shift: Positions, ahead: tuple[MixedIndex, int] | None) -> None:
        lanes = Lanes(self._lanes, self._lanes)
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

        inits = [lanes.spread(self._init) if self._init else read(*place, OUTPUT) for place in places]
        totals = self._sums([corners(row, LEFT) for row in rows], corners(rows[0], RIGHT), inits, ahead)
        results = [
            self._finish(lanes, total, partial(read, *place)) for place, total in zip(places, totals, strict=True)
        ]
        for place, held in zip(places, results, strict=True):
            for track in self._stored:
                lanes.store(held[track], self._buffers[track], position(*place, track))

    def _finish(self, lanes: Lanes, total: Value, read: Callable[[int], Value]) -> dict[int, Value]:
        """Runs the epilogues on one vector, and gives that of each track that is written. `read` loads the others."""
        held = {OUTPUT: total}
        for op in self._epilogues:
            known: dict[Value, Value] = {}
            for argument, operand in zip(op.payload.arguments, op.operands, strict=True):
                if argument.uses:
                    track = self._numbers.get(operand)
                    known[argument] = operand if track is None else held.get(track) or read(track)
            values = lanes.run(list(op.payload)[:-1], known)
            held[self._numbers[op.outputs[0]]] = lanes.spread(values.get(op.yielded[0], op.yielded[0]))
        return held

    def _load(self, lanes: Lanes, track: int, at: MixedIndex) -> Value:
        """A vector, or one element if the lanes do not move the track."""
        buffer = self._buffers[track]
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
        is_streamed = not self._plan.is_cached and count_of(self._plan.groups.rows) <= self._plan.rows.unit
        streams = _STREAMS if is_streamed and divides(_STREAMS, outer.size) else 1
        part = outer._replace(size=quotient(outer.size, streams))

        def step(indices: Sequence[Value], sums: Sequence[Value]) -> Sequence[Value]:
            for stream in range(streams):
                first = indices[0] + stream * part.size
                down, at, prefetched = advance((0, right, next_panel), depth, [first, *indices[1:]])
                if ahead:
                    insert(memref.Prefetch(self._buffers[RIGHT], [as_value(prefetched)], "read", 2, "data"))
                sums = add_terms([left + down for left in lefts], at, iter(sums))
            return sums

        return loops_carrying(whole_ranges([part, *inner]), inits, step)

    def _step(self) -> tuple[_Step, int]:
        """Chooses the body of the micro-kernel, and says how many terms of each sum it adds."""
        size = estimate(self._depth[-1].size)
        if self._plan.is_depthwise:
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
            pair = Lanes(2, 2).load(self._buffers[LEFT], left, self._depth[-1].strides[LEFT])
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
        if self._plan.rows.is_aligned:
            places = [(lefts[0], row * self._rows[-1].strides[LEFT]) for row in range(len(lefts))]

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

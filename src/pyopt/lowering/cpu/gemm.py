"""The main kernel of contractions, which keeps a tile of the output in registers.

A panel of the right factor, a few vectors wide, is packed on the stack, and all rows of the left factor pass over it.
For a convolution, that packing is im2col.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pyopt import ir
from pyopt.dialects import linalg, memref, vector
from pyopt.ir import MixedIndex, Value
from pyopt.lowering.cpu.nest import Loop, Positions, advance, count_of, merged, only
from pyopt.rewrite.emit import counting
from pyopt.rewrite.emit.combining import combine, identity
from pyopt.rewrite.emit.counting import delinearize, divides, minimum, product, subtract, tile_size
from pyopt.rewrite.emit.emitter import Emitter
from pyopt.rewrite.emit.lanes import Lanes, read_vector
from pyopt.rewrite.emit.layout import Layout, element_bytes
from pyopt.rewrite.emit.nests import Range, enter_branches, enter_loops, enter_parallel, enter_scope, for_nest
from pyopt.rewrite.emit.vectors import part
from pyopt.target import Target
from pyopt.transforms.linalg.payloads import Factor

_MOST_ROWS = 8
"""Each row of a tile takes a general register, and in the worst case a way of the same cache set."""
_ROWS_PER_PANEL = 1024
"""After so many, the panel is packed anew. That bounds the output in the cache, and makes tasks for threads."""
_FEWEST_TASKS = 4
"""With fewer panels than that, each serves fewer rows."""
_CACHE_LINE = 64
LARGEST_CACHED = 1 << 16
"""An operand of more elements is taken to come from memory."""
_MOST_PREFETCHES = 8
_TILE_ITERATORS = "parallel", "parallel", "parallel", "reduction"
"""The rows of a tile, its vectors, their lanes, and one term."""
_TILE_MAPS = [ir.AffineMap.projection(4, loops) for loops in ([3, 0], [3, 1, 2], [0, 1, 2])]
LEFT, RIGHT, OUTPUT = range(3)


class Groups(NamedTuple):
    rest: list[Loop]
    rows: list[Loop]
    """They do not move the right factor."""
    columns: list[Loop]
    """They do not move the left factor, and together step through the output with no gap."""
    depth: list[Loop]
    """They are summed over."""


class Contraction(NamedTuple):
    """Its buffers and positions are those of the left factor, the right factor and the output."""

    left: Factor
    right: Factor
    element: ir.Type
    buffers: Sequence[Value]
    start: Positions
    groups: Groups


def _register_tile(rows: int, columns: int, lanes: int, registers: int) -> tuple[int, int]:
    """The rows and the vectors across for which all tiles, the padded ones too, take the fewest cycles."""

    def cycles(tile: tuple[int, int]) -> float:
        height, vectors = tile
        loads, products, latency = height + vectors, height * vectors, 8
        return -(-rows // height) * -(-columns // (vectors * lanes)) * (max(products, loads, latency) + loads / 2)

    tiles = [(height, vectors) for vectors in range(4, 0, -1) for height in range(_MOST_ROWS, 0, -1)]
    return min((tile for tile in tiles if (tile[0] + 1) * tile[1] < registers), key=cycles)


def tile_positions(
    emitter: Emitter, start: Positions, loops: Sequence[Loop], total: MixedIndex, first: MixedIndex, count: int
) -> list[Positions]:
    """Those of `count` of the loops' `total` iterations. A tile that reaches past the last one repeats it."""
    numbers = [emitter.add(first, at) for at in range(count)]
    if not divides(count, total):
        last = subtract(emitter, total, 1)
        numbers = [minimum(emitter, number, last) for number in numbers]
    return [advance(emitter, start, loops, delinearize(emitter, at, [loop.size for loop in loops])) for at in numbers]


class GemmKernel:
    def __init__(self, emitter: Emitter, contraction: Contraction, target: Target, panel_depth: int) -> None:
        self._left, self._right, self._element, self._buffers, self._start, groups = contraction
        self._groups = groups
        self._rows = product(emitter, [loop.size for loop in groups.rows])
        self._columns = product(emitter, [loop.size for loop in groups.columns])
        self._lanes = target.vector_bytes // element_bytes(self._element)
        fused = target.has_fma and isinstance(self._element, ir.FloatType)
        registers = target.vector_registers - (not fused)  # a product of its own takes one
        self._height, vectors = _register_tile(count_of(groups.rows), count_of(groups.columns), self._lanes, registers)
        self._width, self._row = vectors * self._lanes, (vectors, self._lanes)
        self._line = _CACHE_LINE // element_bytes(self._buffers[RIGHT].type)
        """In elements of the right factor."""
        self._split_depth(panel_depth)

    def _split_depth(self, most: int) -> None:
        """A panel spans the inner loops of the depth whole, and `_step` iterations of the one before them."""
        self._outer, self._inner = list(self._groups.depth), list[Loop]()
        while len(self._outer) > 1 and isinstance(size := self._outer[-1].size, int) and size <= most:
            most //= size
            self._inner.insert(0, self._outer.pop())
        size = self._outer[-1].size
        if isinstance(size, int):
            even = -(-size // -(-size // most))
            most = min(most, size, even + -even % self._lanes)
        self._step = most

    def build(self, emitter: Emitter) -> None:
        rest = self._groups.rest
        panels = count_of(rest) * -(-count_of(self._groups.columns) // self._width)
        block = _ROWS_PER_PANEL * min(panels, _FEWEST_TASKS) // _FEWEST_TASKS
        block += -block % self._height
        tasks = [
            *(Range(0, loop.size) for loop in rest),
            Range(0, self._rows, block),
            Range(0, self._columns, self._width),
        ]
        emitter, (*counters, first_row, column) = enter_parallel(emitter, tasks)
        emitter = enter_scope(emitter)
        start = advance(emitter, self._start, rest, counters)
        last_row = emitter.add(first_row, tile_size(emitter, self._rows, first_row, block))
        width = tile_size(emitter, self._columns, column, self._width)
        panel = self._new_panel(emitter, width)

        *whole, split = self._outer
        emitter, counters = enter_loops(
            emitter, [*(Range(0, loop.size) for loop in whole), Range(0, split.size, self._step)]
        )
        start = advance(emitter, start, self._outer, counters)
        depth = [split._replace(size=tile_size(emitter, split.size, counters[-1], self._step)), *self._inner]
        pitches = [count_of(depth[at + 1 :]) for at in range(len(depth))]
        self._pack(emitter, panel, start[RIGHT], depth, pitches, column, width)

        steps = merged(
            emitter, [Loop(loop.size, (loop.strides[LEFT], pitch)) for loop, pitch in zip(depth, pitches, strict=True)]
        )
        emitter, (row,) = enter_loops(emitter, [Range(first_row, last_row, self._height)])
        corner = start[LEFT], 0, emitter.add(start[OUTPUT], column)
        rows = tile_positions(emitter, corner, self._groups.rows, self._rows, row, self._height)
        self._prefetch_output(emitter, rows, width)
        ahead = self._columns_ahead(emitter, start[RIGHT], column, subtract(emitter, row, first_row))
        self._add_to_output(emitter, self._multiply(emitter, panel, rows, steps, ahead), rows, width)

    def _new_panel(self, emitter: Emitter, width: MixedIndex) -> Value:
        """Its columns from `width` on are zero."""
        depth = self._step * count_of(self._inner)
        panel = emitter.emit(memref.Alloca([], ir.MemRefType((depth, *self._row), self._element), alignment=64))
        if width != self._width:
            padding = Layout(width, [depth, subtract(emitter, self._width, width)], [self._width, 1])
            emitter.insert(linalg.Fill([emitter.constant(0, self._element)], [padding.view(emitter, panel)]))
        return panel

    def _pack(
        self,
        emitter: Emitter,
        panel: Value,
        start: MixedIndex,
        depth: Sequence[Loop],
        pitches: Sequence[int],
        column: MixedIndex,
        width: MixedIndex,
    ) -> None:
        """One copy for each run of the panel's columns that lies within the innermost loop of the columns."""
        *outer, inner = merged(emitter, only(self._groups.columns, RIGHT))
        place: MixedIndex = 0
        within, length = column, width
        if outer:
            end = emitter.add(column, width)
            first, last = (counting.quotient(emitter, at, inner.size) for at in (column, subtract(emitter, end, 1)))
            emitter, (run,) = enter_loops(emitter, [Range(first, emitter.add(last, 1))])
            base = emitter.multiply(run, inner.size)
            low = counting.maximum(emitter, base, column)
            high = minimum(emitter, emitter.add(base, inner.size), end)
            within, place, length = (
                subtract(emitter, low, base),
                subtract(emitter, low, column),
                subtract(emitter, high, low),
            )
            (start,) = advance(emitter, (start,), outer, delinearize(emitter, run, [loop.size for loop in outer]))
        (start,) = advance(emitter, (start,), [inner], [within])
        sizes = [*(loop.size for loop in depth), length]
        source = Layout(start, sizes, [*(loop.strides[RIGHT] for loop in depth), *inner.strides])
        target = Layout(place, sizes, [*(pitch * self._width for pitch in pitches), 1])
        self._right.copy(emitter, source.view(emitter, self._buffers[RIGHT]), target.view(emitter, panel))

    def _prefetch_output(self, emitter: Emitter, rows: Sequence[Positions], width: MixedIndex) -> None:
        """The tiles go down the columns of the output, which the hardware does not foresee if that is large."""
        if count_of(self._groups.rows + self._groups.columns) > LARGEST_CACHED:
            ends = 0, subtract(emitter, width, 1)
            for place in emitter.values(emitter.add(row[OUTPUT], end) for row in rows for end in ends):
                emitter.insert(memref.Prefetch(self._buffers[OUTPUT], [place], "read", 3, "data"))

    def _columns_ahead(
        self, emitter: Emitter, start: MixedIndex, column: MixedIndex, row: MixedIndex
    ) -> list[MixedIndex]:
        """The tile at `row` prefetches these columns of the next panel, so that packing need not wait for memory.

        That is for a large right factor that is contiguous along the depth, as the weights of a network are.
        """
        _, rows, columns, depth = self._groups
        is_simple = len(columns) == len(depth) == 1 and depth[0].strides[RIGHT] == 1
        whole_lines = divides(self._line, self._step) and divides(self._line, depth[0].size)
        if not (is_simple and whole_lines and count_of(columns + depth) > LARGEST_CACHED):
            return []
        share = min(-(-self._width // -(-count_of(rows) // self._height)), _MOST_PREFETCHES)
        first = emitter.multiply(counting.quotient(emitter, row, self._height), share)
        first = emitter.add(emitter.add(column, self._width), minimum(emitter, first, self._width - share))
        last = subtract(emitter, self._columns, 1)
        wanted = [minimum(emitter, emitter.add(first, at), last) for at in range(share)]
        return [emitter.add(start, emitter.multiply(at, columns[0].strides[RIGHT])) for at in wanted]

    def _multiply(
        self,
        emitter: Emitter,
        panel: Value,
        rows: Sequence[Positions],
        steps: Sequence[Loop],
        ahead: Sequence[MixedIndex],
    ) -> Value:
        """The tile: for each row, a few vectors. Each step adds the product of a column and a row of the panel."""

        def step(inside: Emitter, counters: Sequence[Value], carried: Sequence[Value]) -> list[Value]:
            left, right = advance(inside, (0, 0), steps, counters)
            row = read_vector(inside, panel, [right, 0, 0], (1, *self._row))
            places = inside.values(inside.add(each[LEFT], left) for each in rows)
            elements = [
                self._left.convert(inside, inside.emit(memref.Load(self._buffers[LEFT], [at]))) for at in places
            ]
            column = inside.emit(vector.FromElements(elements, ir.VectorType((1, len(rows)), self._element)))
            return [inside.emit(vector.Contract(column, row, *carried, _TILE_MAPS, _TILE_ITERATORS))]

        def line(inside: Emitter, counters: Sequence[Value], carried: Sequence[Value]) -> Sequence[Value]:
            for place in inside.values(inside.add(start, counters[0]) for start in ahead):
                inside.insert(memref.Prefetch(self._buffers[RIGHT], [place], "read", 2, "data"))
            return for_nest(inside, [Range(counters[0], inside.add(counters[0], self._line))], carried, step)

        zeros = [emitter.emit(identity("add", ir.VectorType((len(rows), *self._row), self._element)))]
        if ahead:
            return for_nest(emitter, [Range(0, steps[0].size, self._line)], zeros, line)[0]
        return for_nest(emitter, [Range(0, loop.size) for loop in steps], zeros, step)[0]

    def _add_to_output(self, emitter: Emitter, tile: Value, rows: Sequence[Positions], width: MixedIndex) -> None:
        cases = [(emitter, width)]
        if isinstance(width, Value):  # masks are slow on some processors, and only the last panel needs one
            whole, ragged = enter_branches(emitter, emitter.compare("eq", width, self._width))
            cases = [(whole, self._width), (ragged, width)]
        output, strips = self._buffers[OUTPUT], range(0, self._width, self._lanes)
        for inside, count in cases:
            for number, strip in enumerate(strips):
                lanes = Lanes(inside, self._lanes, minimum(inside, subtract(inside, count, strip), self._lanes))
                places = [inside.add(row[OUTPUT], strip) for row in rows]
                sums = [
                    combine(inside, "add", lanes.load(output, place), part(inside, tile, [row, number]))
                    for row, place in enumerate(places)
                ]
                for place, total in zip(places, sums, strict=True):
                    lanes.store(total, output, place)

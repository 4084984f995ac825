"""The GEMM kernel, after Goto and van de Geijn ("Anatomy of High-Performance Matrix Multiplication", 2008).

The model. A contraction is `C[m, n] += A[m, k] * B[k, n]` in a batch, where each of m, n and k may stand for several
loops. The *micro-kernel* keeps a tile of C, MR rows by NR columns, in vector registers. For each k it adds the outer
product of MR elements of A and NR elements of B, which is MR * NR multiply-adds for MR + NR elements loaded. *Packing*
first copies a panel of B, KC by NR, into a dense buffer, so that the micro-kernel reads it in order and from the cache,
whatever the strides of B. For a convolution that copy is im2col, a panel at a time.

    linalg.matmul ins(%A, %B) outs(%C)

    scf.parallel (%block, %j) step (MC, NR) {              // a task for a thread
      %panel = memref.alloca() : memref<KC x NR>
      scf.for %p step KC {
        linalg.generic ins(%B[%p, %j]) outs(%panel)        // packing, which is left to linalg-vectorize
        scf.for %i = %block to %block + MC step MR {
          %tile = scf.for %k = 0 to KC iter_args(%sum = 0) {                   // the micro-kernel
            vector.contract %A[%i : MR, %p + %k], %panel[%k], %sum : vector<MR x NR>
          }
          %C[%i : MR, %j : NR] += %tile

Unlike in the paper, A is not packed: the micro-kernel broadcasts its elements one by one, from wherever they lie.

Why it is right. Tasks write disjoint blocks of C, which overlaps neither A nor B. Each element receives each of its
terms once, in the order of k, though grouped by panel: floats therefore need `reassociate`. At the edges:

- The columns that the last panel lacks are zero, and their lanes are left out when the tile is added to C.
- The rows that the last tile lacks repeat the last row. All rows of C are loaded before any is stored, so the repeats
  store the same sum again.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

from pyopt import ir
from pyopt.dialects import linalg, memref, vector
from pyopt.dialects.llvm.layout import element_bytes
from pyopt.ir import MixedIndex, Value
from pyopt.lowering.cpu.nest import (
    Loop,
    Positions,
    advance,
    advance_to,
    count_of,
    merged,
    only,
    ranges_of,
    store,
    trip_count,
)
from pyopt.lowering.cpu.products.micro_kernel import lanes_of, register_tile, tile_positions
from pyopt.rewrite.emit import Range
from pyopt.rewrite.emit.arithmetic import (
    as_value,
    compare,
    constant,
    divides,
    emit,
    insert,
    maximum,
    minimum,
    quotient,
    tile_size,
)
from pyopt.rewrite.emit.combining import identity
from pyopt.rewrite.emit.control import alloca_scope, if_else, loops, loops_carrying, parallel_loops, within
from pyopt.rewrite.emit.lanes import Lanes, read_vector
from pyopt.rewrite.emit.layout import Layout
from pyopt.rewrite.emit.vectors import part
from pyopt.target import Target
from pyopt.transforms.linalg.matching.contractions import Factor

_ROWS_PER_PANEL = 1024
"""MC: after so many, the panel is packed anew. That bounds the output in the cache, and makes tasks for threads."""
_FEWEST_TASKS = 4
"""With fewer panels than that, each serves fewer rows."""
_CACHE_LINE = 64
LARGEST_CACHED = 1 << 16
"""An operand of more elements is taken to come from memory."""
_MOST_PREFETCHES = 8
_TILE_ITERATORS = "parallel", "parallel", "parallel", "reduction"
"""The rows of a tile, its vectors, their lanes, and one term."""
_TILE_MAPS = [ir.AffineMap.projection(4, dims) for dims in ([3, 0], [3, 1, 2], [0, 1, 2])]
LEFT, RIGHT, OUTPUT = range(3)
_PANEL = 3
"""A further position of the loops of k: the row of the panel."""


class Groups(NamedTuple):
    batch: list[Loop]
    rows: list[Loop]
    """m: they do not move the right factor."""
    columns: list[Loop]
    """n: they do not move the left factor, and together step through the output with no gap."""
    depth: list[Loop]
    """k: they are summed over."""


class Contraction(NamedTuple):
    """A contraction on flat buffers, which are in the order left factor, right factor, output."""

    left: Factor
    right: Factor
    element: ir.Type
    buffers: Sequence[Value]
    start: Positions
    groups: Groups


def copy(source: Value, target: Value, factor: Factor | None = None) -> None:
    """Copies a memref through the casts of a factor, by a structured op that is left for the vectorizer."""
    rank = len(linalg.operand_shape(source.type))
    op = insert(linalg.Generic([source], [target], [ir.AffineMap.identity(rank)] * 2, ["parallel"] * rank))
    element = op.payload.arguments[0]
    with within(op.payload):
        insert(linalg.Yield([factor.convert(element) if factor else element]))


def _split_depth(depth: Sequence[Loop], most: int, lanes: int) -> tuple[list[Loop], int, list[Loop]]:
    """Chooses KC. A panel spans some iterations of the last outer loop, and the inner loops whole.

    Returns the outer loops, the number of those iterations, and the inner loops.
    """
    outer, inner = list(depth), list[Loop]()
    while len(outer) > 1 and isinstance(size := outer[-1].size, int) and size <= most:
        most //= size
        inner.insert(0, outer.pop())
    if isinstance(size := outer[-1].size, int):
        panels = ceil(size / most)
        most = min(most, size, ceil(size / (panels * lanes)) * lanes)  # equal shares, in whole vectors
    return outer, most, inner


class GemmKernel:
    def __init__(self, contraction: Contraction, target: Target, panel_depth: int) -> None:
        self._left, self._right, self._element, self._buffers, self._start, groups = contraction
        self._groups = groups
        self._rows, self._columns = trip_count(groups.rows), trip_count(groups.columns)
        self._lanes = lanes_of(self._element, target)
        self._mr, vectors = register_tile(count_of(groups.rows), count_of(groups.columns), self._element, target)
        self._nr, self._row_shape = vectors * self._lanes, (vectors, self._lanes)
        self._outer, self._step, self._inner = _split_depth(groups.depth, panel_depth, self._lanes)
        self._line = _CACHE_LINE // element_bytes(self._buffers[RIGHT].type)
        """In elements of the right factor."""

    def build(self) -> None:
        batch = self._groups.batch
        panels = count_of(batch) * ceil(count_of(self._groups.columns) / self._nr)
        mc = ceil(_ROWS_PER_PANEL * min(panels, _FEWEST_TASKS) // _FEWEST_TASKS / self._mr) * self._mr
        tasks = [*ranges_of(batch), Range(0, self._rows, mc), Range(0, self._columns, self._nr)]
        with parallel_loops(tasks) as (*indices, first_row, column), alloca_scope():
            start = advance(self._start, batch, indices)
            block = Range(first_row, first_row + tile_size(self._rows, first_row, mc), self._mr)
            self._multiply_block(start, block, column)

    def _multiply_block(self, start: Positions, block: Range, column: MixedIndex) -> None:
        """Computes MC rows and NR columns of the output, a panel at a time."""
        width = tile_size(self._columns, column, self._nr)
        panel = self._new_panel(width)
        *whole, split = self._outer
        with loops([*ranges_of(whole), Range(0, split.size, self._step)]) as indices:
            start = advance(start, self._outer, indices)
            depth = [split._replace(size=tile_size(split.size, indices[-1], self._step)), *self._inner]
            depth = [Loop(loop.size, (*loop.strides, count_of(depth[at + 1 :]))) for at, loop in enumerate(depth)]
            self._pack(panel, start[RIGHT], depth, column, width)
            steps = merged(only(depth, LEFT, _PANEL))
            with loops([block]) as (row,):
                corner = start[LEFT], 0, start[OUTPUT] + column
                rows = tile_positions(corner, self._groups.rows, self._rows, row, self._mr)
                self._prefetch_output(rows, width)
                ahead = self._columns_ahead(start[RIGHT], column, row - block.lower)
                self._add_to_output(self._micro_kernel(panel, rows, steps, ahead), rows, width)

    def _new_panel(self, width: MixedIndex) -> Value:
        """Allocates a panel whose columns from `width` on are zero."""
        kc = self._step * count_of(self._inner)
        panel = emit(memref.Alloca([], ir.MemRefType((kc, *self._row_shape), self._element), alignment=64))
        if width != self._nr:
            padding = Layout(width, [kc, self._nr - width], [self._nr, 1])
            insert(linalg.Fill([constant(0, self._element)], [padding.view(panel)]))
        return panel

    def _pack(
        self, panel: Value, start: MixedIndex, depth: Sequence[Loop], column: MixedIndex, width: MixedIndex
    ) -> None:
        """Fills the panel, with one copy for each run of its columns that lies within the innermost loop of n."""
        *outer, inner = merged(only(self._groups.columns, RIGHT))

        def copy_run(source: MixedIndex, target: MixedIndex, length: MixedIndex) -> None:
            sizes = [*(loop.size for loop in depth), length]
            old = Layout(source, sizes, [*(loop.strides[RIGHT] for loop in depth), *inner.strides])
            new = Layout(target, sizes, [*(loop.strides[_PANEL] * self._nr for loop in depth), 1])
            copy(old.view(self._buffers[RIGHT]), new.view(panel), self._right)

        if not outer:
            copy_run(start + column * inner.strides[0], 0, width)
            return
        end = column + width
        with loops([Range(quotient(column, inner.size), quotient(end - 1, inner.size) + 1)]) as (run,):
            base = run * inner.size
            low, high = maximum(base, column), minimum(base + inner.size, end)
            (start,) = advance_to((start,), outer, run)
            copy_run(start + (low - base) * inner.strides[0], low - column, high - low)

    def _prefetch_output(self, rows: Sequence[Positions], width: MixedIndex) -> None:
        """The tiles go down the columns of the output, which the hardware does not foresee if that is large."""
        if count_of(self._groups.rows + self._groups.columns) > LARGEST_CACHED:
            last = width - 1
            for row in rows:
                for position in (row[OUTPUT], row[OUTPUT] + last):
                    insert(memref.Prefetch(self._buffers[OUTPUT], [as_value(position)], "read", 3, "data"))

    def _columns_ahead(self, start: MixedIndex, column: MixedIndex, row: MixedIndex) -> list[MixedIndex]:
        """Chooses the columns of the next panel that the tile at `row` prefetches, so that packing need not wait.

        That is for a large right factor that is contiguous along k, as the weights of a network are.
        """
        _, rows, columns, depth = self._groups
        is_simple = len(columns) == len(depth) == 1 and depth[0].strides[RIGHT] == 1
        whole_lines = divides(self._line, self._step) and divides(self._line, depth[0].size)
        if not (is_simple and whole_lines and count_of(columns + depth) > LARGEST_CACHED):
            return []
        tiles = ceil(count_of(rows) / self._mr)
        share = min(ceil(self._nr / tiles), _MOST_PREFETCHES)
        first = column + self._nr + minimum(quotient(row, self._mr) * share, self._nr - share)
        last = self._columns - 1
        return [start + minimum(first + at, last) * columns[0].strides[RIGHT] for at in range(share)]

    def _micro_kernel(
        self, panel: Value, rows: Sequence[Positions], steps: Sequence[Loop], ahead: Sequence[MixedIndex]
    ) -> Value:
        """Computes a tile in registers. Each step adds the outer product of a column of A and a row of the panel."""

        def step(indices: Sequence[Value], carried: Sequence[Value]) -> list[Value]:
            left, right = advance((0, 0), steps, indices)
            row = read_vector(panel, [right, 0, 0], (1, *self._row_shape))
            loaded = [emit(memref.Load(self._buffers[LEFT], [as_value(each[LEFT] + left)])) for each in rows]
            elements = list(map(self._left.convert, loaded))
            column = emit(vector.FromElements(elements, ir.VectorType((1, self._mr), self._element)))
            return [emit(vector.Contract(column, row, *carried, _TILE_MAPS, _TILE_ITERATORS))]

        def cache_line(indices: Sequence[Value], carried: Sequence[Value]) -> Sequence[Value]:
            (k,) = indices
            for start in ahead:
                insert(memref.Prefetch(self._buffers[RIGHT], [start + k], "read", 2, "data"))
            return loops_carrying([Range(k, k + self._line)], carried, step)

        zeros = [emit(identity("add", ir.VectorType((self._mr, *self._row_shape), self._element)))]
        if ahead:
            return loops_carrying([Range(0, steps[0].size, self._line)], zeros, cache_line)[0]
        return loops_carrying(ranges_of(steps), zeros, step)[0]

    def _add_to_output(self, tile: Value, rows: Sequence[Positions], width: MixedIndex) -> None:
        def add(count: MixedIndex) -> None:
            for number, first in enumerate(range(0, count if isinstance(count, int) else self._nr, self._lanes)):
                lanes = Lanes(self._lanes, minimum(count - first, self._lanes))
                positions = [row[OUTPUT] + first for row in rows]
                sums = [
                    lanes.load(self._buffers[OUTPUT], position) + part(tile, [row, number])
                    for row, position in enumerate(positions)
                ]
                for position, total in zip(positions, sums, strict=True):
                    store(lanes, total, self._buffers[OUTPUT], position)

        if isinstance(width, int):
            add(width)
            return
        whole, ragged = if_else(compare("eq", width, self._nr))  # masks are slow, and only the last panel needs one
        with whole:
            add(self._nr)
        with ragged:
            add(self._columns % self._nr if isinstance(self._columns, int) else width)

"""The GEMM kernel, after Goto and van de Geijn ("Anatomy of High-Performance Matrix Multiplication", 2008).

The model. A contraction is `C[m, n] += A[m, k] * B[k, n]` in a batch, where each of m, n and k may stand for several
loops, and those of n step through C with no gap.

The *micro-kernel* keeps a tile of C, MR rows by NR columns, in vector registers. For each k it adds the outer product
of MR elements of A and NR elements of B, which is MR * NR multiply-adds for MR + NR elements loaded. *Packing* first
copies a panel of B, KC by NR, into a dense buffer, so that the micro-kernel reads it in order and from the cache,
whatever the strides of B. For a convolution that copy is im2col, a panel at a time.

    linalg.matmul ins(%A, %B) outs(%C)

    scf.parallel (%block, %j) step (MC, NR) {              // `tile_siblings`: a task for a thread
      scf.for %p step KC {                                 // `tile`
        linalg.generic ins(%A[%block, %p], %B[%p, %j]) outs(%C[%block, %j])

The op for one tile then becomes the *macro-kernel*:

        %panel = memref.alloca() : memref<KC x NR>
        linalg.generic ins(%b) outs(%panel)                // packing, which is left to linalg-vectorize
        scf.for %i step MR {
          %tile = scf.for %k = 0 to KC iter_args(%sum = 0) {                   // the micro-kernel
            vector.contract %a[%i : MR, %k], %panel[%k], %sum : vector<MR x NR>
          }
          %c[%i : MR] += %tile

If n is several loops, one of their `Blocks` may be a few panels wide. Each of those is still a task of its own.

Unlike in the paper, A is not packed: the micro-kernel broadcasts its elements one by one, from wherever they lie.

Why it is right. Tasks write disjoint blocks of C, which overlaps neither A nor B. Each element receives each of its
terms once, in the order of k, though grouped by panel: floats therefore need `reassociate`. At the edges:

- The columns that the last panel lacks are zero, and their lanes are left out when the tile is added to C.
- The rows that the last tile lacks repeat the last row. All rows of C are loaded before any is stored, so the repeats
  store the same sum again.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from math import ceil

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
    iteration_count,
    merged,
    only,
    store_lanes,
    whole_ranges,
)
from pyopt.lowering.cpu.products.blocks import Blocks
from pyopt.lowering.cpu.products.micro_kernel import lanes_of, register_tile
from pyopt.lowering.cpu.products.normal_form import LEFT, OUTPUT, RIGHT, Contraction, Groups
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
    size_of,
)
from pyopt.rewrite.emit.combining import identity
from pyopt.rewrite.emit.control import alloca_scope, if_else, if_then, loops, loops_carrying, parallel_loops
from pyopt.rewrite.emit.emitter import emitter_for
from pyopt.rewrite.emit.lanes import Lanes, read_vector
from pyopt.rewrite.emit.layout import Layout
from pyopt.rewrite.emit.structured import dims, insert_generic
from pyopt.rewrite.emit.vectors import part
from pyopt.target import Target
from pyopt.transforms.linalg.siblings import tile_siblings
from pyopt.transforms.linalg.tiling import tile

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
_PANEL = 3
"""A further position of the loops of k: the row of the panel."""


def _split_depth(depth: Sequence[Loop], most: int, lanes: int) -> tuple[list[int], int]:
    """Chooses a tile size for each loop of k, and gives their product KC. The inner loops are whole, with size 0."""
    outer, inner = list(depth), list[Loop]()
    while len(outer) > 1 and isinstance(size := outer[-1].size, int) and size <= most:
        most //= size
        inner.insert(0, outer.pop())
    if isinstance(size := outer[-1].size, int):
        panels = ceil(size / most)
        most = min(most, size, ceil(size / (panels * lanes)) * lanes)  # equal shares, in whole vectors
    return [*[1] * (len(outer) - 1), 0 if most == size else most, *[0] * len(inner)], most * count_of(inner)


def build_gemm(whole: Contraction, target: Target, panel_depth: int) -> None:
    """Replaces the op by the loops over its blocks, and the op for one block by the macro-kernel."""
    op, (batch, rows, columns, depth), lanes = whole.op, whole.groups, lanes_of(whole.element, target)
    mr, vectors = register_tile(count_of(rows), count_of(columns), whole.element, target)
    along = Blocks(columns, vectors * lanes, vectors * lanes)
    tasks = min(count_of(batch) * ceil(count_of(columns) / along.unit), _FEWEST_TASKS)
    with emitter_for(op):
        down = Blocks(rows, ceil(_ROWS_PER_PANEL * tasks // _FEWEST_TASKS / mr) * mr, mr)
    sizes, (depth_sizes, kc) = [*[1] * len(batch), *down.sizes, *along.sizes], _split_depth(depth, panel_depth, lanes)
    column = _tile_into_tasks(op, sizes, along)
    block = whole.reread(tile(op, [*[0] * len(sizes), *depth_sizes], assume_disjoint=True).op)
    with emitter_for(block.op), alloca_scope():
        _MacroKernel(block, whole.groups, down, along, (kc, vectors, lanes)).build(column)
    block.op.erase()


def _tile_into_tasks(op: linalg.Structured, sizes: Sequence[MixedIndex], columns: Blocks) -> MixedIndex:
    """Gives each panel of a block its own iteration of the parallel loop. Returns its first column within the block."""
    indices: list[MixedIndex] = []

    @contextmanager
    def nest(ranges: Sequence[Range]) -> Iterator[Sequence[MixedIndex]]:
        with parallel_loops([*ranges, Range(0, columns.largest, columns.unit)]) as made:
            indices.extend(made)
            yield made[:-1]

    tile_siblings({op: range(len(sizes))}, sizes, nest)
    return indices[-1]


class _MacroKernel:
    def __init__(
        self, block: Contraction, whole: Groups, rows: Blocks, columns: Blocks, panel_shape: tuple[int, int, int]
    ) -> None:
        self._block, self._whole, self._rows, self._columns = block, whole, rows, columns
        self._element, (self._left, self._right), self._buffers = block.element, block.factors, block.flat_buffers()
        self._kc, vectors, self._lanes = panel_shape
        self._mr, self._nr, self._row_shape = rows.unit, columns.unit, (vectors, self._lanes)
        self._line = _CACHE_LINE // element_bytes(self._buffers[RIGHT].type)
        """In elements of the right factor."""

    def build(self, column: MixedIndex) -> None:
        """Computes the panel of the block that starts at `column`. The last block may have no such panel."""
        start, (_, rows, columns, depth) = self._block.start, self._block.groups
        depth = [Loop(loop.size, (*loop.strides, count_of(depth[at + 1 :]))) for at, loop in enumerate(depth)]
        steps = merged(only(depth, LEFT, _PANEL))
        panel = emit(memref.Alloca([], ir.MemRefType((self._kc, *self._row_shape), self._element), alignment=64))
        with if_then(compare("ult", column, iteration_count(columns))) if isinstance(column, Value) else nullcontext():
            width = self._columns.width(columns, column)
            self._pack(panel, depth, column, width)
            with loops([self._rows.tiles(rows)]) as (row,):
                positions = self._rows.positions((start[LEFT], 0, start[OUTPUT] + column), rows, row)
                self._prefetch_output(positions, width)
                ahead = self._columns_ahead(start[RIGHT], row)
                self._add_to_output(self._micro_kernel(panel, positions, steps, ahead), positions, width)

    def _pack(self, panel: Value, depth: Sequence[Loop], column: MixedIndex, width: MixedIndex) -> None:
        """Fills the panel, with one copy for each run of its columns that lies within the innermost loop of n."""
        start, (*outer, inner) = self._block.start[RIGHT], merged(only(self._block.groups.columns, RIGHT))

        def copy_run(source: MixedIndex, target: MixedIndex, length: MixedIndex) -> None:
            sizes = [*(loop.size for loop in depth), length]
            old = Layout(source, sizes, [*(loop.strides[RIGHT] for loop in depth), *inner.strides])
            new = Layout(target, sizes, [*(loop.strides[_PANEL] * self._nr for loop in depth), 1])
            ins, outs = ([(view, dims(len(sizes)))] for view in (old.view(self._buffers[RIGHT]), new.view(panel)))
            insert_generic(lambda element, _: self._right.convert(element), ins, outs)

        if width != self._nr:
            padding = Layout(width, [self._kc, self._nr - width], [self._nr, 1])
            insert(linalg.Fill([constant(0, self._element)], [padding.view(panel)]))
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
        if count_of(self._whole.rows + self._whole.columns) > LARGEST_CACHED:
            last = width - 1
            for row in rows:
                for position in (row[OUTPUT], row[OUTPUT] + last):
                    insert(memref.Prefetch(self._buffers[OUTPUT], [as_value(position)], "read", 3, "data"))

    def _columns_ahead(self, start: MixedIndex, row: MixedIndex) -> list[MixedIndex]:
        """Chooses the columns of the next panel that the tile at `row` prefetches, so that packing need not wait.

        That is for a large right factor that is contiguous along k, as the weights of a network are.
        """
        _, rows, columns, depth = self._whole
        pitch = columns[0].strides[RIGHT]
        is_simple = len(columns) == len(depth) == depth[0].strides[RIGHT] == 1 and isinstance(pitch, int) and pitch > 0
        whole_lines = divides(self._line, self._kc) and divides(self._line, depth[0].size)
        if not (is_simple and whole_lines and count_of(columns + depth) > LARGEST_CACHED):
            return []
        tiles = ceil(count_of(rows) / self._mr)
        share = min(ceil(self._nr / tiles), _MOST_PREFETCHES)
        first = self._nr + minimum(quotient(row, self._mr) * share, self._nr - share)
        last = size_of(self._buffers[RIGHT], 0) - self._kc
        return [minimum(start + (first + at) * pitch, last) for at in range(share)]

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
        return loops_carrying(whole_ranges(steps), zeros, step)[0]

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
                    store_lanes(lanes, total, self._buffers[OUTPUT], position)

        *usual, last = [self._nr, width] if self._columns.widths is None else self._columns.widths
        with ExitStack() as otherwise:  # masks are slow, so each width that is known gets code of its own
            for count in usual:
                matching, other = if_else(compare("eq", width, count))
                with matching:
                    add(count)
                otherwise.enter_context(other)
            add(last)

"""A product with a few rows, whose factors are both contiguous along k, as a register tile of dot products.

The lanes run along k, so nothing is packed, and the right factor is read once, in order.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from math import ceil

from pyopt import ir
from pyopt.dialects import memref, vector
from pyopt.dialects.llvm.layout import element_bytes
from pyopt.ir import MixedIndex, Value
from pyopt.lowering.cpu.nest import Positions, advance, count_of, ranges_of, trip_count
from pyopt.lowering.cpu.products.gemm import LEFT, OUTPUT, RIGHT, Contraction
from pyopt.lowering.cpu.products.micro_kernel import tile_positions
from pyopt.rewrite.emit import Range, as_values, divides, emit, insert, loops, loops_carrying, parallel_loops, quotient
from pyopt.rewrite.emit.combining import identity
from pyopt.rewrite.emit.lanes import Lanes
from pyopt.target import Target

_MOST_ROWS, _MOST_COLUMNS = 4, 4


def build_dots(contraction: Contraction, target: Target) -> None:
    batch, rows, columns, _ = contraction.groups
    fused = target.has_fma and isinstance(contraction.element, ir.FloatType)
    tiles = ceil(count_of(rows) / _MOST_ROWS)
    height = ceil(count_of(rows) / tiles)
    across = min((target.vector_registers - (1 if fused else 2)) // (height + 1), _MOST_COLUMNS)
    m, n = trip_count(rows), trip_count(columns)
    with parallel_loops([*ranges_of(batch), Range(0, n, across)]) as (*indices, column):
        start = advance(contraction.start, batch, indices)
        rights = tile_positions(start, columns, n, column, across)
        with loops([Range(0, m, height)]) as (row,):
            lefts = tile_positions((start[LEFT], 0, 0), rows, m, row, height)
            _add_dots(contraction, lefts, rights, target.vector_bytes // element_bytes(contraction.element), fused)


def _add_dots(
    contraction: Contraction, lefts: Sequence[Positions], rights: Sequence[Positions], width: int, fused: bool
) -> None:
    """Adds the dot product of each row with each column to the output."""
    left, right, element, buffers, _, (*_, (depth,)) = contraction

    def step(count: MixedIndex, k: MixedIndex, sums: Sequence[Value]) -> list[Value]:
        lanes = Lanes(width, count)  # those that are not in use load zeros, which add nothing
        columns = [right.convert(lanes.load(buffers[RIGHT], at[RIGHT] + k)) for at in rights]
        olds, news = iter(sums), []
        for at in lefts:
            row = left.convert(lanes.load(buffers[LEFT], at[LEFT] + k))
            for column in columns:
                news.append(emit(vector.FMA(row, column, next(olds))) if fused else next(olds) + row * column)
        return news

    end = quotient(depth.size, width) * width
    zeros = [emit(identity("add", ir.VectorType((width,), element)))] * len(lefts) * len(rights)
    sums = loops_carrying([Range(0, end, width)], zeros, lambda indices, olds: step(width, indices[0], olds))
    if not divides(width, depth.size):
        sums = step(depth.size - end, end, sums)

    # All are loaded before any is stored, since a ragged tile has some positions twice.
    positions = as_values(a[OUTPUT] + b[OUTPUT] for a, b in product(lefts, rights))
    olds = [emit(memref.Load(buffers[OUTPUT], [position])) for position in positions]
    flags = frozenset(["reassoc"] if isinstance(element, ir.FloatType) else [])
    for position, old, lanes in zip(positions, olds, sums, strict=True):
        insert(memref.Store(emit(vector.Reduction("add", lanes, old, fastmath=flags)), buffers[OUTPUT], [position]))

"""A product with a few rows, whose factors are both contiguous along k, as a register tile of dot products.

The lanes run along k, so nothing is packed, and the right factor is read once, in order.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from math import ceil

from pyopt import ir
from pyopt.dialects import memref, vector
from pyopt.ir import MixedIndex, Value
from pyopt.lowering.cpu.nest import Positions, count_of
from pyopt.lowering.cpu.products.blocks import Blocks
from pyopt.lowering.cpu.products.micro_kernel import fuses, lanes_of, multiply_add
from pyopt.lowering.cpu.products.normal_form import LEFT, OUTPUT, RIGHT, Contraction
from pyopt.rewrite.emit import Range, as_values, divides, emit, insert, loops, loops_carrying, quotient
from pyopt.rewrite.emit.combining import identity
from pyopt.rewrite.emit.emitter import emitter_for
from pyopt.rewrite.emit.lanes import Lanes
from pyopt.target import Target
from pyopt.transforms.linalg.siblings import tile_siblings

_MOST_ROWS, _MOST_COLUMNS = 4, 4


def build_dots(contraction: Contraction, target: Target) -> None:
    """Replaces the op by a parallel loop over a few columns at a time."""
    batch, rows, columns, _ = contraction.groups
    height = ceil(count_of(rows) / ceil(count_of(rows) / _MOST_ROWS))
    spare = 1 if fuses(contraction.element, target) else 2
    across = min((target.vector_registers - spare) // (height + 1), _MOST_COLUMNS)
    down, along = Blocks(rows, height * count_of(rows), height), Blocks(columns, across, across)
    sizes = [*[1] * len(batch), *down.sizes, *along.sizes]
    tile_siblings({contraction.op: range(len(sizes))}, sizes)
    task = contraction.reread(contraction.op)
    _, rows, columns, _ = task.groups
    with emitter_for(task.op):
        buffers = task.flat_buffers()
        with loops([along.tiles(columns)]) as (column,):
            rights = along.positions(task.start, columns, column)
            with loops([down.tiles(rows)]) as (row,):
                _add_dots(task, buffers, down.positions((task.start[LEFT], 0, 0), rows, row), rights, target)
    task.op.erase()


def _add_dots(
    task: Contraction, buffers: Sequence[Value], lefts: Sequence[Positions], rights: Sequence[Positions], target: Target
) -> None:
    """Adds the dot product of each row with each column to the output."""
    (left, right), element, (depth,) = task.factors, task.element, task.groups.depth
    width = lanes_of(element, target)

    def step(count: MixedIndex, k: MixedIndex, sums: Sequence[Value]) -> list[Value]:
        lanes = Lanes(width, count)  # those that are not in use load zeros, which add nothing
        columns = [right.convert(lanes.load(buffers[RIGHT], at[RIGHT] + k)) for at in rights]
        olds, news = iter(sums), []
        for at in lefts:
            row = left.convert(lanes.load(buffers[LEFT], at[LEFT] + k))
            news += [multiply_add(row, column, next(olds), target) for column in columns]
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

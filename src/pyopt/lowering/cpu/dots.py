"""A product with a few rows, whose factors are both contiguous along the depth, as a tile of dot products.

The lanes run along the depth, so nothing is packed, and the right factor is read once, in order.
"""

from __future__ import annotations

from collections.abc import Sequence

from pyopt import ir
from pyopt.dialects import memref, vector
from pyopt.ir import MixedIndex, Value
from pyopt.lowering.cpu.gemm import LEFT, OUTPUT, RIGHT, Contraction, tile_positions
from pyopt.lowering.cpu.nest import advance, count_of
from pyopt.rewrite.emit.combining import combine, identity
from pyopt.rewrite.emit.counting import divides, product, quotient, subtract
from pyopt.rewrite.emit.emitter import Emitter
from pyopt.rewrite.emit.lanes import Lanes
from pyopt.rewrite.emit.layout import element_bytes
from pyopt.rewrite.emit.nests import Range, enter_loops, enter_parallel, for_nest
from pyopt.target import Target
from pyopt.transforms.linalg.payloads import Factor

_MOST_ROWS, _MOST_COLUMNS = 4, 4


def build_dots(emitter: Emitter, contraction: Contraction, target: Target) -> None:
    left, right, element, buffers, start, (rest, rows, columns, (depth,)) = contraction
    width = target.vector_bytes // element_bytes(element)
    fused = target.has_fma and isinstance(element, ir.FloatType)
    height = -(-count_of(rows) // -(-count_of(rows) // _MOST_ROWS))
    across = min((target.vector_registers - 2 + fused) // (height + 1), _MOST_COLUMNS)
    all_rows, all_columns = (product(emitter, [loop.size for loop in loops]) for loops in (rows, columns))

    tasks = [*(Range(0, loop.size) for loop in rest), Range(0, all_columns, across)]
    emitter, (*counters, column) = enter_parallel(emitter, tasks)
    start = advance(emitter, start, rest, counters)
    rights = tile_positions(emitter, start, columns, all_columns, column, across)
    emitter, (row,) = enter_loops(emitter, [Range(0, all_rows, height)])
    lefts = tile_positions(emitter, (start[LEFT], 0, 0), rows, all_rows, row, height)

    def step(lanes: Lanes, term: MixedIndex, sums: Sequence[Value]) -> list[Value]:
        def load(factor: Factor, operand: int, first: MixedIndex) -> Value:
            # Lanes that are not in use load zeros, which add nothing.
            return factor.convert_lanes(lanes, lanes.load(buffers[operand], lanes.emitter.add(first, term)))

        parts, olds, news = [load(right, RIGHT, at[RIGHT]) for at in rights], iter(sums), []
        for at in lefts:
            own = load(left, LEFT, at[LEFT])
            news += [_multiply_add(lanes.emitter, own, part, next(olds), fused=fused) for part in parts]
        return news

    end = emitter.multiply(quotient(emitter, depth.size, width), width)
    zeros = [emitter.emit(identity("add", ir.VectorType((width,), element)))] * height * across
    sums = for_nest(
        emitter, [Range(0, end, width)], zeros, lambda inside, at, olds: step(Lanes(inside, width, width), at[0], olds)
    )
    if not divides(width, depth.size):
        sums = step(Lanes(emitter, width, subtract(emitter, depth.size, end)), end, sums)

    # All are loaded before any is stored, since a ragged tile has some places twice.
    places = emitter.values(emitter.add(a[OUTPUT], b[OUTPUT]) for a in lefts for b in rights)
    olds = [emitter.emit(memref.Load(buffers[OUTPUT], [place])) for place in places]
    flags = frozenset(["reassoc"] * isinstance(element, ir.FloatType))
    for place, old, lanes in zip(places, olds, sums, strict=True):
        total = emitter.emit(vector.Reduction("add", lanes, old, fastmath=flags))
        emitter.insert(memref.Store(total, buffers[OUTPUT], [place]))


def _multiply_add(emitter: Emitter, a: Value, b: Value, total: Value, *, fused: bool) -> Value:
    if fused:
        return emitter.emit(vector.FMA(a, b, total))
    return combine(emitter, "add", total, combine(emitter, "mul", a, b))

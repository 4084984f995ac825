"""Runs every contraction, convolutions included, on one kernel that keeps a tile of the output in registers.

The loops fall into four groups: rows, which move only the left factor and the output; columns, which move only the
right factor and are contiguous in the output; the depth, which is summed over; and the rest. A panel of the right
factor, a few vectors wide, is packed on the stack, and all rows pass over it. For a convolution, that packing is
im2col.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from math import prod
from typing import NamedTuple

from pyopt import ir
from pyopt.dialects import arith, linalg, memref, vector
from pyopt.ir import MixedIndex, Op, Value
from pyopt.lowering.cpu import counting
from pyopt.lowering.cpu.counting import delinearize, divides, enter_loops, minimum, product, subtract, tile_size
from pyopt.lowering.cpu.lanes import Lanes
from pyopt.lowering.cpu.nest import (
    Layout,
    Loop,
    Nest,
    Positions,
    advance,
    element_bytes,
    estimate,
    kept_loops,
    merged,
    only,
)
from pyopt.lowering.cpu.overlap import rewrite_free_ops
from pyopt.lowering.emitter import Emitter
from pyopt.lowering.nests import Range, for_nest
from pyopt.lowering.vector.combining import combine, identity
from pyopt.target import Target

_PRODUCTS: dict[ir.Type, tuple[type[Op], type[Op]]] = {
    **dict.fromkeys([ir.F32, ir.F64], (arith.AddF, arith.MulF)),
    **dict.fromkeys([ir.I32, ir.I64], (arith.AddI, arith.MulI)),
}
_SMALLEST_SIDE = 4
"""With fewer rows, columns or terms, packing costs more than it saves."""
_MOST_ROWS = 8
"""Each row of a tile takes a general register, and in the worst case a way of the same cache set."""
_ROWS_PER_PANEL = 1024
"""After so many, the panel is packed anew. That bounds the output in the cache, and makes tasks for threads."""
_LEFT, _RIGHT, _OUTPUT = range(3)


class _Factor(NamedTuple):
    """An element of an operand, after some casts."""

    operand: int
    casts: Sequence[Op]

    def convert(self, builder: ir.Builder, element: Value) -> Value:
        for cast in self.casts:
            element = builder.emit(cast.clone({cast.operands[0]: element}))
        return element


def _factors_of(op: linalg.Structured) -> list[_Factor] | None:
    """The two, if the payload adds their product to the only output."""
    total, old = op.yielded[0], op.payload.arguments[-1]
    if len(op.outputs) != 1 or total.type not in _PRODUCTS:
        return None
    add, multiply = _PRODUCTS[total.type]
    if not isinstance(total.op, add) or total.op.operands.count(old) != 1:
        return None
    (term,) = (operand for operand in total.op.operands if operand is not old)
    if not isinstance(term.op, multiply):
        return None
    factors = []
    for value in term.op.operands:
        casts: list[Op] = []
        while isinstance(value.op, arith.Cast):
            casts.insert(0, value.op)
            value = value.op.source
        if value not in op.payload.arguments[:-1] or not isinstance(op.operand_types[value.index], ir.MemRefType):
            return None
        factors.append(_Factor(value.index, casts))
    return factors


def is_matrix_product(op: linalg.Structured) -> bool:
    """Whether a regular op is a contraction that uses each element of both factors several times."""
    factors, sizes = _factors_of(op), op.loop_ranges
    if factors is None or len(kept := kept_loops(op)) == op.num_loops:
        return False
    used = [{loop for result in op.indexing_maps[each.operand].results for loop in result.dims} for each in factors]
    return all(prod(estimate(sizes[loop]) for loop in kept if loop not in own) >= _SMALLEST_SIDE for own in used)


def tile_contractions(root: Op, target: Target, *, panel_depth: int, reassociate: bool, assume_disjoint: bool) -> None:
    if panel_depth < 1:
        raise ir.Error(f"the depth of a panel must be at least 1, not {panel_depth}")
    rewrite_free_ops(root, partial(_tile, target, panel_depth, reassociate), assume_disjoint)


def _tile(target: Target, panel_depth: int, reassociate: bool, op: linalg.Structured, emitter: Emitter) -> bool:
    factors = _factors_of(op)
    if factors is None or (isinstance(op.yielded[0].type, ir.FloatType) and not reassociate):
        return False
    nest = Nest(emitter, op)
    for left, right in (factors, factors[::-1]):
        groups = _group(nest, left.operand, right.operand)
        if all(_count(loops) >= _SMALLEST_SIDE for loops in (groups.rows, groups.columns, groups.depth)):
            _Kernel(emitter, nest, left, right, groups, target, panel_depth).build(emitter)
            return True
    return False


class _Groups(NamedTuple):
    """The positions of these loops are those in the left factor, the right factor and the output."""

    rest: list[Loop]
    rows: list[Loop]
    columns: list[Loop]
    depth: list[Loop]


def _group(nest: Nest, left: int, right: int) -> _Groups:
    operands = left, right, len(nest.op.inputs)
    groups = _Groups([], [], [], only(nest.reductions, *operands))
    contiguous: int | None = 1
    for loop in reversed(only(nest.parallel, *operands)):
        if loop.strides[_LEFT] == 0 and loop.strides[_OUTPUT] == contiguous:
            groups.columns.insert(0, loop)
            contiguous = ir.static_product([contiguous, *ir.static_part([loop.size])])
        else:
            (groups.rows if loop.strides[_RIGHT] == 0 else groups.rest).insert(0, loop)
    return groups


def _count(loops: Sequence[Loop]) -> int:
    return prod(estimate(loop.size) for loop in loops)


def _register_tile(rows: int, columns: int, lanes: int, registers: int) -> tuple[int, int]:
    """The rows and the vectors across for which all tiles, the padded ones too, take the fewest cycles."""

    def cycles(tile: tuple[int, int]) -> float:
        height, vectors = tile
        loads, products, latency = height + vectors, height * vectors, 8
        return -(-rows // height) * -(-columns // (vectors * lanes)) * (max(products, loads, latency) + loads / 2)

    tiles = [(height, vectors) for vectors in range(4, 0, -1) for height in range(_MOST_ROWS, 0, -1)]
    return min((tile for tile in tiles if (tile[0] + 1) * tile[1] < registers), key=cycles)


class _Kernel:
    def __init__(
        self,
        emitter: Emitter,
        nest: Nest,
        left: _Factor,
        right: _Factor,
        groups: _Groups,
        target: Target,
        panel_depth: int,
    ) -> None:
        operands = left.operand, right.operand, len(nest.op.inputs)
        self._left, self._right, self._groups = left, right, groups
        self._buffers = [nest.buffers[operand] for operand in operands]
        self._start = tuple([nest.start[operand] for operand in operands])
        self._element = nest.op.yielded[0].type
        self._rows = product(emitter, [loop.size for loop in groups.rows])
        self._columns = product(emitter, [loop.size for loop in groups.columns])
        self._lanes = target.vector_bytes // element_bytes(self._element)
        self._height, vectors = _register_tile(
            _count(groups.rows), _count(groups.columns), self._lanes, target.vector_registers
        )
        self._width = vectors * self._lanes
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
        rest, block = self._groups.rest, _ROWS_PER_PANEL + -_ROWS_PER_PANEL % self._height
        tasks = [
            *(Range(0, loop.size) for loop in rest),
            Range(0, self._rows, block),
            Range(0, self._columns, self._width),
        ]
        emitter, (*counters, first_row, column) = counting.enter_parallel(emitter, tasks)
        emitter = counting.enter_scope(emitter)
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
        pitches = [self._width * _count(depth[at + 1 :]) for at in range(len(depth))]
        self._pack(emitter, panel, start[_RIGHT], depth, pitches, column, width)

        steps = merged(
            emitter, [Loop(loop.size, (loop.strides[_LEFT], pitch)) for loop, pitch in zip(depth, pitches, strict=True)]
        )
        start = start[_LEFT], 0, emitter.add(start[_OUTPUT], column)
        emitter, (row,) = enter_loops(emitter, [Range(first_row, last_row, self._height)])
        rows = self._row_positions(emitter, start, row)
        self._add_to_output(emitter, self._multiply(emitter, panel, rows, steps), rows, width)

    def _new_panel(self, emitter: Emitter, width: MixedIndex) -> Value:
        """Its columns from `width` on are zero."""
        depth = self._step * _count(self._inner)
        panel = emitter.emit(memref.Alloca([], ir.MemRefType((depth * self._width,), self._element), alignment=64))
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
        *outer, inner = merged(emitter, only(self._groups.columns, _RIGHT))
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
        strides = [*(loop.strides[_RIGHT] for loop in depth), *inner.strides]
        source = Layout(start, sizes, strides).view(emitter, self._buffers[_RIGHT])
        target = Layout(place, sizes, [*pitches, 1]).view(emitter, panel)
        copy = linalg.Generic([source], [target], [ir.AffineMap.identity(len(sizes))] * 2, ["parallel"] * len(sizes))
        inside = emitter.at(emitter.insert(copy).payload)
        inside.insert(linalg.Yield([self._right.convert(inside, copy.payload.arguments[0])]))

    def _row_positions(self, emitter: Emitter, start: Positions, first: MixedIndex) -> list[Positions]:
        """A tile that reaches past the last row repeats that row, and so stores the same numbers more than once."""
        loops, rows = self._groups.rows, [emitter.add(first, row) for row in range(self._height)]
        if not divides(self._height, self._rows):
            last = subtract(emitter, self._rows, 1)
            rows = [minimum(emitter, row, last) for row in rows]
        return [
            advance(emitter, start, loops, delinearize(emitter, row, [loop.size for loop in loops])) for row in rows
        ]

    def _multiply(
        self, emitter: Emitter, panel: Value, rows: Sequence[Positions], steps: Sequence[Loop]
    ) -> Sequence[Value]:
        """The tile, in strips one register wide: each is a sum of outer products of the left factor and the panel."""
        strips = range(0, self._width, self._lanes)

        def step(inside: Emitter, counters: Sequence[Value], carried: Sequence[Value]) -> list[Value]:
            left, right = advance(inside, (0, 0), steps, counters)
            places = inside.values(inside.add(row[_LEFT], left) for row in rows)
            elements = [
                self._left.convert(inside, inside.emit(memref.Load(self._buffers[_LEFT], [at]))) for at in places
            ]
            column = inside.emit(vector.FromElements(elements, ir.VectorType((self._height,), self._element)))
            lanes = Lanes(inside, self._lanes, self._lanes)
            parts = [lanes.load(panel, inside.add(right, strip)) for strip in strips]
            return [inside.emit(vector.OuterProduct(column, *pair)) for pair in zip(parts, carried, strict=True)]

        zero = emitter.emit(identity("add", ir.VectorType((self._height, self._lanes), self._element)))
        return for_nest(emitter, [Range(0, loop.size) for loop in steps], [zero] * len(strips), step)

    def _add_to_output(
        self, emitter: Emitter, tile: Sequence[Value], rows: Sequence[Positions], width: MixedIndex
    ) -> None:
        cases = [(emitter, width)]
        if isinstance(width, Value):  # masks are slow on some processors, and only the last panel needs one
            whole, ragged = counting.enter_branches(emitter, emitter.compare("eq", width, self._width))
            cases = [(whole, self._width), (ragged, width)]
        output = self._buffers[_OUTPUT]
        for inside, count in cases:
            for strip, products in zip(range(0, self._width, self._lanes), tile, strict=True):
                lanes = Lanes(inside, self._lanes, minimum(inside, subtract(inside, count, strip), self._lanes))
                places = [inside.add(row[_OUTPUT], strip) for row in rows]
                sums = [
                    combine(inside, "add", lanes.load(output, place), inside.emit(vector.Extract(products, [row])))
                    for row, place in enumerate(places)
                ]
                for place, total in zip(places, sums, strict=True):
                    lanes.store(total, output, place)

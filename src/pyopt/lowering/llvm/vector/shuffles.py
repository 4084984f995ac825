"""Lowers the ops that only move lanes about. Each says where a lane of its result comes from; shuffles do the rest."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import cache
from typing import TypeAlias

from pyopt import ir
from pyopt.dialects import llvm, vector
from pyopt.dialects.vector.attributes import shape_of
from pyopt.ir import Value
from pyopt.lowering.llvm.driver import LLVM_PATTERNS
from pyopt.lowering.llvm.elementwise import row_type
from pyopt.lowering.llvm.emitter import create, tentative
from pyopt.lowering.llvm.rewriter import LLVMRewriter
from pyopt.lowering.llvm.vector.rows import lane_count, replace_with_rows, row_positions, rows_of, shuffle, splat
from pyopt.rewrite.emit import emit
from pyopt.rewrite.emit.vectors import assembled, part, positions

_Index: TypeAlias = tuple[int, ...]
_Lane: TypeAlias = tuple[Value, int] | None
"""A row and a lane of it; None is poison."""


@LLVM_PATTERNS.on(vector.Broadcast)
def _broadcast(op: vector.Broadcast, rewriter: LLVMRewriter) -> bool:
    type, sizes = op.vector.type, shape_of(op.source.type)
    if not isinstance(op.source.type, ir.VectorType):
        row = splat(_reloaded(rewriter, rewriter.converted(op.source)), lane_count(type))
        return replace_with_rows(rewriter, op, [row] * len(row_positions(type)))
    source = _lanes(rewriter, op.source)
    return _gather(rewriter, op, lambda at: source[tuple(map(operator.mod, at[type.rank - len(sizes) :], sizes))])


def _reloaded(rewriter: LLVMRewriter, scalar: Value) -> Value:
    """A lane of a row that this block has loaded is loaded again beside it, which LLVM folds into a broadcast."""
    extraction = scalar.op
    if not (isinstance(extraction, llvm.ExtractElement) and isinstance(load := extraction.vector.op, llvm.Load)):
        return scalar
    lane, size = rewriter.index(extraction.position), llvm.size_of(scalar.type)
    is_plain = load.parent is rewriter.block and not (load.volatile or load.nontemporal)
    is_addressable = llvm.bit_width(scalar.type) == 8 * size and lane in range(lane_count(load.result.type))
    if not (is_plain and is_addressable):
        return scalar
    beside = rewriter.at(load.block, load.next)
    address = beside.advance(load.address, lane, scalar.type)
    return beside.tentative(create(llvm.Load, [address], scalar.type, alignment=min(load.alignment or size, size)))


@LLVM_PATTERNS.on(vector.ShapeCast)
def _shape_cast(op: vector.ShapeCast, rewriter: LLVMRewriter) -> bool:
    lanes = dict(zip(positions(op.result.type.static_shape), _lanes(rewriter, op.source).values(), strict=True))
    return _gather(rewriter, op, lanes.__getitem__)


@LLVM_PATTERNS.on(vector.Transpose)
def _transpose(op: vector.Transpose, rewriter: LLVMRewriter) -> bool:
    order = op.permutation
    lanes = {tuple([at[dim] for dim in order]): lane for at, lane in _lanes(rewriter, op.vector).items()}
    return _gather(rewriter, op, lanes.__getitem__)


@LLVM_PATTERNS.on(vector.ExtractStridedSlice)
def _extract_strided_slice(op: vector.ExtractStridedSlice, rewriter: LLVMRewriter) -> bool:
    source, offsets = _lanes(rewriter, op.source), op.offsets + (0,) * op.source.type.rank
    return _gather(rewriter, op, lambda at: source[tuple(map(operator.add, at, offsets))])


@LLVM_PATTERNS.on(vector.InsertStridedSlice)
def _insert_strided_slice(op: vector.InsertStridedSlice, rewriter: LLVMRewriter) -> bool:
    lanes, offsets = _lanes(rewriter, op.dest), op.offsets
    for at, lane in _lanes(rewriter, op.value_to_store).items():
        lanes[tuple(map(operator.add, (0,) * (len(offsets) - len(at)) + at, offsets))] = lane
    return _gather(rewriter, op, lanes.__getitem__)


@LLVM_PATTERNS.on(vector.Shuffle)
def _shuffle(op: vector.Shuffle, rewriter: LLVMRewriter) -> bool:
    if op.v1.type is op.v2.type and op.v1.type.rank == 1:
        return rewriter.replace(op, shuffle(rewriter.converted(op.v1), rewriter.converted(op.v2), op.mask))
    lanes: dict[_Index, _Lane] = {}
    for source, start in (op.v1, 0), (op.v2, (op.v1.type.static_shape or (1,))[0]):
        lanes |= {(start + sum(at[:1]), *at[1:]): lane for at, lane in _lanes(rewriter, source).items()}
    picks = op.mask
    return _gather(rewriter, op, lambda at: lanes.get((picks[at[0]], *at[1:])))


@LLVM_PATTERNS.on(vector.Interleave)
def _interleave(op: vector.Interleave, rewriter: LLVMRewriter) -> bool:
    count = lane_count(op.lhs.type)
    picks = [lane + start for lane in range(count) for start in (0, count)]
    pairs = zip(rows_of(rewriter, op.lhs), rows_of(rewriter, op.rhs), strict=True)
    return replace_with_rows(rewriter, op, [shuffle(*pair, picks) for pair in pairs])


@LLVM_PATTERNS.on(vector.Deinterleave)
def _deinterleave(op: vector.Deinterleave, rewriter: LLVMRewriter) -> bool:
    type = op.source.type
    lanes = range(type.static_shape[-1])
    rows = {at: part(op.source, at) for at in positions(type.static_shape[:-1])}
    halves = [[(at, emit(vector.Shuffle(row, row, lanes[first::2]))) for at, row in rows.items()] for first in (0, 1)]
    return rewriter.replace(op, [assembled(op.even.type, half) for half in halves])


@LLVM_PATTERNS.on(vector.Bitcast)
def _bitcast(op: vector.Bitcast, rewriter: LLVMRewriter) -> bool:
    type, rows = row_type(rewriter, op.result), rows_of(rewriter, op.source)
    return replace_with_rows(rewriter, op, [row if row.type is type else emit(llvm.Bitcast(row, type)) for row in rows])


def _lanes(rewriter: LLVMRewriter, source: Value) -> dict[_Index, _Lane]:
    """Where each element of an operand is."""
    lanes = [(row, lane) for row in rows_of(rewriter, source) for lane in range(lane_count(source.type))]
    return dict(zip(positions(shape_of(source.type)), lanes, strict=True))


def _gather(rewriter: LLVMRewriter, op: ir.Op, origin: Callable[[_Index], _Lane]) -> bool:
    """Replace `op` with the vector that has the lane `origin(index)` at each index."""

    def widened(row: Value, width: int) -> Value:
        own = lane_count(row.type)
        return shuffle(row, row, [*range(own), *[vector.POISON_INDEX] * (width - own)])

    @cache
    def halves(rows: tuple[Value, ...]) -> tuple[Value, Value, dict[Value, int]]:
        """Two vectors of one type that hold all these rows, and the lane at which each row starts."""
        middle = (len(rows) + 1) // 2
        (first, starts), (second, later) = joined(rows[:middle]), joined(rows[middle:] or rows)
        width = max(lane_count(first.type), lane_count(second.type))
        starts = {row: width + start for row, start in later.items()} | starts
        return widened(first, width), widened(second, width), starts

    @cache
    def joined(rows: tuple[Value, ...]) -> tuple[Value, dict[Value, int]]:
        if len(rows) == 1:
            return rows[0], {rows[0]: 0}
        first, second, starts = halves(rows)
        return shuffle(first, second, range(2 * lane_count(first.type))), starts

    @cache
    def row_of(lanes: tuple[_Lane, ...]) -> Value:
        sources = tuple({lane[0]: None for lane in lanes if lane})
        if not sources:
            return tentative(llvm.Poison(row_type(rewriter, op.results[0])))
        first, second, starts = halves(sources)
        return shuffle(first, second, [starts[lane[0]] + lane[1] if lane else vector.POISON_INDEX for lane in lanes])

    (type,) = op.result_types
    lanes, width = tuple(map(origin, positions(shape_of(type)))), lane_count(type)
    return replace_with_rows(rewriter, op, [row_of(lanes[at : at + width]) for at in range(0, len(lanes), width)])

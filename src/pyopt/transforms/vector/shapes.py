"""Spells out the ops that only lay a vector out anew, in extractions, insertions and shuffles."""

from __future__ import annotations

from functools import cache
from math import gcd, prod
from typing import Any

from pyopt import ir
from pyopt.dialects import arith, ub, vector
from pyopt.dialects.vector.attributes import shape_of
from pyopt.ir import Value
from pyopt.rewrite import Patterns, Rewriter
from pyopt.rewrite.emit import compare, constant, emit
from pyopt.rewrite.emit.vectors import assembled, part, positions, spread

TRANSPOSE_PATTERNS, SHUFFLED_TRANSPOSE_PATTERNS = Patterns(), Patterns()
SHAPE_CAST_PATTERNS, BROADCAST_PATTERNS, MASK_PATTERNS = Patterns(), Patterns(), Patterns()


@TRANSPOSE_PATTERNS.on(vector.Transpose)
def _transpose_by_parts(op: vector.Transpose, rewriter: Rewriter) -> bool:
    """The last dimensions that stay in place move together."""
    order = list(op.permutation)
    while order and order[-1] == len(order) - 1:
        order.pop()
    places = positions(op.vector.type.static_shape[: len(order)])
    parts = [([at[dim] for dim in order], part(op.vector, at)) for at in places]
    return rewriter.replace(op, assembled(op.result.type, parts))


@SHUFFLED_TRANSPOSE_PATTERNS.on(vector.Transpose)
def _transpose_by_shuffle(op: vector.Transpose, rewriter: Rewriter) -> bool:
    shape = op.vector.type.static_shape
    strides = [prod(shape[dim + 1 :]) for dim in op.permutation]
    lanes = [sum(map(prod, zip(at, strides, strict=True))) for at in positions(op.result.type.static_shape)]
    flat = emit(vector.ShapeCast(op.vector, op.vector.type.replace(shape=(len(lanes),))))
    return rewriter.replace(op, vector.ShapeCast(emit(vector.Shuffle(flat, flat, lanes)), op.result.type))


@SHAPE_CAST_PATTERNS.on(vector.ShapeCast)
def _shape_cast_by_pieces(op: vector.ShapeCast, rewriter: Rewriter) -> bool:
    """The pieces are the longest runs that lie within a row on both sides."""
    old, new = op.source.type.static_shape, op.result.type.static_shape
    if not old or not new:
        return rewriter.replace(op, spread(emit(vector.Extract(op.source, [0] * len(old))), op.result.type))
    length, pieces = gcd(old[-1], new[-1]), list[Value]()
    for row in (part(op.source, at) for at in positions(old[:-1])):
        starts = range(0, old[-1], length)
        pieces += [emit(vector.ExtractStridedSlice(row, [at], [length], [1])) for at in starts] if starts[1:] else [row]
    waiting, rows = iter(pieces), []
    for at in positions(new[:-1]):
        row = emit(ub.Poison(result=op.result.type.replace(shape=new[-1:])))
        for start in range(0, new[-1], length):
            row = emit(vector.InsertStridedSlice(next(waiting), row, [start], [1]))
        rows.append((at, row))
    return rewriter.replace(op, assembled(op.result.type, rows))


@BROADCAST_PATTERNS.on(vector.Broadcast)
def _broadcast_by_rows(op: vector.Broadcast, rewriter: Rewriter) -> bool:
    """Only a scalar is still broadcast, and only to one row."""
    type, own = op.results[0].type, shape_of(op.source.type)
    *outer, width = shape_of(type) or (1,)
    if not outer and not isinstance(op.source.type, ir.VectorType):
        return rewriter.fail("it makes one row of a scalar")

    @cache
    def row(at: tuple[int, ...]) -> Value:
        source: Value[Any] = op.source
        if own[-1:] != (width,) and isinstance(source.type, ir.VectorType):
            return spread(emit(vector.Extract(source, [*at, 0][: len(own)])), row_type)
        return spread(part(source, at), row_type)

    row_type = ir.VectorType(shape_of(type)[-1:], ir.element_of(type))
    skipped = len(outer) + 1 - len(own)
    sources = {
        at: tuple(index % size for index, size in zip(at[skipped:], own, strict=False)) for at in positions(outer)
    }
    return rewriter.replace(op, assembled(type, [(at, row(source)) for at, source in sources.items()]))


@MASK_PATTERNS.on(vector.CreateMask, vector.ConstantMask)
def _mask_by_rows(op: vector.CreateMask | vector.ConstantMask, rewriter: Rewriter) -> bool:
    type = op.result.type
    if isinstance(op, vector.ConstantMask):
        sizes = op.mask_dim_sizes
        lanes = (
            all(index < size for index, size in zip(at or [0], sizes, strict=True))
            for at in positions(type.static_shape)
        )
        return rewriter.replace(
            op, arith.Constant(ir.DenseElementsAttr.of(type, (ir.IntegerAttr(it, ir.I1) for it in lanes)))
        )
    if type.rank < 2:
        return rewriter.fail("it is one row")
    (count, *inner), row = op.mask_dim_sizes, type.replace(shape=type.shape[1:])
    set_row, clear_row = emit(vector.CreateMask(inner, row)), constant(0, row)
    rows = [
        (at, emit(arith.Select(compare("slt", at[0], count), set_row, clear_row)))
        for at in positions(type.static_shape[:1])
    ]
    return rewriter.replace(op, assembled(type, rows))

"""Transfers on memrefs become loads and stores of rows, in straight-line code or in loops.

A transfer is first seen as moving a *tile*: its vector, with the dimensions in the order that they have in memory and
none that is broadcast. The tile's rows are moved one by one, and transposing and broadcasting happen in registers.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial

from pyopt import ir
from pyopt.dialects import memref, vector
from pyopt.dialects.vector.attributes import shape_of, vector_or_scalar
from pyopt.ir import MixedIndex, Op, Value
from pyopt.lowering.vector.masks import lower_masks
from pyopt.lowering.vector.rows import RowAccess
from pyopt.manager import Pass, option
from pyopt.rewrite import Pattern, Patterns
from pyopt.rewrite.emit.emitter import Emitter, lower
from pyopt.rewrite.emit.nests import Range, for_nest
from pyopt.rewrite.emit.vectors import arranged, assembled, part, positions, transposed

_MAX_UNROLLED = 64
"""Rows in a tile, or lanes in a row that is not contiguous."""


class ConvertVectorToSCF(Pass, name="convert-vector-to-scf"):
    """Turn transfers on memrefs into loads and stores of rows or elements, with `scf` where bounds or size need it."""

    full_unroll: bool = option(default=False, help="Unroll over the rows of even a large vector.")

    def run(self, op: Op) -> None:
        lower_transfers(op, full_unroll=self.full_unroll)


def lower_transfers(root: Op, *, full_unroll: bool = False) -> None:
    """Transfers on tensors stay."""
    lower_masks(root, vector.Transfer)
    rewrite = partial(_transfer, limit=math.inf if full_unroll else _MAX_UNROLLED)
    lower(root, Patterns([Pattern("transfer", (vector.Transfer,), rewrite)]))


def _transfer(op: vector.TransferRead | vector.TransferWrite, emitter: Emitter, limit: float) -> bool:
    if not isinstance(op.base.type, ir.MemRefType):
        return False
    type, element = op.vector_type, op.base.type.element
    inner = type.static_shape[len(op.in_bounds) :]
    if vector_or_scalar(inner, type.element) is not element:
        raise op.error(f"cannot be lowered: {type} is not made of the elements of {op.base.type}")
    # The dimensions within an element count as further dimensions of the base.
    wanted = [*op.permutation_map.positions, *range(op.base.type.rank, op.base.type.rank + len(inner))]
    dims = sorted(dim for dim in wanted if dim is not None)
    rows = RowAccess(emitter, op, limit)
    unroll = math.prod(rows.shape) <= limit

    if isinstance(op, vector.TransferRead):
        tile = (_read_unrolled if unroll else _read_in_loops)(emitter, rows, op.mask)
        return emitter.replace(op, arranged(tile, dims, wanted, type.static_shape))
    tile = transposed(op.value_to_store, [dim for dim in wanted if dim is not None], dims)
    if not type.rank:
        tile = emitter.emit(vector.Extract(op.value_to_store, []))
    (_write_unrolled if unroll else _write_in_loops)(emitter, rows, tile, op.mask)
    return emitter.erase(op)


def _tile_type(rows: RowAccess) -> ir.Type:
    return vector_or_scalar(rows.shape + shape_of(rows.type), ir.element_of(rows.type))


def _read_unrolled(emitter: Emitter, rows: RowAccess, mask: Value | None) -> Value:
    parts = [(at, rows.read(emitter, at, mask and part(mask, at))) for at in positions(rows.shape)]
    return assembled(_tile_type(rows), parts)


def _write_unrolled(emitter: Emitter, rows: RowAccess, tile: Value, mask: Value | None) -> None:
    for at in positions(rows.shape):
        rows.write(emitter, at, mask and part(mask, at), part(tile, at))


# A loop cannot index registers, so the tile and its mask pass through the stack.


def _read_in_loops(emitter: Emitter, rows: RowAccess, mask: Value | None) -> Value:
    scope = emitter.insert(memref.AllocaScope([_tile_type(rows)], ir.Block()))
    emitter = emitter.at(scope.body.entry)
    whole, by_rows = _slot(emitter, _tile_type(rows), rows.shape)

    def move(inside: Emitter, at: Sequence[Value], lanes: Value | None) -> None:
        inside.insert(memref.Store(rows.read(inside, at, lanes), by_rows, at))

    _each_row(emitter, rows.shape, mask, move)
    emitter.insert(memref.AllocaScopeReturn([emitter.emit(memref.Load(whole, []))]))
    return scope.results[0]


def _write_in_loops(emitter: Emitter, rows: RowAccess, tile: Value, mask: Value | None) -> None:
    emitter = emitter.at(emitter.insert(memref.AllocaScope([], ir.Block())).body.entry)
    by_rows = _spilled(emitter, tile, rows.shape)

    def move(inside: Emitter, at: Sequence[Value], lanes: Value | None) -> None:
        rows.write(inside, at, lanes, inside.emit(memref.Load(by_rows, at)))

    _each_row(emitter, rows.shape, mask, move)
    emitter.insert(memref.AllocaScopeReturn([]))


def _each_row(
    emitter: Emitter,
    shape: tuple[int, ...],
    mask: Value | None,
    move: Callable[[Emitter, Sequence[Value], Value | None], None],
) -> None:
    masks = mask and _spilled(emitter, mask, shape)

    def body(inside: Emitter, at: Sequence[Value], _: Sequence[MixedIndex]) -> list[Value]:
        move(inside, at, masks and inside.emit(memref.Load(masks, at)))
        return []

    for_nest(emitter, [Range(0, size) for size in shape], (), body)


def _slot(emitter: Emitter, type: ir.Type, shape: tuple[int, ...]) -> tuple[Value, Value]:
    """Room for a vector, as a whole and as an array of rows of this shape."""
    whole = emitter.emit(memref.Alloca([], ir.MemRefType((), type)))
    row = ir.VectorType(shape_of(type)[len(shape) :], ir.element_of(type))
    return whole, emitter.emit(vector.TypeCast(whole, ir.MemRefType(shape, row)))


def _spilled(emitter: Emitter, value: Value, shape: tuple[int, ...]) -> Value:
    whole, by_rows = _slot(emitter, value.type, shape)
    emitter.insert(memref.Store(value, whole, []))
    return by_rows

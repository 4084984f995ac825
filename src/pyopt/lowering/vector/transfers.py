"""Transfers on memrefs become loads and stores of rows, in straight-line code or in loops.

A transfer is first seen as moving a *tile*: its vector, with the dimensions in the order that they have in memory and
none that is broadcast. The tile's rows are moved one by one, and transposing and broadcasting happen in registers.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import TypeAlias

from pyopt import ir
from pyopt.dialects import memref, vector
from pyopt.dialects.vector.attributes import shape_of, vector_or_scalar
from pyopt.ir import Op, Value
from pyopt.lowering.vector.masks import lower_masks
from pyopt.lowering.vector.rows import RowAccess, has_dense_rows
from pyopt.rewrite import Pattern, Patterns
from pyopt.rewrite.emit import Emitter, Range, alloca_scope, as_values, emit, insert, loops, lower, within
from pyopt.rewrite.emit.vectors import arranged, assembled, part, positions, transposed

_Transfer: TypeAlias = vector.TransferRead | vector.TransferWrite

_MAX_UNROLLED = 64
"""Rows in a tile, or lanes in a row that is not contiguous."""


def lower_transfers(root: Op, *, full_unroll: bool = False) -> None:
    """Transfers on tensors stay."""
    lower_masks(root, vector.Transfer)
    rewrite = partial(_transfer, limit=math.inf if full_unroll else _MAX_UNROLLED)
    lower(root, Patterns([Pattern("transfer", (vector.Transfer,), rewrite)]), root.walk(vector.Transfer))


def _transfer(op: _Transfer, emitter: Emitter, limit: float) -> bool:
    base, type = op.base.type, op.vector_type
    if not isinstance(base, ir.MemRefType):
        return False
    dims = op.permutation_map.positions
    inner = type.static_shape[len(dims) :]
    if vector_or_scalar(inner, type.element) is not base.element:
        raise op.error(f"cannot be lowered: {type} is not made of the elements of {base}")
    if dims == (base.rank - 1,) and all(op.in_bounds) and op.mask is None and has_dense_rows(base):  # the usual case
        if isinstance(op, vector.TransferRead):
            return emitter.replace(op, vector.Load(op.base, op.indices, type))
        return emitter.replace(op, vector.Store(op.value_to_store, op.base, op.indices))

    # The dimensions within an element count as further dimensions of the base.
    wanted = [*dims, *range(base.rank, base.rank + len(inner))]
    moved = [dim for dim in wanted if dim is not None]
    rows = RowAccess(op, limit)
    unroll = math.prod(rows.shape) <= limit
    if isinstance(op, vector.TransferRead):
        tile = (_read_unrolled if unroll else _read_in_loops)(rows, op.mask)
        return emitter.replace(op, arranged(tile, sorted(moved), wanted, type.static_shape))
    value = op.value_to_store
    tile = transposed(value, moved, sorted(moved)) if type.rank else emit(vector.Extract(value, []))
    (_write_unrolled if unroll else _write_in_loops)(rows, tile, op.mask)
    return emitter.erase(op)


def _tile_type(rows: RowAccess) -> ir.Type:
    return vector_or_scalar(rows.shape + shape_of(rows.type), ir.element_of(rows.type))


def _read_unrolled(rows: RowAccess, mask: Value | None) -> Value:
    parts = [(at, rows.read(at, mask and part(mask, at))) for at in positions(rows.shape)]
    return assembled(_tile_type(rows), parts)


def _write_unrolled(rows: RowAccess, tile: Value, mask: Value | None) -> None:
    for at in positions(rows.shape):
        rows.write(at, mask and part(mask, at), part(tile, at))


# A loop cannot index registers, so the tile and its mask pass through the stack.


def _read_in_loops(rows: RowAccess, mask: Value | None) -> Value:
    scope = insert(memref.AllocaScope([_tile_type(rows)], ir.Block()))
    with within(scope.body.entry):
        whole, by_rows = _slot(_tile_type(rows), rows.shape)
        masks = mask and _spilled(mask, rows.shape)
        with loops([Range(0, size) for size in rows.shape]) as at:
            insert(memref.Store(rows.read(at, masks and _load(masks, at)), by_rows, as_values(at)))
        insert(memref.AllocaScopeReturn([_load(whole, [])]))
    return scope.results[0]


def _write_in_loops(rows: RowAccess, tile: Value, mask: Value | None) -> None:
    with alloca_scope():
        by_rows, masks = _spilled(tile, rows.shape), mask and _spilled(mask, rows.shape)
        with loops([Range(0, size) for size in rows.shape]) as at:
            rows.write(at, masks and _load(masks, at), _load(by_rows, at))


def _load(slot: Value, at: Sequence[ir.MixedIndex]) -> Value:
    return emit(memref.Load(slot, as_values(at)))


def _slot(type: ir.Type, shape: tuple[int, ...]) -> tuple[Value, Value]:
    """Allocates a vector on the stack, and views it as a whole and as an array of rows of this shape."""
    whole = emit(memref.Alloca([], ir.MemRefType((), type)))
    row = ir.VectorType(shape_of(type)[len(shape) :], ir.element_of(type))
    return whole, emit(vector.TypeCast(whole, ir.MemRefType(shape, row)))


def _spilled(value: Value, shape: tuple[int, ...]) -> Value:
    whole, by_rows = _slot(value.type, shape)
    insert(memref.Store(value, whole, []))
    return by_rows

"""Vectorizes the ops that only move elements: each becomes one read and one write. `masked` explains the sizes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pyopt import ir
from pyopt.dialects import linalg, memref, tensor, vector
from pyopt.dialects.common.reshapes import collapsed_shape
from pyopt.ir import DimSize, MixedIndex, Op, Value
from pyopt.rewrite.emit import as_values, constant, emit, known
from pyopt.rewrite.emit.arithmetic import sizes_of
from pyopt.rewrite.emit.emitter import emitter_for
from pyopt.rewrite.emit.indices import result_size
from pyopt.rewrite.emit.vectors import mask_for, masked, transposed
from pyopt.transforms.base import TransformError
from pyopt.transforms.licm import hoist_from
from pyopt.transforms.linalg.forms.decomposition import regrouping, uniform_border
from pyopt.transforms.linalg.forms.generalize import replace_results
from pyopt.transforms.linalg.vectorization.masked import vector_shape
from pyopt.transforms.linalg.vectorization.tiles import Vectorized

MOVERS = tensor.InsertSlice, tensor.Pad, linalg.Pack, linalg.Unpack, memref.Copy


def vectorize_mover(op: Op, vector_sizes: Sequence[int] = ()) -> Vectorized:
    """The sizes are those of the slice, of the padded tensor, or of the outer dimensions of the packed one."""
    if not isinstance(op, MOVERS) or not isinstance(
        op.source.type.element, ir.IntegerType | ir.IndexType | ir.FloatType
    ):
        raise TransformError(op, "which is no structured op, and no slice, pad, pack or copy of numbers")
    with emitter_for(op):
        match op:
            case tensor.InsertSlice():
                write = _insert_slice(op, vector_sizes)
            case tensor.Pad():
                write = _pad(op, vector_sizes)
            case memref.Copy():
                shape = vector_shape(op, _dims(op.source), vector_sizes)
                write = _write(_read(op.source, shape), op.target, sizes_of(op.target))
            case _:
                write = _relayout(op, vector_sizes)
    replace_results(op, write.results, write)
    return Vectorized([write])


def _dims(value: Value[Any]) -> list[DimSize]:
    return [DimSize(value, dim) for dim in range(value.type.rank)]


def _read(source: Value[Any], shape: tuple[int, ...], padding: Value | None = None) -> Value:
    type = ir.VectorType(shape, source.type.element)
    padding, origin = padding or constant(0, type.element), as_values([0] * type.rank)
    read = vector.TransferRead(source, origin, padding, type, in_bounds=[True] * type.rank)
    return masked(read, mask_for(sizes_of(source), shape)).results[0]


def _read_beyond(source: Value[Any], shape: tuple[int, ...], padding: Value) -> Value:
    """The transfer itself pads what lies beyond the source, with no mask."""
    in_bounds = [own == size for own, size in zip(source.type.shape, shape, strict=True)]
    type = ir.VectorType(shape, source.type.element)
    return emit(vector.TransferRead(source, as_values([0] * type.rank), padding, type, in_bounds=in_bounds))


def _write(value: Value[Any], dest: Value, sizes: Sequence[MixedIndex]) -> Op:
    write = vector.TransferWrite(value, dest, as_values([0] * len(sizes)), in_bounds=[True] * len(sizes))
    return masked(write, mask_for(sizes, value.type.shape))


def _insert_slice(op: tensor.InsertSlice, given: Sequence[int]) -> Op:
    if any(known(stride) != 1 for stride in op.strides):
        raise TransformError(op, "whose strides are not all 1")
    if not given and (room := room_in_fill(op)):
        value, mask = _read_beyond(op.source, room, op.dest.op.operands[0]), None  # type: ignore[union-attr]
    else:
        shape = vector_shape(op, _dims(op.source), given)
        value, mask = _read(op.source, shape), mask_for(sizes_of(op.source), shape)
    map = ir.AffineMap.projection(op.dest.type.rank, op.kept_dims)
    return masked(vector.TransferWrite(value, op.dest, as_values(op.offsets), map, [True] * len(map.results)), mask)


def room_in_fill(op: tensor.InsertSlice) -> tuple[int, ...] | None:
    """The most that a source of dynamic size can take of a filled tensor. Lanes beyond it write the fill again."""
    fill, whole, offsets = op.dest.op, op.dest.type, ir.static_part(map(known, op.offsets))
    if not (op.source.type.dynamic_dims and isinstance(fill, linalg.Fill) and fill.inputs[0].type is whole.element):
        return None
    left = [None if size is None or at is None else size - at for size, at in zip(whole.shape, offsets, strict=True)]
    room = tuple(own or left[dim] or 0 for own, dim in zip(op.source.type.shape, op.kept_dims, strict=True))
    return room if min(room) > 0 else None


def _pad(op: tensor.Pad, given: Sequence[int]) -> Op:
    hoist_from(op)
    # A dimension of size 1 is all source or all border, on whichever side that lies.
    lows = [low for low, size in zip(op.low, op.result.type.shape, strict=True) if size != 1]
    if (border := uniform_border(op)) is None or any(known(low) != 0 for low in lows):
        raise TransformError(op, "whose padding is not one value, after the source")
    shape, type = vector_shape(op, _dims(op.result), given), op.result.type
    sizes = [result_size(op.result, dim) for dim in range(type.rank)]
    empty = emit(tensor.Empty(as_values(sizes[dim] for dim in type.dynamic_dims), type))
    return _write(_read(op.source, shape, border), empty, sizes)


def _relayout(op: linalg.Pack | linalg.Unpack, given: Sequence[int]) -> Op:
    packed = op.dest if isinstance(op, linalg.Pack) else op.source
    tiles = tuple(size for size in map(known, op.inner_tiles) if isinstance(size, int))
    if len(tiles) != len(op.inner_tiles):
        raise TransformError(op, "whose tile sizes are not constants")
    outer = op.plain_type.rank
    shape = vector_shape(op, _dims(packed)[:outer], given[:outer]) + tiles
    order, groups, _, _ = regrouping(op)
    apart = ir.VectorType(tuple(shape[dim] for dim in order), op.source.type.element)
    merged = apart.replace(shape=collapsed_shape(apart.shape, groups))
    if isinstance(op, linalg.Pack):
        if op.padding_value and not given:
            value = _read_beyond(op.source, merged.static_shape, op.padding_value)
        else:
            value = _read(op.source, merged.static_shape, op.padding_value)
        value = transposed(emit(vector.ShapeCast(value, apart)), order, range(len(order)))
    else:
        value = emit(vector.ShapeCast(transposed(_read(op.source, shape), range(len(order)), order), merged))
    return _write(value, op.dest, sizes_of(op.dest))

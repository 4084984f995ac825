"""The ops that make tensors and move elements."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pyopt import ir
from pyopt.dialects import stablehlo
from pyopt.dialects.common.addressing import check_slice_sizes
from pyopt.dialects.common.inference import other_dims
from pyopt.dialects.common.windows import Window
from pyopt.dialects.stablehlo.indexing import Gathering
from pyopt.dialects.stablehlo.shapes import padded_shape, sliced_shape
from pyopt.interpreter.ops.common import addressing
from pyopt.interpreter.ops.common.inferred import computes, integers
from pyopt.interpreter.ops.common.payloads import positions
from pyopt.interpreter.ops.common.sliding import padded
from pyopt.interpreter.rules.arrays import converted
from pyopt.interpreter.values.shapes import check_same_count, checked_shape
from pyopt.runtime.numbers import Array


def _shape(op: ir.Op, sizes: Sequence[Array]) -> tuple[int, ...]:
    """The result's shape: a dynamic op has it as an operand."""
    return checked_shape(integers(sizes[0])) if sizes else op.results[0].type.shape  # type: ignore[attr-defined]


computes(stablehlo.Broadcast)(lambda op, operand: np.broadcast_to(operand, op.sizes + operand.shape))
computes(stablehlo.Concatenate)(lambda op, *inputs: np.concatenate(inputs, op.along))
computes(stablehlo.GetDimensionSize)(lambda op, operand: operand.shape[op.dimension])
computes(stablehlo.Reverse)(lambda op, operand: np.flip(operand, op.dimensions))
computes(stablehlo.Transpose)(lambda op, operand: operand.transpose(op.permutation))


@computes(stablehlo.Iota, stablehlo.DynamicIota)
def _iota(op: stablehlo.Iota, *sizes: Array) -> Array:
    shape = _shape(op, sizes)
    return np.broadcast_to(converted(positions(list(map(range, shape)), op.dimension), op.result.type.element), shape)


@computes(stablehlo.BroadcastInDim, stablehlo.DynamicBroadcastInDim)
def _broadcast(op: stablehlo.BroadcastInDim, operand: Array, *sizes: Array) -> Array:
    op.broadcast(operand.shape, shape := _shape(op, sizes))
    ordered = operand.transpose(np.argsort(op.dims))
    return np.broadcast_to(np.expand_dims(ordered, other_dims(len(shape), op.dims)), shape)


@computes(stablehlo.Reshape, stablehlo.DynamicReshape)
def _reshape(op: ir.Op, operand: Array, *sizes: Array) -> Array:
    check_same_count(operand.shape, shape := _shape(op, sizes))
    return operand.reshape(shape)


@computes(stablehlo.Slice, stablehlo.RealDynamicSlice)
def _slice(op: stablehlo.Slice, operand: Array, *given: Array) -> Array:
    lists = list(map(integers, given)) or [op.start_indices, op.limit_indices, op.strides]
    sliced_shape(op, operand.shape, *lists)
    return operand[tuple(map(slice, *lists))]


@computes(stablehlo.Pad, stablehlo.DynamicPad)
def _pad(op: stablehlo.Pad, operand: Array, value: Array, *given: Array) -> Array:
    lists = list(map(integers, given)) or [op.low, op.high, op.interior]
    padded_shape(op, operand.shape, *lists)
    return padded(operand, value, [Window(1, low, high, gap + 1) for low, high, gap in zip(*lists, strict=True)])


def _clamped(whole: Array, starts: Sequence[Array], sizes: Sequence[int]) -> tuple[slice, ...]:
    firsts = [
        min(max(start.item(), 0), extent - size) for start, extent, size in zip(starts, whole.shape, sizes, strict=True)
    ]
    return tuple(slice(first, first + size) for first, size in zip(firsts, sizes, strict=True))


@computes(stablehlo.DynamicSlice)
def _dynamic_slice(op: stablehlo.DynamicSlice, operand: Array, *starts: Array) -> Array:
    return operand[_clamped(operand, starts, op.slice_sizes)]


@computes(stablehlo.DynamicUpdateSlice)
def _dynamic_update_slice(op: ir.Op, operand: Array, update: Array, *starts: Array) -> Array:
    result = operand.copy()
    result[_clamped(operand, starts, update.shape)] = update
    return result


@computes(Gathering)
def _gather(op: stablehlo.Gather, operand: Array, indices: Array, *given: Array) -> Array:
    check_slice_sizes(op, operand.shape, sizes := integers(given[0]) if given else op.slice_sizes)
    dropped = op.addressing.collapsed_dims
    if any(operand.shape[dim] == 0 for dim in dropped):  # nothing to read, and XLA gives zeros
        return np.zeros(op.addressing.slices_shape(indices.shape, sizes), operand.dtype)
    return addressing.gather(
        op.addressing, operand, indices, [1 if dim in dropped else size for dim, size in enumerate(sizes)], "clamp"
    )

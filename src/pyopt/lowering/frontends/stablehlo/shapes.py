"""The ops that make tensors and move elements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

from pyopt import ir
from pyopt.dialects import arith, stablehlo
from pyopt.dialects.common.inference import width_of
from pyopt.dialects.stablehlo.indexing import Gathering
from pyopt.ir import MixedIndex, Value
from pyopt.lowering.frontends.common.addressing import clamped, gather
from pyopt.lowering.frontends.common.numbers import convert, index_of, number
from pyopt.lowering.frontends.driver import lowers
from pyopt.rewrite.emit.arithmetic import ceil_quotient, known, sizes_of
from pyopt.rewrite.emit.structured import broadcast, generate, reverse
from pyopt.rewrite.emit.tensors import (
    Indices,
    Tensor,
    concatenate,
    element_at,
    filled,
    from_scalars,
    pad,
    reshape,
    slice_of,
    transpose,
    with_slice,
)


def as_size(scalar: Value) -> MixedIndex:
    """An index for an integer. A size that only passed through narrower integers is recognised as what it was."""
    while isinstance(scalar.op, arith.ExtSI | arith.TruncI | arith.IndexCast) and width_of(
        scalar.op.source.type
    ) >= 32 <= width_of(scalar.type):
        scalar = scalar.op.source
    return known(scalar) if isinstance(known(scalar), int) else index_of(scalar)


def _sizes(given: Tensor | Sequence[int]) -> Indices:
    """A static op has a list where its dynamic twin has a tensor."""
    if not isinstance(given, Value):
        return given
    return [as_size(element_at(given, [at])) for at in range(given.type.size)]


def _result_sizes(op: ir.Op, given: Sequence[Tensor]) -> Indices:
    shape = cast(Tensor, op.results[0]).type.shape
    computed = _sizes(given[0] if given else shape)
    return [size if static is None else static for static, size in zip(shape, computed, strict=True)]


lowers(stablehlo.Concatenate)(lambda op: concatenate(op.inputs, op.along))
lowers(stablehlo.Reshape, stablehlo.DynamicReshape)(lambda op: reshape(op.operand, _result_sizes(op, op.operands[1:])))
lowers(stablehlo.Reverse)(lambda op: reverse(op.operand, op.dimensions))
lowers(stablehlo.Transpose)(lambda op: transpose(op.operand, op.permutation))


@lowers(stablehlo.Iota, stablehlo.DynamicIota)
def _iota(op: stablehlo.Iota) -> Tensor:
    return generate(_result_sizes(op, op.operands), lambda *at: convert(at[op.dimension], op.result.type.element))


@lowers(stablehlo.GetDimensionSize)
def _dimension_size(op: stablehlo.GetDimensionSize) -> Tensor:
    size = sizes_of(op.operand)[op.dimension]
    return from_scalars([number(size, ir.I32) if isinstance(size, int) else convert(size, ir.I32)])


@lowers(stablehlo.BroadcastInDim, stablehlo.DynamicBroadcastInDim)
def _broadcast_in_dim(op: stablehlo.BroadcastInDim) -> Tensor:
    whole = getattr(op, "known_nonexpanding_dimensions", None) or ()
    return broadcast(op.operand, op.dims, _result_sizes(op, op.operands[1:]), whole)


@lowers(stablehlo.Broadcast)
def _broadcast(op: stablehlo.Broadcast) -> Tensor:
    return broadcast(op.operand, range(len(op.sizes), op.result.type.rank), [*op.sizes, *sizes_of(op.operand)])


@lowers(stablehlo.Slice, stablehlo.RealDynamicSlice)
def _slice(op: stablehlo.Slice) -> Tensor:
    starts, limits, strides = map(_sizes, (op.start_indices, op.limit_indices, op.strides))
    sizes = [ceil_quotient(limit - start, stride) for start, limit, stride in zip(starts, limits, strides, strict=True)]
    return slice_of(op.operand, starts, sizes, strides)


@lowers(stablehlo.Pad, stablehlo.DynamicPad)
def _pad(op: stablehlo.Pad) -> Tensor:
    strides = [gap + 1 for gap in _sizes(op.interior)]
    return pad(op.operand, element_at(op.padding_value), _sizes(op.low), _sizes(op.high), strides)


def _starts(op: stablehlo.DynamicSlice | stablehlo.DynamicUpdateSlice, sizes: Indices) -> Indices:
    starts = (known(index_of(element_at(start))) for start in op.start_indices)
    return list(map(clamped, starts, sizes, sizes_of(op.operand)))


lowers(stablehlo.DynamicSlice)(lambda op: slice_of(op.operand, _starts(op, op.slice_sizes), op.slice_sizes))


@lowers(stablehlo.DynamicUpdateSlice)
def _dynamic_update_slice(op: stablehlo.DynamicUpdateSlice) -> Tensor:
    sizes = sizes_of(op.update)
    return with_slice(op.operand, _starts(op, sizes), sizes, op.update)


@lowers(Gathering)
def _gather(op: stablehlo.Gather) -> Tensor:
    sizes = _sizes(op.slice_sizes)
    if op.operand.type.size == 0:  # nothing to read, and XLA gives zeros
        return filled(op.addressing.slices_shape(sizes_of(op.start_indices), sizes), number(0, op.result.type.element))
    return gather(op.addressing, op.operand, op.start_indices, sizes, clamps=True)

"""The `tensor` dialect. Slices, splats and empty tensors are numpy views, which take no memory."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pyopt import ir
from pyopt.dialects import bufferization, tensor
from pyopt.interpreter import Closure, Machine, batches, evaluates
from pyopt.interpreter.memory.storage import storage_of
from pyopt.interpreter.ops.common.elementwise import follows
from pyopt.interpreter.ops.common.payloads import tabulate
from pyopt.interpreter.rules import RULES
from pyopt.interpreter.values import shapes
from pyopt.interpreter.values.poison import (
    UNINITIALIZED,
    Shaped,
    Undefined,
    as_shaped,
    defined,
    element_shape,
    joined,
    move,
    replaced,
    reshaped,
    spread,
    stacked,
)

Indices = Sequence[int]


def _shape_of(value: Shaped, source: ir.Value) -> tuple[int, ...]:
    """Returns the shape of a tensor, without the dimensions of vector elements."""
    return value.shape[: len(value.shape) - len(element_shape(ir.element_of(source.type)))]


def _filled(machine: Machine, type: ir.ShapedType, shape: Indices, element: Any) -> Shaped:
    machine.memory.reserve(math.prod(shape) * storage_of(type.element).size)
    return spread(as_shaped(element, type), (*shape, *element_shape(type.element)))


def _reshaped(op: ir.Op, source: Shaped, shape: Indices) -> Shaped:
    type = op.results[0].type
    shapes.check_same_count(_shape_of(source, op.operands[0]), shape)
    shapes.check_shape(shape, type)
    return reshaped(source, (*shape, *element_shape(ir.element_of(type))))


@evaluates(tensor.Empty)
def empty(
    machine: Machine, op: tensor.Empty | tensor.Generate | bufferization.AllocTensor, dynamic_sizes: Indices
) -> Shaped:
    type = op.result.type
    return _filled(machine, type, shapes.filled_shape(type, dynamic_sizes), Undefined(UNINITIALIZED, op))


@evaluates(tensor.Splat)
def _splat(machine: Machine, op: tensor.Splat, input: Any, dynamic_sizes: Indices) -> Shaped:
    return _filled(machine, op.result.type, shapes.filled_shape(op.result.type, dynamic_sizes), input)


@evaluates(tensor.FromElements)
def _from_elements(op: tensor.FromElements, elements: Sequence[Any]) -> Shaped:
    return stacked(elements, op.result.type, op.result.type.static_shape)


@evaluates(tensor.Generate)
def _generate(machine: Machine, op: tensor.Generate, dynamic_extents: Indices, body: Closure) -> Shaped:
    blank = empty(machine, op, dynamic_extents)
    return tabulate(body, op.result.type, [range(size) for size in _shape_of(blank, op.result)])


@evaluates(tensor.Pad)
def _pad(machine: Machine, op: tensor.Pad, source: Shaped, low: Indices, high: Indices, body: Closure) -> Shaped:
    type, sizes = op.result.type, _shape_of(source, op.source)
    if min((*low, *high), default=0) < 0:
        raise ir.Error(f"the shape cannot be padded by a negative amount: low {list(low)}, high {list(high)}")
    shape = [sum(parts) for parts in zip(low, sizes, high, strict=True)]
    shapes.check_shape(shape, type)
    machine.memory.reserve(math.prod(shape) * storage_of(type.element).size)
    # The body runs only where there is padding: one dimension at a time, before and after what is built so far.
    box = [range(start, start + size) for start, size in zip(low, sizes, strict=True)]
    for dim, inner in enumerate(list(box)):
        sides = (range(inner.start), range(inner.stop, shape[dim]))
        if any(sides):
            before, after = (tabulate(body, type, [*box[:dim], side, *box[dim + 1 :]]) for side in sides)
            source = joined([before, source, after], dim)
        box[dim] = range(shape[dim])
    return source


@evaluates(tensor.Concat)
def _concat(op: tensor.Concat, inputs: Sequence[Shaped], dim: int) -> Shaped:
    first = inputs[0].shape
    for other in inputs:
        shapes.check_same_shape(other.shape, (*first[:dim], other.shape[dim], *first[dim + 1 :]))
    return _cast(op, joined(inputs, dim))


@evaluates(tensor.Dim)
def _dim(op: tensor.Dim, source: Shaped, index: int) -> int:
    return shapes.size_of(_shape_of(source, op.source), index)


@batches(tensor.Dim)
def _dim_batched(op: tensor.Dim, source: Shaped, index: Any) -> list[Shaped]:
    return [shapes.gather(np.array(_shape_of(source, op.source), np.int64), [index])]


@evaluates(tensor.Rank)
def _rank(op: tensor.Rank, tensor: Shaped) -> int:
    return len(_shape_of(tensor, op.tensor))


@evaluates(tensor.Extract)
def _extract(op: tensor.Extract, tensor: Shaped, indices: Indices) -> Any:
    return shapes.element_at(tensor, indices, op.result.type)


@batches(tensor.Extract)
def _extract_batched(_: ir.Op, source: Shaped, *indices: Any) -> list[Shaped]:
    return [shapes.gather(source, indices)]


@evaluates(tensor.Insert)
def _insert(op: tensor.Insert, scalar: Any, dest: Shaped, indices: Indices) -> Shaped:
    shapes.check_indices(indices, dest.shape)
    return replaced(dest, indices, as_shaped(scalar, op.scalar.type))


def _slices(whole: Shaped, offsets: Indices, sizes: Indices, strides: Indices) -> tuple[Any, ...]:
    """Returns the numpy index of a slice."""
    shapes.check_slice(whole.shape, offsets, sizes, strides)
    index = []
    for offset, size, stride in zip(offsets, sizes, strides, strict=True):
        if stride == 0 and size > 1:
            raise ir.Error("a slice of a tensor cannot be run with a stride of 0")
        stop = offset + size * (stride or 1)
        index.append(slice(offset, stop if stop >= 0 else None, stride or 1) if size else slice(0))
    return (*index, ...)


@evaluates(tensor.ExtractSlice)
def _extract_slice(
    op: tensor.ExtractSlice, source: Shaped, offsets: Indices, sizes: Indices, strides: Indices
) -> Shaped:
    index = _slices(source, offsets, sizes, strides)
    return move(lambda data: data[index].squeeze(op.dropped_dims), source)


@evaluates(tensor.InsertSlice)
def _insert_slice(
    op: tensor.InsertSlice, source: Shaped, dest: Shaped, offsets: Indices, sizes: Indices, strides: Indices
) -> Shaped:
    index = _slices(dest, offsets, sizes, strides)
    shapes.check_same_shape(_shape_of(source, op.source), [sizes[dim] for dim in op.kept_dims])
    return replaced(dest, index, move(lambda data: np.expand_dims(data, op.dropped_dims), source))


@evaluates(tensor.Cast)
def _cast(op: ir.Op, source: Shaped) -> Shaped:
    shapes.check_shape(_shape_of(source, op.results[0]), op.results[0].type)
    return source


@evaluates(tensor.CollapseShape)
def _collapse_shape(op: ir.Op, source: Shaped, reassociation: Sequence[Indices]) -> Shaped:
    return _reshaped(op, source, [math.prod(source.shape[dim] for dim in group) for group in reassociation])


@evaluates(tensor.ExpandShape)
def _expand_shape(op: ir.Op, source: Shaped, reassociation: Sequence[Indices], result_sizes: Indices) -> Shaped:
    shapes.check_groups(source.shape, reassociation, result_sizes)
    return _reshaped(op, source, result_sizes)


@evaluates(tensor.Reshape)
def _reshape(op: ir.Op, source: Shaped, shape: Shaped) -> Shaped:
    return _reshaped(op, source, np.asarray(shape).tolist())


follows(tensor.Bitcast, RULES["bitcast"])


def _addressed(op: tensor.Indexed, whole: Shaped, indices: Shaped) -> tuple[tuple[Any, ...], tuple[int, ...]]:
    """Returns the numpy index of the slices, and their shape."""
    coordinates = defined(indices)
    batch, own = coordinates.shape[:-1], op.slice_dims
    shape = (*batch, *(1 if dim in op.dims else whole.shape[dim] for dim in own))
    index = dict(zip(own, np.indices(shape, sparse=True)[len(batch) :], strict=True))
    for at, dim in enumerate(op.dims):
        index[dim] = coordinates[..., at].reshape(batch + (1,) * len(own))
    return tuple(index[dim] for dim in sorted(index)), shape


@evaluates(tensor.Gather)
def _gather(op: tensor.Gather, source: Shaped, indices: Shaped) -> Shaped:
    return shapes.gather(source, _addressed(op, source, indices)[0])


@evaluates(tensor.Scatter)
def _scatter(op: tensor.Scatter, source: Shaped, dest: Shaped, indices: Shaped) -> Shaped:
    index, shape = _addressed(op, dest, indices)
    shapes.check_same_shape(_shape_of(source, op.source), shape)
    shapes.gather(dest, index)  # which checks the bounds
    return replaced(dest, index, source)

"""`tensor`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pyopt import ir
from pyopt.checking.proving.access import Slice, load, read_at, store, write_at
from pyopt.checking.proving.executor import Executor, means
from pyopt.checking.proving.memory import check_shape
from pyopt.checking.proving.ops.arith import elementwise
from pyopt.checking.proving.outcomes import FaultError
from pyopt.checking.proving.terms import SMTTerm, array_of, filled, sort_of
from pyopt.dialects import tensor
from pyopt.runtime.numbers import Array


def full(ex: Executor, op: ir.Op, shape: Sequence[int], term: SMTTerm | None = None) -> Array:
    check_shape(shape, op.result_types[0])
    return filled(shape, term or ex.terms.poison(sort_of(op.result_types[0])))


def size_of(ex: Executor, op: ir.Op, source: Any, dim: SMTTerm) -> SMTTerm:
    return load(ex, ex.terms.constants(np.array(source.shape, np.int64), ir.I64), [dim])


def reshaped_to(op: Any, old: Sequence[int], new: Sequence[int]) -> tuple[int, ...]:
    """Checks the new shape of a reshape, group by group if the op expands."""
    check_shape(new, op.result_types[0])
    groups = op.reassociation if op.name.endswith("expand_shape") else ()
    wanted = [math.prod(new[dim] for dim in group) for group in groups]
    if math.prod(old) != math.prod(new) or (groups and wanted != list(old)):
        raise FaultError
    return tuple(new)


def collapsed(op: Any, shape: Sequence[int]) -> tuple[int, ...]:
    return reshaped_to(op, shape, [math.prod(shape[dim] for dim in group) for group in op.reassociation])


def stated_shape(ex: Executor, op: ir.Op, source: Any, sizes: Any) -> tuple[int, ...]:
    most = math.prod(source.shape) or None
    return reshaped_to(op, source.shape, [ex.path.number(size, most) for size in ex.contents(sizes)])


def expanded(ex: Executor, op: Any, source: Any) -> tuple[int, ...]:
    return reshaped_to(op, source.shape, ex.numbers(op.result_sizes, math.prod(source.shape) or None))


means(tensor.Empty)(lambda ex, op, *_: full(ex, op, ex.shape(op.result.type, op.dynamic_sizes)))
means(tensor.Splat)(lambda ex, op, term, *_: full(ex, op, ex.shape(op.result.type, op.dynamic_sizes), term))
means(tensor.FromElements)(lambda ex, op, *elements: array_of(elements, op.result.type.static_shape))
means(tensor.Dim)(size_of)
means(tensor.Rank)(lambda ex, op, source: ex.terms.constant(source.ndim))
means(tensor.Extract)(lambda ex, op, source, *indices: load(ex, source, indices))
means(tensor.Insert)(lambda ex, op, term, dest, *indices: store(ex, dest, indices, term))
means(tensor.CollapseShape)(lambda ex, op, source: source.reshape(collapsed(op, source.shape)))
means(tensor.ExpandShape)(lambda ex, op, source, *_: source.reshape(expanded(ex, op, source)))
means(tensor.Reshape)(lambda ex, op, source, sizes: source.reshape(stated_shape(ex, op, source, sizes)))
means(tensor.Bitcast)(elementwise)


@means(tensor.Cast)
def _cast(ex: Executor, op: ir.Op, source: Array) -> Array:
    check_shape(source.shape, op.result_types[0])
    return source


@means(tensor.Generate)
def _generate(ex: Executor, op: tensor.Generate, *_: Any) -> Array:
    result = full(ex, op, ex.shape(op.result.type, op.dynamic_extents))
    for point in np.ndindex(result.shape):
        (result[point],) = ex.run_region(op.body, list(map(ex.term, point)))
    return result


@means(tensor.Pad)
def _pad(ex: Executor, op: tensor.Pad, source: Array, *_: Any) -> Array:
    low, high = ex.numbers(op.low), ex.numbers(op.high)
    if min(low + high, default=0) < 0:
        raise FaultError
    result = full(ex, op, [sum(parts) for parts in zip(low, source.shape, high, strict=True)])
    for point in np.ndindex(result.shape):
        inner = tuple(index - start for index, start in zip(point, low, strict=True))
        is_inside = all(0 <= index < size for index, size in zip(inner, source.shape, strict=True))
        result[point] = source[inner] if is_inside else ex.run_region(op.body, list(map(ex.term, point)))[0]
    return result


@means(tensor.Concat)
def _concat(ex: Executor, op: tensor.Concat, *inputs: Array) -> Array:
    if len({each.shape[: op.dim] + each.shape[op.dim + 1 :] for each in inputs}) > 1:
        raise FaultError
    return _cast(ex, op, np.concatenate(inputs, op.dim))


@means(tensor.ExtractSlice)
def _extract_slice(ex: Executor, op: tensor.ExtractSlice, source: Array, *_: Any) -> Array:
    return read_at(ex, source, Slice.of(ex, op, source.shape).positions(source, op.kept_dims))


@means(tensor.InsertSlice)
def _insert_slice(ex: Executor, op: tensor.InsertSlice, source: Array, dest: Array, *_: Any) -> Any:
    positions = Slice.of(ex, op, dest.shape).positions(dest, op.kept_dims)
    if positions.shape != source.shape:
        raise FaultError
    return write_at(ex, dest, positions, source)


def _addressed(ex: Executor, op: tensor.Indexed, whole: Array, indices: Array) -> tuple[tuple[int, ...], list[Any]]:
    """The shape of the slices, and for each of their elements its indices in the whole."""
    batch, own, places = indices.shape[:-1], op.slice_dims, []
    shape = (*batch, *(1 if dim in op.dims else whole.shape[dim] for dim in own))
    for point in np.ndindex(shape):
        found = dict(zip(own, map(ex.term, point[len(batch) :]), strict=True))
        found.update(
            zip(op.dims, (ex.terms.resized(each, ir.I64) for each in indices[point[: len(batch)]]), strict=True)
        )
        places.append([found[dim] for dim in sorted(found)])
    return shape, places


@means(tensor.Gather)
def _gather(ex: Executor, op: tensor.Gather, source: Array, indices: Array) -> Array:
    shape, places = _addressed(ex, op, source, indices)
    return array_of([load(ex, source, place) for place in places], shape)


@means(tensor.Scatter)
def _scatter(ex: Executor, op: tensor.Scatter, source: Array, dest: Any, indices: Array) -> Any:
    shape, places = _addressed(ex, op, dest, indices)
    if shape != source.shape:
        raise FaultError
    for place, term in zip(places, source.flat, strict=True):
        dest = store(ex, dest, place, term)
    return dest

"""Run-time checks of sizes and indices, which tensors and memrefs share."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from pyopt import ir
from pyopt.interpreter.values.poison import Shaped, as_shaped, as_value, defined, move
from pyopt.runtime.numbers import Array

_MAX_RANK = 32
_MAX_ELEMENTS = 1 << 56
"""Beyond these, numpy cannot make even a view."""


def checked_shape(sizes: Sequence[int]) -> tuple[int, ...]:
    if sizes and min(sizes) < 0:
        raise ir.Error(f"the shape {list(sizes)} has a negative size")
    if len(sizes) > _MAX_RANK or math.prod(filter(None, sizes)) > _MAX_ELEMENTS:
        raise ir.Error(f"the shape {list(sizes)} is beyond the limit of {_MAX_RANK} dimensions or 2^56 elements")
    return tuple(sizes)


def filled_shape(type: ir.Type, dynamic: Sequence[int]) -> tuple[int, ...]:
    """Returns the shape of a ranked type, given its dynamic sizes."""
    assert isinstance(type, ir.ShapedType)
    sizes = iter(dynamic)
    return checked_shape([next(sizes) if size is None else size for size in type.shape])


def check_shape(shape: Sequence[int], type: ir.Type) -> None:
    if isinstance(type, ir.ShapedType) and not ir.shapes_compatible(shape, type.shape):
        raise ir.Error(f"the shape {list(shape)} does not fit {type}")


def check_same_shape(given: Sequence[int], wanted: Sequence[int]) -> None:
    if tuple(given) != tuple(wanted):
        raise ir.Error(f"the shape {list(given)} disagrees with the shape {list(wanted)}")


def check_same_count(old: Sequence[int], new: Sequence[int]) -> None:
    if math.prod(old) != math.prod(checked_shape(new)):
        raise ir.Error(f"the shape {list(old)} cannot become the shape {list(new)}")


def size_of(shape: Sequence[int], dim: int) -> int:
    if not 0 <= dim < len(shape):
        raise ir.Error(f"out of bounds: the shape {list(shape)} has no dimension {dim}")
    return shape[dim]


def out_of_bounds(index: int, dim: int, shape: Sequence[int]) -> str:
    return f"out of bounds: index {index} in dimension {dim} of the shape {list(shape)}"


def check_indices(indices: Sequence[int], shape: Sequence[int]) -> None:
    for dim, index in enumerate(indices):
        if not 0 <= index < shape[dim]:
            raise ir.Error(out_of_bounds(index, dim, shape))


def check_slice(shape: Sequence[int], offsets: Sequence[int], sizes: Sequence[int], strides: Sequence[int]) -> None:
    for dim, (offset, size, stride) in enumerate(zip(offsets, checked_shape(sizes), strides, strict=True)):
        last = offset + (size - 1) * stride
        if size and not (0 <= offset < shape[dim] and 0 <= last < shape[dim]):
            raise ir.Error(f"out of bounds: indices {offset} to {last} in dimension {dim} of the shape {list(shape)}")


def grid(ranges: Sequence[range]) -> Iterator[tuple[int, ...]]:
    """Yields each point of a box. `itertools.product` would first list each range, however long."""
    if not ranges:
        yield ()
    elif all(ranges):
        for outer in grid(ranges[:-1]):
            for last in ranges[-1]:
                yield *outer, last


def gather(source: Shaped, indices: Sequence[Any]) -> Shaped:
    """Returns the elements at many places at once. Each index is a number or an array, and they broadcast together."""
    arrays: list[Array] = [defined(as_shaped(index, ir.INDEX)) for index in indices]
    for dim, array in enumerate(arrays):
        for index in (array.min(), array.max()):
            if not 0 <= index < source.shape[dim]:
                raise ir.Error(out_of_bounds(index, dim, source.shape))
    return move(lambda data: np.asarray(data[tuple(arrays)], data.dtype), source)


def element_at(source: Shaped, indices: Sequence[int], type: ir.Type) -> Any:
    check_indices(indices, source.shape)
    if isinstance(source, np.ndarray) and source.ndim == len(indices) and (item := source.item(*indices)) == item:
        return item
    return as_value(move(lambda data: data[(*indices, ...)], source), type)


def check_groups(old: Sequence[int], groups: Sequence[Sequence[int]], new: Sequence[int]) -> None:
    """Checks that each old dimension is the product of its group of new ones."""
    for size, group in zip(old, groups, strict=False):
        if size != math.prod(new[dim] for dim in group):
            raise ir.Error(f"the shape {list(old)} cannot be expanded to the shape {list(new)}")

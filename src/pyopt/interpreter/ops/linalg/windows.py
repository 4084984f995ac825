"""An operand as its op's loops see it.

A *window* has one dimension for each loop, of size 1 where the operand does not vary with that loop.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from numpy.lib.stride_tricks import as_strided

from pyopt import ir
from pyopt.interpreter import MemRef
from pyopt.interpreter.ops.common.payloads import positions
from pyopt.interpreter.values.poison import Shaped, move
from pyopt.interpreter.values.shapes import gather, out_of_bounds
from pyopt.runtime.numbers import OBJECT, Array


class _Linear(NamedTuple):
    """A map with no division: the indices at the origin, and how they change with each loop."""

    origin: tuple[int, ...]
    slopes: tuple[tuple[int, ...], ...]


@cache
def linear(map: ir.AffineMap) -> _Linear | None:
    parts = (part for result in map.results for part in result.walk())
    if any(isinstance(part, ir.AffineBinary) and part.operator not in ("+", "*") for part in parts):
        return None
    origin, loops = map.evaluate([0] * map.num_dims), range(map.num_dims)
    units = (map.evaluate([int(dim == loop) for dim in loops]) for loop in loops)
    return _Linear(origin, tuple(tuple(a - b for a, b in zip(unit, origin, strict=True)) for unit in units))


@cache
def loops_of(map: ir.AffineMap) -> frozenset[int]:
    return frozenset().union(*(result.dims for result in map.results))


def is_one_to_one(map: ir.AffineMap) -> bool:
    """Whether each element of a window is another element of the operand."""
    return linear(map) is not None and all(len(result.dims) <= 1 for result in map.results)


def _layout(
    form: _Linear, sizes: Sequence[int], shape: Sequence[int], strides: Sequence[int]
) -> tuple[list[int], list[int]]:
    """Returns the shape and the strides of a window, once it is seen to lie within the operand."""
    for dim, origin in enumerate(form.origin):
        spans = [slope[dim] * (size - 1) for slope, size in zip(form.slopes, sizes, strict=True)]
        for index in (origin + sum(r for r in spans if r < 0), origin + sum(r for r in spans if r > 0)):
            if not 0 <= index < shape[dim]:
                raise ir.Error(out_of_bounds(index, dim, shape))
    window = [size if any(slope) else 1 for slope, size in zip(form.slopes, sizes, strict=True)]
    return window, [sum(map(operator.mul, slope, strides)) for slope in form.slopes]


def _view(array: Array, form: _Linear, sizes: Sequence[int]) -> Array:
    shape, strides = _layout(form, sizes, array.shape, array.strides)
    onwards: Any = (*(slice(index, None) for index in form.origin), ...)
    first = array[onwards]
    if array.dtype == OBJECT:
        return as_strided(first, shape, strides)
    return as_strided(first.view(f"V{array.itemsize}"), shape, strides).view(array.dtype)  # it would lose an ml_dtype


def window(value: Shaped, map: ir.AffineMap, sizes: Sequence[int]) -> Shaped:
    if map.is_identity:
        return value
    if (form := linear(map)) is not None:
        return move(lambda array: _view(array, form, sizes), value)
    box = [range(size) for size in sizes]
    gathered = gather(value, map.evaluate([positions(box, loop) for loop in range(len(box))]))
    return move(lambda array: array.reshape(array.shape or (1,) * len(box)), gathered)


def buffer_window(buffer: MemRef, map: ir.AffineMap, sizes: Sequence[int]) -> MemRef | None:
    """Returns the window as a view of the buffer, if strides can express it."""
    if (form := linear(map)) is None:
        return None
    offset = buffer.offset + sum(a * b for a, b in zip(form.origin, buffer.strides, strict=True))
    return buffer.view(*_layout(form, sizes, buffer.shape, buffer.strides), offset)


def with_window(whole: Shaped, map: ir.AffineMap, sizes: Sequence[int], part: Shaped) -> Shaped:
    """Returns a tensor in which the elements of a one-to-one window are replaced."""
    if map.is_identity:
        return part
    order = [loop for loop in map.positions if loop is not None]
    if len(set(order)) == len(order) == len(loops_of(map)) and math.prod(part.shape) == math.prod(whole.shape):
        order += [loop for loop in range(map.num_dims) if loop not in order]
        return move(lambda array: array.transpose(order).reshape(whole.shape), part)
    form = linear(map)
    assert form is not None

    def replace(old: Array, new: Array) -> Array:
        old = old.copy()
        _view(old, form, sizes)[...] = new
        return old

    return move(replace, whole, part)

"""Where the elements of a strided buffer lie, counted in elements. Both engines lay arguments out by these."""

from __future__ import annotations

import math
from collections.abc import Sequence

from pyopt import ir


def dense_strides(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple([math.prod(shape[dim + 1 :]) for dim in range(len(shape))])


def layout_for(type: ir.Type, shape: Sequence[int], symbols: Sequence[int] = ()) -> tuple[tuple[int, ...], int]:
    """Strides and an offset that a memref type allows.

    The symbols of an allocation give the dynamic ones. Without them, a stride steps over all that the others can reach.
    """
    if not isinstance(type, ir.MemRefType) or type.layout is None or type.strided is None:
        return dense_strides(shape), 0
    stated = type.strided.strides
    if symbols and not isinstance(type.layout, ir.AffineMap):
        given = iter(symbols)
        offset, *strides = (next(given) if number is None else number for number in (type.strided.offset, *stated))
        return tuple(strides), offset
    strides = [stride or 0 for stride in stated]
    for dim in reversed(range(len(shape))):
        if stated[dim] is None:
            strides[dim] = 1 + sum(abs(stride) * max(0, size - 1) for stride, size in zip(strides, shape, strict=True))
    return tuple(strides), type.strided.offset or 0


def extent(shape: Sequence[int], strides: Sequence[int], offset: int) -> tuple[int, int]:
    """Returns the lowest element that a view reaches, and one past the highest."""
    if 0 in shape:
        return 0, 0
    low = high = offset
    for size, stride in zip(shape, strides, strict=True):
        if stride < 0:
            low += (size - 1) * stride
        else:
            high += (size - 1) * stride
    return low, high + 1

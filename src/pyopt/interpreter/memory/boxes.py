"""Moving a box of elements between a vector and a memref or tensor.

A box starts at `start` and has a size in each dimension of the base. A lane that is masked off is never touched, so it
may lie out of bounds, and takes part in no race.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence

import numpy as np

from pyopt import ir
from pyopt.interpreter.memory.memrefs import MemRef
from pyopt.interpreter.values.poison import Shaped, move, replaced
from pyopt.interpreter.values.shapes import check_slice
from pyopt.runtime.numbers import Array


def read_box(base: MemRef | Shaped, start: Sequence[int], sizes: Sequence[int], op: ir.Op) -> Shaped:
    if isinstance(base, MemRef):
        at = _row_start(base, start, sizes)
        row = None if at is None else base.allocation.read_row(at, sizes[-1], base.storage.dtype)
        return _view(base, start, sizes).read(op) if row is None else row.reshape(sizes)
    where = _checked(base, start, sizes)
    return move(lambda array: array[(*where, ...)], base)


def write_box(base: MemRef | Shaped, start: Sequence[int], value: Shaped, op: ir.Op) -> MemRef | Shaped:
    """Writes a box, and returns the base: the same memref, or a new tensor."""
    sizes = value.shape[: len(start)]
    if not isinstance(base, MemRef):
        return replaced(base, (*_checked(base, start, sizes), ...), value)
    at = _row_start(base, start, sizes)
    if at is None or not base.allocation.write_row(at, value, base.storage.dtype):
        _view(base, start, sizes).write(value, op)
    return base


def read_masked(base: MemRef | Shaped, start: Sequence[int], mask: Array, others: Shaped, op: ir.Op) -> Shaped:
    """Reads the lanes of a box that are set. `others` is a whole box, which gives the lanes that are masked off."""
    if mask.all():
        return read_box(base, start, mask.shape, op)
    for corner, sizes in _boxes(mask):
        part = read_box(base, list(map(operator.add, start, corner)), sizes, op)
        others = replaced(others, (*_slices(corner, sizes), ...), part)
    return others


def write_masked(base: MemRef | Shaped, start: Sequence[int], mask: Array, value: Shaped, op: ir.Op) -> MemRef | Shaped:
    if mask.all():
        return write_box(base, start, value, op)
    for corner, sizes in _boxes(mask):
        base = write_box(base, list(map(operator.add, start, corner)), read_box(value, corner, sizes, op), op)
    return base


def _boxes(mask: Array) -> list[tuple[Sequence[int], Sequence[int]]]:
    """Returns the corners and sizes of boxes that cover just the lanes that are set: one in all, or else one a lane."""
    lanes = np.argwhere(mask)
    if len(lanes) and (sizes := np.ptp(lanes, axis=0) + 1).prod() == len(lanes):
        return [(lanes[0].tolist(), sizes.tolist())]
    return [(lane, (1,) * mask.ndim) for lane in lanes.tolist()]


def _row_start(base: MemRef, start: Sequence[int], sizes: Sequence[int]) -> int | None:
    """Returns the byte at which a box starts, if it is one dense row that lies in bounds."""
    if not base.storage.is_plain or base.storage.is_narrow:
        return None
    if not (sizes and base.strides[-1] == 1 and math.prod(sizes) == sizes[-1]):
        return None
    position = base.offset
    for first, size, limit, stride in zip(start, sizes, base.shape, base.strides, strict=True):
        if not 0 <= first <= limit - size:
            return None
        position += first * stride
    return base.base + position * base.storage.size


def _view(base: MemRef, start: Sequence[int], sizes: Sequence[int]) -> MemRef:
    return base.subview(start, sizes, (1,) * len(start), range(len(start)))


def _checked(base: Shaped, start: Sequence[int], sizes: Sequence[int]) -> list[slice]:
    check_slice(base.shape, start, sizes, (1,) * len(start))
    return _slices(start, sizes)


def _slices(start: Sequence[int], sizes: Sequence[int]) -> list[slice]:
    return [slice(first, first + size) for first, size in zip(start, sizes, strict=True)]

"""The fast path for a row of neighbouring scalars, which is what most vectors are.

It serves only an access that cannot fault. Any other is left to `MemRef`, which says what is wrong.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from pyopt.interpreter.memory.allocations import Allocation
from pyopt.interpreter.values.poison import DEFINED, Shaped
from pyopt.runtime.numbers import Array


def read_row(allocation: Allocation, at: int, count: int, dtype: np.dtype[Any]) -> Array | None:
    """A copy of the scalars from byte `at`, or None."""
    row = _span(allocation, at, count * dtype.itemsize)
    if row is None or np.count_nonzero(allocation.states[row]):
        return None
    return allocation.data[row].view(dtype).copy()


def write_row(allocation: Allocation, at: int, value: Shaped, dtype: np.dtype[Any]) -> bool:
    """Whether the scalars have been written from byte `at`."""
    row = _span(allocation, at, value.size * dtype.itemsize) if isinstance(value, np.ndarray) else None
    if row is None or allocation.constant:
        return False
    allocation.data[row].view(dtype)[:] = np.ravel(value)
    allocation.states[row] = DEFINED
    return True


def _span(allocation: Allocation, at: int, size: int) -> slice | None:
    if allocation.ended_by is not None or not 0 <= at <= allocation.size - size:
        return None
    if allocation.is_guarded or allocation.memory.races.active:
        return None
    return slice(at, at + size)

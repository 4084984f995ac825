"""The limit on the memory of a run. A run that passes it ends with an error, before the system ends the process."""

from __future__ import annotations

import os
import sys
import weakref
from contextlib import suppress
from pathlib import Path

import numpy as np

from pyopt.interpreter.values.poison import Partial
from pyopt.runtime.numbers import Array
from pyopt.runtime.refusals import CannotRunError

LEAST_COUNTED = 1 << 16
"""A tensor or a vector of fewer bytes is not worth counting."""

_CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


def _default_limit() -> int:
    """Half of the memory of this machine or container, since each byte has another for its state."""
    sizes = [sys.maxsize]
    with suppress(AttributeError, OSError, ValueError):
        sizes.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            sizes.append(int(path.read_text()))
    return min(sizes) // 2


class MemoryBudget:
    """Counts the bytes of the buffers, tensors and vectors that are live."""

    def __init__(self, limit: int | None) -> None:
        self.limit = _default_limit() if limit is None else limit
        self.used = 0
        self._arrays: dict[int, weakref.ref[Array]] = {}

    def check_fits(self, size: int) -> None:
        """End the run unless this many more bytes fit."""
        if self.used + size > self.limit:
            raise CannotRunError(f"{size} bytes on top of {self.used} exceed the memory limit of {self.limit} bytes")

    def count(self, value: object) -> None:
        """Count the array behind a tensor or a vector until Python frees it. Values that share one count once."""
        array = value.data if isinstance(value, Partial) else value
        if not isinstance(array, np.ndarray):
            return
        while isinstance(array.base, np.ndarray):
            array = array.base
        key, size = id(array), array.nbytes
        if size < LEAST_COUNTED or not array.flags.owndata or key in self._arrays:
            return

        def forget(_: object) -> None:
            self.used -= size
            del self._arrays[key]

        self.check_fits(size)
        self.used += size
        self._arrays[key] = weakref.ref(array, forget)

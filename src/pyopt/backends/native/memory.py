"""The memory of a call: buffers for its arguments, and the heap on which it allocates."""

from __future__ import annotations

import ctypes

import numpy as np

from pyopt.interpreter.numbers import Array

CACHE_LINE = 64

_free = ctypes.CDLL(None).free
_free.argtypes, _free.restype = [ctypes.c_void_p], None


def aligned_bytes(size: int, alignment: int = CACHE_LINE) -> Array:
    """A buffer that is not initialized."""
    room = np.empty(size + alignment, np.uint8)
    start = -room.ctypes.data % alignment
    return room[start : start + size]


class _Header(ctypes.Structure):
    """`%header` of `runtime.ll`."""

    _fields_ = [(name, ctypes.c_uint64) for name in ("previous", "next", "start", "seal")]


class Allocation:
    """Heap memory that a program has handed over. It is freed with this object."""

    def __init__(self, start: int) -> None:
        self._start = start
        self._free = _free  # still there if this object outlives the module

    def __del__(self) -> None:
        self._free(self._start)


class Ledger(ctypes.Structure):
    """`%ledger` of `runtime.ll`: the allocations that are live, and why the last call failed, if it did."""

    _fields_ = [
        ("head", _Header),
        ("failure", ctypes.c_int64),
        ("message", ctypes.c_char_p),
        ("escape", ctypes.c_void_p),
    ]

    def __init__(self) -> None:
        self._clear()

    def _clear(self) -> None:
        self.head.previous = self.head.next = ctypes.addressof(self)

    def take_allocations(self) -> dict[int, Allocation]:
        """Those that are live, by the pointer that the program got. The program can no longer free them."""
        allocations = {}
        at = self.head.next
        while at != ctypes.addressof(self):
            header = _Header.from_address(at)
            header.seal = 0
            allocations[at + ctypes.sizeof(_Header)] = Allocation(header.start)
            at = header.next
        self._clear()
        return allocations

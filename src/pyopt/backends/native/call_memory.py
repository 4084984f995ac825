"""The memory of a call: buffers for its arguments, its stack, and the heap on which it allocates."""

from __future__ import annotations

import ctypes
import mmap
from typing import ClassVar

import numpy as np

from pyopt import ir
from pyopt.runtime.numbers import Array

CACHE_LINE = 64

STACK_SIZE = 256 << 20
"""The address space of each thread's stack. Only the pages that are touched take memory."""

STACK_RESERVE = 32 << 20
"""The end of a stack, which is left to what is not checked: frames of a fixed size, the C library and the helpers."""

_free = ctypes.CDLL(None).free
_free.argtypes, _free.restype = [ctypes.c_void_p], None


def aligned_bytes(size: int, alignment: int = CACHE_LINE) -> Array:
    """A buffer that is not initialized."""
    padded = np.empty(size + alignment, np.uint8)
    start = -padded.ctypes.data % alignment
    return padded[start : start + size]


def aligned_copy(array: Array) -> Array:
    if array.dtype == object:
        return array.copy()
    copy = aligned_bytes(array.nbytes, CACHE_LINE).view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


class Stack:
    """A call runs on one, so that the size of the caller's own does not matter."""

    _idle: ClassVar[list[Stack]] = []

    def __init__(self) -> None:
        try:
            self._pages = mmap.mmap(-1, STACK_SIZE, mmap.MAP_PRIVATE)
        except OSError as failure:
            raise ir.Error(f"native code cannot get a stack: {failure.strerror}") from None
        self.top = ctypes.addressof(ctypes.c_char.from_buffer(self._pages)) + STACK_SIZE

    @classmethod
    def borrow(cls) -> Stack:
        try:
            return cls._idle.pop()
        except IndexError:
            return cls()

    def give_back(self, may_be_deep: bool) -> None:
        """The pages that a deep call has touched go back to the system."""
        if may_be_deep:
            self._pages.madvise(mmap.MADV_DONTNEED, 0, STACK_SIZE - STACK_RESERVE)
        self._idle.append(self)


class _Header(ctypes.Structure):
    """`%header` of `runtime.ll`."""

    _fields_ = [(name, ctypes.c_uint64) for name in ("previous", "next", "start", "seal")]


class HeapBlock:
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
        ("details", ctypes.c_uint64),
        ("failed_part", ctypes.c_int64),
        ("lock", ctypes.c_int64),
        ("stack_size", ctypes.c_int64),
        ("stack_reserve", ctypes.c_int64),
        ("spare_lock", ctypes.c_uint64),
        ("spares", ctypes.c_uint64),
        ("old_spares", ctypes.c_uint64),
    ]

    spares: int
    old_spares: int

    def __init__(self) -> None:
        super().__init__(stack_size=STACK_SIZE, stack_reserve=STACK_RESERVE)
        self._clear()

    def _clear(self) -> None:
        self.head.previous = self.head.next = ctypes.addressof(self)
        self.spare_lock = 0

    def age_spares(self) -> None:
        """Frees the blocks that were kept from the call before, and that the last call had no use for."""
        while block := self.old_spares:
            self.old_spares = ctypes.c_uint64.from_address(block).value
            _free(block)
        self.spares, self.old_spares = 0, self.spares

    def take_allocations(self) -> dict[int, HeapBlock]:
        """Takes the live allocations, by the pointer that the program got. The program can no longer free them."""
        allocations, at, end = {}, self.head.next, ctypes.addressof(self)
        while at != end:
            header = _Header.from_address(at)
            header.seal = 0
            allocations[at + ctypes.sizeof(_Header)] = HeapBlock(header.start)
            at = header.next
        self._clear()
        return allocations


class Caller:
    """What one call at a time works with: a frame, and a ledger, which holds the memory that the last call freed."""

    def __init__(self, template: Array, alignment: int) -> None:
        self._bytes = aligned_bytes(template.size, alignment)
        self._bytes[:] = template
        self.frame: int = self._bytes.ctypes.data
        self.ledger = Ledger()

"""The memory of a call: buffers for its arguments, its stack, and the heap on which it allocates."""

from __future__ import annotations

import ctypes
import mmap
from collections.abc import Iterator
from contextlib import contextmanager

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


_idle_stacks: list[mmap.mmap] = []


@contextmanager
def borrowed_stack() -> Iterator[int]:
    """Gives the top of a stack for one call, so that the size of the caller's own does not matter."""
    try:
        stack = _idle_stacks.pop()
    except IndexError:
        try:
            stack = mmap.mmap(-1, STACK_SIZE, mmap.MAP_PRIVATE)
        except OSError as failure:
            raise ir.Error(f"native code cannot get a stack: {failure.strerror}") from None
    try:
        yield ctypes.addressof(ctypes.c_char.from_buffer(stack)) + STACK_SIZE
    finally:
        stack.madvise(mmap.MADV_DONTNEED, 0, STACK_SIZE - STACK_RESERVE)  # what a deep call has touched
        _idle_stacks.append(stack)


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
        allocations = {}
        at = self.head.next
        while at != ctypes.addressof(self):
            header = _Header.from_address(at)
            header.seal = 0
            allocations[at + ctypes.sizeof(_Header)] = HeapBlock(header.start)
            at = header.next
        self._clear()
        return allocations

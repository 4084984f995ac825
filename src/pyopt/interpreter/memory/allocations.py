"""Checked memory: allocations, their addresses and their lifetimes.

An address is a plain integer whose high bits number its allocation. Numbers are never reused, so a pointer keeps its
provenance through arithmetic, `ptrtoint` and being stored, and a stale one is known for what it is.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from pyopt import ir
from pyopt.interpreter.memory.budget import MemoryBudget
from pyopt.interpreter.memory.in_flight import Claim, Claims, Span
from pyopt.interpreter.memory.races import Races
from pyopt.interpreter.values.poison import DEFINED, UNINITIALIZED, Shaped
from pyopt.ir.diagnostics import counted
from pyopt.runtime.numbers import Array

OFFSET_BITS = 36
MAX_ALLOCATION = 1 << (OFFSET_BITS - 1)
"""Half of an allocation's addresses, so that a pointer before its start is still nearest to it."""

AllocationKind: TypeAlias = Literal["heap", "device", "stack", "workgroup", "global", "argument", "tensor"]

_OWNERS: dict[AllocationKind, str] = {
    "heap": "belongs to the host",
    "device": "belongs to the device",
    "stack": "is on the stack",
    "workgroup": "belongs to a block of threads",
    "global": "is a global",
    "argument": "belongs to the caller",
    "tensor": "belongs to a tensor",
}
_FREED = ("heap", "device")
"""The kinds that the program must free."""


@dataclass
class Statistics:
    """What a run did with memory. Allocations and the peak are those of the heap and the device."""

    allocations: int = 0
    copies: int = 0
    bytes_copied: int = 0
    peak_bytes: int = 0

    def count_copy(self, size: int) -> None:
        self.copies += 1
        self.bytes_copied += size


class Allocation:
    """Bytes, each with a state that says whether it is defined."""

    __slots__ = (
        "_claims", "_hidden", "_typed", "address", "constant", "data", "ended_by", "in_flight", "kind", "memory",
        "origin", "reserved", "size", "start", "states",
    )  # fmt: skip

    def __init__(self, memory: Memory, address: int, size: int, origin: ir.Op, kind: AllocationKind) -> None:
        self.memory = memory
        self.address = address
        self.reserved = size
        """The bytes that were asked for."""
        self.start, self.size = 0, size
        """Only the bytes from `start` up to `size` may be touched."""
        self.origin = origin
        self.kind = kind
        self.constant = False
        self.ended_by: ir.Op | None = None
        self.data: Array = np.zeros(size, np.uint8)
        self.states: Array = np.full(size, UNINITIALIZED, np.uint8)
        self._typed: dict[np.dtype[Any], tuple[Any, memoryview]] = {}
        self._hidden = False
        self._claims: Claims | None = None
        self.in_flight = 0
        """How many claims transfers hold on it."""

    @property
    def is_guarded(self) -> bool:
        """Whether each access must go through `access`, even outside of parallel code."""
        return self._hidden or self.in_flight > 0 or self.start > 0

    def typed(self, dtype: np.dtype[Any]) -> tuple[Any, memoryview]:
        """Returns the data and the states, a scalar an item, for generated code.

        They raise on a write to a constant and on any access after the end, so that neither needs a test of its own.
        """
        if dtype not in self._typed:
            whole = self.size - self.size % dtype.itemsize
            cells = self.data[:whole].view(dtype)
            cells.flags.writeable = not self.constant
            states = self.states[:whole].view(f"u{dtype.itemsize}").data
            self._typed[dtype] = cells.data if is_native(dtype) else cells, states
        return self._typed[dtype]

    def read_row(self, at: int, count: int, dtype: np.dtype[Any]) -> Array | None:
        """Copies the scalars from byte `at`, which is the fast path for most vectors. None leaves it to `MemRef`."""
        row = self._plain_bytes(at, count * dtype.itemsize)
        if row is None or np.count_nonzero(self.states[row]):
            return None
        return self.data[row].view(dtype).copy()

    def write_row(self, at: int, value: Shaped, dtype: np.dtype[Any]) -> bool:
        """Writes scalars from byte `at` on the fast path, and returns whether it could."""
        row = self._plain_bytes(at, value.size * dtype.itemsize) if isinstance(value, np.ndarray) else None
        if row is None or self.constant:
            return False
        self.data[row].view(dtype)[:] = np.ravel(value)
        self.states[row] = DEFINED
        return True

    def _plain_bytes(self, at: int, size: int) -> slice | None:
        """Returns these bytes as a slice, if an access to them can neither fault nor race."""
        if self.ended_by is not None or self.is_guarded or self.memory.races.active:
            return None
        return slice(at, at + size) if 0 <= at <= self.size - size else None

    def freeze(self) -> None:
        """Make it a constant. Views made earlier can no longer take the fast path."""
        self.constant = True
        self._release_views()

    def confine(self, start: int, stop: int) -> None:
        """Put all other bytes out of bounds."""
        self.start, self.size = start, stop
        self.data, self.states = self.data[:stop], self.states[:stop]
        self._release_views()

    def hide_from_host(self) -> None:
        self._hidden = True
        self._release_views()

    def claim(self, claim: Claim) -> None:
        self._claims = self._claims or Claims(self.size)
        self._claims.add(claim)
        self.in_flight += 1
        self._release_views()

    def unclaim(self, claim: Claim) -> None:
        assert self._claims is not None
        self._claims.remove(claim)
        self.in_flight -= 1

    def end(self, op: ir.Op) -> None:
        if self._claims and self.in_flight:
            start = self._claims.held[0].op.location
            if self.kind in _FREED:
                raise self.fault("dma: this frees a buffer that a transfer still uses").note("it starts here", start)
            raise ir.Error("dma: this transfer is never waited for while its buffer lives", start)
        self._claims = None
        self.ended_by = op
        self._release_views()
        self.data = self.states = _NOTHING

    def _release_views(self) -> None:
        for _, states in self._typed.values():
            states.release()
        self._typed.clear()
        self.memory.forget_views(self)

    def fault(self, message: str) -> ir.Error:
        """Makes an error that notes where this allocation began and ended."""
        error = ir.Error(message).note("allocated here", self.origin.location)
        if self.ended_by is not None:
            error.note("freed here" if self.kind in _FREED else "released when this ended", self.ended_by.location)
        return error

    def misaligned(self, offset: int, alignment: int) -> ir.Error:
        return self.fault(f"an access at byte {offset} is not aligned to {alignment} bytes")

    def check(self, start: int, stop: int, write: bool) -> None:
        """Fault unless these bytes may be read or written."""
        if self.ended_by is not None:
            raise self.fault("use after free" if self.kind in _FREED else "use after return of a stack buffer")
        if start < stop and (start < self.start or stop > self.size):
            access = f"{'write' if write else 'read'} of bytes {start - self.start} to {stop - 1 - self.start}"
            raise self.fault(f"out of bounds: {access} in an allocation of {counted(self.size - self.start, 'byte')}")
        if write and self.constant and start < stop:
            raise self.fault("write to a constant")

    def access(self, span: Span, write: bool, op: ir.Op) -> None:
        """Fault if an access that has passed `check` is out of the host's reach, or clashes with another."""
        if 0 in span.sizes:
            return
        verb = "writes" if write else "reads"
        if self._hidden and not self.memory.is_on_device:
            raise self.fault(f"the host {verb} the memory of a device")
        if self.in_flight and self._claims and (claim := self._claims.against(span, write)):
            theirs = "writing" if claim.write else "reading"
            error = self.fault(f"dma: this {verb} memory that a transfer in flight is still {theirs}")
            raise error.note("the transfer starts here", claim.op.location)
        if self.memory.races.active:
            self.memory.races.access(self, span, write, op)


_NOTHING = np.zeros(0, np.uint8)


def is_native(dtype: np.dtype[Any]) -> bool:
    """Whether a memoryview can hold it."""
    return dtype.isbuiltin != 2 and dtype.char in "?bBhHiIlLqQfd"  # ml_dtypes reuses numpy's letters


class _Views(dict[int, tuple[Any, ...]]):
    """`Allocation.typed` for one dtype, by the number of the allocation.

    Code that puts its accesses on record gets the allocation too. Other code gets no view of one that is guarded.
    """

    def __init__(self, memory: Memory, dtype: np.dtype[Any], recorded: bool) -> None:
        self.memory = memory
        self.dtype = dtype
        self.recorded = recorded

    def __missing__(self, number: int) -> tuple[Any, ...]:
        allocation = self.memory.locate(number << OFFSET_BITS)[0]
        if allocation.is_guarded and not self.recorded:
            raise KeyError(number)
        views = allocation.typed(self.dtype)
        return self.setdefault(number, (*views, allocation) if self.recorded else views)


class Memory:
    """All the allocations of one run."""

    def __init__(self, limit: int | None) -> None:
        self.budget = MemoryBudget(limit)
        self.statistics = Statistics()
        self.races = Races()
        self.stack: list[Allocation] = []
        self.handles: list[object] = [None]
        """What has no bytes of its own, such as a memref, is stored as its position here."""
        self._allocations: list[Allocation] = []
        self._views: dict[tuple[np.dtype[Any], bool], _Views] = {}
        self._heap_bytes = 0
        self.is_on_device = self.is_in_kernel = False

    @contextmanager
    def on_device(self) -> Iterator[None]:
        """Counts the accesses within as the device's."""
        outer, self.is_on_device = self.is_on_device, True
        yield
        self.is_on_device = outer

    def allocate(self, size: int, origin: ir.Op, kind: AllocationKind = "heap") -> Allocation:
        """Uninitialized bytes, aligned to any power of two."""
        self.reserve(size)
        allocation = Allocation(self, (len(self._allocations) + 1) << OFFSET_BITS, size, origin, kind)
        self._allocations.append(allocation)
        self.budget.used += size
        if kind == "stack":
            self.stack.append(allocation)
        elif kind in _FREED:
            self._heap_bytes += size
            self.statistics.allocations += 1
            self.statistics.peak_bytes = max(self.statistics.peak_bytes, self._heap_bytes)
        return allocation

    def fence_off_slack(self, address: int, size: int, alignment: int) -> None:
        """Confines the block at `address` to `size` bytes from the first multiple of `alignment`."""
        allocation = self.locate(address)[0]
        if alignment > 0 and 0 <= size <= allocation.size - (start := -address % alignment):
            allocation.confine(start, start + size)

    def reserve(self, size: int) -> None:
        """Faults unless this many more bytes fit."""
        if not 0 <= size < MAX_ALLOCATION:
            raise ir.Error(f"cannot allocate {size} bytes: one buffer must be below {MAX_ALLOCATION >> 30} GiB")
        self.budget.check_fits(size)

    def free(self, address: int, op: ir.Op, kind: AllocationKind = "heap") -> None:
        allocation, offset = self.locate(address)
        if allocation.kind != kind:
            raise allocation.fault(f"invalid free: the buffer {_OWNERS[allocation.kind]}")
        if allocation.ended_by is not None:
            raise allocation.fault("double free")
        if offset:
            raise allocation.fault(f"invalid free: the address is {offset} bytes from the start of its allocation")
        self._heap_bytes -= allocation.reserved
        self.release(allocation, op)

    def unwind(self, depth: int, scope: ir.Op) -> None:
        """Release the stack buffers made since `stack` had this length."""
        while len(self.stack) > depth:
            self.release(self.stack.pop(), scope)

    def release(self, allocation: Allocation, op: ir.Op) -> None:
        """End the life of an allocation, with no question of whose it is."""
        if self.races.active:
            self.races.free(allocation, op)
        self.budget.used -= allocation.reserved
        allocation.end(op)

    def forget_views(self, allocation: Allocation) -> None:
        for views in self._views.values():
            views.pop(allocation.address >> OFFSET_BITS, None)

    def views(self, dtype: np.dtype[Any], recorded: bool) -> _Views:
        """Returns the typed views of all allocations, for generated code that follows pointers."""
        return self._views.setdefault((dtype, recorded), _Views(self, dtype, recorded))

    def locate(self, address: int) -> tuple[Allocation, int]:
        """Finds the allocation that an address derives from, and the offset from its start, in bounds or not."""
        number = (address + MAX_ALLOCATION) >> OFFSET_BITS
        if not 0 < number <= len(self._allocations):
            what = f"the address {address % (1 << 64):#x}" if address else "a null pointer"
            raise ir.Error(f"out of bounds: {what} belongs to no allocation")
        allocation = self._allocations[number - 1]
        return allocation, address - allocation.address

    def unfreed(self) -> list[Allocation]:
        return [each for each in self._allocations if each.kind in _FREED and each.ended_by is None]

    def copy(self, target: int, source: int, size: int, op: ir.Op, may_overlap: bool = False) -> None:
        """Copy bytes, and their states, between two addresses."""
        if not size:
            return
        if size < 0:
            raise ir.Error(f"out of bounds: a copy of {size % (1 << 64)} bytes")
        (into, start), (origin, at) = self.locate(target), self.locate(source)
        for allocation, offset, write in (origin, at, False), (into, start, True):
            allocation.check(offset, offset + size, write)
            allocation.access(Span(offset, (), (), size), write, op)
        if not may_overlap and 0 < abs(target - source) < size:
            raise into.fault("the source and the target of a copy overlap")
        into.data[start : start + size] = origin.data[at : at + size]
        into.states[start : start + size] = origin.states[at : at + size]
        self.statistics.count_copy(size)

"""Strided views of checked memory. Every access that is not on generated code's fast path goes through one."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from pyopt import ir
from pyopt.interpreter.memory.allocations import Allocation, AllocationKind, Memory
from pyopt.interpreter.memory.in_flight import Span
from pyopt.interpreter.memory.storage import Storage, storage_of
from pyopt.interpreter.values.poison import (
    DEFINED,
    POISON,
    UNINITIALIZED,
    Partial,
    Shaped,
    Undefined,
    as_shaped,
    as_value,
)
from pyopt.interpreter.values.shapes import check_same_shape, check_shape, check_slice, checked_shape, out_of_bounds
from pyopt.ir.registry import dialect_of
from pyopt.runtime.layouts import dense_strides, extent, layout_for
from pyopt.runtime.numbers import Array

_OVERLAP_EFFORT: Any = 100_000


class MemRef:
    """The element at `indices` lies `offset + sum(indices * strides)` elements after byte `base` of the allocation."""

    __slots__ = ("_span", "allocation", "base", "cells", "offset", "shape", "start", "states", "storage", "strides")

    def __init__(
        self,
        allocation: Allocation,
        storage: Storage,
        shape: Sequence[int],
        strides: Sequence[int] | None = None,
        offset: int = 0,
        base: int = 0,
    ) -> None:
        self.allocation = allocation
        self.storage = storage
        self.shape = checked_shape(shape)
        self.strides = dense_strides(shape) if strides is None else tuple(strides)
        self.offset = offset
        self.base = base
        low, high = extent(self.shape, self.strides, offset)
        self._span = base + low * storage.size, base + high * storage.size - storage.slack * (low < high)

        # Generated code checks only the indices, so only a view that lies within its allocation gets the fast path.
        self.start = base // storage.size + offset
        self.cells: Any = None
        self.states: Any = None
        self._expose()

    def _expose(self) -> bool:
        """Set `cells` and `states` anew, if they may serve."""
        allocation, storage = self.allocation, self.storage
        in_bounds = allocation.ended_by is None and self._span[0] >= 0 and self._span[1] <= allocation.size
        if not in_bounds or not storage.is_plain or self.base % storage.size or allocation.is_guarded:
            return False
        self.cells, self.states = allocation.typed(storage.dtype)
        return True

    @staticmethod
    def allocate(
        memory: Memory,
        type: ir.ContainerType,
        shape: Sequence[int],
        origin: ir.Op,
        kind: AllocationKind = "heap",
        symbols: Sequence[int] = (),
    ) -> MemRef:
        """Allocates a buffer with the layout that the type and its symbols state, and otherwise dense."""
        shape, storage = checked_shape(shape), storage_of(type.element)
        strides, offset = layout_for(type, shape, symbols)
        low, high = extent(shape, strides, offset)
        allocation = memory.allocate((high - min(low, 0)) * storage.size, origin, kind)
        return MemRef(allocation, storage, shape, strides, offset, -min(low, 0) * storage.size)

    @staticmethod
    def holding(
        memory: Memory, type: ir.ContainerType, value: Shaped, origin: ir.Op, kind: AllocationKind = "heap"
    ) -> MemRef:
        """Allocates a buffer with these contents."""
        rank = len(value.shape) - len(storage_of(type.element).shape)
        memref = MemRef.allocate(memory, type, value.shape[:rank], origin, kind)
        memref.write(value, origin)
        return memref

    @staticmethod
    def at(
        memory: Memory, address: int, element: ir.Type, shape: Sequence[int] = (), strides: Sequence[int] | None = None
    ) -> MemRef:
        """Returns the view whose first element is at an address."""
        allocation, base = memory.locate(address)
        return MemRef(allocation, storage_of(element), shape, strides, 0, base)

    def view(self, shape: Sequence[int], strides: Sequence[int] | None, offset: int) -> MemRef:
        return MemRef(self.allocation, self.storage, shape, strides, offset, self.base)

    def retyped(self, storage: Storage) -> MemRef:
        """Views the same bytes as elements of another type of the same size."""
        return MemRef(self.allocation, storage, self.shape, self.strides, self.offset, self.base)

    def frozen(self) -> MemRef:
        """Makes the allocation a constant, and returns the same view of it."""
        self.allocation.freeze()
        return self.view(self.shape, self.strides, self.offset)

    def subview(
        self, offsets: Sequence[int], sizes: Sequence[int], steps: Sequence[int], kept: Sequence[int]
    ) -> MemRef:
        """Returns a slice, with only the dimensions `kept`."""
        check_slice(self.shape, offsets, sizes, steps)
        offset = self.offset + sum(map(operator.mul, offsets, self.strides))
        return self.view([sizes[dim] for dim in kept], [steps[dim] * self.strides[dim] for dim in kept], offset)

    @property
    def byte_size(self) -> int:
        return math.prod(self.shape) * self.storage.size

    @property
    def address(self) -> int:
        """The address of the first element."""
        return self.allocation.address + self.base + self.offset * self.storage.size

    @property
    def span(self) -> Span:
        size = self.storage.size
        strides = tuple(s * size if n > 1 else 0 for s, n in zip(self.strides, self.shape, strict=True))
        return Span(self.base + self.offset * size, self.shape, strides, size - self.storage.slack)

    def encloses(self, other: MemRef) -> bool:
        """Whether another view of the allocation lies between the lowest and the highest byte of this one."""
        return self._span[0] <= other._span[0] and other._span[1] <= self._span[1]

    def conform(self, type: ir.Type) -> MemRef:
        """Fault unless the sizes, strides and offset that the type states are true."""
        if not isinstance(type, ir.MemRefType):
            return self
        check_shape(self.shape, type)
        if (layout := type.strided) is not None and 0 not in self.shape:
            stated = dense_strides(self.shape) if type.layout is None else layout.strides
            strides = zip(self.shape, stated, self.strides, strict=True)
            if layout.offset not in (None, self.offset) or any(n > 1 and a not in (None, b) for n, a, b in strides):
                actual = f"the shape {list(self.shape)}, strides {list(self.strides)} and offset {self.offset}"
                raise self.allocation.fault(f"a buffer with {actual} is not a {type}")
        return self

    def element(self, indices: Sequence[int]) -> MemRef:
        """Returns the view of one element, which has rank 0."""
        return self.view((), (), self._position(indices))

    def _position(self, indices: Sequence[int]) -> int:
        position = self.offset
        for dim, (index, size, stride) in enumerate(zip(indices, self.shape, self.strides, strict=True)):
            if not 0 <= index < size:
                raise self.allocation.fault(out_of_bounds(index, dim, self.shape))
            position += index * stride
        return position

    def load(self, indices: Sequence[int], op: ir.Op) -> Any:
        cell = self._cell(indices, False, op)
        if cell is not None and not self.states[cell]:
            number = self.cells[cell] if isinstance(self.cells, memoryview) else self.cells.item(cell)
            if number == number:
                return number
        return as_value(self.element(indices).read(op), self.storage.type)

    def store(self, indices: Sequence[int], value: Any, op: ir.Op) -> None:
        cell = self._cell(indices, True, op)
        if cell is None or isinstance(value, Undefined) or value != value:
            self.element(indices).write(as_shaped(value, self.storage.type), op)
        else:
            self.states[cell], self.cells[cell] = DEFINED, value

    def _cell(self, indices: Sequence[int], write: bool, op: ir.Op) -> int | None:
        """Returns where a checked access falls in `cells`, if they can serve it."""
        allocation, size = self.allocation, self.storage.size
        if allocation.constant or self.storage.is_narrow or not self._expose():
            return None
        cell = self._position(indices) - self.offset + self.start
        if allocation.memory.races.active:
            allocation.memory.races.touch(allocation, cell, size, write, op)
        return cell

    def read(self, op: ir.Op) -> Shaped:
        """Returns a copy of the elements."""
        data, states = self._arrays(False, op)
        return self._value(data.copy(), states, op)

    def take(self, op: ir.Op) -> Shaped:
        """Releases a scratch buffer, and returns its elements."""
        value = self.peek(op)
        self.allocation.memory.release(self.allocation, op)
        return value

    def peek(self, op: ir.Op) -> Shaped:
        """Returns the elements without a copy, so they hold only until the buffer is next written."""
        return self._value(*self._arrays(False, op), op)

    def _value(self, data: Array, words: Array, op: ir.Op) -> Shaped:
        cells: Shaped = data
        if self.storage.is_narrow:
            words = words & _without_padding(self.storage, words)
        if words.any():
            uninitialized = (words & _repeated(UNINITIALIZED, words)).any(axis=-1)
            states = np.where(uninitialized, np.uint8(UNINITIALIZED), words.any(axis=-1) * np.uint8(POISON))
            cells = Partial(data, states, Undefined(int(states.max()), op, self.allocation.origin))
        return self.storage.decode(cells, self.allocation.memory.handles)

    def write(self, value: Shaped, op: ir.Op) -> None:
        """Set all the elements. The value is broadcast to the shape."""
        data, words = self._arrays(True, op)
        cells = self.storage.encode(value, self.allocation.memory.handles)
        if isinstance(cells, Partial):
            words[...], data[...] = cells.states[..., None] * _repeated(1, words), cells.data
        else:
            words[...], data[...] = DEFINED, cells

    def assign(self, value: Shaped, op: ir.Op) -> None:
        """Sets all the elements, from a value that must have the same shape."""
        check_same_shape(value.shape, self.shape + self.storage.shape)
        self.write(value, op)

    def copy_from(self, source: MemRef, op: ir.Op) -> None:
        if source.shape != self.shape:
            raise ir.Error(f"cannot copy the shape {list(source.shape)} to the shape {list(self.shape)}")
        origin, target = source._arrays(False, op), self._arrays(True, op)
        if self.overlaps(source) and not self.is_same_view(source):
            raise self.allocation.fault("the source and the target of a copy overlap")
        # Where indices share an element, the last write must win, and numpy would choose an order of its own.
        indices = np.ndindex(self.shape) if self.overlaps_itself() else [...]
        for index in indices:
            target[0][index], target[1][index] = origin[0][index], origin[1][index]
        self.allocation.memory.statistics.count_copy(self.byte_size)

    def is_same_view(self, other: MemRef) -> bool:
        strides = zip(self.shape, self.strides, other.strides, strict=False)
        same_place = self.allocation is other.allocation and self._span == other._span and self.shape == other.shape
        return same_place and all(size == 1 or a == b for size, a, b in strides)

    def overlaps(self, other: MemRef) -> bool:
        """Whether the two may share a byte. It errs towards yes only for intricate strides."""
        if self.allocation is not other.allocation or 0 in self.shape + other.shape:
            return False
        if self._span[1] <= other._span[0] or other._span[1] <= self._span[0]:
            return False
        try:
            return np.shares_memory(self._arrays(False)[0], other._arrays(False)[0], max_work=_OVERLAP_EFFORT)
        except np.exceptions.TooHardError:
            return True

    def overlaps_itself(self) -> bool:
        """Whether two elements may lie at one address."""
        covered = 0
        for stride, size in sorted((abs(s), n) for s, n in zip(self.strides, self.shape, strict=True) if n > 1):
            if stride <= covered:
                return True
            covered += stride * (size - 1)
        return False

    def _check_alignment(self, op: ir.Op) -> None:
        """Faults if a kernel accesses a number off its natural alignment. An op of LLVM states and checks its own."""
        alignment = self.storage.dtype.alignment
        if self.base % alignment and self.allocation.memory.is_in_kernel and dialect_of(op.name) != "llvm":
            raise self.allocation.misaligned(self.span.start, alignment)

    def _arrays(self, write: bool, op: ir.Op | None = None) -> tuple[Array, Array]:
        """Returns the data, and its states in words along one more axis. An access is on record if it has an op."""
        allocation, storage = self.allocation, self.storage
        allocation.check(*self._span, write)
        span = self.span
        if op is not None:
            self._check_alignment(op)
            allocation.access(span, write, op)
        start, strides = span.start, (*span.strides, *storage.strides)
        shape, word = self.shape + storage.cells, min(8, storage.dtype.itemsize)
        words = (*shape, storage.dtype.itemsize // word)
        if 0 in shape:
            return np.empty(shape, storage.dtype), np.empty(words, f"u{word}")
        return (
            np.ndarray(shape, storage.dtype, allocation.data, start, strides),
            np.ndarray(words, f"u{word}", allocation.states, start, (*strides, word)),
        )


def _without_padding(storage: Storage, words: Array) -> Array:
    """Returns a mask of the bytes of a cell that hold bits. Lowered code never writes the fourth byte of an `i24`."""
    used = ir.byte_size(storage.scalar) or 0
    return np.frombuffer((b"\xff" * used).ljust(storage.size, b"\0"), words.dtype)


def _repeated(byte: int, words: Array) -> Any:
    return words.dtype.type(int.from_bytes(bytes([byte]) * words.itemsize))

"""Upstream's calling convention: how an array becomes the arguments of a lowered function, and a result an array.

A ranked memref or tensor is a descriptor: allocated pointer, aligned pointer, offset, sizes, strides. An unranked one
is a rank and a pointer to such a descriptor. As an argument it is passed a member at a time.
"""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from pyopt import ir
from pyopt.backends.native.call_memory import CACHE_LINE, HeapBlock, aligned_bytes
from pyopt.backends.native.elements import TYPES, Element
from pyopt.dialects import llvm
from pyopt.lowering.llvm.functions.convention import parameter_types
from pyopt.runtime.descriptors import RawDescriptor, word_count
from pyopt.runtime.layouts import dense_strides, extent, layout_for
from pyopt.runtime.numbers import Array


def _words(address: int, count: int) -> ctypes.Array[ctypes.c_int64]:
    return (ctypes.c_int64 * count).from_address(address)


def descriptor_at(address: int, rank: int) -> RawDescriptor:
    return RawDescriptor.from_words(_words(address, word_count(rank))[:])


def array_of(descriptor: RawDescriptor, element: Element, owner: object = None) -> Array:
    """A view if possible, which keeps `owner` alive."""
    first = descriptor.aligned + descriptor.offset * element.size
    return element.read(first, descriptor.sizes, descriptor.strides, owner)


class Lent(NamedTuple):
    """An argument during a call. `storage` keeps its memory alive."""

    descriptor: RawDescriptor
    storage: list[Array]
    is_copy: bool


class ByValue:
    """A scalar or a vector."""

    def __init__(self, type: ir.Type) -> None:
        self.element = Element(type)
        self.type = type
        self.parameters = 1
        self._is_scalar = not isinstance(type, ir.VectorType)

    def receive(self, address: int, allocations: dict[int, HeapBlock]) -> Array:
        array = self.element.read(address).copy()
        return array[()] if self._is_scalar else array


class ByDescriptor:
    """A memref, which is also how a tensor is passed."""

    def __init__(self, type: ir.MemRefType | ir.UnrankedMemRefType) -> None:
        self.element = Element(type.element)
        self.type = type
        if TYPES.find(type) is None:
            raise ir.Error(f"{type} cannot pass between Python and native code: it has no descriptor")
        self.parameters = len(parameter_types(TYPES, type))
        """How many parameters of the lowered function it takes."""
        self._alignment = llvm.alignment_of(self.element.lowered)
        self._rank = type.rank if isinstance(type, ir.MemRefType) else None

    def is_read_only(self, proved: Sequence[bool]) -> bool:
        """`proved` tells which parameters are read-only. For an unranked memref that says nothing of its elements."""
        return self._rank is not None and all(proved[:2])

    def lend(self, array: Array, address: int, alignment: int, protect: bool) -> Lent:
        """Put the argument at `address`. It is copied if it must be protected, or does not lie as the type says."""
        element = self.element
        sizes = array.shape[: array.ndim - len(element.shape)]
        strides, offset, has_rows = _layout(self.type, sizes)
        alignment = max(alignment, self._alignment)
        data, storage = array.ctypes.data, [array]
        is_dense = has_rows and array.flags.c_contiguous
        if is_copy := protect or not (element.plain and is_dense and data % alignment == 0):
            low, high = extent(sizes, strides, offset)
            below, above = -min(low, 0) * element.size, max(high, 1) * element.size
            below += -below % alignment
            storage = [aligned_bytes(below + above, max(alignment, CACHE_LINE))]
            data = storage[0].ctypes.data + below
            element.write(array, data + offset * element.size, strides)
        descriptor = RawDescriptor(data, data, offset, sizes, strides)
        if self._rank is None:
            storage.append(aligned_bytes(8 * word_count(len(sizes))))
            _words(address, 2)[:] = [len(sizes), storage[-1].ctypes.data]
            address = storage[-1].ctypes.data
        _words(address, word_count(len(sizes)))[:] = [*descriptor.words]
        return Lent(descriptor, storage, is_copy)

    def receive(self, address: int, allocations: dict[int, HeapBlock]) -> Array:
        """The first dense result to lie in an allocation takes it over. Any other is copied, so none alias."""
        rank, address = _words(address, 2)[:] if self._rank is None else (self._rank, address)
        descriptor = descriptor_at(address, rank)
        if min(descriptor.sizes, default=0) < 0:
            raise ir.Error(f"a result has the shape {descriptor.sizes}")
        owner = allocations.get(descriptor.allocated)
        array = array_of(descriptor, self.element, owner)
        if owner is None or not array.flags.c_contiguous:
            return array.copy()
        del allocations[descriptor.allocated]
        return array


@lru_cache(1024)
def _layout(type: ir.Type, sizes: tuple[int, ...]) -> tuple[tuple[int, ...], int, bool]:
    """Also tells whether that is the layout of a dense array."""
    strides, offset = layout_for(type, sizes)
    return strides, offset, offset == 0 and strides == dense_strides(sizes)


def passing_for(type: ir.Type) -> ByValue | ByDescriptor:
    if isinstance(type, ir.TensorType):
        return ByDescriptor(ir.MemRefType(type.shape, type.element))
    if isinstance(type, ir.UnrankedTensorType):
        return ByDescriptor(ir.UnrankedMemRefType(type.element))
    return ByDescriptor(type) if isinstance(type, ir.MemRefType | ir.UnrankedMemRefType) else ByValue(type)

"""Scalars and vectors in native memory, seen as numpy arrays."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pyopt import ir
from pyopt.dialects import llvm
from pyopt.lowering.llvm import LLVMTypeConverter
from pyopt.runtime.numbers import OBJECT, Array, dtype_of, from_bits, to_bits

TYPES = LLVMTypeConverter()


class _Memory:
    """Describes memory to numpy. As the base of an array, it keeps `owner` alive."""

    def __init__(self, interface: dict[str, Any], owner: object) -> None:
        self.__array_interface__ = interface
        self.owner = owner


class Element:
    """What a memref holds, or a value that is passed by itself. The dimensions of a vector come last in an array.

    It is `plain` if numpy and LLVM store it alike, so that an array can be passed as it is.
    """

    def __init__(self, type: ir.Type) -> None:
        scalar = self._scalar = ir.element_of(type)
        dtype = self._dtype = dtype_of(scalar)
        self._narrow = isinstance(scalar, ir.IntegerType | ir.FloatType) and scalar.width < 8 * dtype.itemsize
        self._packed = self._narrow and isinstance(type, ir.VectorType)  # LLVM leaves no gap between lanes
        if isinstance(type, ir.MEMREF_TYPES) or dtype == OBJECT or (self._packed and scalar is not ir.I1):
            raise ir.Error(f"a value of type {type} cannot pass between Python and native code")
        self.lowered = TYPES(type)
        self.size = llvm.size_of(self.lowered)
        self.shape = type.static_shape if isinstance(type, ir.VectorType) else ()
        self._lanes = self.shape[-1] if self.shape else 1
        self._stored_shape = (*self.shape[:-1], (self._lanes + 7) // 8) if self._packed else self.shape
        self._strides = _inner_strides(self.lowered, dtype.itemsize)[: len(self._stored_shape)]
        padded = self.size != math.prod(self.shape) * dtype.itemsize
        self.plain = type is ir.I1 or not (padded or self._narrow)

    def read(self, address: int, shape: Sequence[int] = (), strides: Sequence[int] = (), owner: object = None) -> Array:
        """The elements from `address` on, as a view if possible. `strides` count elements."""
        stored = self._view(address, shape, strides, owner)
        if self._packed:
            bits = np.unpackbits(stored, -1, self._lanes, bitorder="little")
            return bits.view(bool).reshape((*shape, *self.shape))
        return from_bits(stored, self._scalar) if self._narrow else stored

    def write(self, array: Array, address: int, strides: Sequence[int] = ()) -> None:
        stored = self._view(address, array.shape[: len(strides)], strides, None)
        if self._packed:
            array = np.packbits(array if self.shape else array[..., None], -1, bitorder="little")
        elif self._narrow:
            array = to_bits(array, self._scalar)
        stored[...] = array

    def _view(self, address: int, shape: Sequence[int], strides: Sequence[int], owner: object) -> Array:
        dtype = np.dtype(f"u{self._dtype.itemsize}") if self._narrow else self._dtype
        if 0 in shape:
            return np.empty((*shape, *self._stored_shape), dtype)
        interface = {
            "version": 3,
            "data": (address, False),
            "typestr": f"|V{dtype.itemsize}",
            "shape": (*shape, *self._stored_shape),
            "strides": (*(stride * self.size for stride in strides), *self._strides),
        }
        return np.asarray(_Memory(interface, owner)).view(dtype)


def _inner_strides(lowered: ir.Type, lane: int) -> tuple[int, ...]:
    if isinstance(lowered, llvm.ArrayType):
        return (llvm.size_of(lowered.element), *_inner_strides(lowered.element, lane))
    return (lane,)

"""How the values of a type lie in memory."""

from __future__ import annotations

import math
from functools import cache
from typing import Any

import numpy as np

from pyopt import ir
from pyopt.interpreter.layouts import dense_strides
from pyopt.interpreter.numbers import OBJECT, Array, Integer, dtype_of, integer_size, wrapped
from pyopt.interpreter.values import element_shape


class Storage:
    """A scalar, or a vector whose rows are padded to a power of two, as in lowered code.

    Data is what numpy holds, except for the `object` dtype.
    """

    def __init__(self, type: ir.Type) -> None:
        self.type = type
        self.shape = element_shape(type)
        self.scalar = type.element if isinstance(type, ir.VectorType) else type
        self.is_encoded = isinstance(type, ir.MEMREF_TYPES) or dtype_of(type) == OBJECT
        self.dtype: np.dtype[Any] = dtype_of(type)
        if self.is_encoded:
            self.dtype = np.dtype(f"V{integer_size(self.scalar)}" if isinstance(self.scalar, Integer) else np.int64)
        padded = (*self.shape[:-1], 1 << (self.shape[-1] - 1).bit_length()) if self.shape else ()
        self.size = self.dtype.itemsize * math.prod(padded)
        self.strides = tuple(self.dtype.itemsize * stride for stride in dense_strides(padded))
        self.slack = self.dtype.itemsize * (padded[-1] - self.shape[-1]) if self.shape else 0
        """The bytes of padding at the end, which no access touches."""
        self.is_plain = not (self.shape or self.is_encoded or isinstance(type, ir.ComplexType))
        """Whether generated code can load and store it directly."""

    def encode(self, values: Array, handles: list[object]) -> Array:
        if not self.is_encoded:
            return values
        if isinstance(self.scalar, Integer):
            size = self.dtype.itemsize
            data = b"".join((number % (1 << 8 * size)).to_bytes(size, "little") for number in values.flat)
            return np.frombuffer(data, self.dtype).reshape(values.shape)
        handles.extend(values.flat)
        return np.arange(len(handles) - values.size, len(handles)).reshape(values.shape)

    def decode(self, data: Array, handles: list[object]) -> Array:
        if not self.is_encoded:
            return data
        if isinstance(self.scalar, Integer):
            numbers = [int.from_bytes(word, "little") for word in data.ravel().tolist()]
            return wrapped(np.array(numbers, OBJECT), self.scalar).reshape(data.shape)
        if data.size and not 0 <= data.min() <= data.max() < len(handles):
            raise ir.Error(f"this memory does not hold a value of type {self.type}")
        return np.fromiter((handles[handle] for handle in data.flat), OBJECT, data.size).reshape(data.shape)


storage_of = cache(Storage)

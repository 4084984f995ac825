"""How the values of a type lie in memory. Numbers and vectors lie as they do in lowered code, bit for bit."""

from __future__ import annotations

import math
from functools import cache
from typing import Any

import numpy as np

from pyopt import ir
from pyopt.interpreter.values.bits import packed, unpacked
from pyopt.interpreter.values.poison import Shaped, converted, element_shape, reshaped, spread
from pyopt.runtime.layouts import dense_strides
from pyopt.runtime.numbers import OBJECT, Array, Integer, dtype_of, from_bits, integer_size, to_bits, wrapped


class Storage:
    """An element of a memref, as an array of cells. Each row of the array is padded to a power of two.

    In this class a cell holds a number just as numpy does. Subclasses serve the types for which it cannot.
    """

    is_packed = False

    def __init__(self, type: ir.Type, dtype: np.dtype[Any], cells: tuple[int, ...]) -> None:
        self.type = type
        self.shape = element_shape(type)
        self.scalar = type.element if isinstance(type, ir.VectorType) else type
        self.dtype = dtype
        self.cells = cells
        padded = (*cells[:-1], 1 << (cells[-1] - 1).bit_length()) if cells else ()
        self.size = dtype.itemsize * math.prod(padded)
        self.strides = tuple(dtype.itemsize * stride for stride in dense_strides(padded))
        self.slack = dtype.itemsize * (padded[-1] - cells[-1]) if cells else 0
        """The bytes of padding at the end, which no access touches."""
        self.is_plain = not (cells or dtype.kind == "c")
        """Whether generated code can load and store it directly."""
        self.is_narrow = False
        """Whether it is a number that leaves bits of its cell unused."""

    def encode(self, values: Shaped, handles: list[object]) -> Shaped:
        """Returns the cells that hold these values."""
        return converted(lambda array: self._to_cells(array, handles), values)

    def decode(self, cells: Shaped, handles: list[object]) -> Shaped:
        """Returns the values that these cells hold."""
        return converted(lambda array: self._from_cells(array, handles), cells)

    def _to_cells(self, values: Array, handles: list[object]) -> Array:
        return values

    def _from_cells(self, cells: Array, handles: list[object]) -> Array:
        return cells


class _Narrow(Storage):
    """A number such as an `i4` or a `tf32` takes the low bits of its cell. A store clears the others."""

    def __init__(self, type: Integer | ir.FloatType) -> None:
        super().__init__(type, dtype_of(type), ())
        self._mask = (1 << type.width) - 1
        self.is_plain, self.is_narrow = isinstance(type, Integer), True

    def _to_cells(self, values: Array, handles: list[object]) -> Array:
        return np.asarray(to_bits(values, self.type)).view(self.dtype)

    def _from_cells(self, cells: Array, handles: list[object]) -> Array:
        return from_bits(np.asarray(cells.view(f"u{cells.itemsize}") & self._mask), self.type)


class _Wide(Storage):
    """Integers of more than 64 bits, which numpy holds as Python's."""

    def __init__(self, type: ir.Type, scalar: Integer) -> None:
        super().__init__(type, np.dtype(f"V{integer_size(scalar)}"), element_shape(type))
        self._integer = scalar
        self.is_plain, self.is_narrow = False, scalar.width < 8 * self.dtype.itemsize

    def _to_cells(self, values: Array, handles: list[object]) -> Array:
        size, span = self.dtype.itemsize, 1 << self._integer.width
        data = b"".join((number % span).to_bytes(size, "little") for number in values.flat)
        return np.frombuffer(data, self.dtype).reshape(values.shape)

    def _from_cells(self, cells: Array, handles: list[object]) -> Array:
        numbers = [int.from_bytes(word, "little") for word in cells.ravel().tolist()]
        return wrapped(np.array(numbers, OBJECT), self._integer).reshape(cells.shape)


class _Handles(Storage):
    """What has no bytes of its own, such as a memref, is stored as its position in a list."""

    def __init__(self, type: ir.Type) -> None:
        super().__init__(type, np.dtype(np.int64), element_shape(type))
        self.is_plain = False

    def _to_cells(self, values: Array, handles: list[object]) -> Array:
        handles.extend(values.flat)
        return np.arange(len(handles) - values.size, len(handles)).reshape(values.shape)

    def _from_cells(self, cells: Array, handles: list[object]) -> Array:
        if cells.size and not 0 <= cells.min() <= cells.max() < len(handles):
            raise ir.Error(f"this memory does not hold a value of type {self.type}")
        return np.fromiter((handles[handle] for handle in cells.flat), OBJECT, cells.size).reshape(cells.shape)


class _Packed(Storage):
    """A vector of narrow numbers, such as `vector<4xi4>`, has no gaps between its lanes. A cell is a byte."""

    is_packed = True

    def __init__(self, type: ir.VectorType, width: int) -> None:
        *rows, self._lanes = type.static_shape or (1,)
        super().__init__(type, np.dtype(np.int8), (*rows, (self._lanes * width + 7) // 8))

    def encode(self, values: Shaped, handles: list[object]) -> Shaped:
        shape = np.broadcast_shapes(values.shape, self.shape) if self.shape else (*values.shape, 1)
        return packed(spread(values, shape) if self.shape else reshaped(values, shape), self.scalar)

    def decode(self, cells: Shaped, handles: list[object]) -> Shaped:
        lanes = unpacked(cells, self.scalar, self._lanes)
        return lanes if self.shape else reshaped(lanes, lanes.shape[:-1])


@cache
def storage_of(type: ir.Type) -> Storage:
    scalar = type.element if isinstance(type, ir.VectorType) else type
    if isinstance(scalar, ir.ComplexType):
        return Storage(type, dtype_of(type), ())
    if not isinstance(scalar, Integer | ir.FloatType):
        return _Handles(type)
    dtype = dtype_of(scalar)
    cell_width = 8 * (integer_size(scalar) if isinstance(scalar, Integer) else dtype.itemsize)
    if isinstance(type, ir.VectorType) and scalar.width < cell_width:
        return _Packed(type, scalar.width)
    if isinstance(scalar, Integer) and dtype == OBJECT:
        return _Wide(type, scalar)
    if scalar.width < cell_width and scalar is not ir.I1:
        return _Narrow(scalar)
    return Storage(type, dtype, element_shape(type))

"""The run-time value of an attribute."""

from __future__ import annotations

from typing import Any

import numpy as np

from pyopt import ir
from pyopt.interpreter.values.shapes import checked_shape
from pyopt.runtime.numbers import OBJECT, Array, dtype_of, from_bits


def constant(attribute: ir.Attribute) -> Any:
    """Returns the number or the array of an attribute. A splat takes the memory of one element."""
    match attribute:
        case ir.IntegerAttr() | ir.FloatAttr():
            dtype_of(attribute.type)  # refuses the formats that a Python float cannot hold
            return attribute.value
        case ir.DenseElementsAttr() | ir.DenseResourceAttr():
            elements = _elements(attribute.data, attribute.type.element)
            shape = checked_shape(attribute.type.static_shape)
            return np.broadcast_to(elements.reshape(()), shape) if elements.size == 1 else elements.reshape(shape)
        case ir.SparseElementsAttr():
            array = np.zeros(checked_shape(attribute.type.static_shape), dtype_of(attribute.type))
            indices = constant(attribute.indices).reshape(-1, max(1, array.ndim))
            np.atleast_1d(array)[tuple(indices.T)] = constant(attribute.values)
            return array
    raise ir.Error(f"a constant of the kind {type(attribute).__name__} cannot be run")


def _elements(data: bytes, element: ir.Type) -> Array:
    size, dtype = ir.byte_size(element) or 1, dtype_of(element)
    if isinstance(element, ir.ComplexType):
        return np.frombuffer(data, dtype)
    if size in (1, 2, 4, 8):
        return from_bits(np.frombuffer(data, f"<u{size}"), element)
    words = [int.from_bytes(data[at : at + size], "little") for at in range(0, len(data), size)]
    return from_bits(np.array(words, OBJECT), element)

"""Makes constants of numpy's arrays and scalars."""

from typing import Any

import numpy as np

from pyopt import ir
from pyopt.runtime.calling import convert
from pyopt.runtime.numbers import OBJECT, to_bits, type_of


def attribute_of(value: Any, type: ir.Type | None = None) -> ir.Attribute:
    """A scalar or dense attribute. Its type is by default a scalar for a numpy scalar, and otherwise a tensor."""
    if type is None:
        element = type_of(np.asarray(value).dtype)
        type = element if isinstance(value, np.generic) else ir.TensorType(np.shape(value), element)
    if isinstance(type, ir.ShapedType):
        return dense_of(value, type)
    return dense_of(value, ir.TensorType((), type)).scalars()[0]


def dense_of(array: Any, type: ir.ShapedType) -> ir.DenseElementsAttr:
    """Integers must fit the type's elements, and floats are rounded to them. One number gives a splat."""
    element = type.element
    try:
        array = convert(array, ir.TensorType(type.static_shape if np.ndim(array) else (), element))
    except ir.Error as error:
        raise ir.Error(f"a constant must be a {type}, but {error.message}") from None
    if isinstance(element, ir.ComplexType):
        return ir.DenseElementsAttr(type, array.tobytes())
    bits, size = to_bits(array.ravel(), element), ir.byte_size(element) or 1
    if bits.dtype != OBJECT and bits.itemsize == size:
        return ir.DenseElementsAttr(type, bits.tobytes())
    return ir.DenseElementsAttr(type, b"".join(int(word).to_bytes(size, "little") for word in bits))

"""Constants of tensor and vector type. They stay as bytes, and a splat stays one element."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from pyopt.ir.builtin.attributes import FloatAttr, IntegerAttr
from pyopt.ir.builtin.base import Attribute, Type
from pyopt.ir.builtin.plain import to_type
from pyopt.ir.builtin.types import ComplexType, FloatType, IndexType, IntegerType, ShapedType, TensorType, byte_size
from pyopt.ir.diagnostics import Error, counted
from pyopt.ir.late import resolve

if TYPE_CHECKING:
    from numpy.typing import NDArray


class ElementsAttr(Attribute):
    """A constant with a shape."""

    type: ShapedType

    def to_numpy(self) -> NDArray[Any]:
        """The elements, which may not be written."""
        return resolve("pyopt.interpreter.values.constants:constant")(self)  # type: ignore[no-any-return]


class DenseElementsAttr(ElementsAttr, weak=True):
    """`dense<...>`. Elements are row-major and little-endian, each in a whole number of bytes (`i1` in one)."""

    data: bytes

    @staticmethod
    def of(type: ShapedType, scalars: Iterable[IntegerAttr | FloatAttr]) -> DenseElementsAttr:
        """From all the elements, or from one for a splat."""
        size = _element_size(scalar_part(type.element))
        words = (scalar.bits if isinstance(scalar, FloatAttr) else scalar.unsigned for scalar in scalars)
        return DenseElementsAttr(type, b"".join(word.to_bytes(size, "little") for word in words))

    @staticmethod
    def from_numpy(array: NDArray[Any], type: ShapedType | None = None) -> DenseElementsAttr:
        """By default a tensor of the array's shape and dtype."""
        type = type or TensorType(array.shape, to_type(array.dtype))
        return resolve("pyopt.runtime.constants:dense_of")(array, type)  # type: ignore[no-any-return]

    @classmethod
    def _canonical(cls, *fields: Any) -> tuple[Any, ...]:
        type, data = fields
        size = _element_size(type.element)
        if len(data) not in (size, byte_size(type)):
            raise Error(f"{counted(len(data), 'byte')} of data fit neither {type} nor one of its elements")
        # Data that equals itself shifted by one element is one element repeated.
        return type, data[:size] if data.startswith(memoryview(data)[size:]) else data

    @property
    def is_splat(self) -> bool:
        return len(self.data) == _element_size(self.type.element)

    def words(self) -> list[int]:
        """The bits of each stored scalar. A splat stores one element, and a complex element is two scalars."""
        data, size = self.data, _element_size(scalar_part(self.type.element))
        return [int.from_bytes(data[at : at + size], "little") for at in range(0, len(data), size)]

    def scalars(self) -> list[IntegerAttr | FloatAttr]:
        """`words` as attributes."""
        part = scalar_part(self.type.element)
        return [FloatAttr(w, part) if isinstance(part, FloatType) else IntegerAttr(w, part) for w in self.words()]


class DenseStringsAttr(ElementsAttr, weak=True):
    """`dense<["a", "b"]>`, for element types that are not numbers."""

    values: tuple[str, ...]

    @classmethod
    def _canonical(cls, *fields: Any) -> tuple[Any, ...]:
        return fields[0], fields[1][:1] if len(set(fields[1])) == 1 else fields[1]


class SparseElementsAttr(ElementsAttr, weak=True):
    """`sparse<indices, values>`: zero everywhere else."""

    indices: DenseElementsAttr
    values: DenseElementsAttr | DenseStringsAttr

    def to_dense(self) -> DenseElementsAttr:
        if not isinstance(self.values, DenseElementsAttr):
            raise Error(f"the elements of {self.type} are not numbers")
        shape, size = self.type.static_shape, _element_size(self.type.element)
        count, given = self.indices.type.static_shape[0], self.values.data
        indices = self.indices.words() * (count * len(shape) if self.indices.is_splat else 1)
        data = bytearray(math.prod(shape) * size)
        for entry in range(count):
            at = 0
            for dim, extent in enumerate(shape):
                at = at * extent + indices[entry * len(shape) + dim]
            data[at * size : (at + 1) * size] = (
                given if self.values.is_splat else given[entry * size : (entry + 1) * size]
            )
        return DenseElementsAttr(self.type, bytes(data))


class Resource:
    """A named blob from the `{-# #-}` section. `data` is None if the file left it out."""

    __slots__ = ("alignment", "data", "key")

    def __init__(self, key: str, data: bytes | None = None, alignment: int = 1) -> None:
        self.key = key
        self.data = data
        self.alignment = alignment


class DenseResourceAttr(ElementsAttr, weak=True):
    """`dense_resource<key>`."""

    resource: Resource

    @property
    def data(self) -> bytes:
        """All the elements, laid out as in `DenseElementsAttr`."""
        key, data = self.resource.key, self.resource.data
        if data is None:
            raise Error(f"the data of dense_resource<{key}> is not in the file")
        if len(data) != byte_size(self.type):
            raise Error(f"dense_resource<{key}> holds {counted(len(data), 'byte')}, which does not fit {self.type}")
        return data


def scalar_part(element: Type) -> IntegerType | IndexType | FloatType:
    """The type of the scalars that store an element."""
    part = element.element if isinstance(element, ComplexType) else element
    if not isinstance(part, IntegerType | IndexType | FloatType):
        raise Error(f"a dense constant holds numbers, not {element}")
    return part


def _element_size(element: Type) -> int:
    return max(1, (scalar_part(element).width + 7) // 8) * (2 if isinstance(element, ComplexType) else 1)

"""The builtin attributes, other than shaped constants and affine maps."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from types import MappingProxyType
from typing import Any

from pyopt.ir.builtin.base import Attribute, Type
from pyopt.ir.builtin.types import I1, I64, FloatType, IndexType, IntegerType


def wrap_integer(value: int, type: IntegerType | IndexType) -> int:
    """`value` modulo the width, as MLIR prints it: signed, except for `i1` and the unsigned types."""
    span = 1 << type.width
    value = int(value) % span
    signed = type is not I1 and not (isinstance(type, IntegerType) and type.sign == "u")
    return value - span if signed and 2 * value >= span else value


class UnitAttr(Attribute):
    """An attribute whose presence is its meaning."""


class IntegerAttr(Attribute):
    """An integer, wrapped to its type. `true` and `false` are 1 and 0 of type `i1`."""

    value: int
    type: IntegerType | IndexType = I64

    @classmethod
    def _canonical(cls, *fields: Any) -> tuple[Any, ...]:
        return wrap_integer(*fields), fields[1]

    @property
    def unsigned(self) -> int:
        """The bits read as an unsigned number."""
        return self.value % (1 << self.type.width)

    @property
    def signed(self) -> int:
        """The bits read as two's complement."""
        span = 1 << self.type.width
        return self.value - span if 2 * self.value >= span else self.value


class FloatAttr(Attribute):
    """A float, held as bits so that NaN payloads and the sign of zero survive."""

    bits: int
    type: FloatType

    @staticmethod
    def of(value: float, type: FloatType) -> FloatAttr:
        """The nearest number of the type."""
        return FloatAttr(type.format.encode(value), type)

    @cached_property
    def value(self) -> float:
        return self.type.format.decode(self.bits)


class StringAttr(Attribute, weak=True):
    """Bytes that are not UTF-8 are held as surrogate escapes."""

    value: str
    type: Type | None = None


class SymbolRefAttr(Attribute):
    """`@root`, or `@root::@nested`."""

    root: str
    nested: tuple[str, ...] = ()


class ArrayAttr(Attribute):
    elements: tuple[Attribute, ...]


class DenseArrayAttr(Attribute):
    """`array<i64: 1, 2>`. Floats are held as their bits."""

    element: IntegerType | FloatType
    values: tuple[int, ...]


class DictionaryAttr(Attribute, weak=True):
    """Attributes by name, sorted."""

    items: tuple[tuple[str, Attribute], ...]

    @staticmethod
    def of(entries: Mapping[str, Attribute]) -> DictionaryAttr:
        return DictionaryAttr(tuple(entries.items()))

    @classmethod
    def _canonical(cls, *fields: Any) -> tuple[Any, ...]:
        return (tuple(sorted(dict(fields[0]).items())),)

    @cached_property
    def entries(self) -> Mapping[str, Attribute]:
        return MappingProxyType(dict(self.items))


class DistinctAttr(Attribute):
    """`distinct[n]<value>`: equal only to one that shares its `identity`."""

    identity: object
    value: Attribute


class OpaqueAttr(Attribute):
    """An attribute of a dialect that pyopt does not know. `text` is all that follows the `#`."""

    text: str
    type: Type | None = None


class OpaqueType(Type):
    """A type of a dialect that pyopt does not know. `text` is all that follows the `!`."""

    text: str


UNIT = UnitAttr()
FALSE, TRUE = IntegerAttr(0, I1), IntegerAttr(1, I1)

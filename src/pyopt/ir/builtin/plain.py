"""Takes plain Python and numpy values for the attributes and types that they obviously mean."""

from collections.abc import Mapping
from typing import Any

from pyopt.ir.builtin.attributes import ArrayAttr, DictionaryAttr, FloatAttr, IntegerAttr, StringAttr
from pyopt.ir.builtin.base import Attribute, Type
from pyopt.ir.builtin.types import F64, I1, I64
from pyopt.ir.late import resolve


def to_attribute(value: Any) -> Attribute:
    """A number has the type that it has in MLIR's text, or its dtype. Lists and dictionaries are taken item by item."""
    match value:
        case Attribute():
            return value
        case str():
            return StringAttr(value)
        case _ if hasattr(value, "dtype"):
            return resolve("pyopt.runtime.constants:attribute_of")(value)  # type: ignore[no-any-return]
        case bool():
            return IntegerAttr(value, I1)
        case int() if -(1 << 63) <= value < 1 << 63:
            return IntegerAttr(value, I64)
        case int():
            raise ValueError(f"{value} does not fit in i64; give it a type with IntegerAttr")
        case float():
            return FloatAttr.of(value, F64)
        case list() | tuple():
            return ArrayAttr(tuple(map(to_attribute, value)))
        case Mapping():
            return DictionaryAttr.of({key: to_attribute(item) for key, item in value.items()})
    raise TypeError(f"an attribute cannot be made of a {type(value).__name__}")


def to_type(value: Any) -> Type:
    """A string is read as MLIR, so "i8" has 8 bits. Anything else must be a type or one of numpy's dtypes."""
    if isinstance(value, Type):
        return value
    reader = "pyopt.syntax.parsing.parser:parse_type" if isinstance(value, str) else "pyopt.runtime.numbers:type_of"
    return resolve(reader)(value)  # type: ignore[no-any-return]

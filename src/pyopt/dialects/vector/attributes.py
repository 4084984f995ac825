"""The attributes of the `vector` dialect, and the constraints and checks that its ops share."""

from __future__ import annotations

import math
from collections.abc import Iterable

from pyopt import ir
from pyopt.ir import kinds
from pyopt.ir.constraints import AnyVector, Bool

_ANY_NUMBER, _INTEGER, _FLOAT = "add mul", "minui minsi maxui maxsi and or xor", "minnumf maxnumf minimumf maximumf"

COMBINING_KIND = kinds.Enum("#vector.kind", f"{_ANY_NUMBER} {_INTEGER} {_FLOAT}")
ITERATOR_TYPE = kinds.Enum("#vector.iterator_type", "parallel reduction")
PUNCTUATION = kinds.Enum("#vector.punctuation", "no_punctuation newline comma open close")

NonzeroRankVector = AnyVector.where("of rank 1 or more", lambda type: type.rank)
MaskVector = NonzeroRankVector.of(Bool)


def mask_type(shape: Iterable[int | None]) -> ir.VectorType:
    return ir.VectorType(tuple(shape), ir.I1)


def shape_of(type: ir.Type) -> tuple[int, ...]:
    """The sizes of a vector; a scalar has none."""
    return type.static_shape if isinstance(type, ir.VectorType) else ()


def scalar_of(type: ir.Type) -> ir.Type:
    """The element of a vector; any other type is its own."""
    return type.element if isinstance(type, ir.VectorType) else type


def vector_or_scalar(shape: Iterable[int | None], element: ir.Type) -> ir.Type:
    """A vector, unless no dimension is left."""
    sizes = tuple(shape)
    return ir.VectorType(sizes, element) if sizes else element


def row_bits(type: ir.Type) -> int:
    """The bits in a scalar, or in the innermost row of a vector. A dialect's type counts as a pointer."""
    match type:
        case ir.VectorType():
            return math.prod(type.static_shape[-1:]) * row_bits(type.element)
        case ir.ComplexType():
            return 2 * row_bits(type.element)
        case ir.IntegerType() | ir.FloatType():
            return type.width
    return ir.INDEX.width


def verify_same_element(op: ir.Op, first: ir.Type, second: ir.Type) -> None:
    if scalar_of(first) is not scalar_of(second):
        raise op.error(f"needs {first} and {second} to have the same element type")


def verify_kind(op: ir.Op, kind: str, element: ir.Type) -> None:
    integer = isinstance(element, ir.IntegerType | ir.IndexType)
    own = _INTEGER if integer else _FLOAT
    if not (integer or isinstance(element, ir.FloatType)) or kind not in f"{_ANY_NUMBER} {own}".split():
        raise op.error(f"cannot combine elements of type {element} with '{kind}'")

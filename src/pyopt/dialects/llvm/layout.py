"""How values lie in memory on 64-bit targets, in bytes."""

from __future__ import annotations

import math
from functools import cache

from pyopt import ir
from pyopt.dialects.llvm.types import ArrayType, PointerType, StructType

_POINTER_WIDTH = 64
_MAX_SCALAR_ALIGNMENT = 16


def bit_width(type: ir.Type) -> int:
    """The bits of a scalar or a vector. The elements of a vector have no padding, so eight `i1` make a byte."""
    if isinstance(type, ir.IntegerType | ir.FloatType):
        return type.width
    if isinstance(type, PointerType):
        return _POINTER_WIDTH
    if isinstance(type, ir.VectorType) and type.rank == 1:
        return type.static_shape[0] * bit_width(type.element)
    raise ir.Error(f"{type} has no size in LLVM")


@cache
def store_size(type: ir.Type) -> int:
    """What a load or a store touches."""
    if isinstance(type, ArrayType):
        return type.length * size_of(type.element)
    if isinstance(type, StructType):
        end = member_offsets(type)[-1] + size_of(type.members[-1]) if type.members else 0
        return _round_up(end, alignment_of(type))
    return _round_up(bit_width(type), 8) // 8


@cache
def size_of(type: ir.Type) -> int:
    """The distance between neighbours in an array, which is what `getelementptr` and `alloca` count in."""
    return _round_up(store_size(type), alignment_of(type))


@cache
def alignment_of(type: ir.Type) -> int:
    if isinstance(type, ArrayType):
        return alignment_of(type.element)
    if isinstance(type, StructType):
        return 1 if type.packed else max(map(alignment_of, type.members), default=1)
    natural = 1 << max(store_size(type) - 1, 0).bit_length()
    return natural if isinstance(type, ir.VectorType) else min(natural, _MAX_SCALAR_ALIGNMENT)


@cache
def member_offsets(type: StructType) -> tuple[int, ...]:
    offsets, end = [], 0
    for member in type.members:
        offsets.append(end if type.packed else _round_up(end, alignment_of(member)))
        end = offsets[-1] + size_of(member)
    return tuple(offsets)


def element_bytes(type: ir.Type) -> int:
    """The distance between neighbouring elements in memory, where LLVM packs narrow lanes and pads odd widths."""
    element = ir.element_of(type)
    scalar = ir.element_of(element)
    if not isinstance(scalar, ir.IntegerType | ir.IndexType | ir.FloatType):
        return ir.byte_size(element) or 1
    bits = ir.IntegerType(scalar.width)
    if not isinstance(element, ir.VectorType):
        return size_of(bits) or 1
    *rows, lanes = element.static_shape or (1,)
    return math.prod(rows) * size_of(ir.VectorType((lanes,), bits))


def _round_up(size: int, multiple: int) -> int:
    return (size + multiple - 1) // multiple * multiple


def scalar_types(type: ir.Type) -> list[ir.Type]:
    """The types of the integers, floats and pointers that a value consists of."""
    if isinstance(type, StructType):
        return [scalar for member in type.members for scalar in scalar_types(member)]
    return scalar_types(type.element) if isinstance(type, ArrayType | ir.VectorType) else [type]

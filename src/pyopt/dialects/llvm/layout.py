"""How values lie in memory on 64-bit targets, in bytes."""

from __future__ import annotations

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


def _round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple

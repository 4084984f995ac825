"""How the values of LLVM's types are held, and how they lie in memory."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np

from pyopt import ir
from pyopt.dialects import llvm
from pyopt.interpreter import MemRef
from pyopt.interpreter.memory.allocations import Allocation, Memory
from pyopt.interpreter.memory.storage import storage_of
from pyopt.interpreter.values.bits import WORD_WIDTHS, packed, unpacked
from pyopt.interpreter.values.poison import Shaped, Undefined, as_shaped, as_value, element_shape, joined, move, spread
from pyopt.runtime.numbers import Array, number_of

Aggregate = llvm.StructType | llvm.ArrayType

_MAX_MEMBERS = 1 << 24


@cache
def held(type: ir.Type) -> ir.Type:
    """Returns the builtin type that stands for a scalar or a vector."""
    return ir.with_element(type, ir.I64) if isinstance(ir.element_of(type), llvm.PointerType) else type


def lane_type(value: ir.Value) -> ir.Type:
    return ir.element_of(held(value.type))


def member_types(type: Aggregate) -> Sequence[ir.Type]:
    if isinstance(type, llvm.StructType):
        return type.members
    if type.length > _MAX_MEMBERS:
        raise ir.Error(f"{type} is too long to be a value: the limit is {_MAX_MEMBERS} members")
    return (type.element,) * type.length


def descriptor_type(type: ir.Type) -> llvm.StructType:
    """Returns the struct that a memref or a tensor lowers to."""
    if not isinstance(type, ir.ShapedType):
        return llvm.StructType((ir.I64, llvm.PTR))
    sizes = llvm.ArrayType(type.rank, ir.I64)
    return llvm.StructType((llvm.PTR, llvm.PTR, ir.I64, sizes, sizes) if type.rank else (llvm.PTR, llvm.PTR, ir.I64))


def without_spaces(type: ir.Type) -> ir.Type:
    """Drops the address spaces of pointers, since they are all one here."""
    if isinstance(type, llvm.StructType):
        return llvm.StructType(tuple(map(without_spaces, type.members)))
    return llvm.PTR if isinstance(type, llvm.PointerType) else type


def filled(type: ir.Type, scalar: Undefined | int) -> Any:
    """Returns the value that is zero, or undefined, throughout."""
    if isinstance(type, Aggregate):
        members = member_types(type)
        values = {member: filled(member, scalar) for member in dict.fromkeys(members)}
        return tuple([values[member] for member in members])
    return as_value(spread(as_shaped(scalar, held(type)), element_shape(type)), type)


def nested(scalars: Array, type: ir.Type) -> Any:
    """Returns the value that holds these scalars, in order. A struct takes a complex number."""
    if isinstance(type, llvm.ArrayType):
        length = len(member_types(type))
        return tuple([nested(part, type.element) for part in scalars.reshape(length, -1)]) if length else ()
    if isinstance(type, llvm.StructType):
        return tuple(map(number_of, (scalars.real, scalars.imag), type.members))
    return scalars.ravel() if isinstance(type, ir.VectorType) else number_of(scalars, type)


def flat(value: Any, type: ir.Type) -> Shaped:
    """Undoes `nested`, but leaves a complex number in two parts."""
    if isinstance(type, Aggregate):
        return joined(list(map(flat, value, member_types(type))), 0)
    return move(np.ravel, as_shaped(value, type))


@cache
def is_direct(type: ir.Type) -> bool:
    """Whether each number of a value fills a cell in memory, as it does in an array."""
    lane = ir.element_of(held(type))
    return type is ir.I1 or (isinstance(lane, ir.IntegerType | ir.FloatType) and lane.width in WORD_WIDTHS)


def load(memory: Memory, address: int, type: ir.Type, op: ir.Op) -> Any:
    if isinstance(type, Aggregate):
        return tuple([load(memory, address + offset, member, op) for offset, member in _placed(type)])
    if is_direct(type):
        storage = storage_of(held(type))
        row = Allocation.read_row(*memory.locate(address), storage.shape[0], storage.dtype) if storage.shape else None
        return MemRef.at(memory, address, storage.type).load((), op) if row is None else row
    data = MemRef.at(memory, address, ir.I8, [llvm.store_size(type)]).read(op)
    return as_value(unpacked(data, ir.element_of(type), math.prod(element_shape(type))), type)


def store(memory: Memory, address: int, type: ir.Type, value: Any, op: ir.Op) -> None:
    if isinstance(type, Aggregate):
        for (offset, member), part in zip(_placed(type), value, strict=True):
            store(memory, address + offset, member, part, op)
    elif is_direct(type) or (isinstance(type, ir.IntegerType) and storage_of(type).size == llvm.store_size(type)):
        if not Allocation.write_row(*memory.locate(address), value, storage_of(held(type)).dtype):
            MemRef.at(memory, address, held(type)).store((), value, op)
    else:
        data = packed(as_shaped(value, type), ir.element_of(type))
        MemRef.at(memory, address, ir.I8, [llvm.store_size(type)]).write(data, op)


def _placed(type: Aggregate) -> Iterator[tuple[int, ir.Type]]:
    """Returns each member's offset and type."""
    if isinstance(type, llvm.StructType):
        return zip(llvm.member_offsets(type), type.members, strict=True)
    return ((index * llvm.size_of(member), member) for index, member in enumerate(member_types(type)))

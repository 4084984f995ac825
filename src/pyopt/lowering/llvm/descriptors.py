"""Memref descriptors: the fields that stand for a memref in the LLVM dialect."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple, Self

from pyopt import ir
from pyopt.dialects import llvm
from pyopt.dialects.memref import strided_layout
from pyopt.ir import MixedIndex, Value
from pyopt.lowering.llvm.emitter import LLVMEmitter, current_emitter, tentative
from pyopt.rewrite.emit import arithmetic, as_value, emit, insert

_HEADER_WORDS = 3


class Descriptor(NamedTuple):
    """A ranked memref. Element `i` lies at `aligned + offset + sum(i * strides)`; `allocated` is what gets freed."""

    allocated: Value
    aligned: Value
    offset: MixedIndex
    sizes: Sequence[MixedIndex]
    strides: Sequence[MixedIndex]

    @classmethod
    def of(cls, fields: Sequence[MixedIndex]) -> Self:
        """The inverse of `fields`."""
        allocated, aligned, offset, *rest = fields
        assert isinstance(allocated, Value) and isinstance(aligned, Value)
        return cls(allocated, aligned, offset, rest[: len(rest) // 2], rest[len(rest) // 2 :])

    @property
    def fields(self) -> list[MixedIndex]:
        """The fields in the order in which a function takes them."""
        return [self.allocated, self.aligned, self.offset, *self.sizes, *self.strides]

    def knowing(self, type: ir.MemRefType) -> Self:
        """The descriptor with an int for each field that `type` fixes."""
        pairs = zip(self.fields, static_fields(type), strict=True)
        return self.of([field if known is None else known for field, known in pairs])


@cache
def static_fields(type: ir.MemRefType) -> tuple[int | None, ...]:
    layout = strided_layout(type)
    return None, None, layout.offset, *type.shape, *layout.strides


def field_positions(rank: int) -> list[tuple[int, ...]]:
    """Where each field lies in the struct."""
    return [(0,), (1,), (2,), *((array, dim) for array in (3, 4) for dim in range(rank))]


def dense_strides(emitter: LLVMEmitter, sizes: Sequence[MixedIndex]) -> list[MixedIndex]:
    """The row-major strides for these sizes."""
    with emitter:
        return arithmetic.dense_strides(sizes)


class UnrankedDescriptor(NamedTuple):
    """An unranked memref: `address` is that of a ranked descriptor, whose fields all take one word."""

    rank: Value
    address: Value

    @classmethod
    def unpack(cls, struct: Value) -> Self:
        return cls(*(tentative(llvm.ExtractValue(struct, [position])) for position in (0, 1)))

    @classmethod
    def on_stack(cls, rank: MixedIndex) -> Self:
        """Allocates a descriptor, with nothing in it yet."""
        return cls(as_value(rank), emit(llvm.Alloca(as_value(_HEADER_WORDS + 2 * rank), _word())))

    def pack(self) -> Value:
        return pack(llvm.StructType((self.rank.type, llvm.PTR)), [(0,), (1,)], self)

    def byte_size(self) -> Value:
        return as_value((_HEADER_WORDS + 2 * self.rank) * llvm.size_of(_word()))

    def copy_to(self, address: Value) -> Self:
        insert(llvm.Memcpy(address, self.address, self.byte_size()))
        return self._replace(address=address)

    def copy_on_stack(self) -> Self:
        return self.copy_to(self.on_stack(self.rank).address)

    def move_to_heap(self) -> Self:
        """A copy of the descriptor that outlives the stack it lies on."""
        return self.copy_to(*current_emitter().call("malloc", [self.byte_size()], llvm.PTR))

    def move_to_stack(self) -> Self:
        """The inverse of `move_to_heap`, which frees that copy."""
        local = self.copy_on_stack()
        current_emitter().call("free", [self.address])
        return local

    def field_address(self, position: MixedIndex) -> Value:
        """`position` counts as in `Descriptor.fields`."""
        return current_emitter().advance(self.address, position, _word())

    def size_address(self, dim: MixedIndex) -> Value:
        return self.field_address(_HEADER_WORDS + dim)

    def stride_address(self, dim: MixedIndex) -> Value:
        return self.field_address(_HEADER_WORDS + self.rank + dim)

    def header(self, pointer: ir.Type) -> Descriptor:
        """Loads the two pointers, which have the type `pointer`, and the offset."""
        types = enumerate([pointer, pointer, _word()])
        return Descriptor.of([tentative(llvm.Load(self.field_address(position), type)) for position, type in types])

    def store_fields(self, fields: Sequence[MixedIndex]) -> None:
        """Writes the leading fields."""
        for position, field in enumerate(fields):
            insert(llvm.Store(as_value(field), self.field_address(position)))


def _word() -> ir.Type:
    return current_emitter().types.index


def pack(type: ir.Type, positions: Sequence[Sequence[int]], members: Sequence[MixedIndex]) -> Value:
    """A struct or an array that has `members` at `positions`."""
    aggregate = tentative(llvm.Poison(type))
    for position, member in zip(positions, members, strict=True):
        aggregate = tentative(llvm.InsertValue(aggregate, as_value(member), position))
    return aggregate

"""The fields that stand for a memref."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Self

from pyopt import ir
from pyopt.dialects import llvm
from pyopt.dialects.memref import strided_layout
from pyopt.ir import MixedIndex, Value
from pyopt.lowering.llvm.emitter import LLVMEmitter
from pyopt.lowering.llvm.types import UNRANKED

_WORD = 8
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
        """In the order in which a function takes them."""
        return [self.allocated, self.aligned, self.offset, *self.sizes, *self.strides]

    def knowing(self, type: ir.MemRefType) -> Self:
        """With an int for each field that `type` fixes."""
        pairs = zip(self.fields, static_fields(type), strict=True)
        return self.of([field if known is None else known for field, known in pairs])


def static_fields(type: ir.MemRefType) -> list[int | None]:
    layout = strided_layout(type)
    return [None, None, layout.offset, *type.shape, *layout.strides]


def field_positions(rank: int) -> list[tuple[int, ...]]:
    """Where each field lies in the struct."""
    return [(0,), (1,), (2,), *((array, dim) for array in (3, 4) for dim in range(rank))]


def dense_strides(emitter: LLVMEmitter, sizes: Sequence[MixedIndex]) -> list[MixedIndex]:
    strides: list[MixedIndex] = [1] * len(sizes)
    for dim in reversed(range(len(sizes) - 1)):
        strides[dim] = emitter.multiply(strides[dim + 1], sizes[dim + 1])
    return strides


class UnrankedDescriptor(NamedTuple):
    """An unranked memref: `address` is that of a ranked descriptor, whose fields all take one word."""

    rank: Value
    address: Value

    @classmethod
    def unpack(cls, emitter: LLVMEmitter, struct: Value) -> Self:
        return cls(*(emitter.tentative(llvm.ExtractValue(struct, [position])) for position in (0, 1)))

    @classmethod
    def on_stack(cls, emitter: LLVMEmitter, rank: MixedIndex) -> Self:
        """Room for a descriptor, with nothing in it yet."""
        words = emitter.add(_HEADER_WORDS, emitter.multiply(rank, 2))
        return cls(emitter.value(rank), emitter.emit(llvm.Alloca(emitter.value(words), ir.I64)))

    def pack(self, emitter: LLVMEmitter) -> Value:
        return pack(emitter, UNRANKED, [(0,), (1,)], self)

    def byte_size(self, emitter: LLVMEmitter) -> Value:
        return emitter.value(emitter.add(_HEADER_WORDS * _WORD, emitter.multiply(self.rank, 2 * _WORD)))

    def copy_to(self, emitter: LLVMEmitter, address: Value) -> Self:
        emitter.insert(llvm.Memcpy(address, self.address, self.byte_size(emitter)))
        return self._replace(address=address)

    def move_to_heap(self, emitter: LLVMEmitter) -> Self:
        """A copy of the descriptor that outlives the stack it lies on."""
        (heap,) = emitter.call("malloc", [self.byte_size(emitter)], llvm.PTR)
        return self.copy_to(emitter, heap)

    def move_to_stack(self, emitter: LLVMEmitter) -> Self:
        """The inverse of `move_to_heap`, which frees that copy."""
        local = self.copy_to(emitter, self.on_stack(emitter, self.rank).address)
        emitter.call("free", [self.address])
        return local

    def field_address(self, emitter: LLVMEmitter, position: MixedIndex) -> Value:
        """`position` counts as in `Descriptor.fields`."""
        return emitter.advance(self.address, position, ir.I64)

    def size_address(self, emitter: LLVMEmitter, dim: MixedIndex) -> Value:
        return self.field_address(emitter, emitter.add(dim, _HEADER_WORDS))

    def stride_address(self, emitter: LLVMEmitter, dim: MixedIndex) -> Value:
        return self.field_address(emitter, emitter.add(dim, self.rank, _HEADER_WORDS))

    def header(self, emitter: LLVMEmitter, pointer: ir.Type) -> Descriptor:
        """The two pointers, which have the type `pointer`, and the offset."""
        types = enumerate([pointer, pointer, ir.I64])
        return Descriptor.of([emitter.tentative(llvm.Load(self.field_address(emitter, at), t)) for at, t in types])

    def store_fields(self, emitter: LLVMEmitter, fields: Sequence[MixedIndex]) -> None:
        """Write the leading fields."""
        for position, field in enumerate(fields):
            emitter.insert(llvm.Store(emitter.value(field), self.field_address(emitter, position)))


def pack(
    emitter: LLVMEmitter, type: ir.Type, positions: Sequence[Sequence[int]], members: Sequence[MixedIndex]
) -> Value:
    """A struct or an array that has `members` at `positions`."""
    aggregate = emitter.tentative(llvm.Poison(type))
    for position, member in zip(positions, members, strict=True):
        aggregate = emitter.tentative(llvm.InsertValue(aggregate, emitter.value(member), position))
    return aggregate

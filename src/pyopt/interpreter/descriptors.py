"""Memrefs as lowered code holds them, which is upstream's convention."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pyopt import ir
from pyopt.interpreter.memory import Memory
from pyopt.interpreter.memrefs import MemRef, dense_strides
from pyopt.interpreter.storage import storage_of
from pyopt.interpreter.values import defined, element_shape


class Descriptor(NamedTuple):
    allocated: int
    aligned: int
    offset: int
    sizes: Sequence[int]
    strides: Sequence[int]

    @staticmethod
    def of(memref: MemRef) -> Descriptor:
        address = memref.allocation.address
        return Descriptor(address, address + memref.base, memref.offset, memref.shape, memref.strides)

    @staticmethod
    def load(memory: Memory, rank: int, address: int, op: ir.Op) -> Descriptor:
        if rank < 0:
            raise ir.Error(f"a memref cannot have the rank {rank}")
        allocated, aligned, offset, *rest = _words(memory, address, 3 + 2 * rank, op)
        return Descriptor(allocated, aligned, offset, rest[:rank], rest[rank:])

    @property
    def words(self) -> list[int]:
        return [self.allocated, self.aligned, self.offset, *self.sizes, *self.strides]

    def view(self, memory: Memory, element: ir.Type) -> MemRef:
        """The scalars that it describes. Those of a vector element add dimensions."""
        unit, *inner = dense_strides((1, *element_shape(padded(element))))
        allocation, base = memory.locate(self.aligned)
        shape, strides = (*self.sizes, *element_shape(element)), [*(unit * stride for stride in self.strides), *inner]
        return MemRef(allocation, storage_of(ir.element_of(element)), shape, strides, unit * self.offset, base)


def unranked_at(memory: Memory, address: int, op: ir.Op) -> tuple[int, int]:
    """An unranked memref that lies in memory: its rank, and the address of its descriptor."""
    rank, pointer = _words(memory, address, 2, op)
    return rank, pointer


def padded(element: ir.Type) -> ir.Type:
    """What takes as much memory as the lowered element does: LLVM rounds the length of a row up to a power of two."""
    if not (shape := element_shape(element)):
        return element
    scalar = ir.element_of(element)
    if isinstance(scalar, ir.IntegerType) and scalar.width != 8 * storage_of(scalar).size:
        raise ir.Error(f"a lowered buffer of {element} cannot be passed, since LLVM packs its lanes")
    return ir.VectorType((*shape[:-1], 1 << (shape[-1] - 1).bit_length()), scalar)


def _words(memory: Memory, address: int, count: int, op: ir.Op) -> list[int]:
    words: list[int] = defined(MemRef.at(memory, address, ir.I64, [count]).read(op)).tolist()
    return words

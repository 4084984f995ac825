"""Memrefs as lowered code holds them, which is upstream's convention."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from pyopt import ir
from pyopt.interpreter.memory.allocations import Memory
from pyopt.interpreter.memory.memrefs import MemRef
from pyopt.interpreter.memory.storage import storage_of
from pyopt.interpreter.values.poison import defined
from pyopt.runtime.descriptors import RawDescriptor, word_count


class Descriptor(RawDescriptor):
    """A descriptor whose addresses are those of the interpreter's memory."""

    @staticmethod
    def of(memref: MemRef) -> Descriptor:
        address = memref.allocation.address
        return Descriptor(address, address + memref.base, memref.offset, memref.shape, memref.strides)

    @staticmethod
    def load(memory: Memory, rank: int, address: int, op: ir.Op) -> Descriptor:
        if rank < 0:
            raise ir.Error(f"a memref cannot have the rank {rank}")
        return Descriptor.from_words(_words(memory, address, word_count(rank), op))

    @staticmethod
    def from_struct(members: Sequence[Any]) -> Descriptor:
        """Reads a struct of the LLVM dialect. At rank 0 it has no sizes and strides."""
        allocated, aligned, offset, *rest = members
        sizes, strides = rest or ((), ())
        return Descriptor(allocated, int(aligned), int(offset), list(map(int, sizes)), list(map(int, strides)))

    def view(self, memory: Memory, element: ir.Type) -> MemRef:
        allocation, base = memory.locate(self.aligned)
        return MemRef(allocation, storage_of(element), self.sizes, self.strides, self.offset, base)

    def unranked(self, memory: Memory, op: ir.Op) -> tuple[int, int]:
        """Stores a copy in memory, and returns the rank and its address."""
        words = np.array(self.words)
        stored = MemRef.holding(memory, ir.MemRefType(words.shape, ir.I64), words, op, "argument")
        return len(self.sizes), stored.address


def unranked_at(memory: Memory, address: int, op: ir.Op) -> tuple[int, int]:
    """Reads an unranked memref from memory: its rank, and the address of its descriptor."""
    rank, pointer = _words(memory, address, 2, op)
    return rank, pointer


def _words(memory: Memory, address: int, count: int, op: ir.Op) -> list[int]:
    words: list[int] = defined(MemRef.at(memory, address, ir.I64, [count]).read(op)).tolist()
    return words

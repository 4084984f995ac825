"""What a checker arranges around a run, and what more it learns from it than a user does."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pyopt import ir
from pyopt.interpreter.memory.allocations import Memory
from pyopt.interpreter.memory.memrefs import MemRef
from pyopt.interpreter.memory.storage import storage_of
from pyopt.interpreter.values.poison import Shaped
from pyopt.runtime.layouts import extent, layout_for
from pyopt.runtime.numbers import Array


class Placement(NamedTuple):
    """Where a memref argument lies."""

    allocation: int
    """Arguments with the same number share their memory."""
    shift: int = 0
    """In elements, from the start of that memory."""
    gap: int = 0
    """How far dynamic strides and a dynamic offset are from those of dense rows."""

    def layout(self, type: ir.Type, shape: Sequence[int]) -> tuple[tuple[int, ...], int, int, int]:
        """Returns the strides, the offset, the element from which that counts, and the elements that are needed."""
        strides, offset = layout_for(type, [size + self.gap for size in shape])
        if isinstance(type, ir.MemRefType) and type.layout is not None and (stated := type.strided):
            pairs = zip(strides, stated.strides, strict=True)
            strides = tuple(stride * (1 + self.gap * (fixed is None)) for stride, fixed in pairs)
            offset += self.gap * (stated.offset is None)
        else:
            strides, offset = layout_for(type, shape)
        low, high = extent(shape, strides, offset)
        base = self.shift - min(low, 0)
        return strides, offset, base, base + high


@dataclass
class Harness:
    """Under a harness, a result may hold undefined elements."""

    placements: Mapping[int, Placement] = field(default_factory=dict)
    """By the position of the argument."""
    globals: Mapping[str, ir.MemRefType] = field(default_factory=dict)
    """Those to report, with their types before lowering."""
    declarations: Mapping[str, ir.FunctionType] = field(default_factory=dict)
    """The types of external functions before lowering, by which their callbacks are called."""
    visited: set[ir.Block] = field(default_factory=set)
    """Gains each block that runs, other than a payload."""
    seen: dict[str, Shaped] = field(default_factory=dict)
    """Gains each result, memref argument and used global as it is at the end, under a name for messages."""
    steps: int = 0

    def place(
        self, memory: Memory, function: ir.Op, types: Sequence[ir.Type], arrays: Sequence[Array]
    ) -> dict[int, MemRef]:
        """Makes the arguments that have a placement. Where they overlap, the later one's elements count."""
        layouts = {at: placement.layout(types[at], arrays[at].shape) for at, placement in self.placements.items()}
        sizes: dict[int, int] = {}
        for at, (*_, needed) in layouts.items():
            number = self.placements[at].allocation
            sizes[number] = max(sizes.get(number, 0), needed * storage_of(ir.element_of(types[at])).size)
        allocations = {number: memory.allocate(size, function, "argument") for number, size in sizes.items()}
        placed = {}
        for at, (strides, offset, base, _) in sorted(layouts.items()):
            storage, allocation = storage_of(ir.element_of(types[at])), allocations[self.placements[at].allocation]
            placed[at] = MemRef(allocation, storage, arrays[at].shape, strides, offset, base * storage.size)
            placed[at].write(arrays[at], function)
        return placed

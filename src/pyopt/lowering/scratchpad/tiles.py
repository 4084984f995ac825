"""Chooses the tiles of a structured op so that they fit a scratchpad."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from pyopt import ir
from pyopt.dialects import linalg
from pyopt.dialects.llvm.layout import element_bytes
from pyopt.ir.diagnostics import counted
from pyopt.transforms.linalg.matching.regular import kept_loops
from pyopt.transforms.linalg.matching.subscripts import subscripts_of


class Scratchpad(NamedTuple):
    space: int
    capacity: int
    """In bytes."""
    double_buffer: bool

    def holds(self, type: ir.Type) -> bool:
        return isinstance(type, ir.MemRefType) and _space(type) == self.space

    def is_faster_than(self, type: ir.Type) -> bool:
        return isinstance(type, ir.MemRefType) and (space := _space(type)) is not None and space < self.space


def _space(type: ir.MemRefType) -> int | None:
    return 0 if type.space is None else type.space.value if isinstance(type.space, ir.IntegerAttr) else None


class TileChoice:
    """The size of a tile in each loop, and the memory that each far operand needs for it."""

    def __init__(self, op: linalg.Structured, scratchpad: Scratchpad) -> None:
        self.op = op
        self._subscripts = subscripts_of(op)
        self.scratchpad = scratchpad
        self.far = [at for at, type in enumerate(op.operand_types) if scratchpad.is_faster_than(type)]
        self.parallel = kept_loops(op)
        self.reductions = [loop for loop in range(op.num_loops) if loop not in self.parallel]
        self.tile = self._fitted()

    def elements(self, operand: int, tile: Sequence[int]) -> int:
        return prod(subscript.extent(tile) for subscript in self._subscripts[operand])

    def slots(self, operand: int, tile: Sequence[int]) -> int:
        """An input has two slots if there is a next one to load."""
        is_loaded = operand < len(self.op.inputs) and self.op.payload_uses(operand)
        return 2 if self.scratchpad.double_buffer and is_loaded and tuple(tile) != self.op.loop_ranges else 1

    def _bytes(self, tile: Sequence[int]) -> int:
        types = self.op.operand_types
        return sum(self.slots(at, tile) * self.elements(at, tile) * element_bytes(types[at]) for at in self.far)

    def _fitted(self) -> list[int]:
        """Halve whichever loop saves most, until the tiles fit.

        A reduction is split only once those around it go one step at a time, so that terms keep their order.
        """
        capacity, ranges = self.scratchpad.capacity, self.op.loop_ranges
        tile = [size or 1 << max(capacity, 1).bit_length() for size in ranges]
        for position, loop in enumerate(self.reductions):
            if any(ranges[inner] is None for inner in self.reductions[position + 1 :]):
                tile[loop] = 1
        while self._bytes(tile) > capacity:
            loops = [loop for loop in self.parallel if tile[loop] > 1]
            loops += [loop for loop in self.reductions if tile[loop] > 1][:1]
            if not loops:
                need, have = counted(self._bytes(tile), "byte"), max(capacity, 0)
                raise self.op.error(f"needs {need} of scratchpad even for its smallest tiles, but {have} are free")
            tile = min(([*tile[:at], (tile[at] + 1) // 2, *tile[at + 1 :]] for at in loops), key=self._bytes)
        return tile

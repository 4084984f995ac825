"""Moves tiles between a far memref and its buffer in the scratchpad."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects import memref
from pyopt.ir import MixedIndex, Value
from pyopt.rewrite.emit import Range, as_value, as_values, dense_strides, emit, insert, loops, product
from pyopt.rewrite.emit.layout import Layout
from pyopt.transforms.linalg.interface import Box


class Channel:
    """A buffer for `slots` tiles of `elements` each, and their tags. A tile lies densely at the start of its slot."""

    def __init__(self, far: Value, space: int, slots: int, elements: int) -> None:
        self.slots = slots
        self._far, self._elements = far, elements
        self._strides = Layout.of(far).strides
        near = ir.MemRefType((slots * elements,), ir.element_of(far.type), None, ir.IntegerAttr(space))
        self._near = emit(memref.Alloc((), near))
        self._tags = emit(memref.Alloc((), ir.MemRefType((slots,), ir.I32)))

    def view(self, box: Box, slot: MixedIndex) -> Value:
        return Layout(slot * self._elements, box.sizes, dense_strides(box.sizes)).view(self._near)

    def start(self, box: Box, slot: MixedIndex, *, store: bool = False) -> None:
        """One transfer takes rows of neighbouring elements at one stride, so any further dimensions become loops."""
        rank = len(box.sizes)
        first_in_row = rank - 1 if rank and self._strides[-1] == 1 else rank
        outer = max(first_in_row - 1, 0)
        count, run = product(box.sizes[outer:]), product(box.sizes[first_in_row:])
        striding = [self._strides[outer], run] if first_in_row else []
        position, steps, indices = slot * self._elements, dense_strides(box.sizes), list(box.offsets)
        with loops([Range(0, size) for size in box.sizes[:outer]]) as row:
            for dim, index in enumerate(row):
                indices[dim] += index
                position += index * steps[dim]
            far, near = [self._far, *indices], [self._near, position]
            sides = [*near, *far] if store else [*far, *near]
            insert(memref.DmaStart(as_values([*sides, count, self._tags, slot, *striding])))

    def wait(self, box: Box, slot: MixedIndex) -> None:
        insert(memref.DmaWait(self._tags, [as_value(slot)], as_value(product(box.sizes))))

    def close(self) -> None:
        for buffer in self._near, self._tags:
            insert(memref.Dealloc(buffer))

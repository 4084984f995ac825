"""Moves tiles between a far memref and its room in the scratchpad."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects import memref
from pyopt.ir import MixedIndex, Value
from pyopt.rewrite.emit.counting import dense_strides, product
from pyopt.rewrite.emit.emitter import Emitter
from pyopt.rewrite.emit.layout import Layout
from pyopt.rewrite.emit.nests import Range, enter_loops
from pyopt.transforms.linalg.boxes import Box


class Channel:
    """Room for `slots` tiles of `elements` each, with a tag for each. A tile lies densely at the start of its slot."""

    def __init__(self, emitter: Emitter, far: Value, space: int, slots: int, elements: int) -> None:
        self.slots = slots
        self._far, self._elements = far, elements
        with emitter:
            self._strides = Layout.of(far).strides
        near = ir.MemRefType((slots * elements,), ir.element_of(far.type), None, ir.IntegerAttr(space))
        self._near = emitter.emit(memref.Alloc((), near))
        self._tags = emitter.emit(memref.Alloc((), ir.MemRefType((slots,), ir.I32)))

    def view(self, emitter: Emitter, box: Box, slot: MixedIndex) -> Value:
        layout = Layout(emitter.multiply(slot, self._elements), box.sizes, dense_strides(emitter, box.sizes))
        with emitter:
            return layout.view(self._near)

    def start(self, emitter: Emitter, box: Box, slot: MixedIndex, *, store: bool = False) -> None:
        """One transfer takes rows of neighbouring elements at one stride, so any further dimensions become loops."""
        rank = len(box.sizes)
        first_in_row = rank - 1 if rank and self._strides[-1] == 1 else rank
        outer = max(first_in_row - 1, 0)
        count, run = product(emitter, box.sizes[outer:]), product(emitter, box.sizes[first_in_row:])
        striding = [self._strides[outer], run] if first_in_row else []
        position, steps = emitter.multiply(slot, self._elements), dense_strides(emitter, box.sizes)
        emitter, counters = enter_loops(emitter, [Range(0, size) for size in box.sizes[:outer]])
        indices = list(box.offsets)
        for dim, counter in enumerate(counters):
            indices[dim] = emitter.add(indices[dim], counter)
            position = emitter.add(position, emitter.multiply(counter, steps[dim]))
        far, near = [self._far, *indices], [self._near, position]
        sides = [*near, *far] if store else [*far, *near]
        emitter.insert(memref.DmaStart(emitter.values([*sides, count, self._tags, slot, *striding])))

    def wait(self, emitter: Emitter, box: Box, slot: MixedIndex) -> None:
        emitter.insert(memref.DmaWait(self._tags, [emitter.value(slot)], emitter.value(product(emitter, box.sizes))))

    def close(self, emitter: Emitter) -> None:
        for buffer in self._near, self._tags:
            emitter.insert(memref.Dealloc(buffer))

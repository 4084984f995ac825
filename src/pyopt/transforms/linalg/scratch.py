"""Dense buffers that stand in for the operands of one op."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt import ir
from pyopt.analysis import ValueBounds
from pyopt.dialects import memref
from pyopt.ir import MixedIndex, Op, Value
from pyopt.rewrite.emit.emitter import Emitter
from pyopt.rewrite.emit.nests import enter_scope
from pyopt.transforms.linalg.boxes import Box

_STACK_BYTES = 256 << 10


class Scratch:
    """A new `memref.alloca_scope`, so that the stack does not grow with each trip of a loop around it."""

    def __init__(self, emitter: Emitter) -> None:
        self.emitter = enter_scope(emitter)
        self._room = _STACK_BYTES
        self._last: list[Op] = []

    def buffer(self, sizes: Sequence[MixedIndex], element: ir.Type) -> Value:
        """On the stack if its sizes are known to be small enough, and else on the heap."""
        bounds = map(ValueBounds().upper_bound, sizes)
        emitter, largest = self.emitter, ir.MemRefType(tuple(bound and max(bound, 0) for bound in bounds), element)
        if (size := ir.byte_size(largest)) is not None and size <= self._room:
            self._room -= size
            whole = emitter.emit(memref.Alloca([], largest, alignment=64))
            return whole if list(largest.shape) == list(sizes) else Box([0] * len(sizes), sizes).view(emitter, whole)
        dynamic = [size for size in sizes if isinstance(size, Value)]
        buffer = emitter.emit(memref.Alloc(dynamic, ir.MemRefType(ir.static_part(sizes), element), alignment=64))
        self.finally_insert(memref.Dealloc(buffer))
        return buffer

    def finally_insert(self, op: Op) -> None:
        """`close` inserts these, the last one first."""
        self._last.append(op)

    def close(self) -> None:
        for op in reversed(self._last):
            self.emitter.insert(op)

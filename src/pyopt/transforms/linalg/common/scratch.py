"""Dense buffers that stand in for the operands of one op."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Self

from pyopt import ir
from pyopt.analysis import ValueBounds
from pyopt.dialects import memref
from pyopt.ir import MixedIndex, Op, Value
from pyopt.rewrite.emit import alloca_scope, as_value, emit, insert, product
from pyopt.transforms.linalg.interface import Box, slice_box

_STACK_BYTES = 256 << 10


class Scratch(ExitStack):
    """Moves the insertion point for an op on memrefs into a new `memref.alloca_scope`, and frees its buffers after.

    Without the scope, the stack would grow with each iteration of a loop around the op.
    """

    def __init__(
        self, op: Op, space: ir.Attribute | None = None, alignment: int | None = None, on_stack: bool | None = None
    ) -> None:
        super().__init__()
        self._space, self._alignment, self._on_stack = space, alignment or 64, on_stack
        self._needs_scope, self._stack_left = not op.results and on_stack is not False, _STACK_BYTES

    def __enter__(self) -> Self:
        if self._needs_scope:
            self.enter_context(alloca_scope())
        return self

    def buffer(self, sizes: Sequence[MixedIndex], element: ir.Type) -> Value:
        """Allocate on the stack if the sizes are known to be small enough, and else on the heap."""
        bounds = [ValueBounds().upper_bound(size) for size in sizes]
        if self._on_stack is not None and (width := ir.byte_size(ir.MemRefType((), element))):
            tile = [size if bound is None else max(bound, 0) for size, bound in zip(sizes, bounds, strict=True)]
            return slice_box(self._view_of_bytes(tile, element, width), Box.at_origin(sizes))
        largest = ir.MemRefType(tuple(bound and max(bound, 0) for bound in bounds), element, None, self._space)
        if (size := ir.byte_size(largest)) is not None and size <= self._stack_left and self._space is None:
            self._stack_left -= size
            whole = emit(memref.Alloca([], largest, alignment=self._alignment))
            return whole if list(largest.shape) == list(sizes) else slice_box(whole, Box.at_origin(sizes))
        return self._allocate(sizes, element)

    def _view_of_bytes(self, sizes: Sequence[MixedIndex], element: ir.Type, width: int) -> Value:
        """A tile as MLIR's promotion makes it, which later steps of a schedule may match."""
        type = ir.MemRefType(ir.static_part(sizes), element, None, self._space)
        raw = self._allocate([product([*sizes, width])], ir.I8)
        return emit(memref.View(raw, as_value(0), [size for size in sizes if isinstance(size, Value)], type))

    def _allocate(self, sizes: Sequence[MixedIndex], element: ir.Type) -> Value:
        dynamic, kind = [it for it in sizes if isinstance(it, Value)], memref.Alloca if self._on_stack else memref.Alloc
        type = ir.MemRefType(ir.static_part(sizes), element, None, self._space)
        buffer = emit(kind(dynamic, type, alignment=self._alignment))
        if not self._on_stack:
            self.callback(insert, memref.Dealloc(buffer))
        return buffer

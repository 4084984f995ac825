"""Buffers of terms, and strided views of them. Shapes and offsets are plain numbers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Literal, NamedTuple

import numpy as np

from pyopt import ir
from pyopt.checking.proving.outcomes import FaultError, UnknownError
from pyopt.checking.proving.terms import SMTTerm, Sort, Terms, array_of, filled, sort_of
from pyopt.runtime.layouts import extent, layout_for
from pyopt.runtime.numbers import Array

Kind = Literal["heap", "stack", "given", "constant"]

_MOST_CELLS = 1 << 22


class Buffer:
    def __init__(self, cells: Array, sort: Sort, kind: Kind, address: int) -> None:
        self.cells, self.sort, self.kind, self.address = cells, sort, kind, address
        self.is_live, self.is_written = True, False


class View(NamedTuple):
    """An element takes several cells if the buffer holds bytes, and `base` counts cells."""

    buffer: Buffer
    sort: Sort
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int = 0
    base: int = 0

    @property
    def width(self) -> int:
        return 1 if self.sort is self.buffer.sort else (self.sort.width + 7) // 8

    @property
    def positions(self) -> Array:
        """The first cell of each element."""
        steps = (np.arange(size) * stride for size, stride in zip(self.shape, self.strides, strict=True))
        return np.asarray(self.base + sum(np.ix_(*steps), self.offset) * self.width)

    def position(self, indices: Sequence[int]) -> int:
        at = self.offset
        for index, size, stride in zip(indices, self.shape, self.strides, strict=True):
            if not 0 <= index < size:
                raise FaultError
            at += index * stride
        return self.base + at * self.width

    def conforming(self, type: ir.Type) -> View:
        """The program has a fault unless what the type states is true."""
        if isinstance(type, ir.MemRefType):
            check_shape(self.shape, type)
            if (stated := type.strided) and 0 not in self.shape:
                strides = stated.strides if type.layout is not None else layout_for(type, self.shape)[0]
                pairs = [(a, b) for a, b, size in zip(strides, self.strides, self.shape, strict=True) if size > 1]
                if any(wanted not in (None, found) for wanted, found in [*pairs, (stated.offset, self.offset)]):
                    raise FaultError
        return self


def check_shape(shape: Sequence[int], type: ir.Type) -> None:
    if min(shape, default=0) < 0 or (
        isinstance(type, ir.ShapedType) and not ir.shapes_compatible(type.shape, tuple(shape))
    ):
        raise FaultError
    if np.prod(shape, dtype=float) > _MOST_CELLS:
        raise UnknownError(f"the shape {list(shape)} is too large for a proof")


class Memory:
    def __init__(self, terms: Terms) -> None:
        self._terms = terms
        self.buffers: list[Buffer] = []
        self._parallel: list[tuple[dict[tuple[Buffer, int], tuple[int, bool]], list[int]]] = []
        """For each running parallel loop: the iteration that touched each cell and if it wrote, and the current one."""

    def buffer(self, cells: int, sort: Sort, kind: Kind) -> Buffer:
        check_shape([cells], ir.INDEX)
        self.buffers.append(Buffer(filled([cells], self._terms.poison(sort)), sort, kind, len(self.buffers) + 1 << 32))
        return self.buffers[-1]

    def allocate(self, type: ir.Type, shape: Sequence[int], kind: Kind, symbols: Sequence[int] = ()) -> View:
        if isinstance(type, ir.MemRefType) and type.strided is None:
            raise UnknownError(f"a proof has no model of the layout of {type}")
        check_shape(shape, type)
        strides, offset = layout_for(type, shape, symbols)
        low, high = extent(shape, strides, offset)
        buffer = self.buffer(high - min(low, 0), sort_of(type), kind)
        return View(buffer, buffer.sort, tuple(shape), strides, offset, -min(low, 0))

    def holding(self, type: ir.Type, elements: Array, kind: Kind) -> View:
        view = self.allocate(type, elements.shape, kind)
        view.buffer.cells[view.positions.ravel()] = elements.ravel()
        return view

    def free(self, view: View) -> None:
        if view.buffer.kind != "heap" or not view.buffer.is_live:
            raise FaultError
        view.buffer.is_live = False

    def load(self, view: View, position: int) -> SMTTerm:
        cells, width = view.buffer.cells, view.width
        if not view.buffer.is_live or not 0 <= position <= len(cells) - width:
            raise FaultError
        if self._parallel:
            self._touch(view.buffer, position, False)
        term: SMTTerm = cells[position] if view.sort is view.buffer.sort else self._joined(view, position)
        return term

    def _joined(self, view: View, position: int) -> SMTTerm:
        whole = self._terms.joined(
            list(view.buffer.cells[position : position + view.width]), ir.IntegerType(8 * view.width)
        )
        return self._terms.cast(self._terms.resized(whole, ir.IntegerType(view.sort.width)), view.sort)

    def store(self, view: View, position: int, term: SMTTerm) -> None:
        buffer, width = view.buffer, view.width
        if not buffer.is_live or buffer.kind == "constant" or not 0 <= position <= len(buffer.cells) - width:
            raise FaultError
        if self._parallel:
            self._touch(buffer, position, True)
        buffer.is_written = True
        if view.sort is buffer.sort:
            buffer.cells[position] = term
        else:
            bits = self._terms.resized(
                self._terms.cast(term, ir.IntegerType(term.sort.width)), ir.IntegerType(8 * width), False
            )
            buffer.cells[position : position + width] = self._terms.split(bits, ir.I8)

    def read(self, view: View, positions: Array | None = None) -> Array:
        positions = view.positions if positions is None else positions
        if not view.buffer.is_live:
            raise FaultError
        return array_of([self.load(view, position) for position in positions.ravel().tolist()], positions.shape)

    def write(self, view: View, elements: Array, positions: Array | None = None) -> None:
        positions = view.positions if positions is None else positions
        if elements.shape != positions.shape or not view.buffer.is_live:
            raise FaultError
        for position, term in zip(positions.ravel().tolist(), elements.ravel(), strict=True):
            self.store(view, position, term)

    @contextmanager
    def in_parallel(self) -> Iterator[list[int]]:
        """Gives a list that holds the number of the current iteration."""
        self._parallel.append(({}, current := [0]))
        try:
            yield current
        finally:
            self._parallel.pop()

    @contextmanager
    def atomically(self) -> Iterator[None]:
        outer, self._parallel = self._parallel, []
        try:
            yield
        finally:
            self._parallel = outer

    def _touch(self, buffer: Buffer, position: int, writes: bool) -> None:
        for touched, (iteration,) in self._parallel:
            first, was_written = touched.setdefault((buffer, position), (iteration, writes))
            if first != iteration and (writes or was_written):
                raise UnknownError("the iterations of a parallel loop may race")
            touched[buffer, position] = first, was_written or writes

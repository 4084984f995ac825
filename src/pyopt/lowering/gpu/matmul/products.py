"""A contraction seen as a batch of matrix products, whatever the order of its operands' dimensions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, cast

from pyopt import ir
from pyopt.dialects import arith, linalg, memref, scf
from pyopt.ir import MixedIndex, Value
from pyopt.rewrite.emit.emitter import Emitter
from pyopt.rewrite.emit.nests import enter_if_below

_PLAIN_PAYLOAD = (arith.ExtF, arith.MulF, arith.AddF, linalg.Yield)


class Matrix(NamedTuple):
    """`loops` gives the loop of each dimension of `buffer`, and `axes` those of its batches, rows and columns."""

    buffer: Value[ir.MemRefType]
    loops: tuple[int | None, ...]
    axes: tuple[int, ...]

    @property
    def element(self) -> ir.Type:
        return self.buffer.type.element

    @property
    def shape(self) -> list[int | None]:
        return [self.buffer.type.shape[self.loops.index(loop)] for loop in self.axes]

    def sizes(self, emitter: Emitter) -> list[MixedIndex]:
        return [emitter.size(self.buffer, self.loops.index(loop)) for loop in self.axes]

    def indices(self, emitter: Emitter, place: Sequence[MixedIndex]) -> list[Value]:
        """`place` is the batches, the row and the column."""
        by_loop: dict[int | None, MixedIndex] = dict(zip(self.axes, place, strict=True))
        return emitter.values(by_loop[loop] for loop in self.loops)

    def load(self, emitter: Emitter, place: Sequence[MixedIndex], tile: Sequence[int] = (1, 1)) -> Value:
        """Zero beyond the edge, which `place` can cross only where `tile` does not divide the shape."""
        tests = [emitter.compare("ult", *pair) for pair in self._edges(emitter, place, tile)]
        load = memref.Load(self.buffer, self.indices(emitter, place))
        if not tests:
            return emitter.emit(load)
        inside = ir.Block(ops=[load, scf.Yield(load.results)])
        outside = ir.Block(ops=[scf.Yield([emitter.constant(0, self.element)])])
        return emitter.emit(scf.If(emitter.all_of(tests), [self.element], inside, outside))

    def store(self, emitter: Emitter, value: Value, place: Sequence[MixedIndex], tile: Sequence[int]) -> None:
        """Does nothing beyond the edge."""
        for index, size in self._edges(emitter, place, tile):
            emitter = enter_if_below(emitter, index, size)
        emitter.insert(memref.Store(value, self.buffer, self.indices(emitter, place)))

    def _edges(
        self, emitter: Emitter, place: Sequence[MixedIndex], tile: Sequence[int]
    ) -> list[tuple[MixedIndex, MixedIndex]]:
        each = zip(place[-2:], self.sizes(emitter)[-2:], tile, strict=True)
        return [(index, size) for index, size, step in each if step > 1 and not fits(size, step)]


def fits(size: MixedIndex | None, step: int) -> bool:
    return isinstance(size, int) and size > 0 and size % step == 0


class Product(NamedTuple):
    """`c += a * b`."""

    a: Matrix
    b: Matrix
    c: Matrix

    @property
    def shape(self) -> tuple[int | None, ...]:
        """M, N and K."""
        return *self.c.shape[-2:], self.a.shape[-1]

    @staticmethod
    def of(op: linalg.Contraction) -> Product | None:
        """None unless the op is on buffers, and has one loop each for the rows, the columns and the sum."""
        if not all(isinstance(type, ir.MemRefType) for type in op.operand_types):
            return None
        loops = [map.positions for map in op.indexing_maps]
        roles: dict[tuple[bool, ...], list[int]] = {}
        for loop in range(op.num_loops):
            roles.setdefault(tuple(loop in own for own in loops), []).append(loop)
        batches = roles.pop((True, True, True), [])
        m, n, k = (roles.pop(key, []) for key in ((True, False, True), (False, True, True), (True, True, False)))
        if roles or not len(m) == len(n) == len(k) == 1:
            return None
        axes = [(*batches, *rows, *columns) for rows, columns in ((m, k), (k, n), (m, n))]
        return Product(*map(Matrix, cast("Sequence[Value[ir.MemRefType]]", op.operands), loops, axes))


def sums_floats(op: linalg.Contraction) -> bool:
    """Whether it multiplies and adds in the float type of its output, to which it at most extends its inputs."""
    sums = (op.payload.argument_types[-1],)
    return all(isinstance(step, _PLAIN_PAYLOAD) and step.result_types in ((), sums) for step in op.payload)

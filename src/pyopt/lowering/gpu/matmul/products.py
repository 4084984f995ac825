"""A contraction seen as a batch of matrix products, whatever the order of its operands' dimensions."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple, cast

from pyopt import ir
from pyopt.dialects import arith, linalg, memref, scf
from pyopt.ir import MixedIndex, Value
from pyopt.rewrite.emit import all_of, as_values, compare, constant, emit, if_then, insert, size_of
from pyopt.transforms.linalg.matching.contractions import factors_of, infer_contraction_dims
from pyopt.transforms.linalg.tiling import tile_to_forall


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

    def sizes(self) -> list[MixedIndex]:
        """The numbers of rows and of columns."""
        return [size_of(self.buffer, self.loops.index(loop)) for loop in self.axes[-2:]]

    def indices(self, position: Sequence[MixedIndex]) -> list[Value]:
        """Puts a row and a column of the first batch in the order of the buffer's dimensions."""
        by_loop: dict[int | None, MixedIndex] = dict(zip(self.axes[-2:], position, strict=True))
        return as_values(by_loop.get(loop, 0) for loop in self.loops)

    def load(self, position: Sequence[MixedIndex], tile: Sequence[int] = (1, 1)) -> Value:
        """Loads zero beyond the edge, which `position` can cross only where `tile` does not divide the shape."""
        tests = [compare("ult", *pair) for pair in self._edges(position, tile)]
        load = memref.Load(self.buffer, self.indices(position))
        if not tests:
            return emit(load)
        inside = ir.Block(ops=[load, scf.Yield(load.results)])
        outside = ir.Block(ops=[scf.Yield([constant(0, self.element)])])
        return emit(scf.If(all_of(tests), [self.element], inside, outside))

    def store(self, value: Value, position: Sequence[MixedIndex], tile: Sequence[int]) -> None:
        """Stores nothing beyond the edge."""
        with ExitStack() as guards:
            for index, size in self._edges(position, tile):
                guards.enter_context(if_then(compare("ult", index, size)))
            insert(memref.Store(value, self.buffer, self.indices(position)))

    def _edges(self, position: Sequence[MixedIndex], tile: Sequence[int]) -> list[tuple[MixedIndex, MixedIndex]]:
        each = zip(position, self.sizes(), tile, strict=True)
        return [(index, size) for index, size, step in each if step > 1 and not fits(size, step)]


def fits(size: MixedIndex | None, step: int) -> bool:
    return isinstance(size, int) and size > 0 and size % step == 0


class Product(NamedTuple):
    """`c += a * b`."""

    op: linalg.Contraction
    a: Matrix
    b: Matrix
    c: Matrix

    @property
    def shape(self) -> tuple[int | None, ...]:
        """M, N and K."""
        return *self.c.shape[-2:], self.a.shape[-1]

    @staticmethod
    def of(op: linalg.Contraction) -> Product | None:
        """Matches an op on buffers that has one loop each for m, n and k."""
        batch, m, n, k, is_proper = infer_contraction_dims(op)
        on_buffers = all(isinstance(type, ir.MemRefType) for type in op.operand_types)
        if not (on_buffers and is_proper and len(m) == len(n) == len(k) == 1):
            return None
        loops = [map.positions for map in op.indexing_maps]
        axes = [(*batch, *rows, *columns) for rows, columns in ((m, k), (k, n), (m, n))]
        return Product(op, *map(Matrix, cast("Sequence[Value[ir.MemRefType]]", op.operands), loops, axes))

    def tiled(self, rows: int, columns: int) -> tuple[scf.Forall, Product]:
        """Replaces the op by a loop over the tiles of each batch's result, and gives the product for one tile."""
        sizes = dict(zip(self.c.axes, [*[1] * (len(self.c.axes) - 2), rows, columns], strict=True))
        each = [sizes.get(loop, 0) for loop in range(self.op.num_loops)]
        op, (loop,) = tile_to_forall(self.op, each, interchange=[*self.c.axes, self.a.axes[-1]], assume_disjoint=True)
        return cast(scf.Forall, loop), cast(Product, Product.of(cast(linalg.Contraction, op)))


def sums_floats(op: linalg.Contraction) -> bool:
    """Whether an op multiplies and adds in the float type of its output, to which it at most extends its inputs."""
    element = op.payload.argument_types[-1]
    factors = factors_of(op, [element]) if isinstance(element, ir.FloatType) else None
    return factors is not None and all(isinstance(step, arith.ExtF) for factor in factors for step in factor.casts)

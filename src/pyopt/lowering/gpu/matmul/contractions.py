"""Chooses how a matrix product runs on a GPU. The routes are patterns, tried by falling benefit."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product as pairs
from typing import cast

from pyopt import ir
from pyopt.dialects import arith, linalg, vector
from pyopt.ir import MixedIndex, Op, Value
from pyopt.ir.diagnostics import Diagnostic, emit
from pyopt.lowering.gpu.devices import Device, find_device
from pyopt.lowering.gpu.host import host_ops
from pyopt.lowering.gpu.kernels.loops import is_in_parallel_loop
from pyopt.lowering.gpu.matmul.matrix_units import MATRIX_UNITS
from pyopt.lowering.gpu.matmul.products import Matrix, Product, fits, sums_floats
from pyopt.lowering.gpu.matmul.tiled_product import TiledProduct
from pyopt.lowering.gpu.options import Contracting
from pyopt.rewrite import Pattern, Patterns
from pyopt.rewrite.emit.counting import minimum, subtract
from pyopt.rewrite.emit.emitter import Emitter, lower
from pyopt.rewrite.emit.nests import Range, enter_parallel, for_nest

_REGISTER_TILE = 4

_Route = Callable[[linalg.Contraction, Product, Emitter], str | None]
"""Builds what stands for the op and says how, or gives None."""


class GPULowerContractions(Contracting, name="gpu-lower-contractions"):
    """Turn matrix products on memrefs into launches that use the matrix instruction, or else into loops of FMAs."""

    def run(self, op: ir.Op) -> None:
        device = find_device(self.target, self.chip)
        lower_contractions(op, device, pad=self.pad, double_buffer=self.double_buffer, remarks=self.remarks)


def lower_contractions(root: Op, device: Device, *, pad: bool, double_buffer: bool, remarks: bool) -> None:
    """Takes the matrix products that the host would run. One that no route takes stays as it is."""
    routes = _Routes(device, pad, double_buffer)

    def attempt(route: _Route, op: linalg.Contraction, emitter: Emitter) -> bool:
        matrices = None if is_in_parallel_loop(op) else Product.of(op)
        taken = matrices and route(op, matrices, emitter)
        if taken and remarks:
            emit(Diagnostic("remark", f"'{op.name}' {taken}", op.location))
        return bool(taken) and (route == routes.loops or emitter.erase(op))

    ranked = enumerate([routes.loops, routes.outer_products, routes.padded, routes.exact], 1)
    patterns = [Pattern(route.__name__, (linalg.Contraction,), partial(attempt, route), rank) for rank, route in ranked]
    lower(root, Patterns(patterns), host_ops(root))


def _spell(shape: Sequence[int | None]) -> str:
    return "x".join("?" if size is None else str(size) for size in shape)


class _Routes:
    def __init__(self, device: Device, pad: bool, double_buffer: bool) -> None:
        self._device, self._pad, self._double_buffer = device, pad, double_buffer
        self._unit = MATRIX_UNITS[device.vendor]

    def _obstacle(self, op: linalg.Contraction, matrices: Product) -> str | None:
        """Why the matrix instruction cannot serve, whatever the shape."""
        a, b, c = (matrix.element for matrix in matrices)
        if (a, b, c) != (ir.F16, ir.F16, ir.F32) or not sums_floats(op):
            return f"{self._unit.name} sums products of f16 in f32, not of {a} and {b} in {c}"
        return None if self._device.has_matrix_unit else f"{self._device.chip} has no {self._unit.name}"

    def _misfit(self, matrices: Product) -> str:
        return f"{_spell(matrices.shape)} is not known to be a multiple of {_spell(self._unit.shape)}"

    def exact(self, op: linalg.Contraction, matrices: Product, emitter: Emitter) -> str | None:
        if self._obstacle(op, matrices) or not all(map(fits, matrices.shape, self._unit.shape)):
            return None
        TiledProduct(emitter, matrices, self._device, double_buffer=self._double_buffer).build()
        return f"uses {self._unit.name}: {_spell(matrices.shape)} is a multiple of {_spell(self._unit.shape)}"

    def padded(self, op: linalg.Contraction, matrices: Product, emitter: Emitter) -> str | None:
        if self._obstacle(op, matrices) or not self._pad:
            return None
        TiledProduct(emitter, matrices, self._device, double_buffer=self._double_buffer).build()
        return f"uses {self._unit.name}, padded with zeros: {self._misfit(matrices)}"

    def outer_products(self, op: linalg.Contraction, matrices: Product, emitter: Emitter) -> str | None:
        if not sums_floats(op):
            return None
        _by_outer_products(emitter, matrices)
        reason = self._obstacle(op, matrices) or f"{self._misfit(matrices)}, and padding is off"
        return f"falls back to vector.outerproduct and FMA: {reason}"

    def loops(self, op: linalg.Contraction, matrices: Product, emitter: Emitter) -> str | None:
        return f"is left to plain loops: {self._obstacle(op, matrices)}, and FMA needs floats that are not narrowed"


def _by_outer_products(emitter: Emitter, matrices: Product) -> None:
    """Each iteration of a parallel loop keeps a small tile of the result in registers."""
    a, b, c = matrices
    *batches, rows, columns = c.sizes(emitter)
    tile = [max(1, min(size, _REGISTER_TILE)) if isinstance(size, int) else _REGISTER_TILE for size in (rows, columns)]
    ranges = [*(Range(0, size) for size in batches), Range(0, rows, tile[0]), Range(0, columns, tile[1])]
    inside, (*batch, top, left) = enter_parallel(emitter, ranges)

    def line(start: MixedIndex, count: int, size: MixedIndex) -> list[MixedIndex]:
        """Beyond the edge, the last index is read again, for a sum that is never stored."""
        indices = [inside.add(start, offset) for offset in range(count)]
        return indices if fits(size, count) else [minimum(inside, at, subtract(inside, size, 1)) for at in indices]

    def gather(at: Emitter, matrix: Matrix, places: Sequence[Sequence[MixedIndex]], *shape: int) -> Value:
        elements = [matrix.load(at, [*batch, *place]) for place in places]
        if matrix.element is not c.element:
            elements = [at.emit(arith.ExtF(element, c.element)) for element in elements]
        return at.emit(vector.FromElements(elements, ir.VectorType(shape, c.element)))

    def step(at: Emitter, counters: Sequence[Value], sums: Sequence[Value]) -> list[Value]:
        lhs = gather(at, a, list(pairs(own_rows, counters)), tile[0])
        rhs = gather(at, b, list(pairs(counters, own_columns)), tile[1])
        return [at.emit(vector.OuterProduct(lhs, rhs, sums[0]))]

    own_rows, own_columns = line(top, tile[0], rows), line(left, tile[1], columns)
    start = gather(inside, c, list(pairs(own_rows, own_columns)), *tile)
    (sums,) = for_nest(inside, [Range(0, a.sizes(inside)[-1])], [start], step)
    for row, column in pairs(*map(range, tile)):
        total = inside.emit(vector.Extract(cast("Value[ir.VectorType]", sums), [row, column], c.element))
        c.store(inside, total, [*batch, inside.add(top, row), inside.add(left, column)], tile)

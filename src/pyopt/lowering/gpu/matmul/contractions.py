"""Chooses how a matrix product runs on a GPU. The routes are patterns, tried by falling benefit."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product as pairs

from pyopt import ir
from pyopt.dialects import arith, linalg, vector
from pyopt.ir import MixedIndex, Value, diagnostics
from pyopt.lowering.gpu.devices import Device, find_device
from pyopt.lowering.gpu.host import host_ops
from pyopt.lowering.gpu.kernels.loops import is_in_parallel_loop
from pyopt.lowering.gpu.matmul.matrix_units import MATRIX_UNITS
from pyopt.lowering.gpu.matmul.products import Matrix, Product, fits, sums_floats
from pyopt.lowering.gpu.matmul.tiled_product import TiledProduct
from pyopt.lowering.gpu.options import Contracting
from pyopt.rewrite import Pattern, Patterns
from pyopt.rewrite.emit import Emitter, Range, emit, loops_carrying, lower, minimum
from pyopt.rewrite.emit.emitter import emitter_for
from pyopt.rewrite.emit.vectors import part
from pyopt.transforms.base import TransformError

_REGISTER_TILE = 4

_Route = Callable[[Product], str | None]
"""Replaces the op and says how, or gives None."""


class GPULowerContractions(Contracting, name="gpu-lower-contractions"):
    """Turn matrix products on memrefs into launches that use the matrix instruction, or else into loops of FMAs."""

    def run(self, op: ir.Op) -> None:
        routes = _Routes(find_device(self.target, self.chip), self.pad, self.double_buffer)

        def attempt(route: _Route, op: linalg.Contraction, emitter: Emitter) -> bool:
            matrices = None if is_in_parallel_loop(op) else Product.of(op)
            name, location = op.name, op.location
            try:
                taken = matrices and route(matrices)
            except TransformError:  # it cannot be tiled
                return False
            if taken and self.remarks:
                diagnostics.emit(diagnostics.Diagnostic("remark", f"'{name}' {taken}", location))
            return bool(taken)

        ranked = enumerate([routes.loops, routes.outer_products, routes.padded, routes.exact], 1)
        patterns = [Pattern(it.__name__, (linalg.Contraction,), partial(attempt, it), rank) for rank, it in ranked]
        lower(op, Patterns(patterns), host_ops(op))


def _spell(shape: Sequence[int | None]) -> str:
    return "x".join("?" if size is None else str(size) for size in shape)


class _Routes:
    def __init__(self, device: Device, pad: bool, double_buffer: bool) -> None:
        self._device, self._pad, self._double_buffer = device, pad, double_buffer
        self._unit = MATRIX_UNITS[device.vendor]

    def _obstacle(self, matrices: Product) -> str | None:
        """Says why the matrix instruction cannot serve, whatever the shape."""
        a, b, c = matrices.a.element, matrices.b.element, matrices.c.element
        if (a, b, c) != (ir.F16, ir.F16, ir.F32) or not sums_floats(matrices.op):
            return f"{self._unit.name} sums products of f16 in f32, not of {a} and {b} in {c}"
        return None if self._device.has_matrix_unit else f"{self._device.chip} has no {self._unit.name}"

    def _misfit(self, matrices: Product) -> str:
        return f"{_spell(matrices.shape)} is not known to be a multiple of {_spell(self._unit.shape)}"

    def exact(self, matrices: Product) -> str | None:
        if self._obstacle(matrices) or not all(map(fits, matrices.shape, self._unit.shape)):
            return None
        TiledProduct(matrices, self._device, double_buffer=self._double_buffer).build()
        return f"uses {self._unit.name}: {_spell(matrices.shape)} is a multiple of {_spell(self._unit.shape)}"

    def padded(self, matrices: Product) -> str | None:
        if self._obstacle(matrices) or not self._pad:
            return None
        TiledProduct(matrices, self._device, double_buffer=self._double_buffer).build()
        return f"uses {self._unit.name}, padded with zeros: {self._misfit(matrices)}"

    def outer_products(self, matrices: Product) -> str | None:
        if not sums_floats(matrices.op):
            return None
        reason = self._obstacle(matrices) or f"{self._misfit(matrices)}, and padding is off"
        _by_outer_products(matrices)
        return f"falls back to vector.outerproduct and FMA: {reason}"

    def loops(self, matrices: Product) -> str | None:
        if sums_floats(matrices.op):
            return "is left to plain loops: it cannot be tiled"
        return f"is left to plain loops: {self._obstacle(matrices)}, and FMA needs floats that are not narrowed"


def _by_outer_products(matrices: Product) -> None:
    """Each iteration of a parallel loop keeps a small tile of the result in registers."""
    _, (op, a, b, c) = matrices.tiled(_REGISTER_TILE, _REGISTER_TILE)
    tile = [size or _REGISTER_TILE for size in c.shape[-2:]]

    def line(count: int, size: MixedIndex) -> list[MixedIndex]:
        """Beyond the edge, the last index is read again, for a sum that is never stored."""
        return [0, *(minimum(index, size - 1) for index in range(1, count))]

    def gather(matrix: Matrix, rows: Sequence[MixedIndex], columns: Sequence[MixedIndex], *shape: int) -> Value:
        elements = [matrix.load(position) for position in pairs(rows, columns)]
        if matrix.element is not c.element:
            elements = [emit(arith.ExtF(element, c.element)) for element in elements]
        return emit(vector.FromElements(elements, ir.VectorType(shape, c.element)))

    def step(k: Sequence[Value], sums: Sequence[Value]) -> list[Value]:
        return [emit(vector.OuterProduct(gather(a, rows, k, tile[0]), gather(b, k, columns, tile[1]), sums[0]))]

    with emitter_for(op) as emitter:
        rows, columns = map(line, tile, c.sizes())
        (sums,) = loops_carrying([Range(0, a.sizes()[1])], [gather(c, rows, columns, *tile)], step)
        for position in pairs(*map(range, tile)):
            c.store(part(sums, position), position, tile)
        emitter.erase(op)

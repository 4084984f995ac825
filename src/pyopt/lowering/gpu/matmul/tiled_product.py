"""A kernel for a product of `f16` matrices: tiles go through shared memory to the matrix instruction.

A block makes one tile of the result, and each of its four warps a quarter of that, which stays in registers.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product as pairs
from math import prod

from pyopt import ir
from pyopt.dialects import arith, gpu, llvm, memref, nvvm, vector
from pyopt.ir import MixedIndex, Value
from pyopt.lowering.gpu.buffers.kernel_buffers import is_aligned
from pyopt.lowering.gpu.devices import Device
from pyopt.lowering.gpu.kernels.launches import grid_length, open_launch, spread
from pyopt.lowering.gpu.matmul.matrix_units import MATRIX_UNITS, Layout
from pyopt.lowering.gpu.matmul.products import Matrix, Product, fits
from pyopt.rewrite.emit.counting import ceil_quotient, delinearize, product, remainder
from pyopt.rewrite.emit.emitter import Emitter
from pyopt.rewrite.emit.indices import expand_map
from pyopt.rewrite.emit.nests import Range, enter_if_below, enter_loops, for_nest

_SIDE, _DEPTH = 64, 32
"""A tile of the result is a square, and so much of the sum is staged at a time."""
_WARPS = (2, 2)
_WARP_SIDE = _SIDE // _WARPS[0]
_CHUNK, _ELEMENT_BYTES = 8, 2
"""The elements of the widest load. Rows are longer by as many, which puts them in different banks."""
_CHUNK_BYTES = _CHUNK * _ELEMENT_BYTES

_Place = Sequence[MixedIndex]


class TiledProduct:
    """Tiles that cross the edge of a matrix are filled with zeros."""

    def __init__(self, emitter: Emitter, matrices: Product, device: Device, *, double_buffer: bool) -> None:
        self._matrices, self._unit = matrices, MATRIX_UNITS[device.vendor]
        self._stages, self._threads = 1 + double_buffer, prod(_WARPS) * device.lanes
        self._is_async = double_buffer and device.vendor == "nvptx"
        *batches, rows, columns = matrices.c.sizes(emitter)
        grid = [*batches, ceil_quotient(emitter, rows, _SIDE), ceil_quotient(emitter, columns, _SIDE)]
        self._steps = ceil_quotient(emitter, matrices.a.sizes(emitter)[-1], _DEPTH)
        tiles = product(emitter, grid)
        blocks = grid_length(emitter, tiles, self._threads)
        launch, inside = open_launch(emitter, [blocks], [self._threads])
        count = blocks if fits(blocks, 1) else launch.grid_dims[0]
        inside, tile = spread(inside, launch.block_ids[0], count, tiles)
        self._has_many_tiles = blocks != tiles
        self._inside, self._thread = inside, launch.thread_ids[0]
        *self._batch, row, column = delinearize(inside, tile, grid)
        self._row, self._column = inside.multiply(row, _SIDE), inside.multiply(column, _SIDE)
        *warp, lane = delinearize(inside, self._thread, [*_WARPS, device.lanes])
        self._lane, self._corner = inside.value(lane), [inside.multiply(at, _WARP_SIDE) for at in warp]
        self._tile_a, self._tile_b = (
            launch.add_workgroup_attribution(
                ir.MemRefType((self._stages, height, width + _CHUNK), ir.F16, None, gpu.WORKGROUP_SPACE)
            )
            for height, width in ((_SIDE, _DEPTH), (_DEPTH, _SIDE))
        )

    def build(self) -> None:
        inside, c, (m, n, _) = self._inside, self._matrices.c, self._unit.shape
        top, left = inside.add(self._row, self._corner[0]), inside.add(self._column, self._corner[1])
        places = [
            [*self._batch, *place]
            for row, column in pairs(range(0, _WARP_SIDE, m), range(0, _WARP_SIDE, n))
            for place in self._places(inside, self._unit.c, inside.add(top, row), inside.add(left, column))
        ]
        sums = [c.load(inside, place, (_SIDE, _SIDE)) for place in places]
        if self._stages > 1:
            self._stage(inside, 0)
        for total, place in zip(for_nest(inside, [Range(0, self._steps)], sums, self._step), places, strict=True):
            c.store(inside, total, place, (_SIDE, _SIDE))
        if self._stages > 1 and self._has_many_tiles:
            inside.insert(gpu.Barrier())  # the next tile's first step overwrites what this one's last has read

    def _step(self, at: Emitter, counters: Sequence[Value], sums: Sequence[Value]) -> list[Value]:
        """With two buffers, one barrier both publishes this step's tiles and frees those of the last."""
        (step,) = counters
        if self._stages == 1:
            self._stage(at, step)
            at.insert(gpu.Barrier())
            totals = self._multiply(at, 0, sums)
            at.insert(gpu.Barrier())
            return totals
        if self._is_async:
            at.insert(nvvm.CpAsyncWaitGroup(0))
        at.insert(gpu.Barrier())
        following = at.add(step, 1)
        self._stage(enter_if_below(at, following, self._steps), following)
        return self._multiply(at, remainder(at, step, self._stages), sums)

    def _stage(self, at: Emitter, step: MixedIndex) -> None:
        depth, stage = at.multiply(step, _DEPTH), remainder(at, step, self._stages) if self._stages > 1 else 0
        self._copy(at, self._matrices.a, (self._row, depth), self._tile_a, stage, (_SIDE, _DEPTH))
        self._copy(at, self._matrices.b, (depth, self._column), self._tile_b, stage, (_DEPTH, _SIDE))
        if self._is_async:
            at.insert(nvvm.CpAsyncCommitGroup())

    def _copy(
        self, at: Emitter, matrix: Matrix, corner: _Place, tile: Value, stage: MixedIndex, shape: tuple[int, int]
    ) -> None:
        """Neighbouring threads take neighbouring elements, or chunks where those are whole and aligned."""
        in_rows = matrix.buffer.type.layout is None and matrix.loops[-1] == matrix.axes[-1]
        width = _CHUNK if in_rows and is_aligned(matrix.buffer) and all(map(fits, matrix.shape[-2:], shape)) else 1
        at, (turn,) = enter_loops(at, [Range(0, prod(shape) // width, self._threads)])
        row, column = delinearize(at, at.add(turn, self._thread), [shape[0], shape[1] // width])
        column = at.multiply(column, width)
        source = [*self._batch, at.add(corner[0], row), at.add(corner[1], column)]
        target = at.values([stage, row, column])
        if width == 1:
            at.insert(memref.Store(matrix.load(at, source, shape), tile, target))
        elif self._is_async:
            addresses = _address(at, tile, target, 3), _address(at, matrix.buffer, matrix.indices(at, source), 1)
            at.insert(nvvm.CpAsync(*addresses, _CHUNK_BYTES, "cg"))
        else:
            chunk = ir.VectorType((width,), ir.F16)
            loaded = at.emit(vector.Load(matrix.buffer, matrix.indices(at, source), chunk, alignment=_CHUNK_BYTES))
            at.insert(vector.Store(loaded, tile, target, alignment=_CHUNK_BYTES))

    def _multiply(self, at: Emitter, stage: MixedIndex, sums: Sequence[Value]) -> list[Value]:
        unit, (m, n, k), (top, left) = self._unit, self._unit.shape, self._corner

        def fragment(tile: Value, layout: Layout, row: MixedIndex, column: MixedIndex) -> list[Value]:
            places = self._places(at, layout, row, column)
            return [at.emit(memref.Load(tile, at.values([stage, *place]))) for place in places]

        parts = [list(sums[start : start + len(unit.c)]) for start in range(0, len(sums), len(unit.c))]
        for depth in range(0, _DEPTH, k):
            rows = [fragment(self._tile_a, unit.a, at.add(top, row), depth) for row in range(0, _WARP_SIDE, m)]
            columns = [fragment(self._tile_b, unit.b, depth, at.add(left, start)) for start in range(0, _WARP_SIDE, n)]
            parts = [unit.multiply(at, a, b, c) for (a, b), c in zip(pairs(rows, columns), parts, strict=True)]
        return [total for part in parts for total in part]

    def _places(self, at: Emitter, layout: Layout, top: MixedIndex, left: MixedIndex) -> list[_Place]:
        """Those of this lane's elements of the operand whose corner is given."""
        with at:
            offsets = expand_map(ir.AffineMap(1, 0, tuple(each for pair in layout for each in pair)), [self._lane])
        return [
            (at.add(top, row), at.add(left, column)) for row, column in zip(offsets[::2], offsets[1::2], strict=True)
        ]


def _address(at: Emitter, buffer: Value, indices: Sequence[Value], space: int) -> Value:
    """Of an element of a buffer with the default layout."""
    position: MixedIndex = 0
    for dim, index in enumerate(indices):
        position = at.add(at.multiply(position, at.size(buffer, dim)), index)
    address = at.add(at.emit(memref.ExtractAlignedPointerAsIndex(buffer)), at.multiply(position, _ELEMENT_BYTES))
    return at.emit(llvm.IntToPtr(at.emit(arith.IndexCast(at.value(address), ir.I64)), llvm.PointerType(space)))

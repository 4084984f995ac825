"""A kernel for a product of `f16` matrices: tiles go through shared memory to the matrix instruction.

The product is tiled, and a block takes each tile of the result. Each of its four warps keeps a quarter of that in
registers, as the fragments of the instruction. With double buffering, the loop over k is a software pipeline:

    stage(0)
    scf.for %step {
      gpu.barrier                     // publishes this step's tiles, and frees those of the last
      stage(%step + 1)                // into the other buffer; on NVIDIA by cp.async
      multiply(%step)
    }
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
from pyopt.lowering.gpu.kernels.launches import distributed, grid_length, new_launch, within_launch
from pyopt.lowering.gpu.matmul.matrix_units import MATRIX_UNITS, Layout
from pyopt.lowering.gpu.matmul.products import Matrix, Product, fits
from pyopt.rewrite.emit import Range, current_rewriter, layout
from pyopt.rewrite.emit.arithmetic import (
    as_value,
    as_values,
    ceil_quotient,
    compare,
    delinearize,
    emit,
    insert,
    product,
    remainder,
)
from pyopt.rewrite.emit.control import if_then, loops, loops_carrying
from pyopt.rewrite.emit.emitter import emitter_for
from pyopt.rewrite.emit.indices import expand_map

_SIDE, _DEPTH = 64, 32
"""A tile of the result is a square, and so much of the sum is staged at a time."""
_WARPS = (2, 2)
_WARP_SIDE = _SIDE // _WARPS[0]
_CHUNK, _ELEMENT_BYTES = 8, 2
"""The elements of the widest load. Rows are longer by as many, which puts them in different banks."""
_CHUNK_BYTES = _CHUNK * _ELEMENT_BYTES

_Position = Sequence[MixedIndex]


class TiledProduct:
    """Tiles that cross the edge of a matrix are padded with zeros."""

    def __init__(self, matrices: Product, device: Device, *, double_buffer: bool) -> None:
        self._whole, self._unit, self._lanes = matrices, MATRIX_UNITS[device.vendor], device.lanes
        self._stages, self._threads = 2 if double_buffer else 1, prod(_WARPS) * device.lanes
        self._is_async = double_buffer and device.vendor == "nvptx"

    def build(self) -> None:
        tiles, self._tile = self._whole.tiled(_SIDE, _SIDE)
        with emitter_for(tiles) as emitter:
            count = product(tiles.upper)
            blocks = grid_length(count, self._threads)
            launch = new_launch([blocks], [self._threads])
            stride = blocks if fits(blocks, 1) else launch.grid_dims[0]
            with within_launch(launch), distributed(launch.block_ids[0], stride, count) as number:
                current_rewriter().inline_body(tiles.body_block, as_values(delinearize(number, tiles.upper)))
            emitter.erase(tiles)
        self._thread = launch.thread_ids[0]
        self._shared_a = launch.add_workgroup_attribution(self._shared_tile(_SIDE, _DEPTH))
        self._shared_b = launch.add_workgroup_attribution(self._shared_tile(_DEPTH, _SIDE))
        with emitter_for(self._tile.op) as emitter:
            self._compute_tile()
            if self._stages > 1 and blocks != count:
                insert(gpu.Barrier())  # the next tile's first step overwrites what this one's last has read
            emitter.erase(self._tile.op)

    def _shared_tile(self, height: int, width: int) -> ir.MemRefType:
        return ir.MemRefType((self._stages, height, width + _CHUNK), ir.F16, None, gpu.WORKGROUP_SPACE)

    def _compute_tile(self) -> None:
        c, (m, n, _) = self._tile.c, self._unit.shape
        *warp, lane = delinearize(self._thread, [*_WARPS, self._lanes])
        self._lane, self._corner = as_value(lane), [index * _WARP_SIDE for index in warp]
        self._steps, (top, left) = ceil_quotient(self._tile.a.sizes()[1], _DEPTH), self._corner
        positions = [
            position
            for row, column in pairs(range(0, _WARP_SIDE, m), range(0, _WARP_SIDE, n))
            for position in self._own_positions(self._unit.c, top + row, left + column)
        ]
        sums = [c.load(position, (_SIDE, _SIDE)) for position in positions]
        if self._stages > 1:
            self._stage(0)
        for total, position in zip(loops_carrying([Range(0, self._steps)], sums, self._step), positions, strict=True):
            c.store(total, position, (_SIDE, _SIDE))

    def _step(self, indices: Sequence[Value], sums: Sequence[Value]) -> list[Value]:
        (step,) = indices
        if self._stages == 1:
            self._stage(step)
            insert(gpu.Barrier())
            totals = self._multiply(0, sums)
            insert(gpu.Barrier())
            return totals
        if self._is_async:
            insert(nvvm.CpAsyncWaitGroup(0))
        insert(gpu.Barrier())
        following = step + 1
        with if_then(compare("ult", following, self._steps)):
            self._stage(following)
        return self._multiply(remainder(step, self._stages), sums)

    def _stage(self, step: MixedIndex) -> None:
        k, stage = step * _DEPTH, remainder(step, self._stages) if self._stages > 1 else 0
        self._copy(self._tile.a, self._whole.a, (0, k), (_SIDE, _DEPTH), self._shared_a, stage)
        self._copy(self._tile.b, self._whole.b, (k, 0), (_DEPTH, _SIDE), self._shared_b, stage)
        if self._is_async:
            insert(nvvm.CpAsyncCommitGroup())

    def _copy(
        self, matrix: Matrix, whole: Matrix, corner: _Position, shape: tuple[int, int], tile: Value, stage: MixedIndex
    ) -> None:
        """Neighbouring threads take neighbouring elements or chunks of `matrix`, which is a view of `whole`."""
        width = _chunk_width(whole, shape)
        with loops([Range(0, prod(shape) // width, self._threads)]) as (first,):
            row, column = delinearize(first + self._thread, [shape[0], shape[1] // width])
            column *= width
            source, target = [corner[0] + row, corner[1] + column], as_values([stage, row, column])
            if width == 1:
                insert(memref.Store(matrix.load(source, shape), tile, target))
            elif self._is_async:
                addresses = _address(tile, target, 3), _address(matrix.buffer, matrix.indices(source), 1)
                insert(nvvm.CpAsync(*addresses, _CHUNK_BYTES, "cg"))
            else:
                chunk = ir.VectorType((width,), ir.F16)
                loaded = emit(vector.Load(matrix.buffer, matrix.indices(source), chunk, alignment=_CHUNK_BYTES))
                insert(vector.Store(loaded, tile, target, alignment=_CHUNK_BYTES))

    def _multiply(self, stage: MixedIndex, sums: Sequence[Value]) -> list[Value]:
        unit, (m, n, k), (top, left) = self._unit, self._unit.shape, self._corner

        def fragment(tile: Value, held: Layout, row: MixedIndex, column: MixedIndex) -> list[Value]:
            return [emit(memref.Load(tile, as_values([stage, *at]))) for at in self._own_positions(held, row, column)]

        parts = [list(sums[start : start + len(unit.c)]) for start in range(0, len(sums), len(unit.c))]
        for depth in range(0, _DEPTH, k):
            rows = [fragment(self._shared_a, unit.a, top + row, depth) for row in range(0, _WARP_SIDE, m)]
            columns = [fragment(self._shared_b, unit.b, depth, left + column) for column in range(0, _WARP_SIDE, n)]
            parts = [unit.multiply(a, b, c) for (a, b), c in zip(pairs(rows, columns), parts, strict=True)]
        return [total for part in parts for total in part]

    def _own_positions(self, held: Layout, top: MixedIndex, left: MixedIndex) -> list[_Position]:
        """Computes the positions of this lane's elements of the fragment whose corner is given."""
        offsets = expand_map(ir.AffineMap(1, 0, tuple(each for pair in held for each in pair)), [self._lane])
        return [(top + row, left + column) for row, column in zip(offsets[::2], offsets[1::2], strict=True)]


def _chunk_width(whole: Matrix, step: tuple[int, int]) -> int:
    """A chunk can be loaded at once if it lies within a row, and is whole and aligned at every step."""
    in_rows = whole.buffer.type.layout is None and whole.loops[-1] == whole.axes[-1]
    return _CHUNK if in_rows and is_aligned(whole.buffer) and all(map(fits, whole.shape[-2:], step)) else 1


def _address(buffer: Value, indices: Sequence[Value], space: int) -> Value:
    offset, _, strides = layout.Layout.of(buffer)
    position = sum((index * stride for index, stride in zip(indices, strides, strict=True)), offset)
    address = emit(memref.ExtractAlignedPointerAsIndex(buffer)) + position * _ELEMENT_BYTES
    return emit(llvm.IntToPtr(emit(arith.IndexCast(address, ir.I64)), llvm.PointerType(space)))

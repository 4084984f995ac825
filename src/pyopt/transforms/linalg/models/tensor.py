"""The tiling of `tensor.empty` and `tensor.pad`. They have no destination, and one parallel loop for each dimension."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from pyopt import ir
from pyopt.dialects import tensor
from pyopt.dialects.linalg.loop_nest import IteratorType, parallel_loops
from pyopt.ir import MixedIndex, Op, Value
from pyopt.ir.graph.operators import current_builder
from pyopt.rewrite.emit import as_values, emit, insert, maximum, minimum
from pyopt.rewrite.emit.arithmetic import sizes_of
from pyopt.transforms.base import TransformError
from pyopt.transforms.linalg.interface import TILING, Box, TilingInterface

_O = TypeVar("_O", tensor.Empty, tensor.Pad)
_SCALAR = Box((), ())


class _ByElement(TilingInterface[_O]):
    def iterator_types(self, op: _O) -> Sequence[IteratorType]:
        return parallel_loops(op.result.type.rank)

    def static_loop_ranges(self, op: _O) -> ir.Shape:
        return op.result.type.shape

    def tile_for_result(self, op: _O, result: int, box: Box) -> Box:
        return box

    def result_box(self, op: _O, result: int, tile: Box, operand_boxes: Sequence[Box]) -> Box:
        return tile

    def destinations(self, op: _O) -> Sequence[Value]:
        sizes, type = self.iteration_domain(op), op.result.type
        return [emit(tensor.Empty(as_values(sizes[dim] for dim in type.dynamic_dims), type))]


@TILING.register(tensor.Empty)
class _EmptyTiling(_ByElement[tensor.Empty]):
    def iteration_domain(self, op: tensor.Empty) -> Sequence[MixedIndex]:
        dynamic = iter(op.dynamic_sizes)
        return [next(dynamic) if size is None else size for size in op.result.type.shape]

    def operand_boxes(self, op: tensor.Empty, tile: Box) -> Sequence[Box]:
        return [_SCALAR] * len(op.operands)

    def tiled(self, op: tensor.Empty, tile: Box, operands: Sequence[Value]) -> Op:
        dynamic = [size for size in tile.sizes if isinstance(size, Value)]
        return insert(tensor.Empty(dynamic, op.result.type.replace(shape=ir.static_part(tile.sizes))))


@TILING.register(tensor.Pad)
class _PadTiling(_ByElement[tensor.Pad]):
    """A tile pads what it meets of the source, which is an empty slice if the tile lies wholly in the border."""

    def iteration_domain(self, op: tensor.Pad) -> Sequence[MixedIndex]:
        dims = zip(op.result.type.shape, op.low, sizes_of(op.source), op.high, strict=True)
        return [static or low + size + high for static, low, size, high in dims]

    def operand_boxes(self, op: tensor.Pad, tile: Box) -> Sequence[Box]:
        offsets, sizes = [], []
        for limit, low, offset, size in zip(sizes_of(op.source), op.low, *tile, strict=True):
            start = offset - low
            first, end = _clamped(start, limit), _clamped(start + size, limit)
            offsets.append(minimum(first, maximum(limit - 1, 0)))  # even an empty slice must start within the source
            sizes.append(end - first)
        return [Box(tuple(offsets), tuple(sizes)), *[_SCALAR] * (len(op.operands) - 1)]

    def tiled(self, op: tensor.Pad, tile: Box, operands: Sequence[Value]) -> Op:
        source, body = operands[0], ir.clone_region(op.body)
        lows = [_clamped(low - offset, size) for low, offset, size in zip(op.low, *tile, strict=True)]
        highs = [size - low - inner for size, low, inner in zip(tile.sizes, lows, sizes_of(source), strict=True)]
        type = op.result.type.replace(shape=ir.static_part(tile.sizes))
        pad = insert(tensor.Pad(source, lows, highs, type, body, nofold=op.nofold))
        with current_builder().at(body.entry, body.entry.first):
            for position, offset in zip(body.entry.arguments, tile.offsets, strict=True):
                if users := position.users:
                    position.replace_uses(position + offset, where=users.__contains__)
        return pad

    def check(self, op: tensor.Pad) -> None:
        if 0 in op.source.type.shape or not ir.has_no_effects(op):
            raise TransformError(op, "whose source is empty, or whose body has side effects")


def _clamped(number: MixedIndex, limit: MixedIndex) -> MixedIndex:
    return minimum(maximum(number, 0), limit)

"""The tiling of `linalg.pack` and `linalg.unpack`. Their loops are the outer dimensions of what they give."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt import ir
from pyopt.analysis import ValueBounds
from pyopt.dialects import linalg, tensor
from pyopt.dialects.linalg.loop_nest import IteratorType, parallel_loops
from pyopt.dialects.linalg.relayout import Relayout
from pyopt.ir import MixedIndex, Op, Value
from pyopt.rewrite.emit import ceil_quotient, emit, insert, known, minimum, quotient, remainder, size_of
from pyopt.transforms.base import TransformError
from pyopt.transforms.linalg.interface import TILING, Box, TilingInterface, set_slices

_SCALAR = Box((), ())


class _RelayoutTiling(TilingInterface[Relayout]):
    def iterator_types(self, op: Relayout) -> Sequence[IteratorType]:
        return parallel_loops(op.plain_type.rank)

    def check(self, op: Relayout) -> None:
        if 0 in op.plain_type.shape:
            raise TransformError(op, "which has no elements")

    def iteration_domain(self, op: Relayout) -> Sequence[MixedIndex]:
        return [size_of(op.dest, dim) for dim in range(op.plain_type.rank)]

    def static_loop_ranges(self, op: Relayout) -> ir.Shape:
        return op.dest.type.shape[: op.plain_type.rank]

    def tile_for_result(self, op: Relayout, result: int, box: Box) -> Box:
        return Box(box.offsets[: op.plain_type.rank], box.sizes[: op.plain_type.rank])


def _tiles(op: Relayout) -> dict[int, MixedIndex]:
    return dict(zip(op.inner_dims_pos, map(known, op.inner_tiles), strict=True))


def _with_whole_tiles(op: Relayout, outer: Box) -> Box:
    return Box((*outer.offsets, *[0] * len(op.inner_tiles)), (*outer.sizes, *op.inner_tiles))


@TILING.register(linalg.Pack)
class _PackTiling(_RelayoutTiling):
    def operand_boxes(self, op: Relayout, tile: Box) -> Sequence[Box]:
        tiles, offsets, sizes = _tiles(op), [], []
        for dim in range(op.plain_type.rank):
            offset, size = (each[op.outer_order.index(dim)] * tiles.get(dim, 1) for each in tile)
            is_padded = dim in tiles and getattr(op, "padding_value", None) is not None
            offsets.append(offset)
            sizes.append(minimum(size_of(op.source, dim) - offset, size) if is_padded else size)
        return [Box(tuple(offsets), tuple(sizes)), _with_whole_tiles(op, tile), *[_SCALAR] * (len(op.operands) - 2)]


@TILING.register(linalg.Unpack)
class _UnpackTiling(_RelayoutTiling):
    """A tile that may start within an inner tile is cut out of a larger one, which is unpacked first."""

    def operand_boxes(self, op: Relayout, tile: Box) -> Sequence[Box]:
        tiles, offsets, sizes = _tiles(op), [], []
        for dim, skipped in ((dim, self._skipped(op, tile, dim)) for dim in op.outer_order):
            offsets.append(quotient(tile.offsets[dim], tiles.get(dim, 1)))
            sizes.append(_tile_count(skipped + tile.sizes[dim], tiles.get(dim, 1)))
        source = _with_whole_tiles(op, Box(tuple(offsets), tuple(sizes)))
        return [source, tile, *[_SCALAR] * (len(op.operands) - 2)]

    def tiled(self, op: Relayout, tile: Box, operands: Sequence[Value]) -> Op:
        skipped = [self._skipped(op, tile, dim) for dim in range(op.plain_type.rank)]
        if all(each == 0 for each in skipped):
            return super().tiled(op, tile, operands)
        sizes = [lead + size for lead, size in zip(skipped, tile.sizes, strict=True)]
        larger = op.clone()
        set_slices(larger, [operands[0], emit(tensor.Empty.of(sizes, op.dest.type.element)), *operands[2:]])
        return insert(tensor.ExtractSlice.of(insert(larger).results[0], skipped, tile.sizes, tile.strides))

    def _skipped(self, op: Relayout, tile: Box, dim: int) -> MixedIndex:
        """How far into an inner tile the tile starts."""
        offset, size = tile.offsets[dim], _tiles(op).get(dim, 1)
        return 0 if isinstance(size, int) and _is_multiple(offset, size) else remainder(offset, size)


def _tile_count(size: MixedIndex, tile: MixedIndex) -> MixedIndex:
    bounds = ValueBounds(index_wraps=False)
    form = bounds.form(size)
    is_one = bounds.is_non_negative(form - 1) and bounds.is_non_negative(bounds.form(tile) - form)
    return 1 if is_one else ceil_quotient(size, tile)


def _is_multiple(term: MixedIndex | ir.LinearForm, number: int) -> bool:
    """An induction variable is one if its start and its step are."""

    def steps_by(atom: object, factor: int) -> bool:
        loop = atom.block.parent_op if isinstance(atom, ir.BlockArgument) else None
        found = [it for it in loop.inductions() if it.variable is atom] if isinstance(loop, ir.LoopLike) else []
        return any(all(_is_multiple(form * factor, number) for form in (*it.lower, it.step)) for it in found)

    form = ValueBounds(index_wraps=False).form(term)
    terms = form.coefficients.items()
    return form.constant % number == 0 and all(factor % number == 0 or steps_by(atom, factor) for atom, factor in terms)

"""The tiling of structured ops, on tensors and on memrefs."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt import ir
from pyopt.analysis.bounds import ValueBounds
from pyopt.analysis.self_overlap import is_one_to_one
from pyopt.dialects import linalg
from pyopt.dialects.linalg.loop_nest import IteratorType, iterators
from pyopt.ir import MixedIndex, Op, Value
from pyopt.rewrite.emit import all_of, compare, emit, insert, select
from pyopt.rewrite.emit.arithmetic import emit_size, size_of, sizes_of
from pyopt.transforms.base import TransformError
from pyopt.transforms.linalg.common.overlap import doubtful_pairs
from pyopt.transforms.linalg.forms.generalize import replace_indices
from pyopt.transforms.linalg.interface import TILING, Box, TilingInterface, set_slices
from pyopt.transforms.linalg.matching.payloads import combiners_of
from pyopt.transforms.linalg.matching.regular import domain_of, kept_loops
from pyopt.transforms.linalg.matching.subscripts import Subscript, subscripts_of
from pyopt.transforms.linalg.models import relayout  # noqa: F401 (for its entries)


@TILING.register(linalg.Structured)
class StructuredTiling(TilingInterface[linalg.Structured]):
    def iterator_types(self, op: linalg.Structured) -> Sequence[IteratorType]:
        return iterators(op.num_loops, tuple(kept_loops(op)))

    def iteration_domain(self, op: linalg.Structured) -> Sequence[MixedIndex]:
        return list(map(emit_size, domain_of(op)))

    def operand_boxes(self, op: linalg.Structured, tile: Box) -> Sequence[Box]:
        return operand_boxes(op, tile)

    def tile_for_result(self, op: linalg.Structured, result: int, box: Box) -> Box:
        loops = op.indexing_maps[len(op.inputs) + result].positions
        offsets, sizes = (dict(zip(loops, each, strict=True)) for each in box)
        return Box(
            tuple(offsets.get(loop, 0) for loop in range(op.num_loops)),
            tuple(sizes[loop] if loop in sizes else emit_size(whole) for loop, whole in enumerate(domain_of(op))),
        )

    def can_fuse(self, op: linalg.Structured, result: int) -> bool:
        written = op.indexing_maps[len(op.inputs) + result]
        return written.is_projected_permutation and len(written.results) == len(kept_loops(op))

    def tiled(self, op: linalg.Structured, tile: Box, operands: Sequence[Value]) -> Op:
        return restrict_to_tile(insert(op.clone()), tile, operands)

    def check(self, op: linalg.Structured) -> None:
        subscripts_of(op)
        check_payload(op)
        if any(isinstance(type, ir.MemRefType) and type.strided is None for type in op.operand_types):
            raise TransformError(op, "which has an operand whose layout is not strided")

    def static_loop_ranges(self, op: linalg.Structured) -> ir.Shape:
        return op.loop_ranges

    def may_overlap(self, op: linalg.Structured) -> bool:
        return any(doubtful_pairs(op))

    def may_reassociate(self, op: linalg.Structured) -> bool:
        return bool(combiners_of(op, reassociate=True))


def check_payload(op: linalg.Structured) -> None:
    """Raise unless the op has iterations, and those that differ in a parallel loop are independent."""
    if 0 in op.loop_ranges:
        raise TransformError(op, "which has no iterations")
    if not all(map(ir.has_no_effects, op.payload)):
        raise TransformError(op, "whose payload has side effects")
    if any(is_one_to_one(output) is False for output in op.outputs):
        raise TransformError(op, "whose output has several elements at one address")


def operand_boxes(op: linalg.Structured, tile: Box) -> list[Box]:
    """What a tile reaches of each operand."""
    boxes: dict[ir.AffineMap, Box] = {}
    for map, subscripts in zip(op.indexing_maps, subscripts_of(op), strict=True):
        if map not in boxes:
            spans = [
                _window(subscript, tile) if loop is None else (tile.offsets[loop], tile.sizes[loop])
                for loop, subscript in zip(map.positions, subscripts, strict=True)
            ]
            boxes[map] = Box(tuple([offset for offset, _ in spans]), tuple([size for _, size in spans]))
    return [boxes[map] for map in op.indexing_maps]


def _window(subscript: Subscript, tile: Box) -> tuple[MixedIndex, MixedIndex]:
    """The offset and size for a sum of loops. If one of them is empty, the operand need not hold the others' reach."""
    offset, size = subscript.offset(tile.offsets), subscript.extent(tile.sizes)
    sizes = [tile.sizes[loop] for loop in subscript.factors]
    if 0 in sizes:
        return 0, 0
    doubtful = [each for each in sizes if not ValueBounds().is_non_negative(ir.LinearForm.of(each) - 1)]
    if not doubtful:
        return offset, size
    is_filled = all_of([compare("ne", each, 0) for each in doubtful])
    return (0 if offset == 0 else select(is_filled, offset, 0)), select(is_filled, size, 0)


def restrict_to_tile(op: linalg.Structured, tile: Box, operands: Sequence[Value]) -> Op:
    """Turn an op into the op for one tile, in place. `linalg.index` keeps its values."""
    set_slices(op, operands)
    replace_indices(op, lambda loop: emit(linalg.Index(loop)) + tile.offsets[loop])
    return op


@TILING.register(linalg.Softmax)
class _SoftmaxTiling(TilingInterface[linalg.Softmax]):
    """Its own dimension cannot be tiled, since every element along that depends on all the others."""

    def iterator_types(self, op: linalg.Softmax) -> Sequence[IteratorType]:
        return ["reduction" if dim == op.dimension else "parallel" for dim in range(op.input.type.rank)]

    def iteration_domain(self, op: linalg.Softmax) -> Sequence[MixedIndex]:
        return sizes_of(op.output)

    def static_loop_ranges(self, op: linalg.Softmax) -> ir.Shape:
        return op.output.type.shape

    def whole_loops(self, op: linalg.Softmax) -> Sequence[int]:
        return [op.dimension]

    def operand_boxes(self, op: linalg.Softmax, tile: Box) -> Sequence[Box]:
        return [tile, tile]

    def tile_for_result(self, op: linalg.Softmax, result: int, box: Box) -> Box:
        return box.narrowed([op.dimension], Box.at_origin([size_of(op.output, op.dimension)]))

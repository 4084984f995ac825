"""Drops the loops and the dimensions of size 1 from structured ops, which then work on reshaped operands.

linalg.generic ins(%a : tensor<1x8xf32>)          %flat = tensor.collapse_shape %a : ... into tensor<8xf32>
  outs(%b : tensor<1x8xf32>)                =>    %r = linalg.generic ins(%flat) outs(...)
                                                  tensor.expand_shape %r : ... into tensor<1x8xf32>
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any, TypeVar

from pyopt import ir
from pyopt.dialects import linalg, memref, tensor
from pyopt.ir import Op, Value
from pyopt.manager import Pass, option
from pyopt.rewrite import Pattern, Patterns, Rewriter, apply_greedily
from pyopt.rewrite.emit import constant, emit, insert, known
from pyopt.rewrite.emit.arithmetic import emit_size, sizes_of
from pyopt.rewrite.emit.indices import dynamic_result_sizes, result_size
from pyopt.transforms.canonical import CANONICAL_PATTERNS
from pyopt.transforms.linalg.forms.decomposition import uniform_border
from pyopt.transforms.linalg.forms.generalize import generic_like, replace_indices
from pyopt.transforms.linalg.interface import Box, slice_box
from pyopt.transforms.linalg.matching.regular import domain_of
from pyopt.transforms.tensor.empties import EMPTY_PATTERNS
from pyopt.transforms.tensor.sizes import SIZE_PATTERNS

_T = TypeVar("_T")


class LinalgFoldUnitExtentDims(Pass, name="linalg-fold-unit-extent-dims"):
    """Drop the loops and dimensions of size 1 from generic ops, slices and pads."""

    use_rank_reducing_slices: bool = option(default=False, help="Drop dimensions by slices, and not by reshapes.")

    def run(self, op: Op) -> None:
        apply_greedily(op, unit_dim_patterns(by_slices=self.use_rank_reducing_slices))


def unit_dim_patterns(*, by_slices: bool) -> Patterns:
    own = [
        Pattern("drop_unit_loops", (linalg.Generic,), partial(_generic, by_slices)),
        Pattern("drop_unit_dims_of_pad", (tensor.Pad,), partial(_pad, by_slices)),
    ]
    reshapes = (tensor.CollapseShape, tensor.ExpandShape, memref.CollapseShape, memref.ExpandShape)
    tidying = [] if by_slices else [*_SLICES, *(it for kind in reshapes for it in CANONICAL_PATTERNS.matching(kind))]
    return Patterns(dict.fromkeys([*own, *tidying, *EMPTY_PATTERNS, *SIZE_PATTERNS]))


def _without(items: Sequence[_T], dropped: Collection[int]) -> tuple[_T, ...]:
    return tuple(item for at, item in enumerate(items) if at not in dropped)


def _groups(rank: int, dropped: Collection[int]) -> list[list[int]]:
    """Each dropped dimension joins the kept one before it, or at the front the one after."""
    kept = [dim for dim in range(rank) if dim not in dropped]
    return [list(range(start, end)) for start, end in zip([0, *kept[1:]], [*kept[1:], rank], strict=True) if kept]


def squeeze(value: Value[Any], dropped: Collection[int], by_slices: bool = False) -> Value:
    """Emits a view without some dimensions, whose size is 1."""
    type, rank = value.type, value.type.rank if dropped else 0
    if not dropped:
        return value
    if not by_slices and (isinstance(type, ir.TensorType) or type.layout is None):
        kind = tensor.CollapseShape if isinstance(type, ir.TensorType) else memref.CollapseShape
        return emit(kind(value, _groups(rank, dropped), type.replace(shape=_without(type.shape, dropped))))
    box = [0] * rank, sizes_of(value), [1] * rank
    shape = _without(ir.static_part(box[1]), dropped)
    if isinstance(type, ir.TensorType):
        return emit(tensor.ExtractSlice(value, *box, type.replace(shape=shape)))
    layout = memref.strided_layout(type)
    layout = layout.replace(strides=_without(layout.strides, dropped))
    return emit(memref.SubView(value, *box, type.replace(shape=shape, layout=layout)))


def _unsqueeze(value: Value, like: Value[Any], dropped: Collection[int], by_slices: bool) -> Value:
    rank = like.type.rank
    if not dropped:
        return value
    sizes = [result_size(like, dim) for dim in range(rank)]
    if by_slices:
        return emit(tensor.InsertSlice(value, like, [0] * rank, sizes, [1] * rank))
    return emit(tensor.ExpandShape(value, _groups(rank, dropped), sizes, like.type))


def drop_loops(op: linalg.Structured, loops: Collection[int], by_slices: bool) -> tuple[linalg.Generic, list[Value]]:
    """Inserts a generic op without some loops of one iteration, and gives what stands for the results of `op`."""
    kept = [loop for loop in range(op.num_loops) if loop not in loops]
    renamed = [ir.AffineDim(kept.index(it)) if it in kept else ir.AffineConstant(0) for it in range(op.num_loops)]
    operands, maps, gone = [], [], []
    for operand, map in zip(op.operands, op.indexing_maps, strict=True):
        results = [result.substitute(renamed) for result in map.results]
        operand = _trimmed(op, operand, map, results, kept)
        gone.append(dims := _unit_dims(operand, results))
        operands.append(squeeze(operand, dims, by_slices))
        maps.append(ir.AffineMap(len(kept), 0, _without(results, dims)))
    new = generic_like(op, operands, maps, [op.iterator_types[loop] for loop in kept])
    replace_indices(new, lambda loop: emit(linalg.Index(kept.index(loop))) if loop in kept else constant(0))
    outputs = zip(new.results, op.outputs, gone[len(op.inputs) :], strict=False)
    return new, [_unsqueeze(*each, by_slices) for each in outputs]


def _trimmed(
    op: linalg.Structured, operand: Value, old: ir.AffineMap, new: Sequence[ir.AffineExpr], kept: Sequence[int]
) -> Value:
    """A window may leave the end of its operand unread. A subscript that is just a loop may not."""
    plain = {dim: it for dim, it in enumerate(new) if isinstance(it, ir.AffineDim) and old.positions[dim] is None}
    if not plain:
        return operand
    sizes, domain = sizes_of(operand), domain_of(op)
    needed = [emit_size(domain[kept[plain[dim].position]]) if dim in plain else it for dim, it in enumerate(sizes)]
    return operand if needed == sizes else slice_box(operand, Box.at_origin(needed))


def _unit_dims(operand: Value, subscripts: Sequence[ir.AffineExpr]) -> list[int]:
    if isinstance(operand.type, ir.MemRefType) and operand.type.strided is None:
        return []
    shape = linalg.operand_shape(operand.type)
    return [dim for dim, each in enumerate(subscripts) if shape[dim] == 1 and each is ir.AffineConstant(0)]


def _generic(by_slices: bool, op: linalg.Generic, rewriter: Rewriter) -> bool:
    loops = [loop for loop, size in enumerate(op.loop_ranges) if size == 1]
    subscripts = (map.results for map in op.indexing_maps)
    if not loops and not any(map(_unit_dims, op.operands, subscripts)):
        return rewriter.fail("it has no loop and no dimension of size 1")
    if any(getattr(type, "encoding", None) for type in op.operand_types):
        return rewriter.fail("an encoding may depend on the rank")
    return rewriter.replace(op, drop_loops(op, loops, by_slices)[1])


def _pad(by_slices: bool, op: tensor.Pad, rewriter: Rewriter) -> bool:
    dims = list(enumerate(zip(op.source.type.shape, map(known, op.low), map(known, op.high), strict=True)))
    dropped, border = [dim for dim, each in dims if each == (1, 0, 0)], uniform_border(op)
    if not dropped or border is None:
        return rewriter.fail("it pads every dimension of size 1, or not with one value")
    kept = [dim for dim, _ in dims if dim not in dropped]
    type = op.result.type.replace(shape=tuple(op.result.type.shape[dim] for dim in kept))
    body = ir.Block([ir.INDEX] * len(kept), [tensor.Yield(border)])
    low, high = ([amounts[dim] for dim in kept] for amounts in (op.low, op.high))
    padded = emit(tensor.Pad(squeeze(op.source, dropped, by_slices), low, high, type, body, nofold=op.nofold))
    like = emit(tensor.Empty(dynamic_result_sizes(op.result), op.result.type)) if by_slices else op.result
    return rewriter.replace(op, _unsqueeze(padded, like, dropped, by_slices))


_SLICES = Patterns()


@_SLICES.on(tensor.ExtractSlice, tensor.SliceInsertion)
def _slice_without_unit_dims(op: tensor.ExtractSlice | tensor.SliceInsertion, rewriter: Rewriter) -> bool:
    type = op.part.type
    if not (dropped := [dim for dim, size in enumerate(type.shape) if size == 1]):
        return rewriter.fail("it has no dimension of size 1")
    if isinstance(op, tensor.SliceInsertion):
        place = op if op.results else op.block.region.op
        with rewriter.at(place.block, place):
            return rewriter.set_operand(op, 0, squeeze(op.source, dropped))
    smaller = type.replace(shape=tuple(size for size in type.shape if size != 1))
    part = insert(tensor.ExtractSlice(op.source, op.offsets, op.sizes, op.strides, smaller))
    return rewriter.replace(op, _unsqueeze(part.result, op.result, dropped, by_slices=False))

"""Lets loads and stores go to a buffer itself, and not through views of it.

%view = memref.subview %m[%o] [4] [2]
memref.load %view[%i]                     =>    memref.load %m[%o + %i * 2]
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import reduce
from itertools import pairwise
from typing import Any

from pyopt import ir
from pyopt.dialects import affine, memref, vector
from pyopt.ir import MixedIndex, Op
from pyopt.manager import Pass
from pyopt.rewrite import Patterns, Rewriter, apply_greedily
from pyopt.rewrite.emit import as_value, as_values, emit, insert, known, size_of
from pyopt.rewrite.emit.indices import expand_map
from pyopt.transforms.subviews import can_see_through, composed, indices_in_whole, place_in_whole

ALIAS_PATTERNS = Patterns()
_View = memref.SubView | memref.ExpandShape | memref.CollapseShape


class FoldMemRefAliasOps(Pass, name="fold-memref-alias-ops"):
    """Fold subviews and reshapes into the loads, stores, transfers and subviews that use them."""

    def run(self, op: Op) -> None:
        self.statistics.update(apply_greedily(op, ALIAS_PATTERNS).applied)


@ALIAS_PATTERNS.on(memref.Load, memref.Store, memref.AtomicRMW, memref.GenericAtomicRMW)
def _element_through_view(op: Any, rewriter: Rewriter) -> bool:
    if not isinstance(view := op.memref.op, _View):
        return rewriter.fail("its memref is no view")
    indices = as_values(_source_indices(view, op.indices, in_bounds=True))
    with rewriter.modifying(op):
        op.memref, op.indices = view.source, indices
    return True


@ALIAS_PATTERNS.on(affine.Load, affine.Store)
def _affine_element_through_view(op: affine.Load | affine.Store, rewriter: Rewriter) -> bool:
    """With constants alone the access stays affine."""
    if not isinstance(view := op.memref.op, _View):
        return rewriter.fail("its memref is no view")
    if len(view.operands) == 1 and not view.source.type.dynamic_dims:
        results = (each + ir.AffineConstant(0) for each in _source_indices(view, op.map.results))
        with rewriter.modifying(op):
            op.memref, op.map = view.source, op.map.replace(results=tuple(results))
        return True
    indices = as_values(_source_indices(view, expand_map(*op.applied)))
    new = memref.Load(view.source, indices) if op.results else memref.Store(op.operands[0], view.source, indices)
    return rewriter.replace(op, new)


@ALIAS_PATTERNS.on(vector.Load, vector.Store, vector.MaskedLoad, vector.MaskedStore)
def _row_through_view(op: Any, rewriter: Rewriter) -> bool:
    view, type = op.base.op, (op.results[0] if op.results else op.value_to_store).type
    if not isinstance(view, _View) or not _keeps_rows(view, type.rank):
        return rewriter.fail("its memref is no view with the rows of its source")
    indices = as_values(_source_indices(view, op.indices))
    with rewriter.modifying(op):
        op.base, op.indices = view.source, indices
    return True


def _keeps_rows(view: _View, rank: int) -> bool:
    """Whether the last dimensions of the view step as those of its source do, and end no later."""
    source = view.source.type
    if isinstance(view, memref.SubView):
        dims = view.kept_dims[len(view.kept_dims) - rank :]
        is_last = dims == tuple(range(source.rank - rank, source.rank))
        return is_last and all(known(view.strides[dim]) == 1 for dim in dims)
    groups = view.reassociation[len(view.reassociation) - rank :]
    is_split = rank == 1 and isinstance(view, memref.ExpandShape) and source.rank > 0
    return is_split or (len(groups) == rank and all(len(group) == 1 for group in groups))


@ALIAS_PATTERNS.on(vector.Transfer)
def _transfer_through_subview(op: vector.Transfer, rewriter: Rewriter) -> bool:
    view = op.base.op
    if not isinstance(view, memref.SubView) or not can_see_through(op, view):
        return rewriter.fail("it is not within the bounds of a dense subview")
    with _outside_mask(op, rewriter):
        indices, map = place_in_whole(op, view)
    with rewriter.modifying(op):
        op.base, op.indices, op.permutation_map = view.source, indices, map
    return True


def _outside_mask(op: vector.Transfer, rewriter: Rewriter) -> AbstractContextManager[Rewriter]:
    place = op.masking_op or op
    return rewriter.at(place.block, place)


@ALIAS_PATTERNS.on(memref.SubView)
def _subview_of_subview(op: memref.SubView, rewriter: Rewriter) -> bool:
    if not isinstance(outer := op.source.op, memref.SubView):
        return rewriter.fail("its source is no subview")
    return rewriter.replace(op, memref.SubView(outer.source, *composed(outer, op), op.result.type))


def _source_indices(view: _View, indices: Sequence[Any], in_bounds: bool = False) -> list[Any]:
    """It computes on values, or on affine expressions if the view is static."""
    if isinstance(view, memref.SubView):
        return indices_in_whole(view, indices)
    if isinstance(view, memref.CollapseShape):
        groups = zip(indices, view.reassociation, strict=True)
        parts = [_split(index, [size_of(view.source, dim) for dim in group]) for index, group in groups]
        return [index for part in parts for index in part] or [0] * view.source.type.rank
    return [
        _merge([indices[dim] for dim in group], [view.result_sizes[dim] for dim in group], in_bounds)
        for group in view.reassociation
    ]


def _merge(indices: Sequence[Any], sizes: Sequence[Any], in_bounds: bool) -> Any:
    if len(indices) > 1 and not isinstance(indices[0], ir.AffineExpr):
        return emit(affine.LinearizeIndex(as_values(indices), sizes, disjoint=in_bounds))
    return (
        reduce(lambda total, each: total * each[1] + each[0], zip(indices, sizes, strict=True), 0)
        if indices[1:]
        else indices[0]
    )


def _split(index: Any, sizes: Sequence[MixedIndex]) -> Sequence[Any]:
    if not isinstance(index, ir.AffineExpr):
        parts = affine.DelinearizeIndex(as_value(index), sizes, [ir.INDEX] * len(sizes)) if sizes[1:] else None
        return insert(parts).results if parts else [index]
    strides = [stride or 1 for stride in ir.dense_strides(ir.static_part(sizes))]
    return [index // strides[0], *(index % outer // inner for outer, inner in pairwise(strides))]

"""Lets loads and stores go to a buffer itself, and not through views of it.

%view = memref.subview %m[%o] [4] [2]
memref.load %view[%i]                     =>    memref.load %m[%o + %i * 2]
"""

from __future__ import annotations

from typing import Any

from pyopt.dialects import memref
from pyopt.ir import MixedIndex, Op
from pyopt.manager import Pass
from pyopt.rewrite import Patterns, Rewriter, apply_greedily
from pyopt.rewrite.emit import as_values, delinearize, size_of

_PATTERNS = Patterns()


class FoldMemRefAliasOps(Pass, name="fold-memref-alias-ops"):
    """Fold subviews and reshapes into the loads, stores and atomic updates of `memref` that use them."""

    def run(self, op: Op) -> None:
        self.statistics.update(apply_greedily(op, _PATTERNS).applied)


@_PATTERNS.on(memref.Load, memref.Store, memref.AtomicRMW, memref.GenericAtomicRMW)
def _through_view(op: Any, rewriter: Rewriter) -> bool:
    view = op.memref.op
    if not isinstance(view, memref.SubView | memref.ExpandShape | memref.CollapseShape):
        return False
    indices = as_values(_source_indices(view, op.indices))
    with rewriter.modifying(op):
        op.memref, op.indices = view.source, indices
    return True


def _source_indices(view: memref.SubView | memref.ExpandShape | memref.CollapseShape, indices: Any) -> list[MixedIndex]:
    if isinstance(view, memref.SubView):
        steps = dict(zip(view.kept_dims, indices, strict=True))
        return [offset + steps.get(dim, 0) * view.strides[dim] for dim, offset in enumerate(view.offsets)]
    if isinstance(view, memref.CollapseShape):
        groups = zip(indices, view.reassociation, strict=True)
        parts = [delinearize(index, [size_of(view.source, dim) for dim in group]) for index, group in groups]
        return [index for part in parts for index in part] or [0] * view.source.type.rank
    found: list[MixedIndex] = []
    for first, *rest in view.reassociation:
        found.append(indices[first])
        for dim in rest:
            found[-1] = found[-1] * view.result_sizes[dim] + indices[dim]
    return found

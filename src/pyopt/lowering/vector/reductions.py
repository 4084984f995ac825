"""Reductions and scans of many dimensions become arithmetic on rows, or a `vector.reduction` of each."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce
from itertools import accumulate
from typing import Literal

from pyopt.dialects import vector
from pyopt.ir import Op, Value
from pyopt.lowering.vector.masks import lower_masks
from pyopt.manager import Pass, option
from pyopt.rewrite import Pattern, Patterns, Rewriter
from pyopt.rewrite.emit import emit
from pyopt.rewrite.emit.combining import combine, is_ordered
from pyopt.rewrite.emit.emitter import lower
from pyopt.rewrite.emit.vectors import assembled, part, positions, spread, transposed

REDUCTION_PATTERNS = Patterns()


class LowerVectorMultiReduction(Pass, name="lower-vector-multi-reduction"):
    """Turn `vector.multi_reduction` into arithmetic on rows, or into reductions of rows."""

    lowering_strategy: Literal["inner-parallel", "inner-reduction"] = option(
        default="inner-parallel", help="Whether the rows run along a dimension that is kept, or one that is reduced."
    )

    def run(self, op: Op) -> None:
        lower_masks(op, vector.MultiReduction)
        rewrite = partial(_multi_reduction, inner_parallel=self.lowering_strategy == "inner-parallel")
        lower(op, Patterns([Pattern("multi_reduction", (vector.MultiReduction,), rewrite)]))


@REDUCTION_PATTERNS.on(vector.MultiReduction)
def _multi_reduction(op: vector.MultiReduction, rewriter: Rewriter, inner_parallel: bool | None = None) -> bool:
    """Transposes the source, so that its rows run along a kept or a reduced dimension. By default they stay."""
    shape = op.source.type.static_shape
    dims = range(len(shape))
    kept, reduced = ([dim for dim in dims if (dim in op.reduction_dims) == gone] for gone in (False, True))
    if inner_parallel is None:
        inner_parallel = dims[-1] in kept
    lanes = (kept or reduced if inner_parallel else reduced or kept)[-1]
    outer = [dim for dim in dims if dim != lanes]
    source = transposed(op.source, dims, [*outer, lanes])

    groups: dict[tuple[int, ...], list[Value]] = {}
    for position in positions(shape[dim] for dim in outer):
        target = tuple([index for dim, index in zip(outer, position, strict=True) if dim in kept])
        groups.setdefault(target, []).append(part(source, position))
    fold = _fold_rows if lanes in kept else _fold_lanes
    parts = [(at, fold(op.kind, rows, part(op.acc, at))) for at, rows in groups.items()]
    return rewriter.replace(op, assembled(op.dest.type, parts))


@REDUCTION_PATTERNS.on(vector.Scan)
def _scan(op: vector.Scan, rewriter: Rewriter) -> bool:
    """With the scanned dimension outermost, each step combines two slices."""
    dims = range(op.source.type.rank)
    order = [op.reduction_dim, *(dim for dim in dims if dim != op.reduction_dim)]
    source = transposed(op.source, dims, order)
    terms = [part(source, [at]) for at in range(op.source.type.static_shape[op.reduction_dim])]
    if not op.inclusive:
        terms = [op.initial_value if len(dims) > 1 else emit(vector.Extract(op.initial_value, [])), *terms[:-1]]
    totals = list(accumulate(terms, partial(combine, op.kind)))
    whole = assembled(source.type, [([at], total) for at, total in enumerate(totals)])
    return rewriter.replace(op, [transposed(whole, order, dims), spread(totals[-1], op.initial_value.type)])


def _fold_rows(kind: str, rows: Sequence[Value], acc: Value) -> Value:
    return reduce(partial(combine, kind), rows, acc)


def _fold_lanes(kind: str, rows: Sequence[Value], acc: Value) -> Value:
    if not is_ordered(kind, acc.type):
        rows = [_fold_rows(kind, rows[1:], rows[0])]
    for row in rows:
        acc = emit(vector.Reduction(kind, row, acc))
    return acc

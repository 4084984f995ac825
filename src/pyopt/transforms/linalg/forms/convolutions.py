"""Turns a convolution into a matrix product, by copying each window of the input into a row of a matrix (im2col).

out[n, h, w, f] += in[n, h + y, w + x, c] * filter[y, x, c, f]

rows[n, (h, w), (y, x, c)] = in[n, h + y, w + x, c]
out[n, (h, w), f] += rows[n, (h, w), (y, x, c)] * filter[(y, x, c), f]
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from math import prod
from typing import Any, NamedTuple

from pyopt import ir
from pyopt.dialects import linalg, tensor
from pyopt.ir import Op, Value
from pyopt.rewrite.emit import emit, insert
from pyopt.rewrite.emit.emitter import emitter_for
from pyopt.transforms.base import TransformError
from pyopt.transforms.linalg.common.arguments import as_structured
from pyopt.transforms.linalg.forms.generalize import copy_by, generic_like, replace_results
from pyopt.transforms.linalg.matching.regular import kept_loops


class Im2Col(NamedTuple):
    copy: linalg.Generic
    product: linalg.Generic
    reshape: tensor.ExpandShape


def im2col(op: Op) -> Im2Col:
    """The positions of the output must be adjacent dimensions of it, and so must the terms in the filter."""
    op = as_structured(op)
    maps, sizes, kept = op.indexing_maps, [size or 0 for size in op.loop_ranges], kept_loops(op)
    is_simple = (
        len(maps) == 3 and all(map.is_projected_permutation for map in maps[1:]) and not any(op.walk(linalg.Index))
    )
    if (
        not is_simple
        or not op.results
        or not all(sizes)
        or any(getattr(type, "dynamic_dims", True) for type in op.operand_types)
    ):
        raise TransformError(op, "which is no convolution on tensors of static shape")
    sliding = {loop for result in maps[0].results if len(result.dims) > 1 for loop in result.dims}
    in_filter, in_output = ([loop or 0 for loop in map.positions] for map in maps[1:])
    positions, terms = [it for it in in_output if it in sliding], [it for it in in_filter if it not in kept]

    def group_of(loop: int) -> tuple[int, ...]:
        return tuple(positions if loop in positions else terms if loop in terms else [loop])

    filter_groups, output_groups = ([key for key, _ in groupby(own, group_of)] for own in (in_filter, in_output))
    groups = [*output_groups, tuple(terms)]
    repeats = any(len(set(own)) < len(own) for own in (filter_groups, output_groups))
    if not positions or repeats or len(terms) + len(kept) != op.num_loops:
        raise TransformError(op, "whose positions or whose terms are not adjacent dimensions")
    read = {loop for result in maps[0].results for loop in result.dims}
    row_groups = [group for group in groups if read.intersection(group)]
    if output_groups[-1] == tuple(positions):  # channels come first, and so the terms do
        row_groups[-2:] = row_groups[:-3:-1]

    with emitter_for(op):
        rows = _gather_rows(op.inputs[0], maps[0], row_groups, sizes)
        operands = [rows.results[0], _merged(op.inputs[1], filter_groups), _merged(op.outputs[0], output_groups)]
        new_maps = [
            ir.AffineMap.projection(len(groups), map(groups.index, own))
            for own in (row_groups, filter_groups, output_groups)
        ]
        product = generic_like(op, operands, new_maps, [*["parallel"] * len(output_groups), "reduction"])  # type: ignore[list-item]
        shape = [sizes[loop] for loop in in_output]
        reshape = insert(tensor.ExpandShape.of(product.result_tensors[0], _reassociation(output_groups), shape))
    replace_results(op, reshape.results, reshape)
    return Im2Col(rows, product, reshape)


def _reassociation(groups: Sequence[Sequence[int]]) -> list[list[int]]:
    dims = iter(range(sum(map(len, groups))))
    return [[next(dims) for _ in group] for group in groups]


def _merged(value: Value[Any], groups: Sequence[Sequence[int]]) -> Value:
    return emit(tensor.CollapseShape.of(value, _reassociation(groups)))


def _gather_rows(
    source: Value, read: ir.AffineMap, groups: Sequence[Sequence[int]], sizes: Sequence[int]
) -> linalg.Generic:
    loops: list[ir.AffineExpr] = [ir.AffineConstant(0)] * len(sizes)
    for dim, group in enumerate(groups):
        for at, loop in enumerate(group):
            quotient = ir.AffineDim(dim) // prod(sizes[inner] for inner in group[at + 1 :])
            loops[loop] = quotient % sizes[loop] if at else quotient
    shape = [prod(sizes[loop] for loop in group) for group in groups]
    maps = [read.compose(ir.AffineMap(len(groups), 0, tuple(loops))), ir.AffineMap.identity(len(groups))]
    empty = emit(tensor.Empty.of(shape, ir.element_of(source.type)))
    return copy_by(maps, source, empty)

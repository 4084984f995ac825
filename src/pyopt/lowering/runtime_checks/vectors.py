"""Checks of vector loads, stores and transfers. A lane that is masked off may lie out of bounds."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from functools import reduce
from itertools import dropwhile, product
from typing import NamedTuple

from pyopt import ir
from pyopt.dialects import affine, arith, vector
from pyopt.ir import LinearForm, Op, Value
from pyopt.lowering.runtime_checks.checker import CheckBuilder, checks
from pyopt.lowering.runtime_checks.conditions import Term, all_of, at_most, in_range
from pyopt.lowering.runtime_checks.elements import address_of, require_index
from pyopt.lowering.runtime_checks.shapes import shape_of
from pyopt.lowering.runtime_checks.views import require_span
from pyopt.lowering.vector.irregular import lanes_of
from pyopt.rewrite.emit import emit, select


class _Lanes(NamedTuple):
    """The lanes that take part along one dimension lie from `first` to `last`. There are none if `last` is less."""

    first: LinearForm
    last: LinearForm


def _require_box(
    checker: CheckBuilder,
    base: Value,
    start: Sequence[Term],
    sizes: Sequence[int],
    masks: Sequence[Value],
    clipped: Sequence[int] = (),
) -> None:
    """The box has a size for each dimension of the base. In those that are `clipped`, lanes may lie outside."""
    shape, starts = shape_of(base), [LinearForm.of(each) for each in start]
    promised = [dim for dim in range(len(sizes)) if dim not in clipped]
    if checker.proves(all_of(in_range(starts[d] + lane, shape[d]) for d in promised for lane in (0, sizes[d] - 1))):
        return
    lanes = _active_lanes(sizes, masks)
    idle = [at_most(last + 1, first) for first, last in lanes]
    for dim in clipped:
        idle += [at_most(shape[dim], starts[dim] + lanes[dim].first), at_most(starts[dim] + lanes[dim].last, -1)]
    for dim in promised:
        require_span(checker, base, dim, starts[dim] + lanes[dim].first, starts[dim] + lanes[dim].last, unless=idle)


def _active_lanes(sizes: Sequence[int], masks: Sequence[Value]) -> list[_Lanes]:
    """The least box around the lanes that are set in every mask."""
    if not masks:
        return [_Lanes(LinearForm(0), LinearForm(size - 1)) for size in sizes]
    flat, numbers = (ir.VectorType((math.prod(sizes),), element) for element in (ir.I1, ir.I32))
    set_lanes = reduce(operator.and_, [emit(vector.ShapeCast(mask, flat)) for mask in masks])

    def extreme(kind: str, dim: int, otherwise: int) -> LinearForm:
        positions = [ir.IntegerAttr(point[dim], ir.I32) for point in product(*map(range, sizes))]
        table = emit(arith.Constant(ir.DenseElementsAttr.of(numbers, positions)))
        return LinearForm.of(emit(vector.Reduction(kind, select(set_lanes, table, otherwise))))

    return [_Lanes(extreme("minsi", dim, size), extreme("maxsi", dim, -1)) for dim, size in enumerate(sizes)]


@checks(vector.Load, vector.Store, vector.MaskedLoad, vector.MaskedStore, affine.VectorLoad, affine.VectorStore)
def _contiguous_vector(op: Op, checker: CheckBuilder) -> None:
    base, start = address_of(op)
    moved = next(type for type in (*op.result_types, *op.operand_types) if isinstance(type, ir.VectorType))
    whole_elements = isinstance(ir.element_of(base.type), ir.VectorType)
    sizes = [] if whole_elements else list(dropwhile(lambda size: size == 1, moved.static_shape))
    if len(sizes) <= len(start):
        masks = [op.mask] if isinstance(op, vector.MaskedLoad | vector.MaskedStore) else []
        _require_box(checker, base, start, [1] * (len(start) - len(sizes)) + sizes, masks)


@checks(vector.Transfer)
def _transfer(op: vector.Transfer, checker: CheckBuilder) -> None:
    dims = op.permutation_map.positions
    spans = dict(zip(dims, op.vector_type.static_shape, strict=False))
    masks = [mask for mask in (op.mask, op.masking_op.mask if op.masking_op else None) if mask is not None]
    clipped = [dim for dim, promised in zip(dims, op.in_bounds, strict=True) if dim is not None and not promised]
    _require_box(checker, op.base, op.indices, [spans.get(dim, 1) for dim in range(len(op.indices))], masks, clipped)


@checks(*vector.IRREGULAR)
def _irregular(op: vector.Irregular, checker: CheckBuilder) -> None:
    for _, is_set, place in lanes_of(op):
        idle = [at_most(emit(arith.ExtUI(is_set, ir.I32)), 0)]
        for dim, index in enumerate(place):
            require_index(checker, op.base, dim, index, idle)


@checks(vector.CreateMask)
def _bounded_mask(op: vector.CreateMask, checker: CheckBuilder) -> None:
    if op.is_bounded:
        sizes, shape = list(map(LinearForm.of, op.mask_dim_sizes)), list(op.result.type.static_shape)
        checker.require(all_of(map(at_most, sizes, shape)), "the sizes {} do not fit the vector sizes {}", sizes, shape)

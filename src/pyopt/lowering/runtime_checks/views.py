"""Checks of slices, and of the ops that give a memref another layout."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import combinations

from pyopt import ir
from pyopt.dialects import memref, tensor
from pyopt.dialects.common.slices import Slice
from pyopt.dialects.llvm.layout import element_bytes
from pyopt.ir import LinearForm, Op, Value
from pyopt.lowering.runtime_checks.checker import CheckBuilder, checks
from pyopt.lowering.runtime_checks.conditions import Condition, Term, all_of, any_of, any_zero, equal, in_range
from pyopt.lowering.runtime_checks.shapes import (
    product,
    ranked,
    require_fit,
    require_new_shape,
    require_same_shape,
    require_sizes,
    shape_of,
    stated_shape,
)
from pyopt.rewrite.emit.layout import Layout


def require_span(
    checker: CheckBuilder, whole: Value, dim: int, first: Term, last: Term, unless: Iterable[Condition] = ()
) -> None:
    """Both ends of a run of indices lie within a dimension."""
    shape = shape_of(whole)
    inside = all_of([in_range(first, shape[dim]), in_range(last, shape[dim])])
    words = "out of bounds: indices {} to {} in dimension {} of the shape {}"
    checker.require(any_of([inside, *unless]), words, first, last, dim, shape)


@checks(Slice)
def _slice(op: Slice, checker: CheckBuilder) -> None:
    offsets, sizes, strides = ([LinearForm.of(n) for n in each] for each in (op.offsets, op.sizes, op.strides))
    require_sizes(checker, sizes)
    for dim, (offset, size, stride) in enumerate(zip(offsets, sizes, strides, strict=True)):
        require_span(checker, op.whole, dim, offset, offset + (size - 1) * stride, unless=[equal(size, 0)])
    if isinstance(op, tensor.SliceInsertion):
        require_same_shape(checker, shape_of(op.part), [sizes[dim] for dim in op.kept_dims])


@checks(memref.View)
def _view(op: memref.View, checker: CheckBuilder) -> None:
    require_new_shape(checker, stated_shape(op))
    size = product(stated_shape(op)) * element_bytes(op.result.type)
    require_span(checker, op.source, 0, op.byte_shift, size + LinearForm.of(op.byte_shift) - 1, unless=[equal(size, 0)])


@checks(memref.ReinterpretCast)
def _reinterpret_cast(op: memref.ReinterpretCast, checker: CheckBuilder) -> None:
    require_new_shape(checker, op.sizes)
    _require_layout(checker, op.offsets[0], op.sizes, op.strides, op.result.type)


@checks(memref.Cast)
def _cast(op: Op, checker: CheckBuilder) -> None:
    if isinstance(type := op.results[0].type, ir.MemRefType):
        source = ranked(checker, op.operands[0], type)
        if type.strided is None or source.type is type or (_is_dense(source.type) and _is_dense(type)):
            require_fit(checker, shape_of(source), type)
        else:
            offset, _, strides = Layout.of(source)
            _require_layout(checker, offset, shape_of(source), strides, type)


def _is_dense(type: ir.Type) -> bool:
    return isinstance(type, ir.MemRefType) and type.layout is None


def _require_layout(
    checker: CheckBuilder, offset: Term, sizes: Sequence[Term], strides: Sequence[Term], type: ir.MemRefType
) -> None:
    """What the type states is true. The stride of a dimension of size 1 does not matter."""
    require_fit(checker, sizes, type)
    layout = memref.strided_layout(type)
    stated = [product(sizes[dim + 1 :]) for dim in range(type.rank)] if _is_dense(type) else layout.strides
    agree: list[Condition] = [
        any_of([equal(stride, wanted), equal(size, 1)])
        for size, stride, wanted in zip(sizes, strides, stated, strict=True)
        if wanted is not None
    ]
    if layout.offset is not None:
        agree.append(equal(offset, layout.offset))
    words = "a buffer with the shape {}, strides {} and offset {} is not a {}"
    checker.require(any_of([all_of(agree), any_zero(sizes)]), words, sizes, strides, offset, type)


@checks(memref.CollapseShape)
def _contiguous(op: memref.CollapseShape, checker: CheckBuilder) -> None:
    if _is_dense(op.source.type):
        return
    sizes, strides = shape_of(op.source), Layout.of(op.source).strides
    for group in op.reassociation:
        adjoining = [
            any_of(
                [
                    equal(strides[outer], product([strides[inner], *sizes[outer + 1 : inner + 1]])),
                    equal(sizes[outer], 1),
                    equal(sizes[inner], 1),
                ]
            )
            for outer, inner in combinations(group, 2)
        ]
        words = "dimensions {} of the shape {} with strides {} are not contiguous"
        checker.require(any_of([all_of(adjoining), any_zero(sizes)]), words, group, sizes, strides)

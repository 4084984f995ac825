"""Checks of the ops that make, cast, combine and reshape tensors and memrefs."""

from __future__ import annotations

import math
from collections.abc import Sequence

from pyopt import ir
from pyopt.analysis.intervals import SIZES
from pyopt.dialects import arith, bufferization, linalg, memref, tensor
from pyopt.dialects.common.reshapes import Expand, RuntimeReshape
from pyopt.dialects.common.shaped import DimLike
from pyopt.ir import LinearForm, Op, Value
from pyopt.ir.traits import Elementwise
from pyopt.lowering.runtime_checks.arithmetic import resized
from pyopt.lowering.runtime_checks.checker import CheckBuilder, checks
from pyopt.lowering.runtime_checks.conditions import Term, all_equal, all_of, at_most, equal, in_range
from pyopt.rewrite.emit import Range, compare, constant, emit, loops_carrying

shape_of = LinearForm.shape

_DISAGREES = "the shape {} disagrees with the shape {}"


def product(sizes: Sequence[Term]) -> LinearForm:
    return math.prod(map(LinearForm.of, sizes), start=LinearForm(1))


def require_sizes(checker: CheckBuilder, sizes: Sequence[Term]) -> None:
    checker.require(all_of(at_most(0, size) for size in sizes), "the shape {} has a negative size", sizes)


def require_new_shape(checker: CheckBuilder, sizes: Sequence[Term]) -> None:
    """The limit keeps the size in bytes from wrapping."""
    require_sizes(checker, sizes)
    words = "the shape {} is beyond the limit of 32 dimensions or 2^56 elements"
    checker.require(all_of(at_most(count, SIZES.high) for count in [*sizes, product(sizes)]), words, sizes)


def require_same_shape(checker: CheckBuilder, given: Sequence[Term], wanted: Sequence[Term]) -> None:
    checker.require(all_equal(given, wanted), _DISAGREES, given, wanted)


def require_fit(checker: CheckBuilder, sizes: Sequence[Term], type: ir.Type) -> None:
    if isinstance(type, ir.ShapedType):
        stated = [equal(size, static) for size, static in zip(sizes, type.shape, strict=True) if static is not None]
        checker.require(all_of(stated), "the shape {} does not fit {}", sizes, type)


def ranked(checker: CheckBuilder, value: Value, like: ir.ShapedType) -> Value:
    """A value of unknown rank, cast to the rank of a type once that is checked. All else stays dynamic."""
    if isinstance(value.type, ir.ShapedType):
        return value
    checker.require(equal(rank := _rank(value), like.rank), "a shape of rank {} does not fit {}", rank, like)
    shape = (None,) * like.rank
    if isinstance(value.type, ir.UnrankedMemRefType):
        type = ir.MemRefType(shape, value.type.element, ir.StridedLayout(shape, None), value.type.space)
        return emit(memref.Cast(value, type))
    return emit(tensor.Cast(value, ir.TensorType(shape, ir.element_of(value.type))))


def _rank(value: Value) -> Value:
    return emit((tensor.Rank if isinstance(value.type, ir.TENSOR_TYPES) else memref.Rank)(value))


def stated_shape(op: Op) -> list[LinearForm]:
    """The shape that an op makes, whatever its type says."""
    (result,) = op.results
    assert isinstance(result.type, ir.ShapedType)
    sizes = [op.size_of_result(result, dim) for dim in range(result.type.rank)]
    return [size for size in sizes if size is not None]


@checks(tensor.Empty, tensor.Splat, tensor.Generate, memref.AllocLike, memref.Realloc, bufferization.AllocTensor)
def _creation(op: Op, checker: CheckBuilder) -> None:
    require_new_shape(checker, stated_shape(op))


@checks(tensor.Pad)
def _pad(op: tensor.Pad, checker: CheckBuilder) -> None:
    words = "the shape cannot be padded by a negative amount: low {}, high {}"
    checker.require(all_of(at_most(0, amount) for amount in (*op.low, *op.high)), words, op.low, op.high)
    require_fit(checker, stated_shape(op), op.result.type)
    require_new_shape(checker, stated_shape(op))


@checks(tensor.Concat)
def _concat(op: tensor.Concat, checker: CheckBuilder) -> None:
    first = shape_of(op.inputs[0])
    for other in map(shape_of, op.inputs[1:]):
        require_same_shape(checker, other, [*first[: op.dim], other[op.dim], *first[op.dim + 1 :]])
    require_fit(checker, stated_shape(op), op.result.type)


@checks(DimLike)
def _dim(op: DimLike, checker: CheckBuilder) -> None:
    if isinstance(op.source.type, ir.ShapedType):
        words = "out of bounds: the shape {} has no dimension {}"
        checker.require(in_range(op.index, op.source.type.rank), words, shape_of(op.source), op.index)
    else:
        rank = _rank(op.source)
        checker.require(
            in_range(op.index, rank), "out of bounds: a shape of rank {} has no dimension {}", rank, op.index
        )


@checks(tensor.Cast, tensor.Bitcast, bufferization.Clone)
def _cast(op: Op, checker: CheckBuilder) -> None:
    if isinstance(type := op.results[0].type, ir.ShapedType):
        require_fit(checker, shape_of(ranked(checker, op.operands[0], type)), type)


@checks(Op)
def _elementwise(op: Op, checker: CheckBuilder) -> None:
    if Elementwise in op.traits or (isinstance(op, arith.Select) and op.condition.type is not ir.I1):
        tensors = [operand for operand in op.operands if isinstance(operand.type, ir.TensorType)]
        for other in tensors[1:]:
            require_same_shape(checker, shape_of(other), shape_of(tensors[0]))
        if tensors:
            for type in op.result_types:
                require_fit(checker, shape_of(tensors[0]), type)


@checks(linalg.Softmax, bufferization.MaterializeInDestination)
def _same_shape(op: Op, checker: CheckBuilder) -> None:
    _require_alike(checker, op.operands[0], op.operands[1], _DISAGREES)


@checks(memref.Copy)
def _copy(op: memref.Copy, checker: CheckBuilder) -> None:
    _require_alike(checker, op.source, op.target, "cannot copy the shape {} to the shape {}")


def _require_alike(checker: CheckBuilder, first: Value, second: Value, words: str) -> None:
    """Either may be of unknown rank."""
    for like in (first.type, second.type):
        if isinstance(like, ir.ShapedType):
            shapes = [shape_of(ranked(checker, value, like)) for value in (first, second)]
            checker.require(all_equal(*shapes), words, *shapes)
            return
    ranks = _rank(first), _rank(second)
    checker.require(equal(*ranks), words.format("of rank {}", "of rank {}"), *ranks)

    def step(dims: Sequence[Value], agree: Sequence[Value]) -> list[Value]:
        query = tensor.Dim if isinstance(first.type, ir.TENSOR_TYPES) else memref.Dim
        return [agree[0] & compare("eq", emit(query(first, *dims)), emit(query(second, *dims)))]

    (agree,) = loops_carrying([Range(0, ranks[0])], [constant(1, ir.I1)], step)
    checker.require(equal(agree, -1), words.format("of one operand", "of the other"))


@checks(tensor.CollapseShape, memref.CollapseShape)
def _collapse(op: Op, checker: CheckBuilder) -> None:
    require_fit(checker, stated_shape(op), op.results[0].type)


@checks(Expand)
def _expand(op: Expand, checker: CheckBuilder) -> None:
    old, new = shape_of(op.source), stated_shape(op)
    products = [product([new[dim] for dim in group]) for group in op.reassociation]
    checker.require(all_equal(old, products), "the shape {} cannot be expanded to the shape {}", old, new)
    require_sizes(checker, new)
    require_fit(checker, new, op.result.type)


@checks(RuntimeReshape)
def _reshape(op: RuntimeReshape, checker: CheckBuilder) -> None:
    (rank,) = op.shape.type.shape
    if rank is None or not isinstance(op.source.type, ir.ShapedType):
        return
    read = tensor.Extract if isinstance(op.shape.type, ir.TensorType) else memref.Load
    entries = [emit(read(op.shape, [constant(dim)])) for dim in range(rank)]
    old, new = shape_of(op.source), [resized(entry, ir.INDEX) for entry in entries]
    require_new_shape(checker, new)
    checker.require(equal(product(old), product(new)), "the shape {} cannot become the shape {}", old, new)
    require_fit(checker, new, op.result.type)

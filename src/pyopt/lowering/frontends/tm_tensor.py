"""The lowerings of `tm_tensor`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import inf

from pyopt import ir
from pyopt.dialects import math, tm_tensor
from pyopt.ir import Value
from pyopt.lowering.frontends.common.addressing import scatter
from pyopt.lowering.frontends.common.combining import interleaved, on_scalars, reduce_dims, scan, sort
from pyopt.lowering.frontends.common.functions import multiply_add
from pyopt.lowering.frontends.common.numbers import at_least_single, comparison, convert, number
from pyopt.lowering.frontends.driver import lowers
from pyopt.rewrite.emit.arithmetic import as_value, compare, constant, emit, maximum, select, sizes_of
from pyopt.rewrite.emit.control import choose
from pyopt.rewrite.emit.structured import Access, dims, elementwise, generate, generic, mapped
from pyopt.rewrite.emit.tensors import Indices, Tensor, as_shape, concatenate, filled, replacing, reshape, slice_along


@lowers(tm_tensor.Scan)
def _scan(op: tm_tensor.Scan) -> list[Tensor]:
    terms, accumulator, dim = op.inputs[0], op.outputs[1], op.dimension
    length = sizes_of(terms)[dim]
    if not op.inclusive:
        first = reshape(accumulator, replacing(sizes_of(terms), dim, 1))
        terms = slice_along(concatenate([first, terms], dim), dim, 0, length)
    (prefixes,) = scan(on_scalars(op.body), [terms], dim)

    def last() -> list[Tensor]:
        return [as_shape(slice_along(prefixes, dim, length - 1, 1, drop=True), accumulator.type.shape)]

    if isinstance(length, int):
        return [prefixes, *(last() if length > 1 else [accumulator])]
    return [prefixes, *choose(compare("sgt", length, 1), last, lambda: [accumulator])]


@lowers(tm_tensor.Scatter)
def _scatter(op: tm_tensor.Scatter) -> Sequence[Tensor]:
    combine, (updates, indices) = on_scalars(op.body), op.inputs
    return scatter(op.addressing, lambda old, new: combine(new, old), op.outputs, indices, [updates], drops=False)


@lowers(tm_tensor.Sort)
def _sort(op: tm_tensor.Sort) -> list[Tensor]:
    may_stay = on_scalars(op.body)
    return sort(lambda later, earlier: ~may_stay(*interleaved(earlier, later))[0], op.outputs, op.dimension)


@lowers(tm_tensor.TopK)
def _top_k(op: tm_tensor.TopK) -> list[Tensor]:
    is_better, dim, inputs = on_scalars(op.body), op.dimension, list(op.inputs)
    if len(inputs) == 1:
        inputs.append(generate(sizes_of(inputs[0]), lambda *at: convert(at[dim], op.outputs[1].type.element)))

    def overtakes(later: list[Value], earlier: list[Value]) -> Value:
        forward, backward = is_better(later[0], earlier[0])[0], is_better(earlier[0], later[0])[0]
        return select(forward ^ backward, forward, comparison("LT", later[1], earlier[1]))

    candidates = [concatenate(pair, dim) for pair in zip(op.outputs, inputs, strict=True)]
    return [slice_along(each, dim, 0, sizes_of(op.outputs[0])[dim]) for each in sort(overtakes, candidates, dim)]


@lowers(tm_tensor.Attention)
def _attention(op: tm_tensor.Attention) -> Tensor:
    query, key, value, *masks = op.inputs
    (*rows, depth), type = sizes_of(query), at_least_single(query.type.element)
    *batch, i, j, k = dims(len(rows) + 2)
    zero, sizes = number(0, type), [*rows, sizes_of(key)[-2]]

    def product(left: Access, right: Access, sizes: Indices) -> Tensor:
        return generic(multiply_add, [left, right], [(filled(sizes, zero), [*batch, i, j])])[0]

    def by_row(function: Callable[[Value, Value], Value], whole: Tensor, row: Tensor) -> Tensor:
        return mapped(sizes_of(whole), function, [(whole, [*batch, i, j]), (row, [*batch, i])])

    def masked(score: Value, *mask: Value) -> Value:
        score = score * scale
        if mask and mask[0].type is ir.I1:
            return select(mask[0], score, -inf)
        return score + convert(mask[0], type) if mask else score

    scale = emit(math.Rsqrt(convert(as_value(depth), type)))
    scores = elementwise(masked, product((query, [*batch, i, k]), (key, [*batch, j, k]), sizes), *masks)
    (top,) = reduce_dims(lambda a, b: [maximum(a, b)], [scores], [constant(-inf, type)], [len(rows)])
    weights = by_row(lambda x, top: emit(math.Exp(x - select(compare("oeq", top, -inf), 0, top))), scores, top)
    (total,) = reduce_dims(lambda a, b: [a + b], [weights], [zero], [len(rows)])
    weighed = product((weights, [*batch, i, k]), (value, [*batch, k, j]), [*rows, sizes_of(value)[-1]])
    return by_row(lambda x, total: convert(x / maximum(total, 1), query.type.element), weighed, total)

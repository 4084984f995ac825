"""Reductions, products, convolutions, poolings and Fourier transforms."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from math import nan
from typing import cast

from pyopt import ir
from pyopt.dialects import math, tosa
from pyopt.dialects.common.inference import number_kind, other_dims
from pyopt.dialects.tosa.elementwise import MindsNaN
from pyopt.dialects.tosa.reductions import Convolving, Reduction
from pyopt.ir import Type, Value
from pyopt.lowering.frontends.common.combining import Combiner, reduce_dims
from pyopt.lowering.frontends.common.fourier import transform
from pyopt.lowering.frontends.common.functions import compute, multiply_add
from pyopt.lowering.frontends.common.numbers import (
    at_least_single,
    bounds_of,
    comparison,
    complex_of,
    convert,
    converted,
    number,
    parts_of,
)
from pyopt.lowering.frontends.common.sliding import convolve, reduce_windows
from pyopt.lowering.frontends.driver import lowers
from pyopt.lowering.frontends.tosa.elementwise import extremum, saturated, scaled, wide
from pyopt.rewrite.emit.arithmetic import as_value, compare, emit, known, maximum, minimum, select, sizes_of
from pyopt.rewrite.emit.structured import dims, elementwise, generate, generic, position
from pyopt.rewrite.emit.tensors import Tensor, element_at, filled, replacing, reshape, slice_along

_REDUCERS = {"all": ("and", 1), "any": ("or", 0), "product": ("multiply", 1), "sum": ("add", 0)}


def _extremes(op: MindsNaN, greatest: bool) -> tuple[Combiner, Value]:
    """How to keep the greater or the lesser, and what every number beats."""
    element = ir.element_of(op.operands[0].type)
    neutral = number(nan if op.ignores_nan else bounds_of(element)[not greatest], element)
    return lambda a, b: [extremum(op, greatest)(a, b)], neutral


@lowers(Reduction)
def _reduce(op: Reduction) -> Tensor:
    element = op.output.type.element
    if isinstance(op, MindsNaN):
        combine, init = _extremes(op, isinstance(op, tosa.ReduceMax))
    else:
        name, identity = _REDUCERS[op.name.removeprefix("tosa.reduce_")]
        combine, init = lambda a, b: [compute(name, a, b)], number(identity, at_least_single(element))
    (total,) = reduce_dims(combine, [op.input], [init], [op.axis])
    return reshape(converted(total, element), replacing(sizes_of(op.input), op.axis, 1))


@lowers(tosa.ArgMax)
def _argmax(op: tosa.ArgMax) -> Tensor:
    def keep_first(x: Value, best: Value, at: Value) -> list[Value]:
        is_better = comparison("GT", x, best)
        if number_kind(x.type) == "f":
            winner, loser = (x, best) if op.ignores_nan else (best, x)
            is_better |= compare("ord", winner, winner) & compare("uno", loser, loser)
        return [select(is_better, x, best), select(is_better, convert(position(op.axis), at.type), at)]

    sizes, loops = sizes_of(op.input), dims(op.input.type.rank)
    kept = other_dims(len(sizes), [op.axis])
    inits = _extremes(op, greatest=True)[1], number(0, op.output.type.element)
    outs = [(filled([sizes[dim] for dim in kept], init), [loops[dim] for dim in kept]) for init in inits]
    return generic(keep_first, [(op.input, loops)], outs)[1]


def _centered(source: Tensor, zero_point: Tensor, type: Type) -> Tensor:
    if number_kind(type) == "f" or known(center := element_at(zero_point, [0])) == 0:
        return source
    return elementwise(lambda x: compute("subtract", convert(x, type), convert(center, type)), source)


@lowers(tosa.MatMul)
def _matmul(op: tosa.MatMul) -> Tensor:
    type, (b, i, j, k) = at_least_single(op.output.type.element), dims(4)
    ins = [(_centered(op.a, op.a_zp, type), (b, i, k)), (_centered(op.b, op.b_zp, type), (b, k, j))]
    zeros = filled([*sizes_of(op.a)[:2], sizes_of(op.b)[2]], number(0, type))
    return converted(generic(multiply_add, ins, [(zeros, (b, i, j))])[0], op.output.type.element)


@lowers(Convolving)
def _convolve(op: Convolving) -> Tensor:
    type, shape = at_least_single(op.acc_type), op.weight.type.shape
    kernel = reshape(_centered(op.weight, op.weight_zp, type), op.kernel_shape(shape))
    total = convolve(_centered(op.input, op.input_zp, type), kernel, op.convolution(shape), type)
    return elementwise(lambda x, bias: convert(compute("add", x, convert(bias, type)), bias.type), total, op.bias)


@lowers(tosa.MaxPool2D)
def _max_pool(op: tosa.MaxPool2D) -> Sequence[Tensor]:
    combine, init = _extremes(op, greatest=True)
    return reduce_windows(combine, [op.input], [init], op.window_dimensions, op.windows)


@lowers(tosa.AvgPool2D)
def _average_pool(op: tosa.AvgPool2D) -> Tensor:
    type, element, extents = at_least_single(op.acc_type), op.output.type.element, sizes_of(op.input)
    terms = _centered(op.input, op.input_zp, type)
    (totals,) = reduce_windows(lambda a, b: [a + b], [terms], [number(0, type)], op.window_dimensions, op.windows)

    def covered(at: Value, dim: int) -> ir.MixedIndex:
        """How much of a window is no padding."""
        size, window = op.window_dimensions[dim], op.windows[dim]
        start = at * window.stride - window.low
        return minimum(start + size, extents[dim]) - maximum(start, 0) if window.low or window.high else size

    def average(n: Value, y: Value, x: Value, c: Value, total: Value) -> Value:
        count = convert(as_value(covered(y, 1) * covered(x, 2)), ir.I64)
        if number_kind(type) == "f":
            return convert(total / convert(count, type), element)
        bits = 64 - emit(math.Ctlz(count - 1))
        reciprocal = compute("divide", ((1 << 30) + 1) << bits, count)
        return saturated(scaled(wide(total), reciprocal, bits + 30) + wide(op.output_zp), element)

    return generate(sizes_of(totals), average, totals)


@lowers(tosa.Fft2D, tosa.Rfft2D)
def _fourier(op: tosa.Fft2D) -> list[Tensor]:
    element, (_, height, width) = op.input_real.type.element, cast(Tensor, op.input_real).type.shape
    parts, is_real = [converted(each, at_least_single(element)) for each in op.operands], len(op.operands) == 1
    inverse = not is_real and op.inverse
    rows = transform(
        elementwise(lambda *each: complex_of(*(parts_of(*each) if is_real else each)), *parts), 2, width, inverse
    )
    spectrum = transform(slice_along(rows, 2, 0, width // 2 + 1) if is_real else rows, 1, height, inverse)
    return [converted(elementwise(partial(compute, name), spectrum), element) for name in ("real", "imag")]

"""Products, convolutions, Fourier transforms and batch norms."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from math import prod
from typing import Any

from pyopt import ir
from pyopt.dialects import math, stablehlo
from pyopt.dialects.common.inference import other_dims, real_part
from pyopt.dialects.stablehlo.products import BatchNorm, Contraction, Convolving
from pyopt.ir import Value
from pyopt.lowering.frontends.common.combining import reduce_dims
from pyopt.lowering.frontends.common.fourier import transform
from pyopt.lowering.frontends.common.functions import compute, multiply_add
from pyopt.lowering.frontends.common.numbers import at_least_single, complex_of, convert, converted, number, parts_of
from pyopt.lowering.frontends.common.sliding import convolve
from pyopt.lowering.frontends.driver import lowers
from pyopt.lowering.frontends.stablehlo.shapes import as_size
from pyopt.rewrite.emit.arithmetic import as_value, compare, emit, minimum, product, select, sizes_of
from pyopt.rewrite.emit.structured import broadcast, dims, elementwise, generate, generic
from pyopt.rewrite.emit.tensors import Tensor, element_at, filled, slice_along


@lowers(Contraction)
def _contract(op: Contraction) -> Tensor:
    left_batch, right_batch, left_sum, right_sum = op.dimension_numbers.values()
    loops, (left_sizes, right_sizes) = iter(dims(op.result.type.rank + len(left_sum))), map(sizes_of, op.operands)
    left, right, sizes = {}, {}, []
    for own, theirs in zip(left_batch, right_batch, strict=True):
        left[own] = right[theirs] = next(loops)
        sizes.append(left_sizes[own])
    for subscripts, extents, taken in (
        (left, left_sizes, left_batch + left_sum),
        (right, right_sizes, right_batch + right_sum),
    ):
        for dim in other_dims(len(extents), taken):
            subscripts[dim] = next(loops)
            sizes.append(extents[dim])
    for own, theirs in zip(left_sum, right_sum, strict=True):
        left[own] = right[theirs] = next(loops)
    ins = [
        (operand, [each[dim] for dim in sorted(each)]) for operand, each in zip(op.operands, (left, right), strict=True)
    ]
    zeros = filled(sizes, number(0, at_least_single(op.result.type.element)))
    return converted(generic(multiply_add, ins, [(zeros, dims(len(sizes)))])[0], op.result.type.element)


@lowers(Convolving)
def _convolve(op: stablehlo.Convolution | stablehlo.DynamicConv) -> Tensor:
    padding: Any = op.padding
    if isinstance(padding, Value):
        padding = [
            [as_size(element_at(padding, [dim, side])) for side in (0, 1)] for dim in range(op.lhs.type.rank - 2)
        ]
    element = op.result.type.element
    return converted(convolve(op.lhs, op.rhs, op.convolution(padding), at_least_single(element)), element)


@lowers(stablehlo.Fft)
def _fft(op: stablehlo.Fft) -> Tensor:
    last, inverse = op.operand.type.rank - 1, op.fft_type.startswith("I")
    signal = converted(op.operand, ir.ComplexType(real_part(op.operand.type.element)))
    steps = list(enumerate(op.length, last + 1 - len(op.length)))
    for dim, length in steps if inverse else reversed(steps):  # so that the other dimensions see only half a spectrum
        if dim == last and op.fft_type == "IRFFT":
            signal = _whole_spectrum(signal, length)
        signal = transform(signal, dim, length, inverse)
        if dim == last and op.fft_type == "RFFT":
            signal = slice_along(signal, last, 0, length // 2 + 1)
    if inverse:
        signal = elementwise(lambda z: complex_of(*(part / prod(op.length) for part in parts_of(z))), signal)
    return converted(signal, op.result.type.element)


def _whole_spectrum(half: Tensor, length: int) -> Tensor:
    def element(*at: Value) -> Value:
        own = element_at(half, [*at[:-1], minimum(at[-1], length - at[-1])])
        return select(compare("ugt", at[-1], length // 2), compute("conj", own), own)

    return generate([*sizes_of(half)[:-1], length], element)


@lowers(BatchNorm)
def _batch_norm(op: BatchNorm) -> list[Tensor]:
    element = op.outputs[0].type.element
    x, scale, *rest = (converted(each, at_least_single(element)) for each in op.arguments)
    sizes, axes = sizes_of(x), other_dims(x.type.rank, [op.feature_index])
    count = convert(as_value(product(sizes[axis] for axis in axes)), at_least_single(element))

    def apply(function: Callable[..., Value], whole: Sequence[Tensor], *features: Tensor) -> Tensor:
        return elementwise(function, *whole, *(broadcast(each, [op.feature_index], sizes, [0]) for each in features))

    def total(terms: Tensor) -> Tensor:
        return reduce_dims(lambda a, b: [a + b], [terms], [number(0, count.type)], axes)[0]

    def mean_of(terms: Tensor) -> Tensor:
        return elementwise(lambda each: each / count, total(terms))

    if isinstance(op, stablehlo.BatchNormTraining):
        rest += [mean := mean_of(x), mean_of(apply(lambda a, m: (a - m) * (a - m), [x], mean))]
    mean, variance = rest[:2] if isinstance(op, stablehlo.BatchNormGrad) else rest[1:]
    deviation = elementwise(lambda each: emit(math.Sqrt(each + op.epsilon.value)), variance)
    normal = apply(lambda a, m, d: (a - m) / d, [x], mean, deviation)
    if isinstance(op, stablehlo.BatchNormGrad):
        sums = [total(elementwise(operator.mul, rest[2], normal)), total(rest[2])]
        results = [
            apply(
                lambda g, n, s, d, gn, gs: s / d * (g - (gs + n * gn) / count),
                [rest[2], normal],
                scale,
                deviation,
                *sums,
            ),
            *sums,
        ]
    else:
        results = [apply(lambda n, s, offset: n * s + offset, [normal], scale, rest[0]), mean, variance]
    return [converted(each, element) for each in results[: len(op.results)]]

"""Products, convolutions, transforms and linear algebra, all in double precision."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import cast

import numpy as np

from pyopt import ir
from pyopt.dialects import stablehlo
from pyopt.dialects.common.inference import other_dims
from pyopt.dialects.stablehlo.products import BatchNorm, Contraction, Convolving, Product, TriangularSystem
from pyopt.interpreter.ops.common.inferred import computes
from pyopt.interpreter.ops.common.sliding import convolve
from pyopt.interpreter.rules.arrays import converted, widened
from pyopt.runtime.numbers import Array


def _factors(op: Product, *arrays: Array) -> list[Array]:
    element = op.result.type.element
    return [
        widened(converted(array, ir.F32 if isinstance(element, ir.FloatType) and element.width < 32 else element))
        for array in arrays
    ]


@computes(Contraction)
def _contract(op: Contraction, *operands: Array) -> Array:
    left_batch, right_batch, left_sum, right_sum = op.dimension_numbers.values()
    lhs, rhs = _factors(op, *operands)

    def as_matrices(array: Array, *groups: Sequence[int]) -> Array:
        sizes = [math.prod(array.shape[dim] for dim in group) for group in groups]
        return array.transpose([dim for group in groups for dim in group]).reshape(sizes)

    rows = as_matrices(lhs, left_batch, other_dims(lhs.ndim, left_batch, left_sum), left_sum)
    columns = as_matrices(rhs, right_batch, right_sum, other_dims(rhs.ndim, right_batch, right_sum))
    return np.reshape(rows @ columns, cast(tuple[int, ...], op.infer(lhs.shape, rhs.shape)))


@computes(Convolving)
def _convolve(op: stablehlo.Convolution, lhs: Array, rhs: Array, *padding: Array) -> Array:
    input, kernel = _factors(op, lhs, rhs)
    return convolve(input, kernel, op.convolution(padding[0].tolist() if padding else op.padding))


@computes(stablehlo.Fft)
def _fft(op: stablehlo.Fft, operand: Array) -> Array:
    if not operand.size:
        return np.zeros(cast(tuple[int, ...], op.infer(operand.shape)))
    transform: Callable[..., Array] = getattr(np.fft, f"{op.fft_type.lower()}n")
    return transform(widened(operand), op.length, range(-len(op.length), 0))


def _transposed(matrices: Array) -> Array:
    return matrices.swapaxes(-1, -2)


def solve(system: TriangularSystem, a: Array, b: Array) -> Array:
    """By substitution, so that a singular matrix gives infinities and NaNs rather than an error."""
    a, x, lower = widened(a), widened(b).copy(), system.lower
    a = a.conj() if system.transpose == "ADJOINT" else a
    if (system.transpose != "NO_TRANSPOSE") == system.left_side:
        a, lower = _transposed(a), not lower
    rows, size = x if system.left_side else _transposed(x), a.shape[-1]
    for i in range(size) if lower else reversed(range(size)):
        known = slice(i) if lower else slice(i + 1, size)
        rows[..., i, :] -= (a[..., i, known, None] * rows[..., known, :]).sum(-2)
        if not system.unit_diagonal:
            rows[..., i, :] /= a[..., i, i, None]
    return x


def cholesky(a: Array, lower: bool) -> Array:
    a = widened(a if lower else _transposed(a))
    factor = np.zeros_like(a)
    for j in range(a.shape[-1]):
        column = a[..., j:, j] - (factor[..., j:, :j] * factor[..., j, None, :j].conj()).sum(-1)
        pivot = np.sqrt(np.where(column[..., :1].real > 0, column[..., :1].real, np.nan))
        factor[..., j:, j] = np.concatenate([pivot, column[..., 1:] / pivot], -1)
    return factor if lower else _transposed(factor)


computes(stablehlo.TriangularSolve)(lambda op, a, b: solve(op.system, a, b))
computes(stablehlo.Cholesky)(lambda op, a: cholesky(a, op.lower))


@computes(BatchNorm)
def _batch_norm(op: BatchNorm, *operands: Array) -> list[Array]:
    axes = tuple(other_dims(operands[0].ndim, [op.feature_index]))
    pairs = zip(op.signature[0], map(widened, operands), strict=True)
    x, scale, *rest = (each if letter == "x" else np.expand_dims(each, axes) for letter, each in pairs)

    def mean_of(array: Array) -> Array:
        return np.asarray(array.sum(axes, keepdims=True) / math.prod(x.shape[axis] for axis in axes))

    if isinstance(op, stablehlo.BatchNormGrad):
        mean, variance, gradient = rest
        normal = (x - mean) / (deviation := np.sqrt(variance + op.epsilon.value))
        by_operand = scale / deviation * (gradient - mean_of(gradient) - normal * mean_of(gradient * normal))
        return [by_operand, (gradient * normal).sum(axes), gradient.sum(axes)]
    offset, mean, variance = rest if len(rest) > 1 else (*rest, mean_of(x), mean_of((x - mean_of(x)) ** 2))
    normalized = (x - mean) / np.sqrt(variance + op.epsilon.value) * scale + offset
    return [normalized, mean.ravel(), variance.ravel()][: len(op.results)]

"""Cholesky's factorization and triangular solves, as loops that work in place."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import nan

from pyopt import ir
from pyopt.dialects import math, stablehlo
from pyopt.dialects.stablehlo.products import TriangularSystem
from pyopt.ir import MixedIndex, Value
from pyopt.lowering.frontends.common.functions import compute
from pyopt.lowering.frontends.common.numbers import convert, number
from pyopt.lowering.frontends.driver import lowers
from pyopt.rewrite.emit import Range, loops_carrying
from pyopt.rewrite.emit.arithmetic import compare, emit, select, sizes_of
from pyopt.rewrite.emit.structured import generate
from pyopt.rewrite.emit.tensors import Indices, Tensor, element_at, with_element


def _place(batch: Indices, row: MixedIndex, column: MixedIndex, transposed: bool) -> Indices:
    return [*batch, column, row] if transposed else [*batch, row, column]


def _less_products(start: Value, terms: Range, factors: Callable[[Value], tuple[Value, Value]]) -> Value:
    def subtract(at: Sequence[Value], rest: Sequence[Value]) -> list[Value]:
        return [compute("subtract", rest[0], compute("multiply", *factors(at[0])))]

    return loops_carrying([terms], [start], subtract)[0]


def solve(system: TriangularSystem, a: Tensor, b: Tensor) -> Tensor:
    """By substitution. `x a = b` is solved as `aᵀ xᵀ = bᵀ`."""
    swaps = (system.transpose != "NO_TRANSPOSE") == system.left_side
    *batch_sizes, height, width = sizes_of(b)
    size, columns = (height, width) if system.left_side else (width, height)

    def step(indices: Sequence[Value], carried: Sequence[Tensor]) -> list[Tensor]:
        *batch, count, j = indices
        i, known = (count, Range(0, count)) if system.lower != swaps else (size - 1 - count, Range(size - count, size))

        def coefficient(k: Value) -> Value:
            element = element_at(a, _place(batch, i, k, swaps))
            return compute("conj", element) if system.transpose == "ADJOINT" else element

        def unknown(k: Value) -> Value:
            return element_at(carried[0], _place(batch, k, j, not system.left_side))

        rest = _less_products(unknown(i), known, lambda k: (coefficient(k), unknown(k)))
        solved = rest if system.unit_diagonal else compute("divide", rest, coefficient(i))
        return [with_element(carried[0], _place(batch, i, j, not system.left_side), solved)]

    return loops_carrying([Range(0, each) for each in (*batch_sizes, size, columns)], [b], step)[0]


def cholesky(a: Tensor, lower: bool) -> Tensor:
    """Column by column. The other triangle stays as it was, and a pivot that is not positive gives NaNs."""

    def column(indices: Sequence[Value], carried: Sequence[Tensor]) -> Sequence[Tensor]:
        *batch, j = indices

        def reduced(factor: Tensor, i: Value) -> Value:
            def at(row: Value, column: Value) -> Value:
                return element_at(factor, _place(batch, row, column, not lower))

            return _less_products(at(i, j), Range(0, j), lambda k: (at(i, k), compute("conj", at(j, k))))

        def below(rows: Sequence[Value], factor: Sequence[Tensor]) -> list[Tensor]:
            element = compute("divide", reduced(factor[0], rows[0]), pivot)
            return [with_element(factor[0], _place(batch, rows[0], j, not lower), element)]

        square = compute("real", reduced(carried[0], j))
        pivot = convert(emit(math.Sqrt(select(compare("ogt", square, 0), square, nan))), a.type.element)
        return loops_carrying([Range(j + 1, sizes[-1])], [with_element(carried[0], [*batch, j, j], pivot)], below)

    sizes = sizes_of(a)
    return loops_carrying([Range(0, size) for size in sizes[:-1]], [a], column)[0]


def potrf(a: Tensor, lower: bool, status_type: ir.Type) -> list[Tensor]:
    """Also gives LAPACK's status, which counts from 1 to the first pivot that is not positive, or is 0."""
    factor, (*batch_sizes, _, size) = cholesky(a, lower), sizes_of(a)

    def status(*batch: Value) -> Value:
        def step(at: Sequence[Value], found: Sequence[Value]) -> list[Value]:
            j = size - 1 - at[0]
            is_good = compare("ogt", compute("real", element_at(factor, [*batch, j, j])), 0)
            return [select(is_good, found[0], convert(j + 1, status_type))]

        return loops_carrying([Range(0, size)], [number(0, status_type)], step)[0]

    return [factor, generate(batch_sizes, status)]


lowers(stablehlo.TriangularSolve)(lambda op: solve(op.system, op.a, op.b))


@lowers(stablehlo.Cholesky)
def _cholesky(op: stablehlo.Cholesky) -> Tensor:
    def triangle(*at_and_element: Value) -> Value:
        *_, i, j, element = at_and_element
        return select(compare("uge" if op.lower else "ule", i, j), element, number(0, element.type))

    return generate(sizes_of(op.a), triangle, cholesky(op.a, op.lower))

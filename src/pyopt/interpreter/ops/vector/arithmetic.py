"""Products and reductions. Terms are combined in the order of their indices, and each step is rounded."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from pyopt import ir
from pyopt.dialects import vector
from pyopt.interpreter import evaluates
from pyopt.interpreter.ops.common.elementwise import follows
from pyopt.interpreter.ops.vector.masks import maskable
from pyopt.interpreter.rules import RULES
from pyopt.interpreter.rules.combining import apply, fold, reduce_lanes, zeroed
from pyopt.interpreter.rules.kernels import kernel_of
from pyopt.interpreter.values.poison import Shaped, as_shaped, as_value, choose, move, reshaped, spread
from pyopt.runtime.numbers import Array, Integer
from pyopt.runtime.refusals import refusal

follows(vector.FMA, RULES["fma"])


def _combiner(kind: str, type: ir.Type, op: ir.Op) -> str:
    """Returns the key of `RULES` for a combining kind."""
    is_float = isinstance(type, ir.FloatType)
    suffix = "f" if is_float else "i"
    name = kind + suffix if kind in ("add", "mul", "and", "or", "xor") else kind
    if name not in RULES or name.endswith("f") != is_float or not (is_float or isinstance(type, Integer)):
        raise refusal(op, f"cannot be run: '{kind}' does not combine elements of type {type}")
    return name


@maskable(vector.Reduction)
def _reduction(op: vector.Reduction, mask: Shaped | None, vector: Shaped, acc: Any) -> Any:
    return reduce_lanes(_combiner(op.kind, op.dest.type, op), op.dest.type, op, acc, vector, mask)


@maskable(vector.MultiReduction)
def _multi_reduction(op: vector.MultiReduction, mask: Shaped | None, source: Shaped, acc: Any) -> Any:
    kept = [dim for dim in range(len(source.shape)) if dim not in op.reduction_dims]
    return _accumulate(op, acc, source, mask, kept)


def _accumulate(
    op: vector.MultiReduction | vector.Contract, acc: Any, terms: Shaped, mask: Shaped | None, kept: Sequence[int]
) -> Any:
    """Combine the terms into `acc`, whose dimensions are those of theirs that are `kept`."""
    type = ir.element_of(op.results[0].type)
    start = as_shaped(acc, type)
    order = [*(dim for dim in range(len(terms.shape)) if dim not in kept), *kept]

    def steps(array: Array) -> Array:
        return array.transpose(order).reshape(-1, *start.shape)

    lanes = None if mask is None else move(steps, mask)
    return as_value(fold(_combiner(op.kind, type, op), type, op, start, move(steps, terms), lanes), op.results[0].type)


@maskable(vector.OuterProduct)
def _outer_product(op: vector.OuterProduct, mask: Shaped | None, lhs: Shaped, rhs: Any, acc: Shaped | None) -> Any:
    type, row = op.lhs.type.element, as_shaped(rhs, op.lhs.type)
    factors = [zeroed(factor, mask, type) for factor in (reshaped(lhs, lhs.shape + (1,) * len(row.shape)), row)]
    if acc is None:
        return apply(_combiner("mul", type, op), type, op, *factors)
    combiner, start = _combiner(op.kind, type, op), zeroed(acc, mask, type)
    if combiner == "addf":  # MLIR promises that this one is fused
        result = apply("fma", type, op, *factors, start)
    else:
        result = apply(combiner, type, op, apply(_combiner("mul", type, op), type, op, *factors), start)
    return result if mask is None else choose(mask, result, acc, type)


@maskable(vector.Contract)
def _contract(op: vector.Contract, mask: Shaped | None, lhs: Shaped, rhs: Shaped, acc: Any) -> Any:
    given, type, sizes = op.lhs.type.element, ir.element_of(op.result.type), op.loop_sizes
    *inputs, kept = ([loop for loop in map.positions if loop is not None] for map in op.indexing_maps)
    factors = [zeroed(_over_loops(x, loops, sizes), mask, given) for x, loops in zip((lhs, rhs), inputs, strict=True)]
    if given is not type:
        conversion = kernel_of(RULES[_conversion(given, type, op)], (given,), type)
        factors = [conversion(op, factor) for factor in factors]
    return _accumulate(op, acc, spread(apply(_combiner("mul", type, op), type, op, *factors), sizes), mask, kept)


def _over_loops(value: Shaped, loops: Sequence[int], sizes: Sequence[int]) -> Shaped:
    """Gives a value a dimension for each loop, which has size 1 unless the value varies along it."""
    order = sorted(range(len(loops)), key=loops.__getitem__)
    shape = [size if loop in loops else 1 for loop, size in enumerate(sizes)]
    return move(lambda array: array.transpose(order).reshape(shape), value)


def _conversion(given: ir.Type, wanted: ir.Type, op: ir.Op) -> str:
    if isinstance(given, Integer):
        return "extsi" if isinstance(wanted, Integer) else "sitofp"
    if isinstance(given, ir.FloatType) and isinstance(wanted, ir.FloatType):
        return "extf"
    raise refusal(op, f"cannot be run: products of {given} cannot be accumulated in {wanted}")


@evaluates(vector.Scan)
def _scan(op: vector.Scan, source: Shaped, initial_value: Shaped) -> tuple[Shaped, Shaped]:
    type, dim = op.source.type.element, op.reduction_dim
    terms = [move(partial(_slice, dim, at), source) for at in range(source.shape[dim])]
    terms = terms if op.inclusive else [initial_value, *terms[:-1]]
    totals = list(accumulate(terms, partial(apply, _combiner(op.kind, type, op), type, op)))
    return move(lambda *arrays: np.stack(arrays, dim), *totals), totals[-1]


def _slice(dim: int, at: int, array: Array) -> Array:
    return np.moveaxis(array, dim, 0)[at, ...]

"""The ops that apply a region to elements."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from pyopt.dialects import stablehlo
from pyopt.dialects.common.inference import other_dims
from pyopt.dialects.stablehlo.reductions import Combining
from pyopt.interpreter import Closure
from pyopt.interpreter.ops.common import addressing
from pyopt.interpreter.ops.common.combining import (
    Combiner,
    along,
    interleaved,
    pointwise,
    reduce_last,
    scan_last,
    sort_last,
)
from pyopt.interpreter.ops.common.inferred import computes
from pyopt.interpreter.ops.common.sliding import flat_windows
from pyopt.interpreter.rules.arrays import converted
from pyopt.runtime.numbers import Array


def _promoted(op: Combining, arrays: Sequence[Array]) -> list[Array]:
    return [converted(array, result.type.element) for array, result in zip(arrays, op.outputs, strict=True)]


def _split(op: Combining, arguments: Sequence[Any]) -> tuple[list[Array], list[Array], Combiner]:
    count = len(op.results)
    return _promoted(op, arguments[:count]), _promoted(op, arguments[count:-1]), pointwise(arguments[-1])


@computes(stablehlo.Reduce)
def _reduce(op: stablehlo.Reduce, *arguments: Any) -> list[Array]:
    inputs, inits, combine = _split(op, arguments)
    shape, dims = inputs[0].shape, sorted(op.dimensions)
    kept = other_dims(len(shape), dims)
    flat = [*(shape[dim] for dim in kept), math.prod(shape[dim] for dim in dims)]
    return reduce_last(combine, [each.transpose(kept + dims).reshape(flat) for each in inputs], inits)


@computes(stablehlo.ReduceWindow)
def _reduce_window(op: stablehlo.ReduceWindow, *arguments: Any) -> list[Array]:
    inputs, inits, combine = _split(op, arguments)
    if (scan := op.as_scan(inputs[0].shape)) is None:
        windows = [flat_windows(*pair, op.window_dimensions, op.windows) for pair in zip(inputs, inits, strict=True)]
        return reduce_last(combine, windows, inits)
    step = -1 if scan[1] else 1

    def prefixes(arrays: list[Array]) -> list[Array]:
        return [each[..., ::step] for each in scan_last(combine, [array[..., ::step] for array in arrays])]

    return combine(*inits, *along(scan[0], prefixes, inputs))


@computes(stablehlo.SelectAndScatter)
def _select_and_scatter(
    op: stablehlo.SelectAndScatter, operand: Array, source: Array, init: Array, *regions: Closure
) -> list[Array]:
    keeps, add = map(pointwise, regions)
    places = np.arange(operand.size).reshape(operand.shape)
    elements = np.append(operand, np.zeros(1, operand.dtype))  # the padding has the place -1
    best, *others = np.moveaxis(flat_windows(places, -1, op.window_dimensions, op.windows), -1, 0)
    for other in others:
        best = np.where((other < 0) | ((best >= 0) & keeps(elements[best], elements[other])[0]), best, other)
    best = np.asarray(best)
    return addressing.update(add, [np.broadcast_to(init, operand.shape)], best[best >= 0], [source[best >= 0]])


@computes(stablehlo.Scatter)
def _scatter(op: stablehlo.Scatter, *arguments: Any) -> list[Array]:
    inputs, indices, updates = op.parts(arguments[:-1])
    combine = pointwise(arguments[-1])
    return addressing.scatter(op.addressing, combine, _promoted(op, inputs), indices, _promoted(op, updates), "drop")


@computes(stablehlo.Sort)
def _sort(op: stablehlo.Sort, *arguments: Any) -> list[Array]:
    is_less = pointwise(arguments[-1])
    return along(op.dimension, partial(sort_last, lambda *pair: is_less(*interleaved(*pair))[0]), arguments[:-1])


computes(stablehlo.Map)(lambda op, *arguments: pointwise(arguments[-1])(*arguments[:-1]))

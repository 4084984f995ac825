"""The `tm_tensor` dialect."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from pyopt.dialects import tm_tensor
from pyopt.interpreter import Closure
from pyopt.interpreter.ops.common import addressing
from pyopt.interpreter.ops.common.combining import along, interleaved, pointwise, scan_last, sort_last
from pyopt.interpreter.ops.common.inferred import computes
from pyopt.interpreter.ops.common.payloads import positions
from pyopt.interpreter.rules.arrays import widened
from pyopt.interpreter.values.poison import Shaped, defined
from pyopt.runtime.numbers import Array


@computes(tm_tensor.Scan, reads=slice(1))
def _scan(op: tm_tensor.Scan, input: Array, _: Shaped, accumulator: Shaped, body: Closure) -> list[Array]:
    terms = np.moveaxis(input, op.dimension, -1)
    if not op.inclusive:
        terms = np.concatenate([defined(accumulator)[..., None], terms], -1)[..., :-1]
    (prefixes,) = scan_last(pointwise(body), [terms])
    return [np.moveaxis(prefixes, -1, op.dimension), prefixes[..., -1] if terms.shape[-1] > 1 else defined(accumulator)]


@computes(tm_tensor.Scatter)
def _scatter(op: tm_tensor.Scatter, updates: Array, indices: Array, original: Array, body: Closure) -> list[Array]:
    combine = pointwise(body)
    return addressing.scatter(
        op.addressing, lambda old, new: combine(new, old), [original], indices, [updates], "fault"
    )


@computes(tm_tensor.Sort)
def _sort(op: tm_tensor.Sort, *arguments: Any) -> list[Array]:
    may_stay = pointwise(arguments[-1])
    sort = partial(sort_last, lambda later, earlier: ~may_stay(*interleaved(earlier, later))[0])
    return along(op.dimension, sort, arguments[:-1])


@computes(tm_tensor.TopK)
def _top_k(op: tm_tensor.TopK, values: Array, *arguments: Any) -> list[Array]:
    *given, best, best_indices, body = arguments
    is_better, dim = pointwise(body), op.dimension
    indices = given[0] if given else np.broadcast_to(positions(list(map(range, values.shape)), dim), values.shape)

    def overtakes(later: list[Array], earlier: list[Array]) -> Array:
        forward, backward = is_better(later[0], earlier[0])[0], is_better(earlier[0], later[0])[0]
        return np.where(forward == backward, later[1] < earlier[1], forward)

    candidates = [np.concatenate(pair, dim) for pair in ((best, values), (best_indices, indices))]
    return [each.take(range(best.shape[dim]), dim) for each in along(dim, partial(sort_last, overtakes), candidates)]


@computes(tm_tensor.Attention, reads=slice(-1))
def _attention(op: tm_tensor.Attention, *operands: Array) -> Array:
    query, key, value, *masks = map(widened, operands[:-1])
    scores = query @ key.swapaxes(-1, -2) / math.sqrt(query.shape[-1])
    for mask in masks:
        scores = np.where(mask, scores, -np.inf) if mask.dtype == bool else scores + mask
    top = scores.max(-1, keepdims=True, initial=-np.inf)
    weights = np.exp(scores - np.where(top == -np.inf, 0, top))
    return np.asarray(weights / np.maximum(weights.sum(-1, keepdims=True), 1) @ value)

"""Reductions, scans and sorts by a region. Each takes several arrays of one shape, and works along their last axis."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from pyopt.interpreter import Closure
from pyopt.interpreter.engine.evaluators import BATCHED
from pyopt.interpreter.ops.common.payloads import Batch
from pyopt.interpreter.values.poison import as_shaped, as_value, defined
from pyopt.runtime.numbers import Array, dtype_of

Combiner: TypeAlias = Callable[..., list[Array]]


def pointwise(body: Closure) -> Combiner:
    """Makes a region on scalars, or on tensors of rank 0, a function on arrays that broadcast together."""
    block = body.region.entry
    *ops, end = block
    is_scalar = all(not getattr(result.type, "shape", ()) for op in ops for result in op.results)
    batch = Batch(ops) if is_scalar and all(BATCHED.get(type(op)) for op in ops) else None

    def apply(*arrays: Array) -> list[Array]:
        arrays = np.broadcast_arrays(*arrays)
        shape, types = arrays[0].shape, end.operand_types
        if batch:
            values = dict(zip((*body.captured, *block.arguments), (*body.values, *arrays), strict=True))
            batch.run(values)
            return [np.broadcast_to(defined(as_shaped(values[each], each.type)), shape) for each in end.operands]
        results = [np.empty(shape, dtype_of(type)) for type in types]
        for at in np.ndindex(shape):
            given = body(
                *(as_value(array[(*at, ...)], type) for array, type in zip(arrays, block.argument_types, strict=True))
            )
            for result, each, type in zip(results, given, types, strict=True):
                result[at] = defined(as_shaped(each, type))
        return results

    return apply


def reduce_last(combine: Combiner, arrays: Sequence[Array], inits: Sequence[Array]) -> list[Array]:
    """Pairwise, with the initial values first."""
    pairs = zip(arrays, inits, strict=True)
    level = [np.concatenate([np.broadcast_to(init, (*array.shape[:-1], 1)), array], -1) for array, init in pairs]
    while (length := level[0].shape[-1]) > 1:
        even = length - length % 2
        halved = combine(*(each[..., 0:even:2] for each in level), *(each[..., 1:even:2] for each in level))
        level = [np.concatenate([half, each[..., even:]], -1) for half, each in zip(halved, level, strict=True)]
    return [each[..., 0] for each in level]


def scan_last(combine: Combiner, arrays: Sequence[Array]) -> list[Array]:
    """The inclusive prefixes, in order. A region need not be associative."""
    results = [np.array(array) for array in arrays]
    for at in range(1, arrays[0].shape[-1]):
        step = combine(*(each[..., at - 1] for each in results), *(each[..., at] for each in arrays))
        for result, each in zip(results, step, strict=True):
            result[..., at] = each
    return results


def sort_last(overtakes: Callable[[list[Array], list[Array]], Array], arrays: Sequence[Array]) -> list[Array]:
    """A stable merge sort, which merges all the runs of one width at once. `overtakes(later, earlier)` swaps them."""
    arrays, length, width = list(arrays), arrays[0].shape[-1], 1

    def taken(positions: Array) -> list[Array]:
        return [np.take_along_axis(array, np.minimum(positions, length - 1), -1) for array in arrays]

    while width < length:
        starts = np.arange(0, length, 2 * width)
        left = np.broadcast_to(starts, (*arrays[0].shape[:-1], len(starts)))
        right, middles, ends = left + width, starts + width, np.minimum(starts + 2 * width, length)
        steps = []
        for _ in range(min(2 * width, length)):
            is_right = (left >= middles) | ((right < ends) & overtakes(taken(right), taken(left)))
            steps.append(np.where(is_right, right, left))
            left, right = left + ~is_right, right + is_right
        arrays = taken(np.stack(steps, -1).reshape(*left.shape[:-1], len(starts) * len(steps))[..., :length])
        width *= 2
    return arrays


def along(axis: int, function: Callable[[list[Array]], list[Array]], arrays: Sequence[Array]) -> list[Array]:
    """Applies a function that works along the last axis to another."""
    return [np.moveaxis(each, -1, axis) for each in function([np.moveaxis(array, axis, -1) for array in arrays])]


def interleaved(first: Sequence[Array], second: Sequence[Array]) -> list[Array]:
    return [each for pair in zip(first, second, strict=True) for each in pair]

"""Gathers and scatters on arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np

from pyopt import ir
from pyopt.dialects.common.addressing import Addressing
from pyopt.dialects.common.inference import other_dims
from pyopt.interpreter.ops.common.combining import Combiner
from pyopt.interpreter.ops.common.payloads import positions
from pyopt.interpreter.values.shapes import out_of_bounds
from pyopt.runtime.numbers import Array

Outside: TypeAlias = Literal["clamp", "drop", "fault"]
"""What becomes of a slice that does not lie within the whole."""


def _places(
    addressing: Addressing, whole: Sequence[int], indices: Array, sizes: Sequence[int], outside: Outside
) -> tuple[list[Array], Array]:
    """For each element of the slices: its position in each dimension of the whole, and whether its slice is within."""
    shape = addressing.slices_shape(indices.shape, sizes)
    box = [range(size) for size in shape]
    batch = [positions(box, dim) for dim in range(len(shape)) if dim not in addressing.window_dims]
    vectors = indices if addressing.vector_dim < indices.ndim else indices[..., None]
    vectors = np.moveaxis(
        np.minimum(vectors, 1 << 62) if vectors.dtype == np.uint64 else vectors, addressing.vector_dim, 0
    )
    places, is_within = [np.zeros((), np.int64)] * len(whole), np.ones(shape, bool)
    for dim, starts in zip(addressing.index_map, vectors.astype(np.int64), strict=True):
        start, last = np.asarray(starts[tuple(batch)]), whole[dim] - sizes[dim]
        places[dim] = np.clip(start, 0, last)
        is_within &= places[dim] == start
        if outside == "fault" and not is_within.all():
            raise ir.Error(out_of_bounds(start[places[dim] != start][0], dim, whole))
    for dim, theirs in zip(addressing.batching_dims, addressing.index_batching_dims, strict=True):
        places[dim] = batch[theirs - (theirs > addressing.vector_dim)]
    for dim, own in zip(addressing.kept_dims(len(whole)), addressing.window_dims, strict=True):
        places[dim] = places[dim] + positions(box, own)
    return [np.broadcast_to(place, shape) for place in places], is_within


def gather(addressing: Addressing, whole: Array, indices: Array, sizes: Sequence[int], outside: Outside) -> Array:
    places, is_within = _places(addressing, whole.shape, indices, sizes, outside)
    return np.broadcast_to(whole[tuple(places)], is_within.shape)


def scatter(
    addressing: Addressing,
    combine: Combiner,
    wholes: Sequence[Array],
    indices: Array,
    updates: Sequence[Array],
    outside: Outside,
) -> list[Array]:
    shape = wholes[0].shape
    sizes = addressing.slice_sizes(len(shape), updates[0].shape)
    if not wholes[0].size:
        return list(wholes)
    places, is_within = _places(addressing, shape, indices, sizes, outside)
    targets = np.asarray(np.ravel_multi_index(places, shape) if shape else np.zeros(is_within.shape, np.int64))
    # One slice after another, as a loop would go.
    order = [*other_dims(is_within.ndim, addressing.window_dims), *addressing.window_dims]
    kept = is_within.transpose(order)
    return update(combine, wholes, targets.transpose(order)[kept], [each.transpose(order)[kept] for each in updates])


def update(combine: Combiner, wholes: Sequence[Array], targets: Array, updates: Sequence[Array]) -> list[Array]:
    """Combines updates into flat positions. Each round takes the first that is left for each, so order is kept."""
    results = [whole.flatten() for whole in wholes]
    order = np.argsort(targets, kind="stable")
    turns = np.arange(len(order)) - np.searchsorted(targets[order], targets[order])
    for chosen in np.split(order[np.argsort(turns, kind="stable")], np.cumsum(np.bincount(turns))[:-1]):
        where = targets[chosen]
        combined = combine(*(result[where] for result in results), *(each[chosen] for each in updates))
        for result, each in zip(results, combined, strict=True):
            result[where] = each
    return [result.reshape(wholes[0].shape) for result in results]

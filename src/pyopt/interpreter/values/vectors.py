"""Picking parts of vectors by position. A position outside the vector gives poison, and is no fault."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from pyopt import ir
from pyopt.interpreter.values.poison import (
    DEFINED,
    POISON,
    Partial,
    Shaped,
    Undefined,
    as_shaped,
    as_value,
    data_of,
    element_shape,
    move,
    replaced,
    settled,
    spread,
    states_of,
)


def poison(type: ir.Type, op: ir.Op) -> Shaped:
    """Returns a scalar or a vector of poison, as an array."""
    return spread(as_shaped(Undefined(POISON, op), type), element_shape(type))


def extracted(vector: Shaped, position: Sequence[Any], type: ir.Type, op: ir.Op) -> Any:
    """Returns the part of this type that the leading indices pick."""
    if not _is_within(position, vector):
        return as_value(poison(type, op), type)
    return as_value(move(lambda array: array[(*position, ...)].reshape(element_shape(type)), vector), type)


def inserted(vector: Shaped, position: Sequence[Any], part: Any, type: ir.Type, op: ir.Op) -> Shaped:
    """Returns the vector, which has this type, with a part replaced."""
    if not _is_within(position, vector):
        return poison(type, op)
    if isinstance(vector, Partial) and isinstance(part, int | float) and part == part:  # a lowered broadcast
        data, states = vector.data.copy(), vector.states.copy()
        data[(*position,)], states[(*position,)] = part, DEFINED
        return settled(data, states, vector.cause)
    return replaced(vector, tuple(position), as_shaped(part, type))


def _is_within(position: Sequence[Any], vector: Shaped) -> bool:
    if any(isinstance(index, Undefined) and index.state == POISON for index in position):
        return False
    return all(0 <= index < size for index, size in zip(position, vector.shape, strict=False))


def shuffled(first: Shaped, second: Shaped, rows: Sequence[int], op: ir.Op) -> Shaped:
    """Returns the rows of the two, one after the other, that are picked. Row -1 is poison."""
    if not first.shape or max(rows) >= first.shape[0]:
        first = move(lambda *arrays: np.concatenate(np.atleast_1d(*arrays)), first, second)
    result = move(lambda array: array.take(rows, axis=0), first)
    if min(rows) >= 0:
        return result
    states = states_of(result).copy()
    states[np.less(rows, 0)] = POISON
    return Partial(data_of(result), states, result.cause if isinstance(result, Partial) else Undefined(POISON, op))

"""Gathers, scatters and their kin, lane by lane."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from pyopt import ir
from pyopt.dialects import vector
from pyopt.interpreter import MemRef, evaluates
from pyopt.interpreter.memory.boxes import read_box, write_box
from pyopt.interpreter.values.poison import Shaped, defined, move, replaced, reshaped

Indices = Sequence[int]


def _lanes(
    op: Any, offsets: Indices, indices: Shaped | None, mask: Shaped
) -> Iterator[tuple[tuple[int, ...], Indices]]:
    """Each lane that is set, with the place of its element. With no `indices`, the places are consecutive."""
    for number, lane in enumerate(map(tuple, np.argwhere(defined(mask)).tolist())):
        step = number if indices is None else _signed(op, _lane(indices, lane))
        yield lane, [*offsets[:-1], offsets[-1] + step]


def _signed(op: Any, index: Shaped) -> int:
    half: int = 1 << op.indices.type.element.width - 1
    return (int(defined(index)) + half) % (2 * half) - half


def _lane(value: Shaped, lane: tuple[int, ...]) -> Shaped:
    return move(lambda array: array[(*lane, ...)], value)


@evaluates(vector.Gather)
def _gather(
    op: ir.Op, base: MemRef | Shaped, offsets: Indices, indices: Shaped | None, mask: Shaped, pass_thru: Shaped
) -> Shaped:
    for lane, place in _lanes(op, offsets, indices, mask):
        pass_thru = replaced(pass_thru, (*lane, ...), reshaped(read_box(base, place, [1] * len(place), op), ()))
    return pass_thru


@evaluates(vector.Scatter)
def _scatter(
    op: ir.Op, base: MemRef | Shaped, offsets: Indices, indices: Shaped | None, mask: Shaped, value_to_store: Shaped
) -> MemRef | Shaped:
    for lane, place in _lanes(op, offsets, indices, mask):
        base = write_box(base, place, reshaped(_lane(value_to_store, lane), [1] * len(place)), op)
    return base


@evaluates(vector.ExpandLoad)
def _expand(op: ir.Op, base: MemRef, offsets: Indices, mask: Shaped, pass_thru: Shaped) -> Shaped:
    return _gather(op, base, offsets, None, mask, pass_thru)


@evaluates(vector.CompressStore)
def _compress(op: ir.Op, base: MemRef, offsets: Indices, mask: Shaped, value_to_store: Shaped) -> None:
    _scatter(op, base, offsets, None, mask, value_to_store)

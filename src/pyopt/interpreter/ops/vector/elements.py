"""Taking vectors apart, putting them together, and giving them another shape."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from pyopt import ir
from pyopt.dialects import vector
from pyopt.interpreter import evaluates
from pyopt.interpreter.memory.boxes import read_box, write_box
from pyopt.interpreter.values.bits import reinterpreted
from pyopt.interpreter.values.poison import Shaped, as_shaped, element_shape, move, reshaped, spread, stacked
from pyopt.interpreter.values.vectors import extracted, inserted, shuffled
from pyopt.runtime.numbers import Array

Indices = Sequence[int]


@evaluates(vector.Step)
def _step(op: vector.Step) -> Array:
    return np.arange(op.result.type.static_shape[0], dtype=np.int64)


@evaluates(vector.FromElements)
def _from_elements(op: vector.FromElements, elements: Sequence[Any]) -> Shaped:
    return stacked(elements, op.dest.type, op.dest.type.static_shape)


@evaluates(vector.ToElements)
def _to_elements(op: vector.ToElements, source: Shaped) -> list[Any]:
    return [extracted(source, position, op.source.type.element, op) for position in np.ndindex(source.shape)]


@evaluates(vector.Extract)
def _extract(op: vector.Extract, source: Shaped, position: Indices) -> Any:
    return extracted(source, position, op.result.type, op)


@evaluates(vector.Insert)
def _insert(op: vector.Insert, value_to_store: Any, dest: Shaped, position: Indices) -> Shaped:
    return inserted(dest, position, value_to_store, op.result.type, op)


@evaluates(vector.ExtractStridedSlice)
def _extract_strided_slice(op: ir.Op, source: Shaped, offsets: Indices, sizes: Indices) -> Shaped:
    return read_box(source, offsets, sizes, op)


@evaluates(vector.InsertStridedSlice)
def _insert_strided_slice(op: ir.Op, value_to_store: Shaped, dest: Shaped, offsets: Indices) -> Any:
    sizes = (1,) * (len(offsets) - len(value_to_store.shape)) + value_to_store.shape
    return write_box(dest, offsets, reshaped(value_to_store, sizes), op)


@evaluates(vector.Shuffle)
def _shuffle(op: ir.Op, v1: Shaped, v2: Shaped, mask: Indices) -> Shaped:
    return shuffled(v1, v2, mask, op)


@evaluates(vector.Broadcast)
def _broadcast(op: vector.Broadcast, source: Any) -> Shaped:
    return spread(as_shaped(source, op.vector.type), op.vector.type.static_shape)


@evaluates(vector.ShapeCast)
def _shape_cast(op: vector.ShapeCast | vector.Bitcast, source: Shaped) -> Shaped:
    return reshaped(source, element_shape(op.result.type))


@evaluates(vector.Bitcast)
def _bitcast(op: vector.Bitcast, source: Shaped) -> Shaped:
    return _shape_cast(op, reinterpreted(source, op.source.type.element, op.result.type.element))


@evaluates(vector.Transpose)
def _transpose(vector: Shaped, permutation: Indices) -> Shaped:
    return move(lambda array: array.transpose(permutation), vector)


@evaluates(vector.Interleave)
def _interleave(op: vector.Interleave, lhs: Shaped, rhs: Shaped) -> Shaped:
    return move(lambda *both: np.stack(both, -1).reshape(op.result.type.static_shape), lhs, rhs)


@evaluates(vector.Deinterleave)
def _deinterleave(source: Shaped) -> tuple[Shaped, Shaped]:
    return move(lambda array: array[..., ::2], source), move(lambda array: array[..., 1::2], source)

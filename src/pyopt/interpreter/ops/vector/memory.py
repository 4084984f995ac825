"""Loads, stores and transfers."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from itertools import dropwhile
from typing import Any, TypeAlias

import numpy as np

from pyopt import ir
from pyopt.dialects import vector
from pyopt.interpreter import MemRef, evaluates
from pyopt.interpreter.memory.boxes import read_box, read_masked, write_box, write_masked
from pyopt.interpreter.memory.storage import storage_of
from pyopt.interpreter.ops.vector.masks import maskable
from pyopt.interpreter.values.poison import Shaped, as_shaped, choose, defined, element_shape, move, reshaped, spread
from pyopt.runtime.numbers import Array
from pyopt.runtime.refusals import refusal

Indices = Sequence[int]
Base: TypeAlias = MemRef | Shaped
Mask: TypeAlias = Shaped | None


def _innermost(op: ir.Op, base: MemRef, shape: tuple[int, ...]) -> tuple[int, ...]:
    """Returns the sizes of the box that a vector fills, one for each dimension of the base."""
    sizes = () if base.storage.shape else tuple(dropwhile(lambda size: size == 1, shape))
    if len(sizes) > len(base.shape):
        raise refusal(op, f"cannot be run with the shape {list(shape)} on a memref of rank {len(base.shape)}")
    return (1,) * (len(base.shape) - len(sizes)) + sizes


@evaluates(vector.Load)
def _load(op: vector.Load, base: MemRef, indices: Indices) -> Shaped:
    shape = op.result.type.static_shape
    return reshaped(read_box(base, indices, _innermost(op, base, shape), op), shape)


@evaluates(vector.Store)
def _store(op: ir.Op, value_to_store: Shaped, base: MemRef, indices: Indices) -> None:
    sizes = _innermost(op, base, value_to_store.shape)
    write_box(base, indices, reshaped(value_to_store, sizes + base.storage.shape), op)


@evaluates(vector.MaskedLoad)
def _masked_load(op: ir.Op, base: MemRef, indices: Indices, mask: Shaped, pass_thru: Shaped) -> Shaped:
    sizes = _innermost(op, base, mask.shape)
    box = read_masked(base, indices, defined(mask).reshape(sizes), reshaped(pass_thru, sizes), op)
    return reshaped(box, mask.shape)


@evaluates(vector.MaskedStore)
def _masked_store(op: ir.Op, base: MemRef, indices: Indices, mask: Shaped, value_to_store: Shaped) -> None:
    sizes = _innermost(op, base, mask.shape)
    write_masked(base, indices, defined(mask).reshape(sizes), reshaped(value_to_store, sizes), op)


@evaluates(vector.TypeCast)
def _type_cast(op: vector.TypeCast, memref: MemRef) -> MemRef:
    type, base = op.result.type, memref.base + memref.offset * memref.storage.size
    storage = storage_of(type.element)
    if storage.is_packed != memref.storage.is_packed:
        raise refusal(op, f"cannot be run: the lanes of a vector of {storage.scalar} are packed, and scalars are not")
    return MemRef(memref.allocation, storage, type.static_shape, base=base)


class _Box:
    """The elements of its base that a transfer spans. Its dimensions are the base's, and then those of an element."""

    def __init__(self, op: vector.Transfer) -> None:
        type, element = op.vector_type, op.base.type.element
        self.op, self.type = op, type
        self._dims = dims = op.permutation_map.positions
        self._inner = type.static_shape[len(dims) :]
        if (type.element, self._inner) != (ir.element_of(element), element_shape(element)):
            raise refusal(op, f"cannot be run: {type} is not made of elements of {op.base.type}")
        spans = dict(zip(dims, type.static_shape, strict=False))
        self.sizes = tuple([spans.get(dim, 1) for dim in range(op.base.type.rank)])
        self.shape = self.sizes + self._inner
        self._clipped = [dim for dim, safe in zip(dims, op.in_bounds, strict=True) if not safe and dim is not None]
        used = [dim for dim in dims if dim is not None]
        unused = [dim for dim in range(len(self.sizes)) if dim not in used]
        self._order = [*used, *unused, *range(len(self.sizes), len(self.shape))]
        self._inverse = sorted(range(len(self._order)), key=self._order.__getitem__)

    def lanes(self, base: Base, start: Indices, *masks: Mask) -> Array | None:
        """Returns which elements take part, or None if all do."""
        conditions = [defined(mask).reshape(self.sizes) for mask in masks if mask is not None]
        for dim in self._clipped:
            first, size = -start[dim], self.sizes[dim]
            if first > 0 or first + base.shape[dim] < size:
                inside = np.zeros(size, bool)
                inside[max(first, 0) : max(first + base.shape[dim], 0)] = True
                conditions.append(inside.reshape([size if each == dim else 1 for each in range(len(self.sizes))]))
        return np.broadcast_to(reduce(np.logical_and, conditions), self.sizes) if conditions else None

    def to_vector(self, box: Shaped) -> Shaped:
        shape = [1 if dim is None else self.sizes[dim] for dim in self._dims] + list(self._inner)
        return spread(move(lambda array: array.transpose(self._order).reshape(shape), box), self.type.static_shape)

    def from_vector(self, value: Shaped) -> Shaped:
        shape = [self.shape[dim] for dim in self._order]
        return move(lambda array: array.reshape(shape).transpose(self._inverse), value)


@maskable(vector.TransferRead, plan=_Box)
def _transfer_read(
    box: _Box, outer_mask: Mask, passthru: Shaped | None, base: Base, indices: Indices, padding: Any, mask: Mask
) -> Any:
    op, type = box.op, box.type
    lanes = box.lanes(base, indices, mask, outer_mask)
    if lanes is None:
        return box.to_vector(read_box(base, indices, box.sizes, op))
    result = box.to_vector(read_masked(base, indices, lanes, spread(as_shaped(padding, type), box.shape), op))
    if passthru is None or outer_mask is None:
        return result
    chosen = reshaped(outer_mask, box.sizes + (1,) * (len(box.shape) - len(box.sizes)))
    return choose(box.to_vector(spread(chosen, box.shape)), result, passthru, type)


@maskable(vector.TransferWrite, plan=_Box)
def _transfer_write(
    box: _Box, outer_mask: Mask, value_to_store: Shaped, base: Base, indices: Indices, mask: Mask
) -> Base:
    lanes, value = box.lanes(base, indices, mask, outer_mask), box.from_vector(value_to_store)
    if lanes is None:
        return write_box(base, indices, value, box.op)
    return write_masked(base, indices, lanes, value, box.op)

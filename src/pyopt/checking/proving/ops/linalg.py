"""`linalg`. A structured op runs its payload at each point, in the order of its loops."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from pyopt import ir
from pyopt.checking.proving.access import positions_of
from pyopt.checking.proving.executor import Executor, means
from pyopt.checking.proving.memory import View, check_shape
from pyopt.checking.proving.outcomes import FaultError
from pyopt.checking.proving.terms import each, filled
from pyopt.dialects import linalg
from pyopt.runtime.numbers import Array

means(linalg.Index)(lambda ex, op: ex.terms.constant(ex.point[op.dim]))


@means(linalg.Structured)
def _structured(ex: Executor, op: linalg.Structured, *operands: Any) -> list[Array]:
    sizes, outer = _loop_sizes(op, operands), ex.point
    check_shape(sizes, ir.INDEX)
    views = [
        each if isinstance(each, View) else ex.memory.holding(type, np.asarray(each), "given")
        for each, type in zip(operands, op.operand_types, strict=True)
    ]
    if 0 not in sizes:
        grid = np.indices(sizes).reshape(len(sizes), -1) if sizes else np.zeros((0, 1), int)
        used = [at for at in range(len(views)) if op.payload_uses(at)]
        positions = {at: _positions(views[at], op.indexing_maps[at], grid) for at in {*used, *op.destination_indices}}
        reads = [(op.argument_for(at), views[at], positions[at]) for at in used]
        writes = [(views[at], positions[at]) for at in op.destination_indices]
        values, memory, payload = ex.values, ex.memory, op.payload
        for number, ex.point in enumerate(grid.T.tolist()):
            for argument, view, places in reads:
                values[argument] = memory.load(view, places[number])
            for term, (view, places) in zip(ex.run_block(payload), writes, strict=True):
                memory.store(view, places[number], term)
    ex.point = outer
    return [ex.memory.read(views[at]) for at in op.destination_indices if not isinstance(operands[at], View)]


def _loop_sizes(op: linalg.Structured, operands: Sequence[Any]) -> list[int]:
    sizes: dict[int, int] = {}
    for operand, map in zip(operands, op.indexing_maps, strict=True):
        for dim, loop in enumerate(map.positions):
            if loop is not None and sizes.setdefault(loop, operand.shape[dim]) != operand.shape[dim]:
                raise FaultError
    return [sizes[loop] for loop in range(op.num_loops)]


def _positions(view: View, map: ir.AffineMap, grid: Array) -> list[int]:
    subscripts = [np.broadcast_to(each, grid.shape[1:]) for each in map.evaluate(list(grid))]
    if any(each.min() < 0 or each.max() >= size for each, size in zip(subscripts, view.shape, strict=True)):
        raise FaultError
    found: list[int] = np.broadcast_to(view.positions[tuple(subscripts)], grid.shape[1:]).tolist()
    return found


def _packed_positions(ex: Executor, op: linalg.Relayout, plain: Array, packed: Sequence[int]) -> Array:
    """For each element of the packed tensor, its position in the plain one, or -1 in the padding."""
    tiles = dict(zip(op.inner_dims_pos, ex.numbers(op.inner_tiles), strict=True))
    if min(tiles.values(), default=1) <= 0:
        raise FaultError
    counts = [-(-size // tiles.get(dim, 1)) for dim, size in enumerate(plain.shape)]
    if list(packed) != [counts[dim] for dim in op.outer_order] + list(tiles.values()):
        raise FaultError
    padded = np.full([count * tiles.get(dim, 1) for dim, count in enumerate(counts)], -1)
    padded[tuple(map(slice, plain.shape))] = positions_of(plain)
    split = padded.reshape([size for dim, count in enumerate(counts) for size in (count, tiles.get(dim, 1))])
    inner = [*tiles, *(dim for dim in range(plain.ndim) if dim not in tiles)]
    return split.transpose([2 * dim for dim in op.outer_order] + [2 * dim + 1 for dim in inner]).reshape(packed)


@means(linalg.Pack)
def _pack(ex: Executor, op: linalg.Pack, source: Array, dest: Array, *_: Any) -> Array:
    positions = _packed_positions(ex, op, source, dest.shape)
    if op.padding_value is None and (positions < 0).any():
        raise FaultError
    return np.append(source, filled([1], ex[op.padding_value] if op.padding_value else ex.terms.false))[positions]


@means(linalg.Unpack)
def _unpack(ex: Executor, op: linalg.Unpack, source: Array, dest: Array, *_: Any) -> Array:
    positions, result = _packed_positions(ex, op, dest, source.shape), dest.flatten()
    result[positions[positions >= 0]] = source[positions >= 0]
    return result.reshape(dest.shape)


@means(linalg.Softmax)
def _softmax(ex: Executor, op: linalg.Softmax, source: Any, dest: Any) -> Array:
    """Its rounding is left open, so each element is some function of its own input and of its row."""
    if source.shape != dest.shape:
        raise FaultError
    elements = np.moveaxis(ex.contents(source), op.dimension, 0)
    result = elements
    if elements.size:
        row = reduce(partial(each, partial(ex.terms.binary, "softmax_row")), elements[1:], elements[:1])
        result = each(partial(ex.terms.binary, "softmax"), elements, row)
    result = np.moveaxis(result, 0, op.dimension)
    if isinstance(dest, View):
        ex.memory.write(dest, result)
    return result

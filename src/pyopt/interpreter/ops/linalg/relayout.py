"""The ops that are not a nest of loops around a payload: `pack`, `unpack` and `softmax`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from pyopt import ir
from pyopt.dialects import linalg
from pyopt.interpreter import MemRef, evaluates
from pyopt.interpreter.values.poison import Shaped, as_shaped, move, replaced, spread
from pyopt.interpreter.values.shapes import check_same_shape
from pyopt.runtime.numbers import rounded


class _Tiling:
    """A plain shape, padded to whole tiles and split so that each tile follows its count; and the packed order."""

    def __init__(self, op: linalg.Relayout, plain: Sequence[int], packed: Sequence[int], tiles: Sequence[int]) -> None:
        if min(tiles, default=1) <= 0:
            raise ir.Error(f"the shape of a tile must be positive, not {list(tiles)}")
        tile_of = dict(zip(op.inner_dims_pos, tiles, strict=True))
        self.padded: list[int] = []
        self.split: list[int] = []
        axes = []
        for dim, size in enumerate(plain):
            axes.append(len(self.split))
            tile = tile_of.get(dim, 1)
            count = (size + tile - 1) // tile
            self.padded.append(count * tile)
            self.split += [count, tile] if dim in tile_of else [count]
        self.order = [axes[dim] for dim in op.outer_order] + [axes[dim] + 1 for dim in op.inner_dims_pos]
        check_same_shape(packed, [self.split[axis] for axis in self.order])


@evaluates(linalg.Pack)
def _pack(op: linalg.Pack, source: Shaped, dest: Shaped, inner_tiles: Sequence[int], padding_value: Any) -> Shaped:
    tiling = _Tiling(op, source.shape, dest.shape, inner_tiles)
    if tuple(tiling.padded) != source.shape:
        if padding_value is None:
            raise ir.Error(f"tiles of {list(inner_tiles)} need a padding value for the shape {list(source.shape)}")
        padding = spread(as_shaped(padding_value, op.source.type), tuple(tiling.padded))
        source = replaced(padding, tuple(map(slice, source.shape)), source)
    return move(lambda data: data.reshape(tiling.split).transpose(tiling.order), source)


@evaluates(linalg.Unpack)
def _unpack(op: linalg.Unpack, source: Shaped, dest: Shaped, inner_tiles: Sequence[int]) -> Shaped:
    tiling, kept = _Tiling(op, dest.shape, source.shape, inner_tiles), tuple(map(slice, dest.shape))
    return move(lambda data: data.transpose(np.argsort(tiling.order)).reshape(tiling.padded)[kept], source)


@evaluates(linalg.Softmax)
def _softmax(op: linalg.Softmax, input: Shaped | MemRef, output: Shaped | MemRef, dimension: int) -> list[Shaped]:
    element = ir.element_of(op.output.type)
    if not isinstance(element, ir.FloatType):
        raise op.error(f"cannot be run on elements of type {element}")
    check_same_shape(input.shape, output.shape)
    numbers = np.asarray(input.peek(op) if isinstance(input, MemRef) else input).astype(np.float64)
    powers = np.exp(numbers - numbers.max(dimension, keepdims=True, initial=-np.inf))
    result = rounded(powers / powers.sum(dimension, keepdims=True), element)
    if isinstance(output, MemRef):
        output.write(result, op)
        return []
    return [result]

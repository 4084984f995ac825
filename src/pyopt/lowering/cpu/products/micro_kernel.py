"""The micro-kernel: a tile of a contraction, MR rows by NR columns, that stays in vector registers while it is summed.

Each step loads NR elements of the right factor and one element for each row of the left, and does MR * NR
multiply-adds.
"""

from __future__ import annotations

from collections.abc import Iterable
from math import ceil
from typing import cast

from pyopt import ir
from pyopt.dialects import linalg, vector
from pyopt.dialects.common.inference import other_dims
from pyopt.dialects.llvm.layout import element_bytes
from pyopt.ir import Value
from pyopt.rewrite.emit.arithmetic import emit
from pyopt.target import Target
from pyopt.transforms.linalg.matching.regular import kept_loops

_MOST_ROWS = 8
"""The largest MR. Each row of a tile takes a general register, and in the worst case a way of the same cache set."""
_LATENCY = 8
"""So many sums must be under way to keep two pipelines of multiply-adds busy."""

LARGE_SCORES = 1 << 16
"""In elements, for one head. From there on, attention is computed a few rows at a time, from packed keys and values."""


def is_packed(op: linalg.Structured, right: int, target: Target) -> bool:
    """Whether a factor is in panels: its last dimensions are the terms of the sum, and then a few whole vectors.

    For sums in i32, a pair of terms may come last of all.
    """
    *_, lane = None, *op.indexing_maps[-1].positions
    summed, element = other_dims(op.num_loops, kept_loops(op)), op.yielded[0].type
    panel, lanes = op.indexing_maps[right].positions[-1 - len(summed) :], lanes_of(element, target)
    if lane is None or op.loop_ranges[lane] not in range(lanes, 5 * lanes, lanes) or set(panel) != {lane, *summed}:
        return False
    if not indexes_once(op.indexing_maps[right], *panel) or not indexes_once(op.indexing_maps[-1], lane):
        return False
    has_pairs = element is ir.I32 and len(summed) > 1 and linalg.operand_shape(op.operand_types[right])[-1] == 2
    return panel[-1] == lane or (has_pairs and panel[-2] == lane)


def indexes_once(map: ir.AffineMap, *loops: int | None) -> bool:
    """Whether each loop is a subscript by itself, and occurs in no other, as it would on a diagonal."""
    return all(loop in map.positions and sum(loop in each.dims for each in map.results) == 1 for loop in loops)


def lanes_of(element: ir.Type, target: Target) -> int:
    return target.vector_bytes // element_bytes(element)


def fuses(element: ir.Type, target: Target) -> bool:
    return target.has_fma and isinstance(element, ir.FloatType)


def register_tile(
    rows: int, columns: int, element: ir.Type, target: Target, widths: Iterable[int] = range(1, 5)
) -> tuple[int, int]:
    """Chooses MR, and NR in vectors among `widths`, so that all tiles, the padded ones too, take the fewest cycles."""
    lanes, registers = lanes_of(element, target), target.vector_registers - (not fuses(element, target))

    def cycles(tile: tuple[int, int]) -> float:
        height, vectors = tile
        loads, products = height + vectors, height * vectors
        return ceil(rows / height) * ceil(columns / (vectors * lanes)) * (max(products, loads, _LATENCY) + loads / 2)

    tiles = [(height, vectors) for vectors in sorted(widths, reverse=True) for height in range(_MOST_ROWS, 0, -1)]
    return min((tile for tile in tiles if (tile[0] + 1) * tile[1] < registers or tile[0] == 1), key=cycles)


def multiply_add(a: Value, b: Value, total: Value, target: Target) -> Value:
    return emit(vector.FMA(a, b, total)) if fuses(ir.element_of(total.type), target) else total + a * b


def multiply_add_pairs(a: Value, b: Value, total: Value) -> Value:
    """Each lane of `total` takes two neighbouring products. For factors that were i16, that is x86's `pmaddwd`."""
    products, lanes = a * b, range(cast(ir.VectorType, a.type).size or 0)
    even, odd = (emit(vector.Shuffle(products, products, lanes[first::2])) for first in (0, 1))
    return total + (even + odd)

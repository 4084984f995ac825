"""Where to cut the result of a convolution or pooling, so that little of its input is needed at once."""

from __future__ import annotations

from math import prod
from typing import NamedTuple, TypeAlias, cast

from pyopt import ir
from pyopt.dialects import linalg, tensor
from pyopt.ir import Value
from pyopt.transforms.linalg.interface import Box, tiling_of

Ranges: TypeAlias = tuple[range, ...]
"""A static box."""


def whole(value: Value) -> Ranges:
    return tuple(range(size or 0) for size in linalg.operand_shape(value.type))


def volume(box: Ranges) -> int:
    return prod(map(len, box))


def overlap(first: Ranges, second: Ranges) -> Ranges:
    return tuple(range(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(first, second, strict=True))


def with_range(box: Ranges, dim: int, indices: range) -> Ranges:
    return (*box[:dim], indices, *box[dim + 1 :])


def beside(box: Ranges, dim: int, core: Ranges) -> list[Ranges]:
    """What lies before `core` along a dimension, and what lies after it. Either may be empty."""
    ends = range(box[dim].start, core[dim].start), range(core[dim].stop, box[dim].stop)
    return [with_range(box, dim, indices) for indices in ends]


def interior(op: tensor.Pad) -> Ranges:
    """Where the source lies in the result."""
    lows = (low or 0 for low in ir.static_part(op.low))
    return tuple(range(low, low + len(indices)) for low, indices in zip(lows, whole(op.source), strict=True))


def as_box(ranges: Ranges) -> Box:
    return Box(tuple(indices.start for indices in ranges), tuple(map(len, ranges)))


def as_ranges(box: Box) -> Ranges:
    offsets, sizes = (cast("tuple[int, ...]", each) for each in box)
    return tuple(range(offset, offset + size) for offset, size in zip(offsets, sizes, strict=True))


def reach(op: linalg.Structured, part: Ranges) -> Ranges:
    """What the op reads of its first input for a part of its result."""
    tiling = tiling_of(op)
    return as_ranges(tiling.operand_boxes(op, tiling.tile_for_result(op, 0, as_box(part)))[0])


class Cut(NamedTuple):
    core: Ranges
    """The part of the result that is computed apart from the rest."""
    kept: int
    """How many elements of the input must still be in a buffer at once, at most."""


def cut_edges(op: linalg.Windowed, pad: tensor.Pad) -> Cut | None:
    """The core is where no window meets the padding. The strips must be at most half of the input."""
    result, inside = whole(op.results[0]), interior(pad)
    core, kept = result, 0
    for dim in range(len(result)):
        first, second = (reach(op, with_range(result, dim, range(at, at + 1))) for at in (0, 1))
        fitting = core
        for window, moved, source in zip(first, second, inside, strict=True):
            if step := moved.start:
                indices = range((source.start + step - 1) // step, (source.stop - window.stop) // step + 1)
                fitting = overlap(fitting, with_range(result, dim, indices))
        kept += sum(volume(reach(op, edge)) for edge in beside(core, dim, fitting) if volume(edge))
        core = fitting
    read = reach(op, core)
    is_worth = volume(core) and overlap(read, inside) == read and 2 * kept <= volume(whole(pad.result))
    return Cut(core, kept) if is_worth else None


def cut_in_half(op: linalg.Windowed) -> Cut | None:
    """Cut along the first dimension whose halves need no element in common, so that nothing is computed twice."""
    result = whole(op.results[0])
    for dim, indices in enumerate(result):
        middle = len(indices) // 2
        halves = [with_range(result, dim, half) for half in (indices[:middle], indices[middle:])]
        reads = [reach(op, half) for half in halves]
        if middle and not volume(overlap(*reads)):
            return Cut(halves[0], max(map(volume, reads)))
    return None

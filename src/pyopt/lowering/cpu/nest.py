"""A structured op as loops that step through flat buffers. Indexing maps and layouts both dissolve into strides."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import inf, prod
from typing import NamedTuple

from pyopt.dialects import linalg, vector
from pyopt.ir import MemRefType, MixedIndex, Value
from pyopt.rewrite.emit import Range, delinearize, emit, product, size_of
from pyopt.rewrite.emit.lanes import Lanes
from pyopt.rewrite.emit.layout import Layout
from pyopt.transforms.linalg.matching.regular import estimate, kept_loops, linear_form

Positions = tuple[MixedIndex, ...]
"""An index into the flat buffer of each operand."""


class Loop(NamedTuple):
    size: MixedIndex
    strides: tuple[MixedIndex, ...]
    """How far one iteration moves each position."""
    reduces: bool = False


class StridedNest:
    """The loops of a regular op. There is a position for each operand, and then one for each `linalg.index`."""

    def __init__(self, op: linalg.Structured) -> None:
        self.op = op
        self.buffers: dict[int, Value] = {}
        """The whole buffer, as one row, of each operand that is a memref and is read or written."""
        self.indices = {index: at for at, index in enumerate(op.walk(linalg.Index), len(op.operands))}
        tracks = [self._track(operand) for operand in range(len(op.operands))]
        tracks += [(0, [int(loop == index.dim) for loop in range(op.num_loops)]) for index in self.indices]
        self.start: Positions = tuple([start for start, _ in tracks])
        kept = kept_loops(op)
        loops = [
            Loop(size_of(op.operands[operand], dim), tuple([steps[loop] for _, steps in tracks]), loop not in kept)
            for loop, (operand, dim) in enumerate(op.loop_sources)
        ]
        self.reductions = merged(loop for loop in loops if loop.reduces)
        """In the op's order."""

        def distance(loop: Loop) -> float:
            stride = loop.strides[len(op.inputs)]
            return abs(stride) if isinstance(stride, int) else inf

        self.parallel = merged(sorted((loops[loop] for loop in kept), key=distance, reverse=True))
        """In the order in which the first output lies in memory."""

    def _track(self, operand: int) -> tuple[MixedIndex, list[MixedIndex]]:
        """Computes an operand's first position, and its stride in each loop."""
        op, view = self.op, self.op.operands[operand]
        steps: list[MixedIndex] = [0] * op.num_loops
        if not isinstance(view.type, MemRefType) or (operand < len(op.inputs) and not op.payload_uses(operand)):
            return 0, steps
        layout = Layout.of(view)
        self.buffers[operand] = Layout(0, [layout.span()[1]], [1]).view(view)
        start = layout.offset
        for result, stride in zip(op.indexing_maps[operand].results, layout.strides, strict=True):
            form = linear_form(result, op.num_loops)
            assert form is not None
            start += stride * form[0]
            steps = [step + stride * factor for step, factor in zip(steps, form[1], strict=True)]
        return start, steps


def count_of(loops: Iterable[Loop]) -> int:
    """Estimates the trip count of a nest."""
    return prod(estimate(loop.size) for loop in loops)


def trip_count(loops: Iterable[Loop]) -> MixedIndex:
    return product(loop.size for loop in loops)


def ranges_of(loops: Iterable[Loop]) -> list[Range]:
    return [Range(0, loop.size) for loop in loops]


def merged(loops: Iterable[Loop]) -> list[Loop]:
    """Coalesces each loop with the one around it, if that only continues it, and drops the loops of size 1."""
    result: list[Loop] = []
    for loop in loops:
        if loop.size == 1:
            continue
        if result and all(_continues(*pair, loop.size) for pair in zip(result[-1].strides, loop.strides, strict=True)):
            loop = loop._replace(size=result.pop().size * loop.size)
        result.append(loop)
    return result


def _continues(outer: MixedIndex, inner: MixedIndex, size: MixedIndex) -> bool:
    return isinstance(inner, int) and isinstance(size, int) and outer == inner * size


def only(loops: Iterable[Loop], *positions: int) -> list[Loop]:
    """Keeps the strides of some positions."""
    return [loop._replace(strides=tuple([loop.strides[at] for at in positions])) for loop in loops]


def advance(positions: Positions, loops: Sequence[Loop], indices: Sequence[MixedIndex]) -> Positions:
    """Moves the positions to an iteration of the loops. Those that move alike share their arithmetic."""
    for loop, index in zip(loops, indices, strict=True):
        steps = {stride: index * stride for stride in dict.fromkeys(loop.strides)}
        pairs = list(zip(positions, loop.strides, strict=True))
        moved = {(start, stride): start + steps[stride] for start, stride in dict.fromkeys(pairs)}
        positions = tuple([moved[pair] for pair in pairs])
    return positions


def advance_to(positions: Positions, loops: Sequence[Loop], number: MixedIndex) -> Positions:
    """Moves the positions to the iteration with that number."""
    return advance(positions, loops, delinearize(number, [loop.size for loop in loops]))


def store(lanes: Lanes, value: Value, buffer: Value, position: MixedIndex) -> None:
    """Stores a static number of lanes as a narrower vector, since a masked store is slow on some processors."""
    if isinstance(lanes.count, int) and 0 < lanes.count < lanes.width:
        value = emit(vector.Shuffle(whole := lanes.spread(value), whole, range(lanes.count)))
        lanes = Lanes(lanes.count, lanes.count)
    lanes.store(value, buffer, position)

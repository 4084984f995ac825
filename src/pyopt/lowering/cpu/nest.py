"""A structured op as loops that step through flat buffers. Indexing maps and layouts both dissolve into strides."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import prod
from typing import NamedTuple

from pyopt.dialects import linalg
from pyopt.ir import MemRefType, MixedIndex, Value
from pyopt.rewrite.emit.emitter import Emitter
from pyopt.rewrite.emit.layout import Layout
from pyopt.transforms.linalg.regular import estimate, kept_loops, linear_form


class Loop(NamedTuple):
    size: MixedIndex
    strides: tuple[MixedIndex, ...]
    """How far one iteration moves each position."""
    reduces: bool = False


def count_of(loops: Iterable[Loop]) -> int:
    """An estimate of the iterations of a nest."""
    return prod(estimate(loop.size) for loop in loops)


Positions = tuple[MixedIndex, ...]


class StridedNest:
    """The loops of a regular op. There is a position for each operand, and then one for each `linalg.index`."""

    def __init__(self, emitter: Emitter, op: linalg.Structured) -> None:
        self.op = op
        self.buffers: dict[int, Value] = {}
        """The whole buffer, as one row, of each operand that is a memref and is read or written."""
        self.counters = {index: at for at, index in enumerate(op.walk(linalg.Index), len(op.operands))}
        tracks = [self._track(emitter, operand) for operand in range(len(op.operands))]
        tracks += [(0, [int(loop == index.dim) for loop in range(op.num_loops)]) for index in self.counters]
        self.start: Positions = tuple([start for start, _ in tracks])
        kept = kept_loops(op)
        loops = [
            Loop(emitter.size(op.operands[operand], dim), tuple([steps[loop] for _, steps in tracks]), loop not in kept)
            for loop, (operand, dim) in enumerate(op.loop_sources)
        ]
        self.reductions = merged(emitter, [loop for loop in loops if loop.reduces])
        """In the op's order."""
        output = len(op.inputs)
        parallel = sorted(
            (loops[loop] for loop in kept), key=lambda loop: _distance(loop.strides[output]), reverse=True
        )
        self.parallel = merged(emitter, parallel)
        """In the order in which the first output lies in memory."""

    def _track(self, emitter: Emitter, operand: int) -> tuple[MixedIndex, list[MixedIndex]]:
        """The first position, and the stride for each loop."""
        op, view = self.op, self.op.operands[operand]
        steps: list[MixedIndex] = [0] * op.num_loops
        if not isinstance(view.type, MemRefType) or (operand < len(op.inputs) and not op.payload_uses(operand)):
            return 0, steps
        layout = Layout.of(emitter, view)
        self.buffers[operand] = Layout(0, [layout.span(emitter)[1]], [1]).view(emitter, view)
        start = layout.offset
        for result, stride in zip(op.indexing_maps[operand].results, layout.strides, strict=True):
            form = linear_form(result, op.num_loops)
            assert form is not None
            start = emitter.add(start, emitter.multiply(stride, form[0]))
            steps = [emitter.add(step, emitter.multiply(stride, n)) for step, n in zip(steps, form[1], strict=True)]
        return start, steps


def _distance(stride: MixedIndex) -> float:
    return abs(stride) if isinstance(stride, int) else float("inf")


def merged(emitter: Emitter, loops: Iterable[Loop]) -> list[Loop]:
    """The same iterations in the same order, with no loop of size 1 and none that only continues the next."""
    result: list[Loop] = []
    for loop in loops:
        if loop.size == 1:
            continue
        if result and all(_continues(*pair, loop.size) for pair in zip(result[-1].strides, loop.strides, strict=True)):
            loop = loop._replace(size=emitter.multiply(result.pop().size, loop.size))
        result.append(loop)
    return result


def _continues(outer: MixedIndex, inner: MixedIndex, size: MixedIndex) -> bool:
    return isinstance(inner, int) and isinstance(size, int) and outer == inner * size


def only(loops: Iterable[Loop], *positions: int) -> list[Loop]:
    """The loops as they move some of the positions."""
    return [loop._replace(strides=tuple([loop.strides[at] for at in positions])) for loop in loops]


def advance(emitter: Emitter, positions: Positions, loops: Sequence[Loop], counters: Sequence[MixedIndex]) -> Positions:
    for loop, counter in zip(loops, counters, strict=True):
        steps = {stride: emitter.multiply(counter, stride) for stride in dict.fromkeys(loop.strides)}
        pairs = list(zip(positions, loop.strides, strict=True))
        moved = {(start, stride): emitter.add(start, steps[stride]) for start, stride in dict.fromkeys(pairs)}
        positions = tuple([moved[pair] for pair in pairs])
    return positions

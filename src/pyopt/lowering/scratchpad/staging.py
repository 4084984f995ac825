"""Replaces a structured op with one loop over its tiles, in which the next tile loads while this one is computed."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from pyopt import ir
from pyopt.dialects import linalg, memref
from pyopt.dialects.llvm.layout import element_bytes
from pyopt.ir import Error, MixedIndex, Op
from pyopt.lowering.loops.overlap_guards import guard_overlaps
from pyopt.lowering.scratchpad.dma import Channel
from pyopt.lowering.scratchpad.tiles import Scratchpad, Tiling
from pyopt.manager import Pass, option
from pyopt.rewrite.emit import counting
from pyopt.rewrite.emit.emitter import Emitter
from pyopt.rewrite.emit.nests import Range, enter_if, enter_loops
from pyopt.transforms.linalg.boxes import Box, emit_on_views, reach, subscripts_of
from pyopt.transforms.linalg.overlap import rewrite_free_ops


class StageInScratchpad(Pass, name="stage-in-scratchpad"):
    """Run linalg ops on memrefs tile by tile in a fast memory space, which DMA fills and drains."""

    capacity: int = option(default=65536, help="The size of the scratchpad in bytes")
    space: int = option(default=2, help="The scratchpad's memory space. Those with lower numbers are far")
    double_buffer: bool = option(default=True, help="Load the next tile of each input while this one is computed")
    assume_disjoint: bool = option(default=False, help="Do not test at run time that outputs overlap no other operand")

    def run(self, op: Op) -> None:
        if min(self.capacity, self.space) < 1:
            raise Error(f"'{self.name}' needs a positive capacity and space, not {self.capacity} and {self.space}")
        scratchpad = Scratchpad(self.space, self.capacity, self.double_buffer)
        stage_in_scratchpad(op, scratchpad, assume_disjoint=self.assume_disjoint)


def stage_in_scratchpad(root: Op, scratchpad: Scratchpad, *, assume_disjoint: bool) -> None:
    """An op that cannot be staged stays as it is, with a warning."""
    free = scratchpad._replace(capacity=scratchpad.capacity - _bytes_taken(root, scratchpad))
    if not assume_disjoint:
        guard_overlaps(root)
    rewrite_free_ops(root, partial(_stage, free), assume_disjoint=True)
    for op in root.walk(linalg.Structured):
        if 0 not in op.loop_ranges and (op.results or any(map(scratchpad.is_faster_than, op.operand_types))):
            rule = "linear subscripts that run forwards through memrefs of numbers, and a payload of plain arithmetic"
            ir.emit(op.error(f"is not staged: that needs {rule}").diagnostic._replace(severity="warning"))


def _bytes_taken(root: Op, scratchpad: Scratchpad) -> int:
    """What the program itself puts in the scratchpad is taken to stay there throughout."""
    total = 0
    for op in root.walk():
        type = (
            op.result.type if isinstance(op, memref.AllocLike) else op.type if isinstance(op, memref.Global) else None
        )
        if type is not None and scratchpad.holds(type):
            if type.size is None or ir.byte_size(type.element) is None:
                raise op.error(f"takes an unknown part of the scratchpad for its {type}")
            total += type.size * element_bytes(type)
    return total


def _stage(scratchpad: Scratchpad, op: linalg.Structured, emitter: Emitter) -> bool:
    subscripts = subscripts_of(op)
    if subscripts is None or not any(map(scratchpad.is_faster_than, op.operand_types)):
        return False
    _Pipeline(emitter, Tiling(op, subscripts, scratchpad)).emit(emitter)
    return True


class _Pipeline:
    """Tiles are numbered with the reductions innermost, so an output's tile stays until it is complete."""

    def __init__(self, emitter: Emitter, tiling: Tiling) -> None:
        self._tiling, self._op = tiling, tiling.op
        op, tile, space = tiling.op, tiling.tile, tiling.scratchpad.space
        self._ranges = [emitter.size(op.operands[operand], dim) for operand, dim in op.loop_sources]
        self._counts = [
            counting.quotient(emitter, emitter.add(size, step - 1), step)
            for size, step in zip(self._ranges, tile, strict=True)
        ]
        self._steps = counting.product(emitter, self._counts)
        self._steps_per_output = counting.product(emitter, [self._counts[loop] for loop in tiling.reductions])
        self._channels = {
            at: Channel(emitter, op.operands[at], space, tiling.slots(at, tile), tiling.elements(at, tile))
            for at in tiling.far
        }
        self._inputs = [at for at in tiling.far if at < len(op.inputs) and op.payload_uses(at)]
        self._outputs = [at for at in tiling.far if at >= len(op.inputs)]
        self._ahead = [at for at in self._inputs if self._channels[at].slots > 1]

    def emit(self, emitter: Emitter) -> None:
        self._prefetch(emitter, 0)
        inner, (step,) = enter_loops(emitter, [Range(0, self._steps)])
        self._step(inner, step)
        for channel in self._channels.values():
            channel.close(emitter)

    def _prefetch(self, emitter: Emitter, step: MixedIndex) -> None:
        if self._ahead:
            emitter = _only_if(emitter, "ult", step, self._steps)
            boxes = self._boxes(emitter, self._tile(emitter, step))
            for at in self._ahead:
                self._channels[at].start(emitter, boxes[at], self._slot(emitter, at, step))

    def _step(self, emitter: Emitter, step: MixedIndex) -> None:
        op, channels, tile = self._op, self._channels, self._tile(emitter, step)
        boxes, slots = self._boxes(emitter, tile), {at: self._slot(emitter, at, step) for at in channels}
        term = 0 if self._steps_per_output == 1 else counting.remainder(emitter, step, self._steps_per_output)
        if loaded := [at for at in self._outputs if not _is_overwritten(op, at)]:
            self._transfer(_only_if(emitter, "eq", term, 0), loaded, boxes, store=False)
        self._transfer(emitter, [at for at in self._inputs if at not in self._ahead], boxes, store=False)
        self._prefetch(emitter, emitter.add(step, 1))
        for at in self._ahead:
            channels[at].wait(emitter, boxes[at], slots[at])
        views = [
            channels[at].view(emitter, box, slots[at]) if at in channels else box.view(emitter, op.operands[at])
            for at, box in enumerate(boxes)
        ]
        emit_on_views(emitter, op, views, tile)
        if self._outputs:
            last = _only_if(emitter, "eq", emitter.add(term, 1), self._steps_per_output)
            self._transfer(last, self._outputs, boxes, store=True)

    def _transfer(self, emitter: Emitter, operands: Sequence[int], boxes: Sequence[Box], *, store: bool) -> None:
        """Move the tiles of operands that have one slot, and wait for them."""
        for at in operands:
            self._channels[at].start(emitter, boxes[at], 0, store=store)
        for at in operands:
            self._channels[at].wait(emitter, boxes[at], 0)

    def _slot(self, emitter: Emitter, operand: int, step: MixedIndex) -> MixedIndex:
        return counting.remainder(emitter, step, 2) if operand in self._ahead else 0

    def _tile(self, emitter: Emitter, step: MixedIndex) -> Box:
        """The iterations of a step."""
        tiling = self._tiling
        order = [loop for loop in tiling.parallel + tiling.reductions if self._counts[loop] != 1]
        counters = dict(
            zip(order, counting.delinearize(emitter, step, [self._counts[at] for at in order]), strict=True)
        )
        starts = [emitter.multiply(counters.get(loop, 0), size) for loop, size in enumerate(tiling.tile)]
        return Box(starts, list(map(partial(counting.tile_size, emitter), self._ranges, starts, tiling.tile)))

    def _boxes(self, emitter: Emitter, tile: Box) -> list[Box]:
        """What those iterations reach of each operand."""
        return [reach(emitter, each, tile) for each in self._tiling.subscripts]


def _is_overwritten(op: linalg.Structured, output: int) -> bool:
    """Whether each element of a tile is written and none is read, so that it need not be loaded."""
    return not op.payload_uses(output) and op.indexing_maps[output].is_projected_permutation


def _only_if(emitter: Emitter, predicate: str, a: MixedIndex, b: MixedIndex) -> Emitter:
    """An emitter within a new `scf.if`. A comparison of constants is one that the caller knows to hold."""
    if isinstance(a, int) and isinstance(b, int):
        return emitter
    return enter_if(emitter, emitter.compare(predicate, a, b))

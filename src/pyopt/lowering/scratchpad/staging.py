"""Replaces a structured op with one loop over its tiles, in which the next tile loads while this one is computed.

This is software pipelining with double buffering:

    dma_start tile 0
    scf.for %step {
      dma_start tile %step + 1, into the other slot
      dma_wait tile %step
      the op, on that slot
    }
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial

from pyopt import ir
from pyopt.dialects import linalg, memref
from pyopt.dialects.llvm.layout import element_bytes
from pyopt.ir import Error, MixedIndex, Op
from pyopt.lowering.loops.overlap_guards import guard_overlaps
from pyopt.lowering.scratchpad.dma import Channel
from pyopt.lowering.scratchpad.tiles import Scratchpad, TileChoice
from pyopt.manager import Pass, option
from pyopt.rewrite.emit import Emitter, Range, ceil_quotient, compare, delinearize, if_then, loops, product, remainder
from pyopt.transforms.linalg.common.overlap import rewrite_free_ops
from pyopt.transforms.linalg.interface import Box, slice_box, tiling_of
from pyopt.transforms.linalg.matching.regular import domain_of
from pyopt.transforms.linalg.matching.subscripts import linear_subscripts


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
        free = scratchpad._replace(capacity=self.capacity - _bytes_taken(op, scratchpad))
        if not self.assume_disjoint:
            guard_overlaps(op)
        rewrite_free_ops(op, partial(_stage, free), assume_disjoint=True)
        rule = "linear subscripts that run forwards through memrefs of numbers, and a payload of plain arithmetic"
        for left in op.walk(linalg.Structured):
            if 0 not in domain_of(left) and (left.results or any(map(scratchpad.is_faster_than, left.operand_types))):
                ir.emit(left.error(f"is not staged: that needs {rule}").diagnostic._replace(severity="warning"))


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
    if linear_subscripts(op.indexing_maps) is None or not any(map(scratchpad.is_faster_than, op.operand_types)):
        return False
    _Pipeline(TileChoice(op, scratchpad)).emit()
    return True


class _Pipeline:
    """Tiles are numbered with the reductions innermost, so an output's tile stays until it is complete."""

    def __init__(self, choice: TileChoice) -> None:
        op, tile, space = choice.op, choice.tile, choice.scratchpad.space
        self._choice, self._op, self._tiling = choice, op, tiling_of(op)
        self._domain = self._tiling.iteration_domain(op)
        self._counts = list(map(ceil_quotient, self._domain, tile))
        self._steps = product(self._counts)
        self._steps_per_output = product(self._counts[loop] for loop in choice.reductions)
        self._channels = {
            at: Channel(op.operands[at], space, choice.slots(at, tile), choice.elements(at, tile)) for at in choice.far
        }
        self._inputs = [at for at in choice.far if at < len(op.inputs) and op.payload_uses(at)]
        self._outputs = [at for at in choice.far if at >= len(op.inputs)]
        self._ahead = [at for at in self._inputs if self._channels[at].slots > 1]

    def emit(self) -> None:
        self._prefetch(0)
        with loops([Range(0, self._steps)]) as (step,):
            self._step(step)
        for channel in self._channels.values():
            channel.close()

    def _prefetch(self, step: MixedIndex) -> None:
        if self._ahead:
            with _only_if("ult", step, self._steps):
                boxes = self._tiling.operand_boxes(self._op, self._tile(step))
                for at in self._ahead:
                    self._channels[at].start(boxes[at], self._slot(at, step))

    def _step(self, step: MixedIndex) -> None:
        op, channels, tile = self._op, self._channels, self._tile(step)
        boxes, slots = self._tiling.operand_boxes(op, tile), {at: self._slot(at, step) for at in channels}
        term = 0 if self._steps_per_output == 1 else remainder(step, self._steps_per_output)
        if loaded := [at for at in self._outputs if not _is_overwritten(op, at)]:
            with _only_if("eq", term, 0):
                self._transfer(loaded, boxes, store=False)
        self._transfer([at for at in self._inputs if at not in self._ahead], boxes, store=False)
        self._prefetch(step + 1)
        for at in self._ahead:
            channels[at].wait(boxes[at], slots[at])
        views = [
            channels[at].view(box, slots[at]) if at in channels else slice_box(op.operands[at], box)
            for at, box in enumerate(boxes)
        ]
        self._tiling.tiled(op, tile, views)
        if self._outputs:
            with _only_if("eq", term + 1, self._steps_per_output):
                self._transfer(self._outputs, boxes, store=True)

    def _transfer(self, operands: Sequence[int], boxes: Sequence[Box], *, store: bool) -> None:
        """Move the tiles of operands that have one slot, and wait for them."""
        for at in operands:
            self._channels[at].start(boxes[at], 0, store=store)
        for at in operands:
            self._channels[at].wait(boxes[at], 0)

    def _slot(self, operand: int, step: MixedIndex) -> MixedIndex:
        return remainder(step, 2) if operand in self._ahead else 0

    def _tile(self, step: MixedIndex) -> Box:
        """The iterations of a step."""
        choice = self._choice
        order = [loop for loop in choice.parallel + choice.reductions if self._counts[loop] != 1]
        numbers = dict(zip(order, delinearize(step, [self._counts[at] for at in order]), strict=True))
        starts = tuple(numbers.get(loop, 0) * size for loop, size in enumerate(choice.tile))
        return Box.of_tile(self._domain, starts, choice.tile)


def _is_overwritten(op: linalg.Structured, output: int) -> bool:
    """Whether each element of a tile is written and none is read, so that it need not be loaded."""
    return not op.payload_uses(output) and op.indexing_maps[output].is_projected_permutation


def _only_if(predicate: str, a: MixedIndex, b: MixedIndex) -> AbstractContextManager[object]:
    """Enter a new `scf.if`. A comparison of constants is one that the caller knows to hold."""
    return nullcontext() if isinstance(a, int) and isinstance(b, int) else if_then(compare(predicate, a, b))

"""Finds the ops on memrefs that can run on each tile of a contraction while it is in registers.

    linalg.fill ins(%zero) outs(%c)                 the prologue: the sums start from it
    linalg.generic ins(%a, %b) outs(%c)             the contraction
    linalg.generic ins(%c, %bias, %skip) outs(%d)   an epilogue, and there may be several

The ops need not agree on shapes. All are seen as loops over flat buffers, and the contraction's loops are split until
each lies within one loop of the epilogue, which then gives a stride for each of its other operands.

Why it is right. Each access is a *track*: a buffer, a start, and a stride for each parallel loop. A track that is
written may overlap no other, so no iteration sees what another writes, and the ops can be done one tile at a time.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple, TypeGuard

from pyopt import ir
from pyopt.analysis.alias import may_alias, offset_base
from pyopt.analysis.bounds import ValueBounds
from pyopt.dialects import linalg, memref
from pyopt.ir import Effect, MixedIndex, Op, Value
from pyopt.ir.graph.operators import current_builder
from pyopt.ir.registry import dialect_of
from pyopt.lowering.cpu.buffers import erase_buffer, is_bookkeeping, views_and_users
from pyopt.lowering.cpu.nest import Loop, StridedNest, only
from pyopt.rewrite.emit import quotient
from pyopt.rewrite.emit.lanes import Lanes
from pyopt.transforms.linalg.matching.regular import estimate, is_regular, kept_loops

LEFT, RIGHT, OUTPUT = range(3)
_LONGEST_PAYLOAD = 10
"""An epilogue is spelled out for each register of the tile."""
_FARTHEST = 48
"""How many ops may stand between those that are fused."""


class Track(NamedTuple):
    base: Value
    buffer: Value
    """The base, as one row."""


class Chain:
    """A contraction and its epilogues. `loops` and `start` have a position for each of `tracks`."""

    def __init__(self, op: linalg.Structured, operands: Sequence[int]) -> None:
        """`operands` are the numbers of the left factor, the right one and the output."""
        nest = StridedNest(op)
        self.ops, self.depth = [op], only(nest.reductions, *operands[:OUTPUT])
        self.loops, self.start = only(nest.parallel, *operands), tuple(nest.start[at] for at in operands)
        self.tracks = [Track(offset_base(op.operands[at]), nest.buffers[at]) for at in operands]
        self.prologue = fill_before(op)
        self._stages: list[tuple[linalg.Structured, dict[int, int]]] = []
        """Each epilogue, with the track of each of its memrefs."""
        self.written = [OUTPUT]
        self.frees: list[Op] = []

    def grow(self, suits: Callable[[Sequence[Loop], Sequence[int]], bool]) -> None:
        """Takes in each op that next reads the latest result, while `suits(loops, written)`."""
        frees: list[Op] = []
        for op in islice(self.ops[0].later_ops(), _FARTHEST):
            if isinstance(op, memref.Dealloc):
                frees.append(op)
            elif self._meets(op):
                with current_builder().at(op.block, op):  # its sizes may be defined after the contraction
                    if not _is_epilogue(op) or not self._take(op, suits):
                        return
                self.frees = list(frees)

    def _meets(self, op: Op) -> bool:
        """Whether the chain could not be moved past the op."""
        for effect, value in ir.all_effects(op):
            tracks = [self.tracks[at] for at in self.written] if effect is Effect.READ else self.tracks
            if effect is not Effect.ALLOCATE and (value is None or any(may_alias(value, each.base) for each in tracks)):
                return True
        return False

    def _take(self, op: linalg.Structured, suits: Callable[[Sequence[Loop], Sequence[int]], bool]) -> bool:
        latest = self.written[-1]
        nest = StridedNest(op)
        bases = {at: offset_base(op.operands[at]) for at in nest.buffers}
        links = [
            at
            for at in bases
            if op.payload_uses(at) and (bases[at], nest.start[at]) == (self.tracks[latest].base, self.start[latest])
        ]
        joined = _joined(self.loops, latest, nest.parallel, links[0]) if links else None
        if joined is None:
            return False
        loops = joined
        tracks, columns, numbers = list(self.tracks), list(range(len(self.tracks))), {}
        start = self.start + nest.start

        def key(column: int) -> tuple[MixedIndex, ...]:
            return start[column], *(loop.strides[column] for loop in loops)

        for at, base in bases.items():
            column = len(self.tracks) + at
            same = (
                number
                for number in range(OUTPUT, len(tracks))
                if tracks[number].base is base and key(columns[number]) == key(column)
            )
            numbers[at] = next(same, len(tracks))
            if numbers[at] == len(tracks):
                tracks.append(Track(base, nest.buffers[at]))
                columns.append(column)
        written, loops = [*self.written, numbers[len(op.inputs)]], only(loops, *columns)
        pairs = ((tracks[at], other) for at in written for other in tracks if other is not tracks[at])
        if any(may_alias(one.base, other.base) for one, other in pairs) or not suits(loops, written):
            return False
        self.tracks, self.loops, self.start, self.written = tracks, loops, tuple(start[at] for at in columns), written
        self.ops.append(op)
        self._stages.append((op, numbers))
        return True

    @cached_property
    def stored(self) -> list[int]:
        """The tracks that are written, but for those of buffers that no other op uses."""
        fused = {*self.ops, self.prologue}

        def is_private(base: Value) -> bool:
            return isinstance(base.op, memref.Alloc) and all(
                op in fused or is_bookkeeping(op) for op in views_and_users(base)
            )

        return [at for at in dict.fromkeys(self.written) if not (self.prologue and is_private(self.tracks[at].base))]

    def finish(self, lanes: Lanes, total: Value, read: Callable[[int], Value]) -> list[Value]:
        """Runs the epilogues on one vector, and gives what to store. `read` loads a vector of a track."""
        held = {OUTPUT: total}
        for op, numbers in self._stages:
            known: dict[Value, Value] = {}
            for argument in (each for each in op.payload.arguments if each.uses):
                track = numbers.get(argument.index)
                known[argument] = op.operands[argument.index] if track is None else held.get(track) or read(track)
            values = lanes.run(list(op.payload)[:-1], known)
            held[numbers[len(op.inputs)]] = lanes.spread(values.get(op.yielded[0], op.yielded[0]))
        return [held[at] for at in self.stored]

    def erase(self) -> None:
        """Once the kernel stands before the last op."""
        last = self.ops[-1]
        unused = [self.tracks[at].base for at in dict.fromkeys(self.written) if at not in self.stored]
        for free in self.frees:
            free.move_before(last)
        for op in filter(None, [self.prologue, *self.ops]):
            op.erase()
        for base in unused:
            erase_buffer(base)


def _is_epilogue(op: Op) -> TypeGuard[linalg.Structured]:
    if not isinstance(op, linalg.Structured) or not is_regular(op):
        return False
    is_map = len(op.outputs) == 1 and len(kept_loops(op)) == op.num_loops
    is_slow = any(isinstance(each, linalg.Index) or dialect_of(each.name) == "math" for each in op.payload)
    return is_map and not is_slow and len(list(op.payload)) <= _LONGEST_PAYLOAD


def fill_before(op: linalg.Structured) -> linalg.Fill | None:
    """The fill of the output, if the op writes all of that, and nothing else uses it in between."""
    output, other = op.outputs[0], op.previous
    subscripts = zip(op.indexing_maps[len(op.inputs)].positions, linalg.operand_shape(output.type), strict=True)
    loops = [loop for loop, size in subscripts if size != 1]
    if None in loops or len(set(loops)) < len(loops):
        return None
    for _ in range(_FARTHEST):
        if isinstance(other, linalg.Fill) and other.outputs[0] is output:
            return other if other.inputs[0].type is ir.element_of(output.type) else None
        if other is None or any(value is None or may_alias(value, output) for _, value in ir.all_effects(other)):
            return None
        other = other.previous
    return None


def _joined(own: Sequence[Loop], at: int, theirs: Sequence[Loop], their_at: int) -> list[Loop] | None:
    """Loops with the positions of both nests, if each visits the same elements of one track."""
    pending = [
        sorted(own, key=lambda loop: -estimate(loop.strides[at])),
        sorted(theirs, key=lambda loop: -estimate(loop.strides[their_at])),
    ]
    joined: list[Loop] = []
    while all(pending):
        pair = [each.pop() for each in pending]
        sizes = [loop.size for loop in pair]
        if pair[0].strides[at] != pair[1].strides[their_at]:
            return None
        size = sizes[0]
        if isinstance(sizes[0], int) and isinstance(sizes[1], int):
            if max(sizes[0], sizes[1]) % (size := min(sizes[0], sizes[1])):
                return None
            for loop, rest in zip(pair, pending, strict=True):
                if loop.size != size:
                    rest.append(Loop(quotient(loop.size, size), tuple(stride * size for stride in loop.strides)))
        elif not ValueBounds().are_equal(*sizes):
            return None
        joined.insert(0, Loop(size, pair[0].strides + pair[1].strides))
    return None if any(pending) else joined

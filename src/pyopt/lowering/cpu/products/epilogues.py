"""Finds the ops on memrefs that can run on each tile of a contraction while it is in registers.

    linalg.fill ins(%zero) outs(%c)                 the prologue: the sums start from it
    linalg.generic ins(%a, %b) outs(%c)             the contraction
    linalg.generic ins(%c, %bias, %skip) outs(%d)   an epilogue, and there may be several

The ops need not agree on shapes. All are seen as loops over flat buffers, and the contraction's loops are split until
each lies within one loop of the epilogue, which then gives a stride for each of its other operands. Stated anew on
views with those loops, the ops can be tiled as siblings.

Why it is right. Each access is a *track*: a buffer, a start, and a stride for each parallel loop. A track that is
written may overlap no other, so no iteration sees what another writes, and the ops can be done one tile at a time.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import islice, starmap
from typing import TypeGuard

from pyopt import ir
from pyopt.analysis.alias import may_alias, offset_base
from pyopt.analysis.bounds import ValueBounds
from pyopt.dialects import linalg, memref
from pyopt.ir import Effect, MixedIndex, Op, Value
from pyopt.ir.graph.operators import current_builder
from pyopt.ir.registry import dialect_of
from pyopt.lowering.cpu.buffers import is_bookkeeping, views_and_users
from pyopt.lowering.cpu.nest import Loop, StridedNest, only, view_along
from pyopt.lowering.cpu.products.normal_form import LEFT, OUTPUT, RIGHT, Groups, insert_product
from pyopt.rewrite.emit import quotient
from pyopt.transforms.linalg.forms.generalize import generic_like
from pyopt.transforms.linalg.interface import erase_with_views
from pyopt.transforms.linalg.matching.contractions import Factor
from pyopt.transforms.linalg.matching.regular import estimate, is_regular, kept_loops

_LONGEST_PAYLOAD = 10
"""An epilogue is spelled out for each register of the tile."""
_FARTHEST = 48
"""How many ops may stand between those that are fused."""


class EpilogueChain:
    """A contraction and its epilogues. `loops` and `start` have a position for each track."""

    def __init__(self, op: linalg.Structured) -> None:
        nest = StridedNest(op)
        self.ops, self.start = [op], nest.start[: OUTPUT + 1]
        self.loops, self.depth = (only(loops, LEFT, RIGHT, OUTPUT) for loops in (nest.parallel, nest.reductions))
        self.views = list(op.operands)
        """For each track, a view of its buffer."""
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
            bases = map(offset_base, [self.views[at] for at in self.written] if effect is Effect.READ else self.views)
            if effect is not Effect.ALLOCATE and (value is None or any(may_alias(value, base) for base in bases)):
                return True
        return False

    def _take(self, op: linalg.Structured, suits: Callable[[Sequence[Loop], Sequence[int]], bool]) -> bool:
        latest, bases, nest = self.written[-1], list(map(offset_base, self.views)), StridedNest(op)
        own = {at: offset_base(op.operands[at]) for at in nest.accessed}
        links = [
            at for at in own if op.payload_uses(at) and (own[at], nest.start[at]) == (bases[latest], self.start[latest])
        ]
        joined = _joined(self.loops, latest, nest.parallel, links[0]) if links else None
        if joined is None:
            return False
        loops = joined
        views, columns, numbers = list(self.views), list(range(len(bases))), {}
        start = self.start + nest.start

        def key(column: int) -> tuple[MixedIndex, ...]:
            return start[column], *(loop.strides[column] for loop in loops)

        for at, base in own.items():
            column = len(self.views) + at
            same = (
                number
                for number in range(OUTPUT, len(bases))
                if bases[number] is base and key(columns[number]) == key(column)
            )
            numbers[at] = next(same, len(bases))
            if numbers[at] == len(bases):
                views.append(op.operands[at])
                bases.append(base)
                columns.append(column)
        written, loops = [*self.written, numbers[len(op.inputs)]], only(loops, *columns)
        pairs = ((bases[at], base) for at in written for other, base in enumerate(bases) if other != at)
        if any(starmap(may_alias, pairs)) or not suits(loops, written):
            return False
        self.views, self.loops, self.start, self.written = views, loops, tuple(start[at] for at in columns), written
        self.ops.append(op)
        self._stages.append((op, numbers))
        return True

    def temporaries(self) -> list[Value]:
        """The buffers that are written, and that no other op uses. If the sums start from a fill, none is needed."""
        fused = {*self.ops, self.prologue}

        def is_private(base: Value) -> bool:
            return isinstance(base.op, memref.Alloc) and all(
                op in fused or is_bookkeeping(op) for op in views_and_users(base)
            )

        written = dict.fromkeys(offset_base(self.views[at]) for at in self.written)
        return list(filter(is_private, written)) if self.prologue else []

    def restate(self, factors: Sequence[Factor], groups: Groups) -> list[linalg.Generic]:
        """Replaces the ops by ones with the loops of these groups, and one view for each track.

        The insertion point must be at the last op. The prologue stays as it is.
        """
        still = (0,) * (len(self.views) - 1 - OUTPUT)
        loops = [loop._replace(strides=loop.strides + still) if loop.reduces else loop for loop in groups.loops]
        views = [view_along(view, self.start[at], loops, at) for at, view in enumerate(self.views)]
        ops, count = [insert_product(factors, views[: OUTPUT + 1])], len(loops) - len(groups.depth)
        for op, tracks in self._stages:
            accesses = [views[tracks[at]] if at in tracks else (each, []) for at, each in enumerate(op.operands)]
            maps = [ir.AffineMap(count, 0, tuple(subscripts)) for _, subscripts in accesses]
            ops.append(generic_like(op, [view for view, _ in accesses], maps, ["parallel"] * count))
        for old, new in zip(self.ops, ops, strict=True):
            new.location = old.location
        for free in self.frees:
            free.move_before(self.ops[-1])
        for op in self.ops:
            erase_with_views(op)
        return ops


def _is_epilogue(op: Op) -> TypeGuard[linalg.Structured]:
    if not isinstance(op, linalg.Structured) or not is_regular(op):
        return False
    is_map = len(op.outputs) == 1 and len(kept_loops(op)) == op.num_loops
    is_slow = any(isinstance(each, linalg.Index) or dialect_of(each.name) == "math" for each in op.payload)
    uses_inputs = all(map(op.payload_uses, range(len(op.inputs))))
    return is_map and uses_inputs and not is_slow and len(list(op.payload)) <= _LONGEST_PAYLOAD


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

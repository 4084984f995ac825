"""Computes attention a few queries at a time, so that the matrix of scores never exists.

    %s = Q Kᵀ                        scf.parallel (%head, %i) step (1, 24) {
    %p = softmax(%s)                   %s = Q[%head, %i] Kᵀ[%head]        // 24 rows, on the stack
    %o = %p V                          %o[%head, %i] = softmax(%s) V[%head]

Nothing here knows of a softmax. It is the fusion by rows of `fusion`, over whatever lies between a packed product with
a large result and the next one. No float changes. A tile has whole rows, which `online_softmax` keeps short.
"""

from __future__ import annotations

from itertools import islice
from math import prod

from pyopt.analysis import DependenceAnalysis
from pyopt.dialects import linalg, memref
from pyopt.dialects.llvm.layout import element_bytes
from pyopt.ir import Op
from pyopt.lowering.cpu.fusion import Group, can_tile
from pyopt.lowering.cpu.options import Targeted
from pyopt.lowering.cpu.products.epilogues import fill_before
from pyopt.lowering.cpu.products.micro_kernel import LARGE_SCORES
from pyopt.lowering.cpu.products.packed import packed_factors
from pyopt.lowering.cpu.rows import rows_of
from pyopt.rewrite.constant_pool import ConstantPool
from pyopt.target import Target
from pyopt.transforms.linalg.matching.contractions import factors_of, infer_contraction_dims

_FARTHEST = 128
"""How many ops may lie between the two products."""
_TILE_BYTES = 192 << 10
"""Of scores."""
_FEWEST_ROWS_OF_A_HEAD, _FEWEST_ROWS = 12, 96
"""Each tile reads all the keys and values of its head; or with no batch, all the weights, which are larger."""
_LARGE_HIDDEN = 1 << 20
"""In elements. From there on, the hidden layer of a perceptron is treated as scores are."""


class LinalgTileAttention(Targeted, name="linalg-tile-attention"):
    """Run two packed products on memrefs, and the ops between them, in one loop over a few rows of one head."""

    def run(self, op: Op) -> None:
        target, pool = self.tune(op), ConstantPool(op)
        done: set[Op] = set()
        for first in op.walk(linalg.Structured):
            if first in done or not packed_factors(first, target):
                continue
            found = infer_contraction_dims(first)
            rows, columns = (prod(first.loop_ranges[loop] or 0 for loop in loops) for loops in (found.m, found.n))
            is_batched = any(first.loop_ranges[loop] != 1 for loop in found.batch)
            is_large = rows * columns >= (LARGE_SCORES if is_batched else _LARGE_HIDDEN)
            if not is_large or not (members := self._members(first, target)):
                continue
            group = Group.of([each for op in members if (each := rows_of(op, _depth(first)))])
            group.frees = [op for op in members[0].later_ops(members[-1]) if isinstance(op, memref.Dealloc)]
            fitting = _TILE_BYTES // (columns * element_bytes(first.outputs[0].type))
            step = group.rows_per_tile(max(fitting, _FEWEST_ROWS_OF_A_HEAD if is_batched else _FEWEST_ROWS))
            if step is not None:
                group.fuse(step, 16 * _TILE_BYTES, False, pool)
                done.update(members)
                self.statistics["tiled"] += 1

    def _members(self, first: linalg.Structured, target: Target) -> list[linalg.Structured] | None:
        """The ops of the tile, in order. Any other between them is moved before them, or there is no tile."""
        start, others = fill_before(first) or first, list[Op]()
        members: list[linalg.Structured] = []
        groups = [Group() for _ in range(_depth(first))]

        def admit(op: Op) -> bool:
            """The rows must agree at each depth: within the batch, and within a head."""
            if not isinstance(op, linalg.Structured) or not can_tile(op, self.assume_disjoint):
                return False
            for depth, group in enumerate(groups, 1):
                if (rows := rows_of(op, depth)) is None or (members and not group.admits(rows)):
                    return False
                group.add(rows)
            members.append(op)
            return True

        analysis = DependenceAnalysis(first)
        for op in [start, *islice(start.later_ops(), _FARTHEST)]:
            if isinstance(op, memref.Dealloc):
                continue
            if op not in (start, first) and not analysis.may_interfere([op], members):
                others.append(op)
                continue
            fill = fill_before(op) if isinstance(op, linalg.Structured) and op.outputs else None
            if fill in others and fill is not None:
                others.remove(fill)
            if (fill and fill not in members and not admit(fill)) or not admit(op):
                return None
            if op is not first and factors_of(members[-1]):
                break
        if members[-1] is first or not packed_factors(members[-1], target):
            return None
        for op in others:
            op.move_before(start)
        return members


def _depth(op: linalg.Structured) -> int:
    """The loops of the batch that run more than once, and that of the rows."""
    return 1 + sum(op.loop_ranges[loop] != 1 for loop in infer_contraction_dims(op).batch)

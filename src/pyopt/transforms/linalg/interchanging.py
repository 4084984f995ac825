"""Puts the loops of a structured op in another order."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pyopt import ir
from pyopt.dialects import linalg
from pyopt.ir import Op
from pyopt.manager import option
from pyopt.rewrite.emit import emit
from pyopt.rewrite.emit.emitter import emitter_for
from pyopt.transforms.linalg.common.arguments import as_structured, whole_permutation
from pyopt.transforms.linalg.common.legality import check_order
from pyopt.transforms.linalg.common.selection import Step, check_permutation
from pyopt.transforms.linalg.forms.generalize import generic_like, replace_indices
from pyopt.transforms.linalg.models.linalg import check_payload


class LinalgInterchange(Step, name="linalg-interchange"):
    """Reorder the loops of structured ops, which become `linalg.generic`."""

    order: tuple[int, ...] = option(default=(), help="The new order of the first loops, outermost first.")

    def run(self, op: Op) -> None:
        check_permutation("order", self.order)
        super().run(op)

    def _transform(self, op: linalg.Structured) -> Interchanged:
        return interchange(op, self.order, assume_disjoint=self.assume_disjoint)


class Interchanged(NamedTuple):
    op: linalg.Structured


def interchange(op: Op, order: Sequence[int], *, assume_disjoint: bool = False) -> Interchanged:
    """Replace the op by a `linalg.generic` whose loop `i` is the old loop `order[i]`."""
    op = as_structured(op)
    order = whole_permutation(op, op.num_loops, order)
    if order == sorted(order):
        return Interchanged(op)
    check_payload(op)
    check_order(op, order, assume_disjoint=assume_disjoint)
    old_loops = ir.AffineMap.projection(op.num_loops, map(order.index, range(op.num_loops)))
    maps, iterators = [map.compose(old_loops) for map in op.indexing_maps], [op.iterator_types[at] for at in order]
    with emitter_for(op) as emitter:
        generic = generic_like(op, op.operands, maps, iterators)
        replace_indices(generic, lambda loop: emit(linalg.Index(order.index(loop))))
        emitter.replace(op, generic)
    return Interchanged(generic)

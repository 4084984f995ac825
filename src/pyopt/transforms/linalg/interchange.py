"""Puts the loops of a structured op in another order."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from pyopt import ir
from pyopt.dialects import linalg
from pyopt.ir import Op
from pyopt.manager import option
from pyopt.rewrite.emit.emitter import Emitter
from pyopt.transforms.linalg.selection import Selection, Step, check_permutation


class LinalgInterchange(Step, name="linalg-interchange"):
    """Reorder the loops of structured ops on memrefs, which become `linalg.generic`."""

    order: tuple[int, ...] = option(default=(), help="The new order of the first loops, outermost first.")

    def run(self, op: Op) -> None:
        interchange_loops(self._select(op), self.order)


def interchange_loops(selection: Selection, order: Sequence[int]) -> None:
    check_permutation("order", order)
    selection.rewrite(partial(_interchange, order), partial(_nesting, order))


def _nesting(leading: Sequence[int], op: linalg.Structured) -> list[int]:
    """All the loops in their new order, or none if the op has too few."""
    return [*leading, *range(len(leading), op.num_loops)] if len(leading) <= op.num_loops else []


def _interchange(leading: Sequence[int], op: linalg.Structured, emitter: Emitter) -> bool:
    order = _nesting(leading, op)
    if order == sorted(order):
        return False
    for index in list(op.walk(linalg.Index)):
        emitter.at(index.block, index).replace(index, linalg.Index(order.index(index.dim)))
    old_loops = ir.AffineMap.projection(op.num_loops, map(order.index, range(op.num_loops)))
    maps, iterators = [map.compose(old_loops) for map in op.indexing_maps], [op.iterator_types[at] for at in order]
    emitter.insert(linalg.Generic(op.inputs, op.outputs, maps, iterators, ir.Region().take_blocks(op.body)))
    return True

"""Turns the named structured ops into `linalg.generic`, whose maps and loops can then be changed."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from pyopt.dialects import linalg
from pyopt.dialects.linalg.loop_nest import IteratorType
from pyopt.ir import AffineMap, Op, Region, Value
from pyopt.ir.graph.operators import current_builder
from pyopt.manager import Pass
from pyopt.rewrite import Rewriter
from pyopt.rewrite.emit import insert, within


class LinalgGeneralizeNamedOps(Pass, name="linalg-generalize-named-ops"):
    """Turn every structured op into `linalg.generic`."""

    def run(self, op: Op) -> None:
        for each in op.walk(linalg.Structured):
            if each is not op:
                generalize(each)


def generalize(op: linalg.Structured) -> linalg.Generic:
    """Replace the op by a generic one with the same loops and payload, and return that."""
    if isinstance(op, linalg.Generic):
        return op
    with Rewriter(op.block, op, op.location) as rewriter:
        generic = generic_like(op, op.operands, op.indexing_maps, op.iterator_types)
        rewriter.replace(op, generic)
    return generic


def generic_like(
    op: linalg.Structured, operands: Sequence[Value], maps: Sequence[AffineMap], iterators: Sequence[IteratorType]
) -> linalg.Generic:
    """Insert a generic op that takes over the payload of `op`, which must then be erased."""
    inputs, outputs = operands[: len(op.inputs)], operands[len(op.inputs) :]
    return current_builder().insert(linalg.Generic(inputs, outputs, maps, iterators, Region().take_blocks(op.body)))


def replace_indices(op: linalg.Structured, position: Callable[[int], Value]) -> None:
    """Replace each `linalg.index` by what `position` emits in its place for its loop."""
    for index in [each for each in op.payload if isinstance(each, linalg.Index)]:
        with current_builder().at(index.block, index):
            index.replace_with([position(index.dim)])


def replace_results(op: Op, outputs: Sequence[Value], successor: Op) -> None:
    """Erase an op, given the new value of each output. `ir.follow` leads to `successor`, which does its work."""
    for result, value in zip(op.results, outputs, strict=False):
        result.replace_uses(value)
    op.erase(successor)


def copy_by(maps: Sequence[AffineMap], source: Value, target: Value) -> linalg.Generic:
    """Insert a generic op that moves each element from where the first map points to where the second does."""
    copy = insert(linalg.Generic([source], [target], maps, ["parallel"] * maps[0].num_dims))
    within(copy.payload, linalg.Yield([copy.payload.arguments[0]]))
    return copy

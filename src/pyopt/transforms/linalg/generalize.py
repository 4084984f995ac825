"""Turns the named structured ops into `linalg.generic`."""

from __future__ import annotations

from pyopt.dialects import linalg
from pyopt.ir import Builder, Op, Region
from pyopt.manager import Pass


class LinalgGeneralizeNamedOps(Pass, name="linalg-generalize-named-ops"):
    """Turn every structured op into `linalg.generic`."""

    def run(self, op: Op) -> None:
        generalize_named_ops(op)


def generalize(op: linalg.Structured) -> linalg.Generic:
    """Replace the op by a generic one with the same loops and payload, and return that."""
    if isinstance(op, linalg.Generic):
        return op
    maps, iterators = op.indexing_maps, op.iterator_types
    generic = linalg.Generic(op.inputs, op.outputs, maps, iterators, Region().take_blocks(op.body))
    op.replace_with(Builder.before(op).insert(generic).results)
    return generic


def generalize_named_ops(root: Op) -> None:
    for op in root.walk(linalg.Structured):
        if op is not root:
            generalize(op)

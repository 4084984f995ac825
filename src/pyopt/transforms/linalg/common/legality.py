"""The checks that a transform keeps what an op computes. Each raises a `TransformError`."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.dialects import linalg
from pyopt.ir import Op
from pyopt.transforms.base import TransformError
from pyopt.transforms.linalg.common.arguments import as_structured
from pyopt.transforms.linalg.interface import TILING
from pyopt.transforms.linalg.matching.regular import is_plain


def check_order(op: Op, nesting: Sequence[int] = (), *, assume_disjoint: bool) -> None:
    """Check that the op's loops may be nested so, outermost first. A loop that is split is listed twice.

    Parallel loops may go anywhere, unless an output overlaps another operand. Reduction loops keep their order, unless
    the terms may be combined in any.
    """
    tiling = TILING.get(type(op))
    assert tiling is not None
    if not assume_disjoint and tiling.may_overlap(op):
        raise TransformError(op, "whose operands may overlap; if they cannot, say 'assume-disjoint'", is_hazard=True)
    kinds, ranges = tiling.iterator_types(op), tiling.static_loop_ranges(op)
    reductions = [loop for loop in nesting if kinds[loop] == "reduction" and ranges[loop] != 1]
    if reductions != sorted(reductions) and not tiling.may_reassociate(op):
        reason = "whose result depends on the order of its reduction loops, which these options would change"
        raise TransformError(op, reason, is_hazard=True)


def as_plain(op: Op) -> linalg.Structured:
    """The op, if its payload may also run on elements that the program never gave it."""
    op = as_structured(op)
    if not is_plain(op):
        raise TransformError(op, "which must step linearly through numbers, with a payload of plain arithmetic")
    return op

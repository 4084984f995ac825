"""Whether a structured op's iterations may be reordered: not if an output overlaps another operand or itself."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from pyopt import ir
from pyopt.analysis import may_alias
from pyopt.dialects import linalg
from pyopt.ir import Op, Value
from pyopt.rewrite import Pattern, Patterns
from pyopt.rewrite.emit.emitter import Emitter, lower
from pyopt.transforms.linalg.interface import erase_with_views
from pyopt.transforms.linalg.matching.regular import is_regular, kept_loops


def doubtful_pairs(op: linalg.Structured, disjoint_arguments: bool = False) -> Iterator[tuple[Value, Value]]:
    maps, elementwise = op.indexing_maps, len(kept_loops(op)) == op.num_loops
    for at, output in enumerate(op.outputs, len(op.inputs)):
        for other, operand in enumerate(op.operands[:at]):
            in_place = elementwise and operand is output and maps[other] is maps[at]
            if in_place or not isinstance(operand.type, ir.MemRefType):
                continue
            if may_alias(operand, output, at_once=True, disjoint_arguments=disjoint_arguments):
                yield operand, output


def is_free(op: Op, assume_disjoint: bool) -> bool:
    """Whether it is a regular structured op whose parallel loops may run in any order."""
    return isinstance(op, linalg.Structured) and is_regular(op) and (assume_disjoint or not any(doubtful_pairs(op)))


def rewrite_free_ops(root: Op, rewrite: Callable[[linalg.Structured, Emitter], bool], assume_disjoint: bool) -> None:
    """`rewrite` builds the loops that stand for an op, or returns False. What it builds in vain is erased."""

    def attempt(op: linalg.Structured, emitter: Emitter) -> bool:
        if is_rewritten := is_free(op, assume_disjoint) and rewrite(op, emitter):
            erase_with_views(op)
        return is_rewritten

    old = set(root.walk())
    lower(root, Patterns([Pattern("rewrite", (linalg.Structured,), attempt)]))
    for op in reversed(list(root.walk())):
        if op not in old and op.results and not op.regions and ir.is_dead(op):
            op.erase()

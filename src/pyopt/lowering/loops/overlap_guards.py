"""Tests at run time whether the operands of a structured op overlap, and runs plain loops if they do."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache, partial

from pyopt import ir
from pyopt.analysis.self_overlap import is_one_to_one
from pyopt.dialects import linalg, memref
from pyopt.dialects.llvm.layout import element_bytes
from pyopt.ir import MixedIndex, Op, Value
from pyopt.lowering.loops.linalg_to_loops import convert_linalg_to_loops
from pyopt.manager import Pass
from pyopt.rewrite import Pattern, Patterns
from pyopt.rewrite.emit import Emitter, all_of, compare, emit, if_else, lower, minimum, product
from pyopt.rewrite.emit.emitter import emitter_for
from pyopt.rewrite.emit.layout import Layout
from pyopt.transforms.linalg.common.overlap import doubtful_pairs
from pyopt.transforms.linalg.matching.regular import is_regular, iterations

_WORTH_A_TEST = 256
"""In iterations."""


class LinalgGuardOverlaps(Pass, name="linalg-guard-overlaps"):
    """Where the operands of a structured op may overlap, test that at run time, and use plain loops if they do."""

    def run(self, op: Op) -> None:
        guard_overlaps(op)


def guard_overlaps(root: Op, ops: Iterable[Op] | None = None, *, disjoint_arguments: bool = False) -> None:
    """Afterwards none of `ops`, by default the regular ones, runs on overlapping operands: plain loops do that."""
    guard = Pattern("guard", (linalg.Structured,), partial(_guard, disjoint_arguments))
    if ops is None:
        ops = [op for op in root.walk(linalg.Structured) if is_regular(op)]
    lower(root, Patterns([guard]), ops)


def guard_overlap(op: linalg.Structured) -> bool:
    """Put the op in a branch that is taken if its operands lie apart. Returns False if that cannot be tested."""
    if not _can_be_tested(op):
        return False
    with emitter_for(op):
        _branch_on_overlap(op, doubtful_pairs(op), [output for output in op.outputs if not is_one_to_one(output)])
    return True


def _can_be_tested(op: linalg.Structured) -> bool:
    has_strides = all(type.strided for type in op.operand_types if isinstance(type, ir.MemRefType))
    return has_strides and False not in map(is_one_to_one, op.outputs)


def _guard(disjoint_arguments: bool, op: linalg.Structured, emitter: Emitter) -> bool:
    if op.results:
        return False
    pairs = dict.fromkeys(doubtful_pairs(op, disjoint_arguments))
    unproved = [output for output in op.outputs if not is_one_to_one(output, trust_arguments=disjoint_arguments)]
    if not pairs and not unproved:
        return False
    if iterations(op) < _WORTH_A_TEST or not _can_be_tested(op):
        convert_linalg_to_loops(op.block.region.op, "scf", [op])
    else:
        _branch_on_overlap(op, pairs, unproved)
    return True


def _branch_on_overlap(op: Op, pairs: Iterable[tuple[Value, Value]], unproved: Iterable[Value]) -> None:
    tests = [*_lie_apart(pairs), *(Layout.of(output).is_one_to_one() for output in unproved)]
    apart, overlapping = if_else(all_of(tests))
    overlapping.insert(op.clone())
    convert_linalg_to_loops(overlapping.block.region.op, "scf")
    op.move_to(apart.block, apart.anchor)


def _lie_apart(pairs: Iterable[tuple[Value, Value]]) -> list[Value]:
    """For each pair of memrefs, whether one ends before the other begins."""
    span = cache(address_range)
    return [compare("ule", span(a)[1], span(b)[0]) | compare("ule", span(b)[1], span(a)[0]) for a, b in pairs]


def address_range(view: Value) -> list[MixedIndex]:
    """The address of the first byte, and that after the last; 0 if there is none. With no strides, it is one byte."""
    base, size = emit(memref.ExtractAlignedPointerAsIndex(view)), element_bytes(view.type)
    if not isinstance(view.type, ir.MemRefType) or view.type.strided is None:
        return [base, base + 1]
    layout = Layout.of(view)
    span, occupied = layout.span(), minimum(product(layout.sizes), 1)
    return [(base + position * size) * occupied for position in span]

"""Tests at run time whether the operands of a structured op overlap, and runs plain loops if they do."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache, partial

from pyopt import ir
from pyopt.analysis.self_overlap import is_one_to_one
from pyopt.dialects import arith, linalg, memref
from pyopt.dialects.llvm.layout import element_bytes
from pyopt.ir import MixedIndex, Op, Value
from pyopt.lowering.loops.linalg_to_loops import convert_linalg_to_loops
from pyopt.manager import Pass
from pyopt.rewrite import Pattern, Patterns
from pyopt.rewrite.emit.counting import minimum, product
from pyopt.rewrite.emit.emitter import Emitter, lower
from pyopt.rewrite.emit.layout import Layout
from pyopt.rewrite.emit.nests import enter_branches
from pyopt.transforms.linalg.overlap import doubtful_pairs
from pyopt.transforms.linalg.regular import is_regular, iterations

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


def _guard(disjoint_arguments: bool, op: linalg.Structured, emitter: Emitter) -> bool:
    if op.results:
        return False
    pairs = dict.fromkeys(doubtful_pairs(op, disjoint_arguments))
    unproved = [output for output in op.outputs if not is_one_to_one(output, trust_arguments=disjoint_arguments)]
    if not pairs and not unproved:
        return False
    has_strides = all(type.strided for type in op.operand_types if isinstance(type, ir.MemRefType))
    if iterations(op) < _WORTH_A_TEST or not has_strides or False in map(is_one_to_one, unproved):
        convert_linalg_to_loops(op.block.region.op, "scf", [op])
        return True
    tests = [*_lie_apart(emitter, pairs), *(Layout.of(output).is_one_to_one() for output in unproved)]
    apart, overlapping = enter_branches(emitter, emitter.all_of(tests))
    overlapping.insert(op.clone())
    convert_linalg_to_loops(overlapping.block.region.op, "scf")
    apart.move(op)
    return True


def _lie_apart(emitter: Emitter, pairs: Iterable[tuple[Value, Value]]) -> list[Value]:
    """For each pair of memrefs, whether one ends before the other begins."""
    span = cache(partial(address_range, emitter))

    def precedes(a: Value, b: Value) -> Value:
        return emitter.compare("ule", span(a)[1], span(b)[0])

    return [emitter.emit(arith.OrI(precedes(a, b), precedes(b, a))) for a, b in pairs]


def address_range(emitter: Emitter, view: Value) -> list[MixedIndex]:
    """That of the first byte, and that after the last; 0 if it is empty. With no strides, only its start is known."""
    base, size = emitter.emit(memref.ExtractAlignedPointerAsIndex(view)), element_bytes(view.type)
    if not isinstance(view.type, ir.MemRefType) or view.type.strided is None:
        return [base, emitter.add(base, 1)]
    with emitter:
        layout = Layout.of(view)
        span = layout.span()
    occupied = minimum(emitter, product(emitter, layout.sizes), 1)
    return [emitter.multiply(emitter.add(base, emitter.multiply(at, size)), occupied) for at in span]

"""Simplifies integer arithmetic by what the bounds of its operands show."""

from __future__ import annotations

from typing import Any

from pyopt import ir
from pyopt.analysis import ValueBounds
from pyopt.dialects import affine, arith, memref, scf, tensor
from pyopt.ir import LinearForm, Op
from pyopt.ir.constraints import IntegerOrIndex
from pyopt.ir.traits import ConstantLike
from pyopt.manager import Pass
from pyopt.rewrite import Patterns, Rewriter, apply_greedily
from pyopt.rewrite.emit import constant

LOOP_PATTERNS, _RANGE_PATTERNS = Patterns(), Patterns()
_DIFFERENCES = {"lt": (-1, 1), "le": (-1, 0), "gt": (1, 1), "ge": (1, 0)}
"""A comparison of `a` with `b` holds if `(a - b) * sign - gap` is not negative."""


class IntRangeOptimizations(Pass, name="int-range-optimizations"):
    """Replace the integers that can have only one value, and the comparisons and remainders that bounds decide."""

    def run(self, op: Op) -> None:
        apply_greedily(op, _RANGE_PATTERNS)


class SCFForLoopCanonicalization(Pass, name="scf-for-loop-canonicalization"):
    """Drop from `affine.min` and `max` the results that the bounds of loops rule out, and resolve carried sizes."""

    def run(self, op: Op) -> None:
        apply_greedily(op, LOOP_PATTERNS)


@_RANGE_PATTERNS.on(Op)
def _only_value(op: Op, rewriter: Rewriter) -> bool:
    if ConstantLike not in op.traits:
        for result in op.results:
            if result.uses and IntegerOrIndex.accepts(result.type) and result.type is not ir.I1:
                low, high = ValueBounds().interval(result)
                if low == high:
                    rewriter.replace_uses(result, constant(low, result.type))
                    return True
    return rewriter.fail("no result has one value")


def _decide(predicate: str, a: ir.Value, b: ir.Value) -> bool | None:
    holds, difference = ValueBounds().is_non_negative, LinearForm.of(a) - LinearForm.of(b)
    if predicate in ("eq", "ne"):
        return predicate == "ne" if holds(difference - 1) or holds(-difference - 1) else None
    if predicate[0] == "u" and not (holds(a) and holds(b)):
        return None
    sign, gap = _DIFFERENCES[predicate[1:]]
    slack = difference * sign - gap
    return True if holds(slack) else False if holds(-slack - 1) else None


@_RANGE_PATTERNS.on(arith.CmpI)
def _decided_comparison(op: arith.CmpI, rewriter: Rewriter) -> bool:
    if op.result.type is not ir.I1 or op.lhs.type is ir.I1 or (outcome := _decide(op.predicate, *op.operands)) is None:
        return rewriter.fail("the bounds do not decide it")
    return rewriter.replace(op, constant(outcome, ir.I1))


@_RANGE_PATTERNS.on(arith.RemSI, arith.RemUI)
def _needless_remainder(op: arith.IntegerBinary, rewriter: Rewriter) -> bool:
    if not IntegerOrIndex.accepts(op.lhs.type) or not _decide("ult", op.lhs, op.rhs):
        return rewriter.fail("the dividend may reach the divisor")
    return rewriter.replace(op, op.lhs)


@LOOP_PATTERNS.on(affine.Min, affine.Max)
def _decided_extremum(op: Any, rewriter: Rewriter) -> bool:
    sign, holds = 1 if isinstance(op, affine.Min) else -1, ValueBounds(index_wraps=False).is_non_negative
    forms = dict(enumerate(op.applied.forms))
    for at, form in list(forms.items()):
        if any(holds((form - other) * sign) for rival, other in forms.items() if rival != at):
            del forms[at]
    if len(forms) == len(op.map.results):
        return rewriter.fail("each result may be the one")
    with rewriter.modifying(op):
        op.map = op.map.replace(results=tuple(op.map.results[at] for at in forms))
    return True


@LOOP_PATTERNS.on(tensor.Dim, memref.Dim)
def _dim_of_carried(op: tensor.Dim | memref.Dim, rewriter: Rewriter) -> bool:
    source, size = op.source, op.queried
    loop = source.op or source.block.parent_op
    if isinstance(loop, scf.For) and size:
        init = loop.inits[source.index if source.op else source.index - 1]
        if ValueBounds().are_equal(size, ir.DimSize(init, size.dim)):
            return rewriter.set_operand(op, 0, init)
    return rewriter.fail("its source is no loop-carried value that keeps its size")

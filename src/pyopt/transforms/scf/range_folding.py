"""Folds arithmetic on an induction variable into the bounds of its loop.

scf.for %i = 0 to 8 step 1 {          scf.for %j = 0 to 32 step 4 {
  %j = arith.muli %i, 4         =>
"""

from __future__ import annotations

from pyopt import ir
from pyopt.analysis import ValueBounds
from pyopt.dialects import arith, scf
from pyopt.ir import Builder, Op
from pyopt.manager import Pass
from pyopt.transforms import emit_folded


class SCFForLoopRangeFolding(Pass, name="scf-for-loop-range-folding"):
    """Fold the only use of an induction variable into its loop: a sum, or a product with a positive number."""

    def run(self, op: Op) -> None:
        for loop in op.walk(scf.For):
            while _fold(loop):
                self.statistics["folded"] += 1


def _fold(loop: scf.For) -> bool:
    variable = loop.induction_variable
    if loop.unsigned or len(variable.uses) != 1:
        return False
    ((user, at),) = variable.uses
    if not isinstance(user, arith.AddI | arith.MulI):
        return False
    other, is_product = user.operands[1 - at], isinstance(user, arith.MulI)
    if loop.contains(other.block.region.op) or not _keeps_order(loop, other, is_product):
        return False
    builder = Builder.before(loop)
    loop.lower, loop.upper = (emit_folded(builder, type(user)(bound, other)) for bound in (loop.lower, loop.upper))
    if is_product:
        loop.step = emit_folded(builder, arith.MulI(loop.step, other))
    user.replace_with([variable])
    return True


def _keeps_order(loop: scf.For, other: ir.Value, is_product: bool) -> bool:
    """The old arithmetic may wrap around, but the new bounds, and the last step past them, must not."""
    type = other.type
    assert isinstance(type, ir.IntegerType | ir.IndexType)
    lower, upper, step, operand = map(ValueBounds().interval, (loop.lower, loop.upper, loop.step, other))
    ends = [*lower, *upper, upper.high + step.high, step.high]
    results = [end * each if is_product else end + each for end in ends for each in operand]
    return (operand.low > 0 or not is_product) and all(abs(each) < 1 << type.width - 1 for each in results)

"""Fuses a multiplication and an addition, which rounds once where they rounded twice."""

from __future__ import annotations

from pyopt.dialects import arith, math
from pyopt.ir import Op
from pyopt.manager import Pass
from pyopt.rewrite import Rules, apply_greedily, match, variables

addf, mulf, fma = map(match, [arith.AddF, arith.MulF, math.Fma])
a, b, c, inner, outer = variables("a b c inner outer")

FMA_RULES = Rules(
    uplift_to_fma=addf(mulf(a, b, inner), c, outer).where(lambda inner, outer: "contract" in inner & outer)
    >> fma(a, b, c, lambda inner, outer: inner & outer)
)


class MathUpliftToFMA(Pass, name="math-uplift-to-fma"):
    """Turn `a * b + c` into `math.fma`, where both ops have the fast-math flag `contract`."""

    def run(self, op: Op) -> None:
        self.statistics.update(apply_greedily(op, FMA_RULES).applied)

"""Loop-invariant code motion that also moves loads and stores."""

from __future__ import annotations

from functools import partial
from itertools import product

from pyopt.analysis import DependenceAnalysis, ValueBounds
from pyopt.dialects import affine
from pyopt.ir import Op
from pyopt.transforms.base import Reordering
from pyopt.transforms.licm import hoist_from

_Access = affine.Load | affine.Store | affine.VectorLoad | affine.VectorStore


class AffineLoopInvariantCodeMotion(Reordering, name="affine-loop-invariant-code-motion"):
    """Move invariant ops out of affine loops. A load or a store leaves only a loop that surely runs."""

    def run(self, op: Op) -> None:
        for loop in op.walk(affine.For, post_order=True):
            self.statistics["moves"] += hoist_from(loop, partial(self._is_independent, loop), _surely_runs(loop))

    def _is_independent(self, loop: Op, op: Op) -> bool:
        """Whether one run of the op does as much as all: nothing reads what it writes, or writes what it touches."""
        if not isinstance(op, _Access | affine.If | affine.For):
            return False
        if any(operand.block.parent_op is loop for each in op.walk() for operand in each.operands):
            return False
        analysis = DependenceAnalysis(loop, disjoint_arguments=self.assume_disjoint)
        own = analysis.accesses(op)
        if not all(isinstance(access.op, _Access) for access in own):
            return False
        pairs = [(a, b) for a, b in product(own, analysis.accesses()) if not (b in own and a.writes and b.writes)]
        found = (each for a, b in pairs for pair in ((a, b), (b, a)) for each in analysis.dependences(*pair))
        return not any(each.is_within(loop) for each in found)


def _surely_runs(loop: affine.For) -> bool:
    is_non_negative = ValueBounds(index_wraps=False).is_non_negative
    return loop.step > 0 and all(is_non_negative(b - a - 1) for a, b in product(loop.lower.forms, loop.upper.forms))

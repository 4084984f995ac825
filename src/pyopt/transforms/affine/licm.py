"""Loop-invariant code motion that also moves loads and stores."""

from __future__ import annotations

from functools import partial

from pyopt.analysis import DependenceAnalysis
from pyopt.dialects import affine
from pyopt.ir import Op
from pyopt.transforms.licm import hoist_from
from pyopt.transforms.linalg.common.selection import Reordering


class AffineLoopInvariantCodeMotion(Reordering, name="affine-loop-invariant-code-motion"):
    """Move invariant ops out of affine loops. A load or a store leaves only a loop that surely runs."""

    def run(self, op: Op) -> None:
        for loop in op.walk(affine.For, post_order=True):
            self.statistics["moves"] += hoist_from(loop, partial(self._is_independent, loop))

    def _is_independent(self, loop: Op, op: Op) -> bool:
        """Whether the op touches an element that nothing else in one run of the loop conflicts with."""
        if not isinstance(op, affine.Load | affine.Store | affine.VectorLoad | affine.VectorStore):
            return False
        analysis = DependenceAnalysis(loop, disjoint_arguments=self.assume_disjoint)
        (own,) = analysis.accesses(op)
        pairs = (pair for other in analysis.accesses() if other.op is not op for pair in ((own, other), (other, own)))
        return not any(each.is_within(loop) for pair in pairs for each in analysis.dependences(*pair))

"""Turns sequential loops whose iterations are provably independent into parallel ones."""

from __future__ import annotations

from typing import Any

from pyopt import ir
from pyopt.analysis import DependenceAnalysis, ValueBounds
from pyopt.analysis.alias import view_base
from pyopt.dialects import affine, gpu, memref, scf
from pyopt.ir import Op
from pyopt.lowering.gpu.host import is_on_device
from pyopt.lowering.gpu.options import Trusting
from pyopt.rewrite import Rewriter

_PARALLEL_FORMS: dict[type[Op], tuple[Any, Any]] = {
    affine.For: (affine.Parallel, affine.Yield),
    scf.For: (scf.Parallel, scf.Reduce.build),
}
"""The parallel loop for each sequential one, and its terminator."""


class AffineParallelize(Trusting, name="affine-parallelize"):
    """Turn each affine.for and scf.for whose iterations are provably independent into a parallel loop."""

    def run(self, op: Op) -> None:
        dependences = DependenceAnalysis(op, disjoint_arguments=self.assume_disjoint)
        loops: list[Any] = [loop for loop in op.walk(ir.CountedLoop) if _has_parallel_form(loop)]
        for loop in [loop for loop in loops if _suits_kernel(loop, dependences) and dependences.is_parallel(loop)]:
            parallel, terminator = _PARALLEL_FORMS[type(loop)]
            rewriter = Rewriter(loop.block, loop, loop.location)
            new = rewriter.insert(parallel.build([loop.lower], [loop.upper], [loop.step]))
            inside = rewriter.at(new.body_block)
            inside.inline_body(loop.body_block, inside.block.arguments)
            inside.insert(terminator())
            rewriter.replace(loop, new)


def _has_parallel_form(loop: ir.CountedLoop) -> bool:
    if type(loop) not in _PARALLEL_FORMS or loop.results or is_on_device(loop):
        return False
    (induction,) = loop.inductions()
    step = ValueBounds().constant(induction.step) or 0
    return induction.variable.type is ir.INDEX and not induction.unsigned and step > 0


def _suits_kernel(loop: Op, dependences: DependenceAnalysis) -> bool:
    """Whether a kernel could hold the body, and no op in it writes a whole buffer, which is a kernel of its own."""
    if any(isinstance(op, gpu.Launch) or (isinstance(op, memref.AllocLike) and op.operands) for op in loop.walk()):
        return False
    for access in dependences.accesses(loop):
        if access.writes and access.subscripts is None:
            maker = access.buffer and view_base(access.buffer).op
            if not (isinstance(maker, memref.AllocLike) and loop.contains(maker)):
                return False
    return True

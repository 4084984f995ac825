"""Turns sequential loops whose iterations are provably independent into parallel ones."""

from __future__ import annotations

from typing import Any

from pyopt import ir
from pyopt.analysis import DependenceAnalysis, ValueBounds
from pyopt.analysis.alias import view_base
from pyopt.dialects import affine, gpu, memref, scf
from pyopt.ir import Op
from pyopt.ir.traits import ParallelLoop
from pyopt.lowering.gpu.host import is_on_device
from pyopt.lowering.gpu.options import Trusting
from pyopt.manager import option
from pyopt.rewrite import Rewriter
from pyopt.rewrite.emit.combining import affine_kind_of, kind_of

_PARALLEL_FORMS: dict[type[Op], tuple[Any, Any]] = {
    affine.For: (affine.Parallel, affine.Yield),
    scf.For: (scf.Parallel, scf.Reduce.build),
}
"""The parallel loop for each sequential one, and its terminator."""


class AffineParallelize(Trusting, name="affine-parallelize"):
    """Make parallel each affine.for and scf.for that is provably independent, if a kernel could hold its body."""

    max_nested: int | None = option(default=None, help="The most parallel loops that may hold one another.")
    parallel_reductions: bool = option(default=False, help="Take affine loops whose carried values are reductions too.")

    def run(self, op: Op) -> None:
        dependences = DependenceAnalysis(op, disjoint_arguments=self.assume_disjoint)
        loops = [loop for loop in op.walk(ir.CountedLoop) if _has_parallel_form(loop)]
        loops = [loop for loop in loops if not loop.results or (self.parallel_reductions and _reductions(loop))]
        for loop in [loop for loop in loops if _suits_kernel(loop, dependences) and dependences.is_parallel(loop)]:
            depth = sum(ParallelLoop in holder.traits for holder in loop.ancestors())
            if self.max_nested is None or depth < self.max_nested:
                _parallelize(loop)


def _reductions(loop: ir.CountedLoop) -> list[Op]:
    """The op that updates each carried value of an affine loop, if all are reductions; otherwise none."""
    updates = [new.op for new in loop.yielded if new.op and new.op.parent is loop.body_block and len(new.uses) == 1]
    pairs = zip(loop.iter_args, updates, strict=False)
    are_reductions = all(kind_of(op) and [user for user, _ in old.uses] == [op] for old, op in pairs)
    return updates if isinstance(loop, affine.For) and len(updates) == len(loop.results) and are_reductions else []


def _parallelize(loop: Any) -> None:
    (parallel, terminator), updates = _PARALLEL_FORMS[type(loop)], _reductions(loop)
    more = (list(map(affine_kind_of, updates)), loop.result_types) if updates else ()
    rewriter = Rewriter(loop.block, loop, loop.location)
    new = rewriter.insert(parallel.build([loop.lower], [loop.upper], [loop.step], *more))
    totals = [
        rewriter.emit(type(op)(init, total)) for op, init, total in zip(updates, loop.inits, new.results, strict=True)
    ]
    for op, old in zip(updates, loop.iter_args, strict=True):
        op.replace_with([next(term for term in op.operands if term is not old)])
    inside = rewriter.at(new.body_block)
    inside.insert(terminator(inside.inline_body(loop.body_block, [*inside.block.arguments, *loop.inits])))
    rewriter.replace(loop, totals)


def _has_parallel_form(loop: ir.CountedLoop) -> bool:
    if type(loop) not in _PARALLEL_FORMS or is_on_device(loop):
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

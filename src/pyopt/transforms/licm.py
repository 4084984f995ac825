"""Loop-invariant code motion."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects import arith, linalg, memref, scf, tensor
from pyopt.ir import Op, RegionBranch
from pyopt.ir.traits import ExclusiveRegions, Loop, ParallelLoop, Pure, Terminator
from pyopt.rewrite import constant_of, scalar_of

_DIVISIONS = (arith.DivSI, arith.DivUI, arith.CeilDivSI, arith.CeilDivUI, arith.FloorDivSI, arith.RemSI, arith.RemUI)


def hoist_loop_invariants(root: Op) -> int:
    """Move each op that is the same in every iteration to before its loop, inner loops first. Returns the moves."""
    moves = 0
    for loop in root.walk(post_order=True):
        if loop is not root and Loop in loop.traits and (isinstance(loop, RegionBranch) or ParallelLoop in loop.traits):
            for op in [op for region in loop.regions for block in region for op in block]:
                if Terminator not in op.traits and all(_may_leave(nested, loop) for nested in op.walk()):
                    op.move_before(loop)
                    moves += 1
    return moves


def _may_leave(op: Op, loop: Op) -> bool:
    return is_speculatable(op) and not any(operand.block.parent_op is loop for operand in op.operands)


def is_speculatable(op: Op) -> bool:
    """Whether the op, apart from those within it, is harmless where it would not have run: the loop may not."""
    if isinstance(op, _DIVISIONS):
        divisor = scalar_of(constant_of(op.rhs))
        return isinstance(divisor, ir.IntegerAttr) and divisor.signed not in (0, -1)
    if isinstance(op, tensor.Dim | memref.Dim):
        dim = arith.constant_integer(op.index)
        return dim is not None and isinstance(op.source.type, ir.ShapedType) and 0 <= dim < op.source.type.rank
    if isinstance(op, linalg.Structured):
        return bool(op.results) and not any(None in linalg.operand_shape(type) for type in op.operand_types)
    if isinstance(op, scf.For):
        return (arith.constant_integer(op.step) or 0) > 0
    if ExclusiveRegions in op.traits:
        return not op.effects() and all(region.first is region.last for region in op.regions)
    return Pure in op.traits

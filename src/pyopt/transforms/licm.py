"""Loop-invariant code motion."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects import affine, arith, linalg, math, memref, scf, tensor
from pyopt.dialects._control import ParallelNest
from pyopt.ir import Effect, Op, RegionBranch, Value
from pyopt.ir.traits import ExclusiveRegions, Loop, Pure, Terminator
from pyopt.manager import Pass
from pyopt.rewrite import constant_of, scalar_of
from pyopt.transforms.canonical.scf import trip_count

_DIVISIONS = (arith.DivSI, arith.DivUI, arith.CeilDivSI, arith.CeilDivUI, arith.FloorDivSI, arith.RemSI, arith.RemUI)
_ARRAYS = (*ir.TENSOR_TYPES, *ir.MEMREF_TYPES)


class LoopInvariantCodeMotion(Pass, name="loop-invariant-code-motion"):
    """Move ops that are the same in every iteration, and cannot fault, out of their loops."""

    def run(self, op: Op) -> None:
        self.statistics["moves"] += hoist_loop_invariants(op)


def hoist_loop_invariants(root: Op) -> int:
    """Move each op that is the same in every iteration to before its loop, inner loops first. Returns the moves."""
    moves = 0
    for loop in root.walk(post_order=True):
        if loop is not root and Loop in loop.traits and isinstance(loop, RegionBranch | ParallelNest):
            reached = _surely_runs(loop)
            for op in [op for region in loop.regions for block in region for op in block]:
                if Terminator not in op.traits and all(_may_leave(nested, loop, reached) for nested in op.walk()):
                    op.move_before(loop)
                    moves += 1
                elif reached:  # unless this is an assertion or a call, which may guard what follows
                    reached = (Effect.UNKNOWN, None) not in ir.all_effects(op)
    return moves


def is_speculatable(op: Op) -> bool:
    """Whether the op, apart from those within it, is harmless where it would not have run."""
    return _is_movable(op) and not _may_fault(op)


def _may_leave(op: Op, loop: Op, reached: bool) -> bool:
    """`reached` says that the loop would have run the op anyway."""
    safe = _is_movable(op) if reached else is_speculatable(op)
    return safe and not any(operand.block.parent_op is loop for operand in op.operands)


def _surely_runs(loop: Op) -> bool:
    if isinstance(loop, scf.For):
        return bool(trip_count(loop.lower, loop.upper, loop.step, loop.unsigned))
    if isinstance(loop, scf.Parallel | scf.Forall):
        return all(map(trip_count, loop.lower, loop.upper, loop.step))
    if isinstance(loop, affine.For):
        lower, upper = loop.lower.constant, loop.upper.constant
        return lower is not None and upper is not None and lower < upper
    return False


def _is_movable(op: Op) -> bool:
    if isinstance(op, _DIVISIONS):
        divisor = scalar_of(constant_of(op.rhs))
        return isinstance(divisor, ir.IntegerAttr) and divisor.signed not in (0, -1)
    if isinstance(op, tensor.Dim | memref.Dim):
        dim = arith.constant_integer(op.index)
        return dim is not None and isinstance(op.source.type, ir.ShapedType) and 0 <= dim < op.source.type.rank
    if isinstance(op, linalg.Structured):
        return bool(op.results)
    if isinstance(op, scf.For):
        return (arith.constant_integer(op.step) or 0) > 0
    if ExclusiveRegions in op.traits:
        return not op.effects() and all(region.first is region.last for region in op.regions)
    return Pure in op.traits


def _may_fault(op: Op) -> bool:
    """MLIR hoists these from any loop, though the loop's bounds may be all that keeps a slice within its tensor."""
    if isinstance(op, RegionBranch):
        return any(map(_may_be_poison, (op.lower, op.upper) if isinstance(op, scf.For) else op.operands))
    if isinstance(op, affine.MapOp):
        return any(_may_divide_by_zero(part) for result in op.map.results for part in result.walk())
    if isinstance(op, affine.DelinearizeIndex):
        return None in ir.static_part(op.basis)
    if isinstance(op, math.IPowI | memref.AssumeAlignment | memref.Cast | tensor.Reshape):
        return True
    if not any(isinstance(type, _ARRAYS) for type in op.result_types):
        return False
    arrays = [type for type in op.operand_types + op.result_types if isinstance(type, _ARRAYS)]
    return ir.INDEX in op.operand_types or any(not isinstance(t, ir.ShapedType) or t.dynamic_dims for t in arrays)


def _may_be_poison(value: Value) -> bool:
    is_parameter = value.op is None and isinstance(value.block.parent_op, ir.FunctionLike)
    return not is_parameter and arith.constant_integer(value) is None


def _may_divide_by_zero(expr: ir.AffineExpr) -> bool:
    if not isinstance(expr, ir.AffineBinary) or expr.operator in ("+", "*"):
        return False
    return not isinstance(expr.rhs, ir.AffineConstant) or expr.rhs.value <= 0

"""Loop-invariant code motion, for any loop that is a `LoopLike`, or a `RegionBranch` with the trait `Loop`.

    scf.for %i = %c0 to %n step %c1 {              %k = arith.muli %a, %b
      %k = arith.muli %a, %b                 =>    scf.for %i = %c0 to %n step %c1 {
      %j = arith.addi %i, %k                         %j = arith.addi %i, %k

The loop may have no iteration, so an op leaves it only if it may be speculated, or would surely have run.
"""

from __future__ import annotations

from collections.abc import Callable

from pyopt import ir
from pyopt.ir import Effect, Op, Speculatability
from pyopt.ir.traits import Loop, Terminator
from pyopt.manager import Pass


class LoopInvariantCodeMotion(Pass, name="loop-invariant-code-motion"):
    """Move ops that are the same in every iteration, and cannot fault, out of their loops."""

    def run(self, op: Op) -> None:
        for loop in op.walk(post_order=True):
            if loop is not op and Loop in loop.traits and isinstance(loop, ir.RegionBranch | ir.LoopLike):
                self.statistics["moves"] += hoist_from(loop)


def hoist_from(loop: Op, is_independent: Callable[[Op], bool] = lambda _: False, surely_runs: bool = False) -> int:
    """Returns how many ops have left the loop. So may one with effects, if it is reached and `is_independent`."""
    moves, reached = 0, surely_runs or (isinstance(loop, ir.LoopLike) and loop.surely_runs)
    for block in (block for region in loop.regions for block in region):
        for op in list(block):
            needed = Speculatability.IF_REACHED if reached else Speculatability.ALWAYS
            if Terminator in op.traits:
                break
            if all(_may_leave(each, loop, needed) for each in op.walk()) or (
                reached and _is_invariant(op, loop) and is_independent(op)
            ):
                op.move_before(loop)
                moves += 1
            elif reached:  # unless this is an assertion or a call, which may guard what follows
                reached = (Effect.UNKNOWN, None) not in ir.all_effects(op)
        reached = False  # only the first block surely runs
    return moves


def _may_leave(op: Op, loop: Op, needed: Speculatability) -> bool:
    return _is_invariant(op, loop) and op.speculatability() >= needed


def _is_invariant(op: Op, loop: Op) -> bool:
    return all(operand.block.parent_op is not loop for operand in op.operands)

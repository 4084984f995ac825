"""Sparse conditional constant propagation (Wegman and Zadeck), through branches, regions and private functions.

It is the dataflow analysis whose states are constants, and whose transfer function is folding. A constant condition
keeps a branch dead, so that what it would pass spoils no join.
"""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.analysis import SparseForwardDataFlowAnalysis
from pyopt.dialects import scf
from pyopt.ir import Attribute, Branch, IntegerAttr, Op, Region, Type, Value, is_dead
from pyopt.ir.traits import ConstantLike
from pyopt.manager import Pass
from pyopt.rewrite import constant_of, fold
from pyopt.rewrite.constant_pool import ConstantPool
from pyopt.rewrite.folding import materialize
from pyopt.transforms.canonical.cf import taken_successor


class SCCP(Pass, name="sccp"):
    """Find the values that are constant along every path that can be taken, even through loops and calls."""

    def run(self, op: Op) -> None:
        constants, pool, replaced = _Constants(op), ConstantPool(op), 0
        for value, constant in constants.states.items():
            if constant is None or not value.uses or constant_of(value) is not None:
                continue
            source = constants.sources[constant, value.type]
            made = source.clone() if ConstantLike in source.traits else materialize(source, constant, value.type)
            if made is not None and (first := value.op or value.block.first) is not None:
                made.location = value.location
                value.replace_uses(pool.place(made, first).results[0])
                replaced += 1
        self.statistics["replaced"] += replaced
        for nested in reversed(list(op.walk())):
            if nested is not op and not nested.erased and is_dead(nested):
                nested.erase()
        pool.gather()


class _Constants(SparseForwardDataFlowAnalysis[Attribute | None]):
    def __init__(self, root: Op) -> None:
        self.sources: dict[tuple[Attribute, Type], Op] = {}
        """For each constant, an op that gives it, whose dialect knows how to write it."""
        super().__init__(root)

    def visit_operation(self, op: Op, operands: Sequence[Attribute | None]) -> list[Attribute | None]:
        folded = op.results if ConstantLike in op.traits else fold(op, operands)
        constants = [self._as_constant(outcome, op) for outcome in folded or ()]
        for constant, result in zip(constants, op.results, strict=False):
            if constant is not None:
                self.sources.setdefault((constant, result.type), op)
        return constants

    def _as_constant(self, outcome: Value | Attribute | None, op: Op) -> Attribute | None:
        if not isinstance(outcome, Value):
            return outcome
        # Only an operand would bring the solver back to the op if its state changed.
        return self.state(outcome) if outcome in op.operands else constant_of(outcome)

    def may_branch_to(self, op: Branch, successor: int) -> bool:
        return not op.operands or taken_successor(op, self.state(op.operands[0])) in (None, successor)

    def may_enter(self, op: Op, region: Region | None) -> bool:
        selector = self.state(op.operands[0]) if op.operands else None
        if not isinstance(selector, IntegerAttr):
            return True
        if isinstance(op, scf.If):
            return region is (op.then_region if selector.value else op.else_region)
        if isinstance(op, scf.IndexSwitch):
            return region is dict(zip(op.cases, op.case_regions, strict=True)).get(selector.value, op.default_region)
        return not isinstance(op, scf.Condition) or (region is not None) == bool(selector.value)

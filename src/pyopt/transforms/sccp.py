"""Sparse conditional constant propagation, through branches, structured control flow and private functions.

The analysis is optimistic: a block is dead, and a value is unknown, until something shows otherwise. A value then
becomes a constant, and at most once more, varying.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from pyopt.analysis.symbol_uses import referenced_symbols
from pyopt.dialects import func, scf
from pyopt.ir import (
    Attribute,
    Block,
    Branch,
    Edge,
    IntegerAttr,
    Op,
    Region,
    RegionBranch,
    SymbolTables,
    Type,
    Value,
    is_dead,
)
from pyopt.ir.traits import ConstantLike
from pyopt.manager import Pass
from pyopt.rewrite import constant_of, fold
from pyopt.rewrite.constant_pool import ConstantPool
from pyopt.rewrite.folding import materialize
from pyopt.transforms.canonical.cf import taken_successor


class SCCP(Pass, name="sccp"):
    """Find the values that are constant along every path that can be taken, even through loops and calls."""

    def run(self, op: Op) -> None:
        self.statistics["replaced"] += propagate_constants(op)


def propagate_constants(root: Op) -> int:
    """Replace each value that always holds one constant. Returns how many there were."""
    analysis = _Analysis(root)
    pool, replaced = ConstantPool(root), 0
    for value, constant in analysis.values.items():
        if constant is None or not value.uses or constant_of(value) is not None:
            continue
        source = analysis.sources[constant, value.type]
        made = source.clone() if ConstantLike in source.traits else materialize(source, constant, value.type)
        if made is not None and (first := value.op or value.block.first) is not None:
            made.location = value.location
            value.replace_uses(pool.place(made, first).results[0])
            replaced += 1
    for op in reversed(list(root.walk())):
        if op is not root and not op.erased and is_dead(op):
            op.erase()
    pool.gather()
    return replaced


class _Analysis:
    def __init__(self, root: Op) -> None:
        self.values: dict[Value, Attribute | None] = {}
        """None for a value that varies. One that is still unknown has no entry."""
        self.sources: dict[tuple[Attribute, Type], Op] = {}
        """For each constant, an op that gives it, whose dialect knows how to write it."""
        self._live: set[Block | None] = set()
        self._pending: dict[Op, None] = {}
        self._edges: dict[Op, list[Edge]] = {}
        self._callers = _all_callers(root)
        self._callees = {call: function for function, calls in self._callers.items() for call in calls}
        self._enter_unknown(region.first for region in root.regions)
        while self._pending:
            self._visit(self._pending.popitem()[0])

    def _visit(self, op: Op) -> None:
        if any(operand not in self.values and operand.block in self._live for operand in op.operands):
            return
        if isinstance(op, RegionBranch) and op not in self._edges:
            self._edges[op] = []
            for edge in op.edges():
                self._edges.setdefault(edge.source, []).append(edge)
        if op in self._edges:
            self._follow_edges(op)
        elif isinstance(op, Branch):
            taken = taken_successor(op, self.values.get(op.operands[0])) if op.operands else None
            for index, block in enumerate(op.successors):
                if taken in (None, index):
                    self._enter(block)
                    self._pass(op.successor_operands(index), block.arguments)
        elif op in self._callees:
            entry = self._callees[op].regions[0].entry
            self._enter(entry)
            self._pass(op.operands, entry.arguments)
        elif isinstance(op, func.Return):
            for call in self._callers.get(op.block.region.op, ()):
                self._pass(op.operands, call.results)
        elif op not in self._callers:
            self._enter_unknown([*op.successors, *(region.first for region in op.regions)])
            self._evaluate(op)

    def _follow_edges(self, op: Op) -> None:
        for edge in self._edges[op]:
            if self._is_possible(op, edge.region):
                if edge.region is not None:
                    self._enter(edge.region.entry)
                    self._vary(argument for argument in edge.region.entry.arguments if argument not in edge.targets)
                self._pass(edge.values, edge.targets)

    def _is_possible(self, op: Op, region: Region | None) -> bool:
        selector = self.values.get(op.operands[0]) if op.operands else None
        if not isinstance(selector, IntegerAttr):
            return True
        if isinstance(op, scf.If):
            return region is (op.then_region if selector.value else op.else_region)
        if isinstance(op, scf.IndexSwitch):
            return region is dict(zip(op.cases, op.case_regions, strict=True)).get(selector.value, op.default_region)
        return not isinstance(op, scf.Condition) or (region is not None) == bool(selector.value)

    def _evaluate(self, op: Op) -> None:
        outcomes: Sequence[Value | Attribute | None] | None
        if ConstantLike in op.traits:
            outcomes = [constant_of(result) for result in op.results]
        else:
            outcomes = fold(op, [self.values.get(operand) for operand in op.operands]) or [None] * len(op.results)
        for result, outcome in zip(op.results, outcomes, strict=True):
            if isinstance(outcome, Value):  # only an operand would bring the analysis back here if it changed
                outcome = self.values.get(outcome) if outcome in op.operands else constant_of(outcome)
            if outcome is not None:
                self.sources.setdefault((outcome, result.type), op)
            self._join(result, outcome)

    def _enter(self, block: Block) -> None:
        if block not in self._live:
            self._live.add(block)
            self._pending.update(dict.fromkeys(reversed(block)))

    def _enter_unknown(self, blocks: Iterable[Block | None]) -> None:
        for block in filter(None, blocks):
            self._enter(block)
            self._vary(block.arguments)

    def _pass(self, values: Sequence[Value], targets: Sequence[Value]) -> None:
        for value, target in zip(values, targets, strict=True):
            self._join(target, self.values.get(value))

    def _vary(self, values: Iterable[Value]) -> None:
        for value in values:
            self._join(value, None)

    def _join(self, value: Value, constant: Attribute | None) -> None:
        if value in self.values:
            if self.values[value] in (None, constant):
                return
            constant = None
        self.values[value] = constant
        self._pending.update({user: None for user, _ in value.uses if user.parent in self._live})


def _all_callers(root: Op) -> dict[Op, list[Op]]:
    """The functions that are private and only ever called, each with its calls."""
    symbols = SymbolTables()
    private = (
        op for op in root.walk(func.Func) if op is not root and op.visibility == "private" and not op.is_external
    )
    callers: dict[Op, list[Op]] = {function: [] for function in private}
    for op in root.walk() if callers else ():
        for function in referenced_symbols(op, symbols):
            if not (isinstance(op, func.Call) and symbols.lookup(op, op.callee) is function):
                callers.pop(function, None)
            elif function in callers:
                callers[function].append(op)
    return callers

"""A sparse forward dataflow solver, which follows values through branches, regions and calls.

An analysis gives each SSA value a *state* from a lattice, and a transfer function says what an op makes of the states
of its operands. The solver is optimistic: a block is dead, and a value has no state (the bottom), until something shows
otherwise. Where control flow hands several values to one, their states are joined:

    %r = scf.for ... iter_args(%x = %c1) {       %x is 1 on entry
      %y = arith.muli %x, %x                     so %y is 1
      scf.yield %y                               1 joined with 1 is 1: nothing changes, and %r is 1
    }

States only rise, and an op is visited again only when the state of an operand has risen. So a lattice of finite height
and a monotone transfer function reach their least fixed point, with few visits for each use. This is Wegman and
Zadeck's sparse conditional propagation, for any lattice. It is context-insensitive: a function that is private and only
ever called directly gets the join over all its calls, and any other may be given anything.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from pyopt.analysis.call_graph import CallGraph
from pyopt.ir import Block, Branch, CallLike, Edge, FunctionLike, Op, Region, RegionBranch, Value
from pyopt.ir.graph.analysis_cache import get_analysis
from pyopt.ir.traits import ReturnLike

_T = TypeVar("_T")


class Lattice(NamedTuple, Generic[_T]):
    """The states of an analysis, which are compared with `==`."""

    top: _T
    """The state that says nothing."""
    join: Callable[[_T, _T], _T]
    """The least upper bound of two states."""


class SparseForwardDataFlowAnalysis(Generic[_T]):
    """Solves for all the values within `root`. A subclass defines `visit_operation`, and may set the `lattice`."""

    lattice: Lattice[Any] = Lattice(None, lambda a, b: a if a == b else None)
    """By default the flat lattice: one fact, or None where facts disagree."""

    def __init__(self, root: Op) -> None:
        self.states: dict[Value, _T] = {}
        """The state of each value that control can reach."""
        self._live: set[Block | None] = set()
        self._pending: dict[Op, None] = {}
        self._edges: dict[Op, list[Edge]] = {}
        self._calls = calls = get_analysis(CallGraph, root)
        self._closed: set[Op | None] = {
            function
            for function in calls.bottom_up()
            if function.visibility == "private" and calls.can_change_signature(function)
        }
        """The functions whose callers are all known."""
        self._enter_from_unknown(region.first for region in root.regions)
        while self._pending:
            self._visit(self._pending.popitem()[0])

    def state(self, value: Value) -> _T:
        """What is known of a value. That is the top for one that is outside the root, or is never reached."""
        return self.states.get(value, self.lattice.top)

    # What a subclass defines.

    def visit_operation(self, op: Op, operands: Sequence[_T]) -> Sequence[_T] | None:
        """The transfer function: the state of each result, or None to say nothing. It never sees control flow."""
        raise NotImplementedError

    def entry_state(self, value: Value) -> _T:
        """The state of a value that no followed edge defines, such as an induction variable or a public argument."""
        return self.lattice.top  # type: ignore[no-any-return]

    def may_branch_to(self, op: Branch, successor: int) -> bool:
        """Whether the states of its operands let a branch go to a successor."""
        return True

    def may_enter(self, op: Op, region: Region | None) -> bool:
        """Whether they let structured control flow, or its terminator, go on to a region. None is the way out."""
        return True

    # The solver.

    def _visit(self, op: Op) -> None:
        if any(operand not in self.states and operand.block in self._live for operand in op.operands):
            return
        if isinstance(op, RegionBranch) and op not in self._edges:
            self._add_edges(op)
        if op in self._edges:
            self._follow_edges(op)
        elif isinstance(op, Branch):
            for index, block in enumerate(op.successors):
                if self.may_branch_to(op, index):
                    self._enter(block, op.successor_operands(index))
        elif isinstance(op, CallLike) and (callee := self._calls.callee(op)) and callee in self._closed:
            self._enter(callee.regions[0].entry, op.call_arguments)
        elif ReturnLike in op.traits and op.parent_op in self._closed:
            for call in self._calls.calls_to(op.block.region.op):
                self._pass(op.operands, call.results)
        elif not (isinstance(op, FunctionLike) and op in self._closed):
            self._transfer(op)

    def _transfer(self, op: Op) -> None:
        if op.regions or op.successors:
            self._enter_from_unknown([*op.successors, *(region.first for region in op.regions)])
        if op.results:
            states = self.visit_operation(op, [self.state(operand) for operand in op.operands])
            for result, state in zip(op.results, states or [self.lattice.top] * len(op.results), strict=True):
                self._join(result, state)

    def _add_edges(self, op: RegionBranch) -> None:
        edges = op.edges()
        self._edges[op] = []
        for edge in edges:
            self._edges.setdefault(edge.source, []).append(edge)
        targets = {target for edge in edges for target in edge.targets}
        arguments = [argument for region in op.regions if region.first for argument in region.first.arguments]
        self._start(value for value in (*arguments, *op.results) if value not in targets)

    def _follow_edges(self, op: Op) -> None:
        for edge in self._edges[op]:
            if self.may_enter(op, edge.region):
                if edge.region is not None:
                    self._mark_live(edge.region.entry)
                self._pass(edge.values, edge.targets)

    def _enter(self, block: Block, values: Sequence[Value]) -> None:
        self._mark_live(block)
        self._pass(values, block.arguments)

    def _enter_from_unknown(self, blocks: Iterable[Block | None]) -> None:
        for block in filter(None, blocks):
            self._mark_live(block)
            self._start(block.arguments)

    def _mark_live(self, block: Block) -> None:
        if block not in self._live:
            self._live.add(block)
            self._pending.update(dict.fromkeys(reversed(block)))

    def _start(self, values: Iterable[Value]) -> None:
        for value in values:
            self._join(value, self.entry_state(value))

    def _pass(self, values: Sequence[Value], targets: Sequence[Value]) -> None:
        for value, target in zip(values, targets, strict=True):
            self._join(target, self.state(value))

    def _join(self, value: Value, state: _T) -> None:
        if value in self.states:
            state = self.lattice.join(self.states[value], state)
            if state == self.states[value]:
                return
        self.states[value] = state
        self._pending.update({user: None for user, _ in value.uses if user.parent in self._live})

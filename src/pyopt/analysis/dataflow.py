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
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

from pyopt.analysis.call_graph import CallGraph
from pyopt.ir import Block, Branch, CallLike, Op, Region, RegionBranch, Value
from pyopt.ir.graph.analysis_cache import get_analysis
from pyopt.ir.traits import ReturnLike

_T = TypeVar("_T")


class Lattice(NamedTuple, Generic[_T]):
    """The states of an analysis, which are compared with `==`."""

    top: _T
    """The state that says nothing."""
    join: Callable[[_T, _T], _T]
    """The least upper bound of two states."""


class _Edge(NamedTuple):
    """A way for control to go: `values` become `targets`, and `block` becomes live."""

    values: Sequence[Value]
    targets: Sequence[Value]
    block: Block | None = None
    is_possible: Callable[[], bool] = lambda: True


class SparseForwardDataFlowAnalysis(Generic[_T]):
    """Solves for all the values within `root`. A subclass defines `visit_operation`, and may set the `lattice`."""

    lattice: Lattice[Any] = Lattice(None, lambda a, b: a if a == b else None)
    """By default the flat lattice: one fact, or None where facts disagree."""

    def __init__(self, root: Op) -> None:
        self.states: dict[Value, _T] = {}
        """The state of each value that control can reach."""
        self._live: set[Block | None] = set()
        self._pending: dict[Op, None] = {}
        self._ready: set[Op] = set()
        self._edges: dict[Op, list[_Edge]] = {}
        """For each op of control flow, the edges that it has yet to take."""
        self._targets: dict[Value, list[Value]] = {}
        """Where the edges that have been taken pass each value."""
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
        if op not in self._ready:
            if any(operand not in self.states and operand.block in self._live for operand in op.operands):
                return
            self._ready.add(op)
            self._add_edges(op)
        if op in self._edges:
            self._edges[op] = [edge for edge in self._edges[op] if not self._try_edge(edge)]
            return
        if op.regions or op.successors:
            self._enter_from_unknown([*op.successors, *(region.first for region in op.regions)])
        if op.results:
            states = self.visit_operation(op, [self.state(operand) for operand in op.operands])
            for result, state in zip(op.results, states or [self.lattice.top] * len(op.results), strict=True):
                self._join(result, state)

    def _add_edges(self, op: Op) -> None:
        if isinstance(op, RegionBranch):
            self._add_region_edges(op)
        elif isinstance(op, Branch):
            self._edges[op] = [
                _Edge(op.successor_operands(index), block.arguments, block, partial(self.may_branch_to, op, index))
                for index, block in enumerate(op.successors)
            ]
        elif isinstance(op, CallLike) and (callee := self._calls.callee(op)) and callee in self._closed:
            entry = callee.regions[0].entry
            self._edges[op] = [_Edge(op.call_arguments, entry.arguments, entry)]
        elif ReturnLike in op.traits and op.parent_op in self._closed:
            self._edges[op] = [_Edge(op.operands, call.results) for call in self._calls.calls_to(op.block.region.op)]
        elif op in self._closed:
            self._edges[op] = []  # only a call enters it

    def _add_region_edges(self, op: RegionBranch) -> None:
        """Give the op and its terminators their edges."""
        self._edges[op], targets = [], set[Value]()
        for edge in op.edges():
            block = None if edge.region is None else edge.region.entry
            is_possible = partial(self.may_enter, edge.source, edge.region)
            self._edges.setdefault(edge.source, []).append(_Edge(edge.values, edge.targets, block, is_possible))
            targets.update(edge.targets)
        arguments = [argument for region in op.regions if region.first for argument in region.first.arguments]
        self._start(value for value in (*arguments, *op.results) if value not in targets)

    def _try_edge(self, edge: _Edge) -> bool:
        """Take an edge if that has become possible. From then on, its targets follow its values."""
        if not edge.is_possible():
            return False
        if edge.block is not None:
            self._mark_live(edge.block)
        for value, target in zip(edge.values, edge.targets, strict=True):
            self._targets.setdefault(value, []).append(target)
            self._join(target, self.state(value))
        return True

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

    def _join(self, first: Value, given: _T) -> None:
        """Raise the state of a value, and those of the values to which it is passed."""
        joins = [(first, given)]
        for value, incoming in joins:
            state = self.lattice.join(self.states[value], incoming) if value in self.states else incoming
            if value not in self.states or state != self.states[value]:
                self.states[value] = state
                self._pending.update({user: None for user, _ in value.uses if user.parent in self._live})
                joins += ((target, state) for target in self._targets.get(value, ()))

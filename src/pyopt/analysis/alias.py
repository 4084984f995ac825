"""Alias analysis of memrefs: which may share an allocation, and which surely do.

A view, a selection, and a value that control flow passes on are *merges*: each has the allocation of one of its
sources. Following sources leads to a memref's *origins*, which are allocations, arguments, globals, and the results of
ops that are not understood. Two memrefs can share an allocation only if two of their origins can:

                                                 origins     base
    %a = memref.alloc()                          %a          %a
    %b = memref.alloc()                          %b          %b
    %s = arith.select %c, %a, %b                 %a, %b      %s
    %v = memref.subview %s[...]                  %a, %b      %s        may alias %a and %b, but no argument

A memref's *base* is the earliest value that surely has its allocation. The analysis is flow-insensitive, and says
nothing of offsets: two disjoint views of one buffer alias. MLIR's counterparts are LocalAliasAnalysis and
BufferViewFlowAnalysis.

`may_alias` looks only at the definitions near two values, so a pass can ask it between edits. `AliasAnalysis` holds the
graph of a whole function, to be asked about many values at once.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from pyopt.analysis.copies import redundant_phis
from pyopt.analysis.flow import FlowEdge, flow_edges, memrefs
from pyopt.analysis.graphs import closure, first_to_reach
from pyopt.analysis.numbering import Numbering
from pyopt.dialects import arith, bufferization, builtin, memref
from pyopt.ir import (
    MEMREF_TYPES,
    Branch,
    CallLike,
    Dominance,
    Effect,
    ElementAccess,
    FunctionLike,
    Op,
    RegionBranch,
    Value,
    ViewLike,
    element_of,
)
from pyopt.ir.graph.analysis_cache import get_analysis

_HEAP_ALLOCATIONS = (memref.Alloc, memref.Realloc, bufferization.Clone)
"""The ops whose result `memref.dealloc` can free."""
_MOST_MERGES = 32
"""`may_alias` follows only so many, so that a query takes constant time."""


class AliasResult(enum.Enum):
    """Whether two memrefs share an allocation."""

    NO_ALIAS = enum.auto()
    MAY_ALIAS = enum.auto()
    MUST_ALIAS = enum.auto()


class CallSummary(NamedTuple):
    """Where the memrefs that a call returns come from."""

    fresh: frozenset[int]
    """The results that are a new heap allocation, which no other result shares."""
    arguments: Sequence[int]
    """The arguments whose allocation the other results may share."""


class AliasAnalysis:
    """The graph that leads from each memref of a function to those that it may be derived from.

    A call for which `summarize` gives None may return any buffer.
    """

    def __init__(
        self, function: FunctionLike, summarize: Callable[[CallLike], CallSummary | None] = lambda _: None
    ) -> None:
        self.function = function
        self.order = get_analysis(Numbering, function)
        self.edges: list[FlowEdge] = []
        self.inputs: dict[Value, Sequence[Value]] = {}
        """Every memref, in the order of definition, with those whose allocation it may share by its definition."""
        self.fresh: dict[Value, None] = {}
        """The memrefs that are a new heap allocation each time that they are defined."""
        self.merges: dict[Value, list[Value]] = {}
        """The merges, each with its sources."""
        self._summarize = summarize
        for op in self.order.ops:
            if op.regions or op.successors:
                self._add_control(op)
            for result in op.results:
                if isinstance(result.type, MEMREF_TYPES):
                    self._add_result(op, result)
        self.inputs = {value: self.inputs[value] for value in sorted(self.inputs, key=self.order.position)}
        self._bases = self._find_bases()

    def alias(self, a: Value, b: Value) -> AliasResult:
        """Compare two memrefs at a place where both are in scope."""
        earlier, later = sorted((self.base(a), self.base(b)), key=self.order.position)
        if earlier is later:
            return AliasResult.MUST_ALIAS
        if later in self.fresh or not may_alias(earlier, later, at_once=True):
            return AliasResult.NO_ALIAS
        return AliasResult.MAY_ALIAS

    def base(self, value: Value) -> Value:
        """The earliest value in scope that surely has the same allocation."""
        return self._bases.get(value, value)

    def origins(self, value: Value) -> list[Value]:
        """The allocations, arguments, globals and results of other ops that a memref may stand for."""
        return [it for it in closure([value], lambda it: self.merges.get(it, ())) if it not in self.merges]

    def merged_into(self, value: Value) -> list[Value]:
        """The merges of which the value is a source."""
        return [output for output in self.outputs[value] if output in self.merges]

    def upstream(self, values: Iterable[Value]) -> dict[Value, None]:
        """The values, and all that they may be derived from, be it by a call or an unknown op."""
        return closure(values, self.inputs.__getitem__)

    def downstream(self, values: Iterable[Value]) -> dict[Value, None]:
        """The values, and all that may be derived from them."""
        return closure(values, self.outputs.__getitem__)

    def alias_class(self, value: Value) -> Value:
        """A representative. Memrefs of different classes share no allocation, unless one was stored in memory."""
        return self._classes[value]

    def scope_start(self, value: Value) -> int:
        """What is defined before this position, and flows into the value, is in scope wherever the value is."""
        block = value.block
        return self.order.start[value.op or (block if block.previous else block.region.op)]

    @cached_property
    def leaves(self) -> list[Value]:
        """The memrefs that are no merges, and so may bring an allocation of their own into the function."""
        return [value for value in self.inputs if value not in self.merges]

    @property
    def returns(self) -> list[Op]:
        return [block.terminator for block in self.function.regions[0] if not block.successors]

    @property
    def returned(self) -> list[Value]:
        """The memrefs that the function returns."""
        return [value for op in self.returns for value in memrefs(op.operands)]

    @cached_property
    def outputs(self) -> dict[Value, list[Value]]:
        """The inverse of `inputs`."""
        outputs: dict[Value, list[Value]] = {value: [] for value in self.inputs}
        for value, inputs in self.inputs.items():
            for source in inputs:
                outputs[source].append(value)
        return outputs

    @cached_property
    def _classes(self) -> dict[Value, Value]:
        """The connected components of the graph. All that the function did not allocate may be one buffer."""
        outside = [value for value in self.leaves if value not in self.fresh]

        def neighbours(value: Value) -> list[Value]:
            adjacent = [*self.inputs[value], *self.outputs[value]]
            return adjacent + outside if outside and value is outside[0] else adjacent

        return first_to_reach([*outside, *self.inputs], neighbours)

    def _add_control(self, op: Op) -> None:
        for edge in flow_edges(op):
            self.edges.append(edge)
            for targets in edge.targets:
                for source, target in zip(edge.values, targets, strict=True):
                    if isinstance(target.type, MEMREF_TYPES):
                        self.inputs[target] = self.merges.setdefault(target, [])
                        self.merges[target].append(source)
        if arguments := memrefs(value for region in op.regions for block in region for value in block.arguments):
            given = memrefs(op.operands)
            for argument in arguments:
                self.inputs.setdefault(argument, given)

    def _add_result(self, op: Op, result: Value) -> None:
        if sources := _chosen_operands(op):
            self.inputs[result] = self.merges[result] = sources
        elif isinstance(op, _HEAP_ALLOCATIONS):
            self.inputs[result], self.fresh[result] = (), None
        elif isinstance(op, RegionBranch) or result in self.inputs:
            self.inputs.setdefault(result, ())
        elif not isinstance(op, CallLike) or (summary := self._summarize(op)) is None:
            self._add_ring(memrefs(op.results), _possible_sources(op))
        elif result.index in summary.fresh:
            self.inputs[result], self.fresh[result] = (), None
        else:
            others = [other for other in memrefs(op.results) if other.index not in summary.fresh]
            self._add_ring(others, memrefs(op.call_arguments[index] for index in summary.arguments))

    def _add_ring(self, results: list[Value], sources: list[Value]) -> None:
        """Let each result be any source or any other result. A ring says so with a linear number of edges."""
        self.inputs.update(zip(results, ([other] for other in results[1:]), strict=False))
        self.inputs[results[-1]] = [*sources, results[0]] if len(results) > 1 else sources

    def _find_bases(self) -> dict[Value, Value]:
        viewed: dict[Value, Value] = {}
        for value in self.inputs:
            if isinstance(value.op, ViewLike):
                viewed[value] = viewed.get(source := value.op.operands[0], source)
        phis = {phi: [viewed.get(it, it) for it in self.merges[phi]] for phi in self.merges if phi not in viewed}
        equal = redundant_phis(phis, lambda base, phi: self.order.position(base) < self.scope_start(phi))
        return equal | {view: equal.get(whole, whole) for view, whole in viewed.items()}


def may_alias(a: Value, b: Value, *, at_once: bool = False, disjoint_arguments: bool = False) -> bool:
    """Whether two memrefs of a function may share an allocation, even in different iterations of a loop.

    `at_once` compares them only at a place where both are in scope. `disjoint_arguments` takes it that the function's
    arguments overlap neither each other nor a global.
    """
    a, b = view_base(a), view_base(b)
    if isinstance(a.op, memref.AllocLike) and isinstance(b.op, memref.AllocLike):
        return a is b  # the common case, which needs no search
    if not any(_may_be_one(x, y, disjoint_arguments) for x in _near_origins(a) for y in _near_origins(b)):
        return False
    return not (at_once and (_is_allocated_after(a, b) or _is_allocated_after(b, a)))


def view_chain(view: Value) -> list[Value]:
    """A memref, what it is a view of, and so on. The last is no view, unless dead code makes a cycle of them."""
    chain = {view: None}
    while isinstance(view.op, ViewLike) and (view := view.op.operands[0]) not in chain:
        chain[view] = None
    return list(chain)


def view_base(view: Value) -> Value:
    """The memref that is left when all views are stripped."""
    return view_chain(view)[-1]


def source_through(view: Value, *kinds: type[Op]) -> Value:
    """The memref that is left when the views of some kinds are stripped, up to the first of another."""
    chain = view_chain(view)
    return next((each for each in chain if not isinstance(each.op, kinds)), chain[-1])


def offset_base(view: Value) -> Value:
    """The memref from which a view's offset counts. A `memref.view` has a base pointer of its own."""
    chain = view_chain(view)
    return next((each for each in chain if isinstance(each.op, memref.View)), chain[-1])


def is_argument(value: Value) -> bool:
    """Whether the value is an argument of a function."""
    return value.op is None and value.block.previous is None and isinstance(value.block.parent_op, FunctionLike)


def precedes_function(value: Value) -> bool:
    """Whether the memref exists before its function is called: an argument or a global."""
    return is_argument(value) or isinstance(value.op, memref.GetGlobal)


def stored_memref(op: Op) -> Value | None:
    """The memref that `op` puts into a memref of memrefs, if it does."""
    is_store = isinstance(op, ElementAccess) and not op.results
    return op.operands[0] if is_store and isinstance(op.operands[0].type, MEMREF_TYPES) else None


def _chosen_operands(op: Op | None) -> list[Value]:
    """The sources of the result of a view or a selection."""
    if isinstance(op, ViewLike):
        return [op.operands[0]]
    return [op.true_value, op.false_value] if isinstance(op, arith.Select) else []


def _sources(value: Value) -> list[Value]:
    """The sources of a merge, read from the IR. Any other value has none."""
    if chosen := _chosen_operands(value.op):
        return chosen
    if value.op is None and value.block.previous is not None:
        passers = [block.terminator for block in value.block.predecessors]
    else:
        passers = [value.op or value.block.region.op]
    if not all(isinstance(op, Branch | RegionBranch) for op in passers):
        return []
    found = (edge for op in passers for edge in flow_edges(op))
    return [each.values[targets.index(value)] for each in found for targets in each.targets if value in targets]


def _near_origins(value: Value) -> list[Value]:
    """The origins of a memref. If they are too many or too far, a merge stands for its own."""
    reached, origins = [value], []
    for each in reached:
        if len(reached) < _MOST_MERGES and (sources := _sources(each)):
            reached += [source for source in dict.fromkeys(map(view_base, sources)) if source not in reached]
        else:
            origins.append(each)
    return origins


def _may_be_one(a: Value, b: Value, disjoint_arguments: bool) -> bool:
    """Whether two origins may be the same buffer."""
    if isinstance(a.op, memref.GetGlobal) and isinstance(b.op, memref.GetGlobal):
        return a.op.global_name == b.op.global_name
    if a is b:
        return True
    if precedes_function(a) and precedes_function(b):
        return not disjoint_arguments
    return not all(precedes_function(origin) or _is_allocation(origin) for origin in (a, b))


def _is_allocation(value: Value) -> bool:
    op = value.op
    return op is not None and (Effect.ALLOCATE, value) in op.effects() and not isinstance(op, bufferization.ToBuffer)


def _is_allocated_after(new: Value, old: Value) -> bool:
    return new.op is not None and _is_allocation(new) and Dominance().is_available(old, new.op)


def _possible_sources(op: Op) -> list[Value]:
    """The memrefs that an op of unknown meaning might hand back."""
    if _is_allocation(op.results[0]):
        return []
    given = list(op.operands)
    given += [value for region in op.regions for block in region if block.last for value in block.last.operands]
    for value in op.operands:
        if isinstance(value.op, bufferization.ToTensor | builtin.UnrealizedConversionCast):
            given += value.op.operands
    # What is loaded from a memref of memrefs is no view of it.
    return [value for value in memrefs(given) if (element_of(value.type),) != tuple(op.result_types)]

"""Interprocedural alias analysis: the aliases of all functions, with a summary of each for its callers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property

from pyopt import ir
from pyopt.analysis.alias import AliasAnalysis, CallSummary, is_argument, stored_memref
from pyopt.analysis.call_graph import CallGraph
from pyopt.analysis.flow import memrefs
from pyopt.analysis.graphs import closure
from pyopt.dialects import memref
from pyopt.ir import CallLike, Effect, FunctionLike, Op, Value
from pyopt.ir.graph.analysis_cache import get_analysis
from pyopt.ir.graph.dominance import ancestor_in
from pyopt.ir.registry import dialect_of, per_class
from pyopt.ir.traits import Terminator

MANUAL = "bufferization.manual_deallocation"
KEEP_ALIASING = "pyopt.keep_aliasing"
"""On a memref result of a function: deallocation returns that very buffer, and never a clone."""
ACCESS = "bufferization.access"


class ModuleAliases:
    """A call returns a new buffer if the body of its callee shows that.

    With `calls_return_fresh` it also does for every result that lacks `KEEP_ALIASING`, as deallocation will see to.
    """

    def __init__(self, root: Op, *, calls_return_fresh: bool = False) -> None:
        self.calls = get_analysis(CallGraph, root)
        self.functions: dict[FunctionLike, AliasAnalysis] = {}
        """The aliases of each function that has a body, bottom-up."""
        self._root = root
        self._calls_return_fresh = calls_return_fresh
        self._summaries: dict[FunctionLike, CallSummary] = {}
        for function in self.calls.bottom_up():
            self.functions[function] = AliasAnalysis(function, self.summary)
        self._inputs = {value: inputs for each in self.functions.values() for value, inputs in each.inputs.items()}

        freed: list[Value] = []
        stored = [value for value in self._inputs if value.op and MANUAL in value.op.attributes]
        for op in dict.fromkeys(user for value in self._inputs for user, _ in value.uses):
            if (value := stored_memref(op)) is not None:
                stored.append(value)
            elif isinstance(op, memref.ExtractAlignedPointerAsIndex) and _leaves_block(op.result):
                stored.append(op.operands[0])
            elif _can_free(type(op)) and not isinstance(op, memref.Realloc):
                freed += memrefs(value for effect, value in op.effects() if effect is Effect.FREE and value)
        self.freed = closure(freed, self._sources)
        """The memrefs that the program may free, be it after resizing them or in a function that it passes them to."""
        self.stored = closure(stored, self._sources)
        """The memrefs whose uses cannot be followed: in memory, behind a raw pointer, or marked `MANUAL`."""
        if stored:
            for value in (value for aliases in self.functions.values() for value in aliases.fresh):
                if not self.stored.keys().isdisjoint(self.in_callees([value])):
                    self.stored[value] = None

    @cached_property
    def resized(self) -> dict[Value, None]:
        """The memrefs that may reach a `memref.realloc`."""
        ops = (value.op for aliases in self.functions.values() for value in aliases.fresh)
        return closure((op.source for op in ops if isinstance(op, memref.Realloc)), self._sources)

    @cached_property
    def written(self) -> dict[Value, None]:
        """The memrefs that may be written or freed, through themselves or through what is derived from them."""
        targets = (
            value
            for value in self._inputs
            for user, index in value.uses
            if not self._own_effects(user, index) <= {Effect.READ}
        )
        return closure(targets, self._sources)

    def effects(self, user: Op, index: int) -> set[Effect]:
        """Whether an op may read, write or free its memref operand, itself or in the functions that it calls."""
        if isinstance(user, CallLike) and (callee := self.calls.callee(user)) in self.functions:
            argument = self.functions[callee].function.regions[0].entry.arguments[index]
            found = {Effect.WRITE: self.written, Effect.FREE: self.freed}
            return {Effect.READ, *(effect for effect, values in found.items() if argument in values)}
        return self._own_effects(user, index)

    def in_callers(self, values: Iterable[Value]) -> dict[Value, None]:
        """The values and all that they may be derived from, in their functions and in those that call these."""
        return closure(values, self._sources)

    def in_callees(self, values: Iterable[Value]) -> dict[Value, None]:
        """The values and all that they may be derived from, in their functions and in those that these call."""
        return closure(values, lambda value: [*self._inputs.get(value, ()), *self._returned_as(value)])

    def summary(self, call: CallLike) -> CallSummary | None:
        if callee := self.calls.callee(call):
            return self.summary_of(callee)
        if self._calls_return_fresh and not self._has_kept_results:
            return CallSummary(frozenset(range(len(call.results))), ())
        return None

    def summary_of(self, function: FunctionLike) -> CallSummary:
        """Summarize a function once. One that recursion asks about before its body is known gets a vague summary."""
        if function not in self._summaries:
            self._summaries[function] = self._summarize(function)
        return self._summaries[function]

    def _summarize(self, function: FunctionLike) -> CallSummary:
        slots, cloned = memref_slots(function), self._cloned_slots(function)
        if slots == cloned or function not in self.functions:
            return CallSummary(cloned, range(len(function.signature.inputs)))
        aliases, entry = self.functions[function], function.regions[0].entry
        fresh, arguments = set(slots), set[int]()
        for op in aliases.returns:
            upstream = {slot: aliases.upstream([op.operands[slot]]) for slot in slots}
            shares = Counter(source for sources in upstream.values() for source in sources)
            for slot in slots - cloned:
                leaves = [source for source in upstream[slot] if source not in aliases.merges]
                arguments.update(leaf.index for leaf in leaves if leaf.op is None and leaf.block is entry)
                if any(shares[leaf] > 1 or leaf not in aliases.fresh for leaf in leaves):
                    fresh.discard(slot)
        return CallSummary(frozenset(fresh), sorted(arguments))

    def _cloned_slots(self, function: FunctionLike) -> frozenset[int]:
        return memref_slots(function) - kept_slots(function) if self._calls_return_fresh else frozenset()

    @cached_property
    def _has_kept_results(self) -> bool:
        return any(map(kept_slots, self._root.walk(FunctionLike)))

    def _sources(self, value: Value) -> Iterator[Value]:
        yield from self._inputs.get(value, ())
        if isinstance(value.op, memref.Realloc):
            yield value.op.source
        elif is_argument(value) and isinstance(function := value.block.region.op, FunctionLike):
            yield from (call.call_arguments[value.index] for call in self.calls.possible_calls_to(function))

    def _returned_as(self, result: Value) -> list[Value]:
        callee = self.calls.callee(result.op) if isinstance(result.op, CallLike) else None
        if callee is None or callee not in self.functions or result.index in self._cloned_slots(callee):
            return []
        return [op.operands[result.index] for op in self.functions[callee].returns]

    def _own_effects(self, user: Op, index: int) -> set[Effect]:
        if isinstance(user, CallLike) and (callee := self.calls.callee(user)):
            stated = callee.argument_attributes()[index].get(ACCESS) if callee.is_external else None
            only_reads = callee in self.functions or stated in (ir.StringAttr("none"), ir.StringAttr("read"))
            return {Effect.READ} if only_reads else {Effect.READ, Effect.WRITE}
        found = {effect for effect, value in user.effects() if value is None or value is user.operands[index]}
        if Effect.UNKNOWN in found or isinstance(user, memref.ExtractAlignedPointerAsIndex):
            return {Effect.READ, Effect.WRITE}
        return found


def memref_slots(function: FunctionLike) -> frozenset[int]:
    return frozenset(slot for slot, type in enumerate(function.signature.results) if isinstance(type, ir.MEMREF_TYPES))


def kept_slots(function: FunctionLike) -> frozenset[int]:
    """The memref results that have `KEEP_ALIASING`."""
    marked = (slot for slot, attributes in enumerate(function.result_attributes()) if KEEP_ALIASING in attributes)
    return memref_slots(function).intersection(marked)


def _leaves_block(address: Value) -> bool:
    """Whether a raw address, or one computed from it, may be passed on by a terminator or put into memory."""
    derived = closure(
        [address], lambda value: (r for user in value.users for r in user.results if _is_address(r, user))
    )
    return any(
        Terminator in user.traits
        or (user.name.endswith(".store") and index == 0)
        or (peer := ancestor_in(address.block.region, user)) is None
        or peer.block is not address.block
        or memrefs(user.results)
        for value in derived
        for user, index in value.uses
    )


def _is_address(result: Value, op: Op) -> bool:
    """What is loaded through an address is data, and so is a float or an integer too narrow for one."""
    is_narrow = isinstance(result.type, ir.IntegerType) and result.type.width < 64
    return not (op.name.endswith(".load") or is_narrow or isinstance(result.type, ir.FloatType))


@per_class
def _can_free(kind: type[Op]) -> bool:
    """Whether an op of this class can free, which spares most ops the listing of their effects."""
    if dialect_of(kind.name) == "linalg":  # these compute their effects, but only read and write
        return False
    return kind.effects is not Op.effects or any(Effect.FREE in field.effects for field in kind.schema.with_effects)

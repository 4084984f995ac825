"""Decides whether the two sides of a `to_tensor` or `to_buffer` can share memory, and copies where they cannot.

Both ops mean a copy: a tensor never changes, whatever happens to a memref. The tensor analysis does not see memrefs, so
the question waits until the rewrite has made memrefs of everything, and is then one of copy elision. The *source* and
the *result* of a crossing, each with its aliases, can be one buffer unless:

1. The source is written or freed within the live range of the result.

       %old = bufferization.to_tensor %m
       memref.store %x, %m[%i]
       tensor.extract %old[%i]

2. The result is written, and the source is read before it has been overwritten.

       %t = bufferization.to_tensor %m writable
       %u = tensor.insert %x into %t[%i]
       memref.load %m[%i]

3. Both outlive the function, or the uses of either cannot be followed.

So reading a state, updating it in place and materializing it in its own memref needs no copy. Each crossing is judged
as if all the others shared memory, which makes the answers independent. Live ranges are intervals of positions, so a
write in one branch counts against a read in a later one.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from functools import cache, cached_property
from typing import NamedTuple, TypeAlias

from pyopt.analysis import get_analysis
from pyopt.analysis.alias import AliasAnalysis, is_argument
from pyopt.analysis.cfg import blocks_on_cycles
from pyopt.analysis.graphs import closure
from pyopt.analysis.module_aliases import ModuleAliases, kept_slots
from pyopt.bufferize.deallocation.lowering import lower_clone
from pyopt.bufferize.explain.explanations import Explanation, Reason, record
from pyopt.dialects import bufferization, memref
from pyopt.ir import (
    Builder,
    CallLike,
    Effect,
    ElementAccess,
    FunctionLike,
    Op,
    SymbolTables,
    Unregistered,
    Value,
    ViewLike,
    byte_size,
)
from pyopt.ir.traits import AllocationScope, Loop, SymbolScope

_Site: TypeAlias = Value | memref.Global | None
"""Where a buffer comes from. None stands for all that outside callers pass, which may overlap."""


class Crossing(NamedTuple):
    """`cast` keeps its type, and holds the place of the op until it is known whether a copy has to."""

    cast: memref.Cast
    name: str
    restrict: bool
    """Whether no other argument from outside the module overlaps the source."""
    protect_source: bool
    """Whether the result may be written, in ways that the tensor analysis has not checked against the source."""
    read_only: bool


class _Access(NamedTuple):
    op: Op
    effects: Collection[Effect]
    start: int
    end: int

    @property
    def changes(self) -> bool:
        return Effect.WRITE in self.effects or Effect.FREE in self.effects


def resolve_crossings(root: Op, crossings: Sequence[Crossing]) -> None:
    used = [crossing for crossing in crossings if crossing.cast.result.uses]
    reasons: dict[Op, Reason | None] = {}
    if used:
        memory = _Memory(root, crossings)
        for crossing in used:
            if aliases := memory.aliases_around(crossing.cast):
                reasons[crossing.cast] = _Sides(crossing, aliases, memory).obstacle()
    for crossing in crossings:
        if reason := reasons.get(crossing.cast):
            _copy(crossing, reason)
        else:
            _share(crossing.cast)


def _copy(crossing: Crossing, reason: Reason) -> None:
    cast = crossing.cast
    record(lambda: Explanation(cast.location, crossing.name, True, True, byte_size(cast.result.type), reason))
    clone = Builder.before(cast).insert(bufferization.Clone(cast.source, cast.result.type))
    cast.replace_with(clone.results)
    lower_clone(clone)


def _share(cast: memref.Cast) -> None:
    users = list(cast.result.users)
    cast.replace_with([cast.source])
    for user in users:
        if isinstance(user, memref.Copy) and user.source is user.target:
            user.erase()


class _Memory:
    """What the crossings of one program have in common."""

    def __init__(self, root: Op, crossings: Sequence[Crossing]) -> None:
        self.program = get_analysis(ModuleAliases, root)
        self.read_only = {crossing.cast.result for crossing in crossings if crossing.read_only}
        self.cycles = cache(blocks_on_cycles)
        self.leaves_by_site = cache(self._leaves_by_site)
        self.calls_touching = cache(self._calls_touching)
        self._sees_all_calls = SymbolScope in root.traits
        self._symbols = SymbolTables()

    def aliases_around(self, op: Op) -> AliasAnalysis | None:
        functions = self.program.functions
        return next((functions[outer] for outer in op.ancestors() if outer in functions), None)

    def is_called(self, function: FunctionLike) -> bool:
        return not self._sees_all_calls or bool(self.program.calls.possible_calls_to(function))

    def origins(self, value: Value) -> dict[Value, None]:
        """All that the value may be derived from, in any function."""
        return self.program.in_callees(self.program.in_callers([value]))

    def sites(self, leaf: Value, aliases: AliasAnalysis) -> list[_Site]:
        if leaf in aliases.fresh:
            return [leaf]
        found: list[_Site] = []
        for origin in self.origins(leaf):
            op, owner = origin.op, origin.block.region.op
            symbol = self._symbols.lookup(op, op.global_name) if isinstance(op, memref.GetGlobal) else None
            found.append(symbol if isinstance(symbol, memref.Global) else origin)
            if is_argument(origin) and isinstance(owner, FunctionLike) and owner.visibility == "public":
                found.append(None)
        return found

    def is_opaque(self, value: Value) -> bool:
        """Whether the buffer can be reached in ways that no memref shows."""
        op = value.op
        if isinstance(op, CallLike) and self.program.calls.callee(op) not in self.program.functions:
            return True
        return value in self.program.stored or isinstance(op, ElementAccess)

    def _leaves_by_site(self, aliases: AliasAnalysis) -> dict[_Site, list[Value]]:
        found: dict[_Site, list[Value]] = {}
        for leaf in aliases.leaves:
            for site in self.sites(leaf, aliases):
                found.setdefault(site, []).append(leaf)
        return found

    def _calls_touching(self, symbol: memref.Global, effect: Effect) -> list[CallLike]:
        """The calls that may read, or write, a global without being given it."""
        program = self.program
        functions = [
            function
            for function, aliases in program.functions.items()
            for leaf in self.leaves_by_site(aliases).get(symbol, ())
            if not is_argument(leaf) and (effect is Effect.READ or leaf in program.written)
        ]
        calls = [call for function in functions for call in program.calls.possible_calls_to(function)]
        return list(closure(calls, self._calls_around))

    def _calls_around(self, call: CallLike) -> Sequence[CallLike]:
        aliases = self.aliases_around(call)
        return self.program.calls.possible_calls_to(aliases.function) if aliases else ()


class _Sides:
    """The aliases of the source and of the result of one crossing, and their accesses, within its function."""

    def __init__(self, crossing: Crossing, aliases: AliasAnalysis, memory: _Memory) -> None:
        self._crossing, self._cast = crossing, crossing.cast
        self._aliases, self._order, self._memory = aliases, aliases.order, memory
        source, result = self._cast.source, self._cast.result
        self._origins = memory.origins(source)
        own = (value for value in aliases.upstream([source]) if value not in aliases.merges)
        self._sites = dict.fromkeys(site for leaf in own for site in memory.sites(leaf, aliases))
        if crossing.restrict:
            self._sites.pop(None, None)
        self._globals = [site for site in self._sites if isinstance(site, memref.Global)]
        self._leaves = [leaf for site in self._sites for leaf in memory.leaves_by_site(aliases).get(site, ())]
        self._sources = closure(self._leaves, lambda value: (v for v in aliases.outputs[value] if v is not result))
        self._results = aliases.downstream([result])
        self._is_local = all(leaf in aliases.fresh or isinstance(leaf.op, memref.Alloca) for leaf in self._leaves)
        self._birth = min(map(aliases.scope_start, self._sources), default=0) if self._is_local else 0
        """A loop that starts before this position has a new source in each iteration."""

    def obstacle(self) -> Reason | None:
        if any(map(self._memory.is_opaque, self._origins)) or self._cast.result in self._memory.program.stored:
            return Reason("conflict", "not all uses of the memref can be followed", "keep its address to one function")
        return self._shared_beyond_function() or self._source_changes() or self._result_changes()

    def _shared_beyond_function(self) -> Reason | None:
        if not self._is_returned(self._results):
            return None
        is_constant = all(isinstance(o.op, memref.GetGlobal | ViewLike) for o in self._origins) and all(
            symbol.constant for symbol in self._globals
        )
        if is_constant and not self._crossing.protect_source:
            return None
        if any(Effect.FREE in access.effects for access in self._source_accesses):
            return Reason("function-boundary", "it is returned, and the memref is freed", "remove the free")
        if self._source_outlives_call:
            because = "the caller would have the tensor and the memref in one buffer"
            return Reason("function-boundary", because, "convert it in the caller, or run --inline first")
        return None

    def _source_changes(self) -> Reason | None:
        order, scope_start = self._order, self._aliases.scope_start
        carriers = [scope_start(value) for value in self._results if value.op is None]
        defined = order.start[self._cast]
        first = min([defined, *(position for position in carriers if position >= self._birth)])
        since = min([defined, *carriers])
        ends = ((self._repeated(access, since)[1], access.op) for access in self._result_accesses)
        last, reader = max(ends, key=lambda pair: pair[0], default=(-1, self._cast))
        for write in self._source_accesses:
            if write.changes and write.end >= first and write.start <= last and not self._is_write_back(write, last):
                because = f"'{write.op.name}' would change its buffer before '{reader.name}' has used it"
                advice = "finish with it before the buffer changes"
                return Reason("conflict", because, advice, self._cast.location, write.op.location, reader.location)
        return None

    def _result_changes(self) -> Reason | None:
        writes = [access for access in self._result_accesses if access.changes]
        if not writes or not self._crossing.protect_source:
            return None
        if any(symbol.constant for symbol in self._globals) or not self._memory.read_only.isdisjoint(self._origins):
            return Reason("read-only", "its memref may not be written", "remove 'writable'", self._cast.location)
        here = self._order.start[self._cast]
        reads = [access for access in self._source_accesses if Effect.READ in access.effects]
        reads.append(_Access(self._cast, [Effect.READ], here, here))
        if self._globals or self._source_outlives_call:
            reads.append(self._at_exit(self._aliases.function, Effect.READ))
        for write in writes:
            first, last = self._stale_range(write)
            if read := next((read for read in reads if read.end >= first and read.start <= last), None):
                because = f"'{write.op.name}' would change the memref, whose contents may still be needed"
                advice = "materialize the result in the memref before anything else reads that"
                return Reason("conflict", because, advice, self._cast.location, write.op.location, read.op.location)
        return None

    def _stale_range(self, write: _Access) -> tuple[int, int]:
        """Where a shared source would hold what `write` put there: until a copy that surely follows overwrites it."""
        order = self._order
        for copy in self._overwrites:
            if order.start[copy.block] < write.start and write.end < order.start[copy]:
                return self._repeated(write, order.start[copy.block] + 1)[0], order.start[copy] - 1
        return self._repeated(write, self._birth)[0], order.end[self._aliases.function]

    @cached_property
    def _overwrites(self) -> list[Op]:
        """The copies into all of the source, in order."""
        ops = (access.op for access in self._source_accesses)
        copies = (op for op in ops if isinstance(op, memref.Copy) and _are_same(op.target, self._cast.source))
        return sorted(copies, key=self._order.start.__getitem__)

    def _is_write_back(self, write: _Access, last_use: int) -> bool:
        """Whether a write copies the result onto itself; or may copy another buffer, once the result is dead."""
        copy = write.op
        if copy not in self._overwrites:
            return False
        result, aliases = self._cast.result, self._aliases
        path = closure([copy.operands[0]], lambda value: aliases.inputs[value] if value is not result else ())
        if not all(map(_keeps_positions, (value for value in path if value in self._results))):
            return False
        return write.end >= last_use or (
            aliases.base(copy.operands[0]) is aliases.base(result) and (all(value in self._results for value in path))
        )

    def _repeated(self, access: _Access, since: int) -> tuple[int, int]:
        """The positions of the access, widened to those of the loops around it that start at `since` or later."""
        order, op, first, last = self._order, access.op, access.start, access.end
        while op is not self._aliases.function:
            block, op = op.block, op.block.region.op
            is_cycle = order.start[block] >= since and block in self._memory.cycles(block.region)
            if is_cycle or (order.start[op] >= since and (Loop in op.traits or isinstance(op, Unregistered))):
                first, last = max(since, order.start[op]), max(last, order.end[op])
        return first, last

    @cached_property
    def _source_outlives_call(self) -> bool:
        """As in MLIR, a caller from outside the module may get a tensor in the buffer of a memref that it passed."""
        function = self._aliases.function
        if not self._memory.is_called(function):
            slots = kept_slots(function)
            return any(op.operands[slot] in self._sources for op in self._aliases.returns for slot in slots)
        return not self._is_local or self._is_returned(self._sources)

    def _is_returned(self, values: Collection[Value]) -> bool:
        return any(value in values for value in self._aliases.returned)

    @cached_property
    def _result_accesses(self) -> list[_Access]:
        found = self._accesses(self._results)
        returned = [self._at_exit(self._aliases.function, Effect.READ)] if self._is_returned(self._results) else []
        return found + returned

    @cached_property
    def _source_accesses(self) -> list[_Access]:
        start, end = self._order.start, self._order.end
        found = self._accesses(self._sources)
        for leaf in self._leaves:
            if isinstance(leaf.op, memref.Alloca):
                scope = next(outer for outer in leaf.op.ancestors() if AllocationScope in outer.traits)
                found.append(self._at_exit(scope, Effect.FREE))
        for symbol in self._globals:
            for effect in (Effect.READ, Effect.WRITE):
                calls = self._memory.calls_touching(symbol, effect)
                found += [_Access(call, [effect], start[call], end[call]) for call in calls if call in start]
        return found

    def _accesses(self, values: Iterable[Value]) -> list[_Access]:
        """List the accesses. A raw pointer may be used until its block ends, and the caller reads what is returned."""
        order, found = self._order, []
        for user, index in (use for value in values for use in value.uses):
            is_return = user.parent_op is self._aliases.function and user.next is None and not user.successors
            effects = {Effect.READ} if is_return else self._memory.program.effects(user, index)
            if effects:
                holder = user.block if isinstance(user, memref.ExtractAlignedPointerAsIndex) else user
                found.append(_Access(user, effects, order.start[user], order.end[holder]))
        return found

    def _at_exit(self, scope: Op, effect: Effect) -> _Access:
        return _Access(scope, [effect], self._order.end[scope], self._order.end[scope])


def _are_same(a: Value, b: Value) -> bool:
    if isinstance(a.op, memref.GetGlobal) and isinstance(b.op, memref.GetGlobal):
        return a.op.global_name == b.op.global_name
    return a is b


def _keeps_positions(value: Value) -> bool:
    """Whether each element of the value has the same indices in the memrefs that it is directly derived from."""
    return isinstance(value.op, memref.Cast) or not isinstance(value.op, ViewLike | CallLike | Unregistered)

"""Ownership-based buffer deallocation: inserts the frees, flags and clones that `ownership.py` calls for."""

from __future__ import annotations

from collections.abc import Collection

from pyopt.analysis.alias import AliasAnalysis
from pyopt.analysis.flow import FlowEdge, memrefs
from pyopt.analysis.graphs import closure
from pyopt.analysis.module_aliases import MANUAL, ModuleAliases, kept_slots
from pyopt.bufferize.deallocation.conditions import Condition, as_flag, both, either, negated
from pyopt.bufferize.deallocation.exits import Exit
from pyopt.bufferize.deallocation.lowered import refuse_lowered_exits
from pyopt.bufferize.deallocation.marks import unmark_results
from pyopt.bufferize.deallocation.origins import Origins
from pyopt.bufferize.deallocation.ownership import Ownership, Owns
from pyopt.bufferize.deallocation.realloc import expand_realloc
from pyopt.bufferize.deallocation.selections import expand_selections
from pyopt.bufferize.explain.explanations import Explanation, Reason, name_of, record
from pyopt.dialects import bufferization, cf, memref, scf
from pyopt.ir import I1, MEMREF_TYPES, Block, Branch, Builder, CallLike, FunctionLike, Location, Op, Value, byte_size
from pyopt.ir.constraints import StridedMemRef
from pyopt.manager import Pass, option
from pyopt.rewrite.emit.arithmetic import emit, insert
from pyopt.rewrite.emit.control import within
from pyopt.rewrite.regions import erase_unreachable_blocks
from pyopt.rewrite.signatures import append_passed, append_result_types, append_target


class OwnershipOptions(Pass):
    private_function_dynamic_ownership: bool = option(
        default=False,
        help="Let a private function return a flag with each memref, rather than clone one that it does not own",
    )


class OwnershipBasedBufferDeallocation(OwnershipOptions, name="ownership-based-buffer-deallocation"):
    """Free each buffer that is neither freed nor returned, and clone what a function returns but does not own."""

    lower_certain: bool = option(default=False, help="Emit memref.dealloc where a buffer is surely freed")

    def run(self, op: Op) -> None:
        always_flags = self.private_function_dynamic_ownership
        for nested in op.walk():
            for region in nested.regions:
                if not region.has_one_block:
                    erase_unreachable_blocks(region)
        program = ModuleAliases(op, calls_return_fresh=True)
        wanting = program.functions if always_flags else _unsure_of_ownership(program)
        flagging = {function for function in wanting if _can_return_flags(function, program)}
        flagged = {call for function in flagging for call in program.calls.calls_to(function)}
        for function, aliases in program.functions.items():
            reallocs = [v.op for v in aliases.fresh if isinstance(v.op, memref.Realloc) and v not in program.freed]
            had_selections = expand_selections(aliases)
            for realloc in reallocs:
                expand_realloc(realloc, free_source=False)
            if reallocs or had_selections or flagged:
                aliases = AliasAnalysis(function, lambda call: None if call in flagged else program.summary(call))
            ownership = Ownership(aliases, Origins(aliases, program, flagged))
            never_clones = always_flags and function in flagging
            uncloned = range(len(function.signature.results)) if never_clones else kept_slots(function)
            _Inserter(ownership, function in flagging, uncloned, self.lower_certain).run()
        for function in flagging:
            append_result_types(function, [I1 for type in function.signature.results if isinstance(type, MEMREF_TYPES)])
        unmark_results(op)


def _unsure_of_ownership(program: ModuleAliases) -> Collection[FunctionLike]:
    """The functions with a result that may not be cloned, and that is theirs to give away on some paths only."""
    unsure: list[FunctionLike] = []
    relaying: dict[Op | None, list[FunctionLike]] = {}
    for function, aliases in program.functions.items():
        slots = kept_slots(function) - program.summary_of(function).fresh
        for source in aliases.upstream(op.operands[slot] for slot in slots for op in aliases.returns):
            if source in aliases.fresh and source not in program.freed and source not in program.stored:
                unsure.append(function)
            elif isinstance(source.op, CallLike):
                relaying.setdefault(program.calls.callee(source.op), []).append(function)
    return closure(unsure, lambda callee: relaying.get(callee, ()))


def _can_return_flags(function: FunctionLike, program: ModuleAliases) -> bool:
    calls = program.calls.calls_to(function)
    results = (result for call in calls for result in call.results)
    is_by_hand = any(result in program.freed or result in program.stored for result in results)
    is_managed = not is_by_hand and all(call.enclosing(FunctionLike) for call in calls)
    return function.visibility == "private" and is_managed and program.calls.can_change_signature(function)


class _Inserter:
    def __init__(
        self, ownership: Ownership, returns_flags: bool, uncloned: Collection[int], lower_certain: bool
    ) -> None:
        self._lower_certain = lower_certain
        self._ownership = ownership
        self._origins = ownership.origins
        self._returns_flags = returns_flags
        self._uncloned = uncloned
        self._flags: dict[Value, Value] = {}

    def run(self) -> None:
        ownership = self._ownership
        refuse_lowered_exits(self._origins.managed)
        for value in ownership.aliases.inputs:
            if ownership.owns.get(value) is Owns.MAYBE:
                self._flags[value] = append_target(value, I1)
        # From the last to the first, since the operands that a branch gains move those of its later successors.
        for exit in reversed(ownership.exits):
            edge = _own_edge(exit)
            with Builder.before(edge.source):
                if edge.targets:
                    self._pass_on(exit, edge)
                elif edge.source.parent_op is ownership.aliases.function:
                    self._return(exit)
                else:
                    self._leave_unknown_region(exit)

    def _pass_on(self, exit: Exit, edge: FlowEdge) -> None:
        slots = [slot for slot, target in enumerate(edge.targets[0]) if target in self._flags]
        flags = self._end_owners(exit, slots)
        if slots:
            shared = {flag: as_flag(flag) for flag in dict.fromkeys(flags.values())}
            append_passed(edge, [shared[flags[slot]] for slot in slots])

    def _return(self, exit: Exit) -> None:
        op, values = exit.edge.source, list(exit.values)
        slots = [slot for slot, value in enumerate(values) if isinstance(value.type, MEMREF_TYPES)]
        flags = self._end_owners(exit, slots)
        kept = kept_slots(self._ownership.aliases.function)
        for slot in slots:
            if values[slot] in self._origins.freed_by_hand and slot not in kept:
                self._check_hand_over(exit, slot)
                flags[slot] = True
            if slot not in self._uncloned and flags[slot] is not True:
                values[slot], flags[slot] = self._clone_unless(flags[slot], values[slot], op.location), True
            if self._returns_flags:
                values.append(as_flag(flags[slot]))
        op.set_operands(values)

    def _check_hand_over(self, exit: Exit, slot: int) -> None:
        """A buffer that the program frees on other paths is its own to return, if the value can be no other kind."""
        value = exit.values[slot]
        if value in self._origins.foreign or self._ownership.is_shared(exit, slot):
            raise exit.edge.source.error(
                f"gives {name_of(value)}, which may be a buffer that the function frees by hand or one that it would "
                "have to copy; remove the frees, or do not run deallocation on this function"
            )

    def _leave_unknown_region(self, exit: Exit) -> None:
        op = exit.edge.source
        inner = {self._ownership.aliases.base(value) for nested in op.walk() for value in memrefs(nested.operands)}
        needed = self._ownership.aliases.upstream(inner) if exit.owners else ()
        for owner in exit.owners:
            if owner in needed:
                raise op.error(
                    f"needs the buffer {name_of(owner)} past the end of its block, and there is no telling when to "
                    f"free it; allocate it outside '{op.block.region.op.name}', or mark it {MANUAL}"
                )
        self._end_owners(exit, ())

    def _end_owners(self, exit: Exit, slots: Collection[int]) -> dict[int, Condition]:
        """Free or hand on what the owners that end here own. Returns whether each of `slots` then owns its buffer."""
        outcomes = {slot: self._ownership.outcome(exit, slot) for slot in slots}
        inherited: dict[int, list[Condition]] = {slot: [] for slot in slots if outcomes[slot] is Owns.MAYBE}
        for owner in exit.owners:
            flag: Condition = self._flags.get(owner, True)
            if owner in exit.certain:
                inherited.get(exit.certain[owner], []).append(flag)
            elif owner not in exit.heirs and flag is True:
                self._free(owner)
            else:
                heirs = exit.heirs.get(owner, [])
                retained = [exit.values[slot] for slot in heirs]
                self._check_addresses(exit.edge.source, owner, retained)
                shares = insert(bufferization.Dealloc([owner], [as_flag(flag)], retained)).results
                for index, slot in enumerate(heirs):
                    if slot in inherited:  # of several values that share the allocation, the first inherits it
                        inherited[slot].append(both(shares[index], negated(either(shares[:index]))))
        return {slot: either(inherited[slot]) if slot in inherited else outcomes[slot] is Owns.YES for slot in slots}

    def _free(self, owner: Value) -> None:
        if self._lower_certain:
            insert(memref.Dealloc(owner))
            return
        if not isinstance(owner.op, memref.Alloc | bufferization.Clone) and StridedMemRef.accepts(owner.type):
            owner = insert(memref.ExtractStridedMetadata(owner)).results[0]
        insert(bufferization.Dealloc([owner], [as_flag(True)], []))

    def _check_addresses(self, op: Op, owner: Value, retained: Collection[Value]) -> None:
        for value in retained:
            if value in self._origins.shifted or owner in self._origins.shifted:
                raise op.error(
                    f"passes {name_of(value)}, which may or may not share the buffer of {name_of(owner)}; that cannot "
                    "be told at run time, since 'memref.view' changes an address: pass the buffer, and view it later"
                )

    def _clone_unless(self, owned: Condition, value: Value, location: Location) -> Value:
        record(
            lambda: Explanation(location, name_of(value), True, True, byte_size(value.type), self._why(value, owned))
        )
        if isinstance(owned, bool):
            return emit(bufferization.Clone(value, value.type))
        choice = insert(scf.If.build(owned, [value.type]))
        with within(choice.then_block):
            insert(scf.Yield([value]))
        with within(choice.else_region.entry):
            insert(scf.Yield([emit(bufferization.Clone(value, value.type))]))
        return choice.results[0]

    def _why(self, value: Value, owned: Condition) -> Reason:
        verb = "is" if owned is False else "may be"
        if value not in self._origins.foreign:
            because = f"the caller frees each result, and it {verb} in the same buffer as another"
            return Reason("function-boundary", because, "return the buffer once", value.location)
        because = f"the caller frees each result, and it {verb} in a buffer that the function does not own"
        advice = "return a new buffer"
        aliases = self._ownership.aliases
        if (base := aliases.base(value)).op is None and base.block is aliases.function.regions[0].entry:
            advice = (
                "keep the result out of the argument's buffer, or make the function private "
                "and run --canonicalize --drop-equivalent-buffer-results before deallocation"
            )
        return Reason("function-boundary", because, advice, value.location)


def _own_edge(exit: Exit) -> FlowEdge:
    """Split the edge of an exit if it is one of several, and may free a buffer that the others must not."""
    branch, successor = exit.edge.source, exit.edge.successor
    if successor is None or len(branch.successors) == 1 or all(owner in exit.certain for owner in exit.owners):
        return exit.edge
    assert isinstance(branch, Branch)
    jump = cf.Br(branch.successors[successor], branch.successor_operands(successor), location=branch.location)
    branch.block.region.insert(block := Block(ops=[jump]), branch.block.next)
    branch.set_successor_operands(successor, [])
    branch.set_successor(successor, block)
    return exit.edge._replace(source=jump, operands=range(len(jump.operands)), successor=0)

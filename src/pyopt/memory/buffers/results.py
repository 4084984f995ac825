"""Takes memrefs out of the results of functions: those that are arguments, or all, in favour of new arguments."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from pyopt import ir
from pyopt.analysis import get_analysis
from pyopt.analysis.call_graph import CallGraph
from pyopt.analysis.module_aliases import ModuleAliases, memref_slots
from pyopt.bufferize.deallocation.shared_results import shared_results
from pyopt.bufferize.explain.explanations import Explanation, Reason, name_of, record
from pyopt.dialects import func, memref
from pyopt.ir import Builder, CallLike, MemRefType, Op, Value
from pyopt.manager import Pass, option
from pyopt.memory.buffers.size_classes import cast, uncast
from pyopt.rewrite.emit.arithmetic import emit
from pyopt.rewrite.signatures import append_arguments, drop_results, replace_call


class DropEquivalentBufferResults(Pass, name="drop-equivalent-buffer-results"):
    """Remove each result of a private function that is one of its arguments."""

    def run(self, op: Op) -> None:
        calls = get_analysis(CallGraph, op)
        # Bottom-up, since a result that a callee loses may turn a result of its caller into an argument.
        for function in _changeable(calls, also_public=False):
            types = function.signature.results
            if dropped := _returned_arguments(function):
                drop_results(function, dropped)
                for call in calls.calls_to(function):
                    with Builder.before(call):
                        replace_call(call, {slot: cast(call.operands[i], types[slot]) for slot, i in dropped.items()})


class BufferResultsToOutParams(Pass, name="buffer-results-to-out-params"):
    """Have functions write their memref results to buffers that the caller passes."""

    add_result_attr: bool = option(default=False, help="Mark each new argument with bufferize.result")
    hoist_static_allocs: bool = option(default=False, help="Use the new argument in place of a static allocation")
    hoist_dynamic_allocs: bool = option(default=False, help="Likewise, for an allocation whose sizes are arguments")
    modify_public_functions: bool = option(default=False, help="Change public functions too")

    def run(self, op: Op) -> None:
        program = get_analysis(ModuleAliases, op)
        shared = shared_results(program)  # these stay results, since an out-parameter would be a copy
        for function in _changeable(program.calls, self.modify_public_functions):
            kept = shared.get(function, set())
            for slot in sorted(kept):
                why = "a caller has another name for that buffer, and may write to it"
                message = f"result {slot} of @{function.sym_name} stays: {why}"
                ir.emit(ir.Diagnostic("warning", message, function.location))
            if slots := sorted(memref_slots(function) - kept):
                self._change(function, slots, program.calls.calls_to(function))

    def _change(self, function: func.Func, slots: Sequence[int], calls: Sequence[CallLike]) -> None:
        parameters = [_OutParameter(function, slot) for slot in slots]
        taken: set[memref.Alloc] = set()
        for parameter in parameters:
            parameter.hoist(taken, self.hoist_static_allocs, self.hoist_dynamic_allocs)
        for call in calls:
            buffers = {parameter.slot: parameter.allocate(call) for parameter in parameters}
            replace_call(call, buffers, list(buffers.values()))
        attributes, marks = function.result_attributes(), {"bufferize.result": ir.UNIT} if self.add_result_attr else {}
        arguments = append_arguments(function, [it.type for it in parameters], [attributes[at] | marks for at in slots])
        for parameter, argument in zip(parameters, arguments, strict=True):
            parameter.fill(argument)
        drop_results(function, slots)
        function.attributes.pop(func.SIGNATURE, None)  # it no longer says how the function is called


def _changeable(calls: CallGraph, also_public: bool) -> list[func.Func]:
    functions = (function for function in calls.bottom_up() if isinstance(function, func.Func))
    return [f for f in functions if (also_public or f.visibility != "public") and calls.can_change_signature(f)]


def _argument_index(function: func.Func, values: Sequence[Value]) -> int | None:
    """The position of the one argument that all the values are."""
    distinct = list(dict.fromkeys(values))
    if len(distinct) == 1 and distinct[0].op is None and distinct[0].block is function.body.entry:
        return distinct[0].index
    return None


def _returned_arguments(function: func.Func) -> dict[int, int]:
    """Map each memref result that is always one argument to the position of that argument."""
    signature, returns, found = function.signature, function.returns(), {}
    for slot in sorted(memref_slots(function)):
        index = _argument_index(function, [uncast(op.operands[slot]) for op in returns])
        if index is not None:
            given, wanted = signature.inputs[index], signature.results[slot]
            if given is wanted or memref.can_cast(given, wanted):
                found[slot] = index
    return found


class _OutParameter:
    """A result that is to become an argument. `hoisted` are the allocations that the argument replaces."""

    def __init__(self, function: func.Func, slot: int) -> None:
        self.function = function
        self.slot = slot
        self.type = function.signature.results[slot]
        self.returned = {op: op.operands[slot] for op in function.returns()}
        self.hoisted: dict[memref.Alloc, None] = {}
        self.size_arguments: list[int] | None = None
        """The arguments of the function that are the dynamic sizes, once they are known."""

    def hoist(self, taken: set[memref.Alloc], static: bool, dynamic: bool) -> None:
        """An allocation qualifies if it runs at most once, and whenever it runs it is what the function returns."""
        values = list(self.returned.values())
        is_only = len(set(values)) == 1
        allocs = [
            value.op
            for op, value in self.returned.items()
            if isinstance(value.op, memref.Alloc) and value.op not in taken and not value.op.symbol_operands
            if value.block is op.block or (is_only and value.block is self.function.body.entry)
        ]
        if allocs and allocs[0].dynamic_sizes:
            by_dimension = zip(*(alloc.dynamic_sizes for alloc in allocs), strict=True)
            indices = [_argument_index(self.function, sizes) for sizes in by_dimension]
            if not dynamic or len(allocs) < len(values) or None in indices:
                return
            self.size_arguments = [index for index in indices if index is not None]
        elif not static:
            return
        self.hoisted = dict.fromkeys(allocs)
        taken.update(allocs)

    def allocate(self, call: CallLike) -> Value:
        type, what = self.type, f"needs a buffer for result {self.slot} of @{self.function.sym_name}"
        if not isinstance(type, MemRefType) or (type.dynamic_dims and self.size_arguments is None):
            raise call.error(
                f"{what}, but the shape of {type} is not known before the call; "
                "hoist-dynamic-allocs helps if the function allocates it with sizes that are its arguments"
            )
        if type.layout not in (None, ir.StridedLayout((None,) * type.rank, None)):
            raise call.error(f"{what}, but the layout of {type} is neither the default nor fully dynamic")
        sizes = [call.call_arguments[index] for index in self.size_arguments or ()]
        alignment = max((alloc.alignment or 0 for alloc in self.hoisted), default=0) or None
        reason = Reason("function-boundary", "the caller provides the buffer of each result", "pass a destination")
        record(lambda: _explanation(call, call.results[self.slot], reason, copies=False))
        with Builder.before(call):
            return cast(emit(memref.Alloc(sizes, type.replace(layout=None), alignment=alignment)), type)

    def fill(self, argument: Value) -> None:
        for op in self.returned:
            value = op.operands[self.slot]
            if value.op not in self.hoisted:
                advice = "return the result of a 'memref.alloc', and use hoist-static-allocs or hoist-dynamic-allocs"
                reason = Reason("function-boundary", "it is returned in a buffer that the caller provides", advice)
                record(partial(_explanation, op, value, reason, copies=True))
                Builder.before(op).insert(memref.Copy(value, argument))
        for alloc in self.hoisted:
            alloc.replace_with([argument])


def _explanation(op: Op, value: Value, reason: Reason, copies: bool) -> Explanation:
    return Explanation(op.location, name_of(value), not copies, copies, ir.byte_size(value.type), reason)

"""Tells the program's own memrefs from those that tensors will become, while the types still show it.

A tensor is a value, so deallocation may clone one that a function returns. A memref is a place, so this store has to
reach %m:

    %row = call @first_row(%m)
    memref.store %x, %row[%i]
"""

from __future__ import annotations

from collections.abc import Iterable

from pyopt import ir
from pyopt.analysis import get_analysis
from pyopt.analysis.flow import memrefs
from pyopt.analysis.module_aliases import KEEP_ALIASING, MANUAL, ModuleAliases, kept_slots, memref_slots
from pyopt.bufferize.deallocation.shared_results import shared_results
from pyopt.dialects import arith, bufferization, builtin, func, memref
from pyopt.ir import Op
from pyopt.ir.traits import SymbolScope
from pyopt.manager import Pass


class MarkProgramBuffers(Pass, name="mark-program-buffers"):
    """Before bufferization, mark the program's own memrefs, so that deallocation keeps their aliasing and frees."""

    def run(self, op: Op) -> None:
        for function in op.walk(ir.FunctionLike):
            if slots := memref_slots(function):
                _keep_aliasing(function, slots)
        if any(isinstance(result.type, ir.MEMREF_TYPES) for nested in op.walk() for result in nested.results):
            program = get_analysis(ModuleAliases, op)
            _leave_to_unseen_code(op, program)
            _infer_read_only(program)


class MarkSharedResults(Pass, name="mark-shared-results"):
    """Keep deallocation from cloning a returned memref whose aliasing a caller relies on."""

    def run(self, op: Op) -> None:
        if SymbolScope not in op.traits or not any(memrefs(call.results) for call in op.walk(ir.CallLike)):
            return
        program, symbols = get_analysis(ModuleAliases, op), ir.SymbolTables()
        copies: dict[Op | None, str] = {}
        for function, slots in shared_results(program).items():
            # Callers outside the module free each result of a public function, so those inside get a private copy.
            if function.visibility == "public" and program.calls.can_change_signature(function):
                copy = function.clone()
                copy.properties["sym_visibility"] = ir.StringAttr("private")
                copy.attributes.pop(func.SIGNATURE, None)
                copies[function] = symbols.nearest(function.block.region.op).insert(copy)
                _keep_aliasing(copy, slots)
            else:
                _keep_aliasing(function, slots)
        for call in op.walk(func.Call):
            if name := copies.get(symbols.lookup(call, call.callee)):
                call.callee = name


def _keep_aliasing(function: ir.FunctionLike, slots: Iterable[int]) -> None:
    attributes = function.result_attributes()
    for slot in slots:
        attributes[slot][KEEP_ALIASING] = ir.UNIT
    function.set_result_attributes(attributes)


def unmark_results(root: ir.Op) -> None:
    for function in filter(kept_slots, root.walk(ir.FunctionLike)):
        attributes = function.result_attributes()
        for each in attributes:
            each.pop(KEEP_ALIASING, None)
        function.set_result_attributes(attributes)


def _leave_to_unseen_code(root: ir.Op, program: ModuleAliases) -> None:
    """Mark as manual the allocations that reach code that cannot be analysed, which may free or keep them."""
    externals = (function for function in root.walk(ir.FunctionLike) if function.is_external)
    users: list[ir.Op] = [call for function in externals for call in program.calls.possible_calls_to(function)]
    users += filter(_hides_address, root.walk())
    given = program.in_callers(value for user in users for value in memrefs(user.operands))
    for value in program.in_callees(given):
        if isinstance(value.op, memref.Alloc | bufferization.Clone):
            value.op.attributes[MANUAL] = ir.UNIT


def _infer_read_only(program: ModuleAliases) -> None:
    """Mark each `to_buffer` that is only read, or it would count as a write and copy its tensor."""
    for aliases in program.functions.values():
        returned = aliases.upstream(aliases.returned)
        for value in aliases.leaves:
            if isinstance(value.op, bufferization.ToBuffer):
                value.op.read_only |= not any(value in each for each in (program.written, program.stored, returned))


def _hides_address(op: ir.Op) -> bool:
    if isinstance(op, memref.ExtractAlignedPointerAsIndex):
        return not all(isinstance(user, arith.CmpI) for user in op.result.users)
    return isinstance(op, ir.Unregistered | builtin.UnrealizedConversionCast)

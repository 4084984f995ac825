"""Tells the program's own memrefs from those that tensors will become, while the types still show it.

A tensor is a value, so deallocation may clone one that a function returns. A memref is a place, so this store has to
reach %m:

    %row = call @first_row(%m)
    memref.store %x, %row[%i]
"""

from __future__ import annotations

from pyopt import ir
from pyopt.bufferize.placement.flow import memrefs
from pyopt.bufferize.placement.program import KEEP_ALIASING, MANUAL, Program, kept_slots, memref_slots
from pyopt.dialects import arith, bufferization, builtin, memref


def mark_program_buffers(root: ir.Op) -> None:
    for function in root.walk(ir.FunctionLike):
        if slots := memref_slots(function):
            attributes = function.result_attributes()
            for slot in slots:
                attributes[slot][KEEP_ALIASING] = ir.UNIT
            function.set_result_attributes(attributes)
    program = Program(root)
    _leave_to_unseen_code(root, program)
    _infer_read_only(program)


def unmark_results(root: ir.Op) -> None:
    for function in filter(kept_slots, root.walk(ir.FunctionLike)):
        attributes = function.result_attributes()
        for each in attributes:
            each.pop(KEEP_ALIASING, None)
        function.set_result_attributes(attributes)


def _leave_to_unseen_code(root: ir.Op, program: Program) -> None:
    """Code that cannot be analysed may free or keep an allocation, so its frees stay as the program has them."""
    externals = (function for function in root.walk(ir.FunctionLike) if function.is_external)
    users: list[ir.Op] = [call for function in externals for call in program.calls.possibly_to(function)]
    users += filter(_hides_address, root.walk())
    given = program.in_callers(value for user in users for value in memrefs(user.operands))
    for value in program.in_callees(given):
        if isinstance(value.op, memref.Alloc | bufferization.Clone):
            value.op.attributes[MANUAL] = ir.UNIT


def _infer_read_only(program: Program) -> None:
    """Otherwise each `to_buffer` counts as a write, which copies a constant or a tensor that is still needed."""
    for aliases in program.functions.values():
        returned = aliases.upstream(value for op in aliases.returns for value in memrefs(op.operands))
        for value in aliases.leaves:
            if isinstance(value.op, bufferization.ToBuffer):
                value.op.read_only |= not any(value in each for each in (program.written, program.stored, returned))


def _hides_address(op: ir.Op) -> bool:
    if isinstance(op, memref.ExtractAlignedPointerAsIndex):
        return not all(isinstance(user, arith.CmpI) for user in op.result.users)
    return isinstance(op, ir.Unregistered | builtin.UnrealizedConversionCast)

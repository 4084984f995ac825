"""Hands the calls of divisible functions to the pool of threads in `support/threads.ll`."""

from __future__ import annotations

from pyopt import ir
from pyopt.backends.building import load_member, member_address, procedure, stack_slot, word
from pyopt.backends.native.loader import SHARE
from pyopt.dialects import llvm
from pyopt.dialects.arith import constant_integer
from pyopt.lowering.cpu import DIVISIBLE
from pyopt.rewrite.emit import emit, insert


def divide_calls(module: ir.Op, symbols: ir.SymbolTable, threads: int) -> None:
    """A call for part 0 of 1 puts its other arguments into a frame, from which each thread calls for some parts."""
    symbols.insert(llvm.Func(SHARE, llvm.FunctionType(llvm.VOID, (llvm.PTR, llvm.PTR, ir.I64))))
    tasks: dict[str, str] = {}
    for call in module.walk(llvm.Call):
        callee = symbols.get(call.callee or "")
        if not isinstance(callee, llvm.Func) or DIVISIBLE not in callee.attributes or call.results:
            continue
        if call.operand_types[:2] != (ir.I64, ir.I64) or list(map(constant_integer, call.operands[:2])) != [0, 1]:
            continue
        type = llvm.StructType(call.operand_types[2:])
        if callee.sym_name not in tasks:
            tasks[callee.sym_name] = symbols.insert(_task(callee, type))
        frame = stack_slot(call, type)
        with ir.Builder.before(call):
            for index, argument in enumerate(call.operands[2:]):
                insert(llvm.Store(argument, member_address(frame, type, index)))
            insert(llvm.Call(SHARE, [emit(llvm.AddressOf(tasks[callee.sym_name])), frame, word(threads)]))
        call.erase()


def _task(callee: llvm.Func, type: llvm.StructType) -> llvm.Func:
    def call(frame: ir.Value, part: ir.Value, parts: ir.Value) -> None:
        arguments = [load_member(frame, type, index) for index in range(len(type.members))]
        insert(llvm.Call(callee.sym_name, [part, parts, *arguments]))

    return procedure("task", (llvm.PTR, ir.I64, ir.I64), call, linkage="internal", location=callee.location)

"""Hands the calls of divisible functions to the pool of threads in `support/threads.ll`."""

from __future__ import annotations

from pyopt import ir
from pyopt.backends.native.aggregates import member_address, stack_slot
from pyopt.backends.native.loader import SHARE
from pyopt.dialects import llvm
from pyopt.dialects.arith import constant_integer
from pyopt.lowering.cpu import DIVISIBLE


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
        builder, frame = ir.Builder.before(call), stack_slot(call, type)
        for index, argument in enumerate(call.operands[2:]):
            builder.insert(llvm.Store(argument, member_address(builder, frame, type, index)))
        task = builder.emit(llvm.AddressOf(tasks[callee.sym_name]))
        builder.insert(llvm.Call(SHARE, [task, frame, builder.emit(llvm.Constant.of(threads))]))
        call.erase()


def _task(callee: llvm.Func, type: llvm.StructType) -> llvm.Func:
    block = ir.Block([llvm.PTR, ir.I64, ir.I64])
    builder, (frame, part, parts) = ir.Builder(block, location=callee.location), block.arguments
    arguments = [
        builder.emit(llvm.Load(member_address(builder, frame, type, index), member))
        for index, member in enumerate(type.members)
    ]
    builder.insert(llvm.Call(callee.sym_name, [part, parts, *arguments]))
    builder.insert(llvm.Return())
    signature = llvm.FunctionType(llvm.VOID, block.argument_types)
    return llvm.Func("task", signature, block, linkage="internal", location=callee.location)

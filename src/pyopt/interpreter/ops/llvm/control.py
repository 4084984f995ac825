"""Branches, calls, and the ops that end a program."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pyopt import ir
from pyopt.dialects import llvm
from pyopt.interpreter import Code, Machine, emits, evaluates
from pyopt.interpreter.ops import cf, ub
from pyopt.interpreter.ops.llvm.aligned import size_and_alignment

emits(llvm.Br)(cf.branch)
emits(llvm.CondBr)(cf.conditional_branch)
emits(llvm.Switch)(cf.switch)
evaluates(llvm.Unreachable)(ub.unreachable)


@emits(llvm.Call)
def _call(code: Code, op: llvm.Call) -> None:
    if op.target is None:
        code.unpack(op.results, code.call(_call_pointer, code.machine, op, op.operands[0], op.call_arguments))
        return
    callee = code.machine.symbols.lookup(op, op.target)
    assert isinstance(callee, llvm.Func)
    code.unpack(op.results, code.invoke(callee, _taken(callee, op.operands), op))
    is_built_in = callee.is_external and callee.sym_name not in code.machine.callbacks
    if is_built_in and (buffer := size_and_alignment(op, callee.sym_name)):
        code.line(code.call(code.machine.memory.fence_off_slack, op.results[0], *buffer))


def _call_pointer(machine: Machine, op: llvm.Call, address: int, arguments: tuple[Any, ...]) -> Sequence[Any]:
    allocation, offset = machine.memory.locate(address)
    callee = allocation.origin
    if offset or allocation.kind != "global" or not isinstance(callee, llvm.Func):
        raise allocation.fault("call of a pointer to something that is not a function")
    if callee.function_type is not op.callee_type:
        raise ir.Error(f"call of @{callee.sym_name}, which has the type {callee.function_type}, as {op.callee_type}")
    return machine.call(callee, _taken(callee, arguments), op)


def _taken(callee: llvm.Func, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """Drops the variadic arguments, which no op reads, unless the function is external."""
    return arguments if callee.is_external else arguments[: len(callee.function_type.inputs)]


@evaluates(llvm.Trap)
def _trap() -> None:
    raise ir.Error("the program has trapped")


@evaluates(llvm.Assume)
def _assume(op: llvm.Assume, condition: bool, bundles: Sequence[Sequence[Any]]) -> None:
    if not condition:
        raise ir.Error("what is assumed here is false")
    for tag, values in zip(op.tags or (), bundles, strict=True):
        match tag, values:
            case "align", (int(address), int(alignment)) if alignment > 0 and address % alignment:
                raise ir.Error(f"a pointer that is assumed to be aligned to {alignment} bytes is not")

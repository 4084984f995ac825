"""The `func` dialect. A function as a value is its op."""

from __future__ import annotations

from pyopt.dialects import func
from pyopt.interpreter import Code, emits


@emits(func.Call, func.CallIndirect)
def _call(code: Code, op: func.Call | func.CallIndirect) -> None:
    callee = code.machine.symbols.lookup(op, op.target) if op.target else op.operands[0]
    code.unpack(op.results, code.invoke(callee, op.call_arguments, op))


@emits(func.Constant)
def _constant(code: Code, op: func.Constant) -> None:
    code.define(op.result, code.machine.symbols.lookup(op, op.value))

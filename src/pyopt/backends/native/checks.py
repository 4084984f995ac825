"""Run-time checks whose failure is reported with the numbers of that run, as the interpreter reports it."""

from __future__ import annotations

import ctypes
from collections.abc import Callable

from pyopt import ir
from pyopt.backends.native.lifetimes import check_lifetimes
from pyopt.backends.native.loader import FAIL, MALLOC
from pyopt.dialects import cf, llvm
from pyopt.ir import Operands, Property, kinds
from pyopt.lowering.llvm.cf import failing_branch
from pyopt.lowering.llvm.driver import LLVM_PATTERNS
from pyopt.lowering.llvm.rewriter import LLVMRewriter
from pyopt.lowering.runtime_checks import Fault, generate_runtime_verification

_Number = ctypes.c_int64


class _Check(cf.Assert):
    """An assertion that hands `numbers` to the engine if it fails. It lives only within one compilation."""

    reason = Property(kinds.Integer())
    numbers = Operands(ir.INDEX)
    format = "$condition `,` $message `,` $reason `[` $numbers `]` attr-dict"


def insert_checks(module: ir.Op, entry: ir.Op) -> list[Fault]:
    """Returns the faults, of which the first has the reason 1."""
    faults: list[Fault] = []

    def make_check(condition: ir.Value, fault: Fault, numbers: Callable[[], list[ir.Value]]) -> ir.Op:
        faults.append(fault)
        return _Check(condition, fault.message(), len(faults), numbers())

    generate_runtime_verification(module, make_check)
    check_lifetimes(module, entry, make_check)
    return faults


@LLVM_PATTERNS.on(_Check, benefit=2)
def _lower_check(op: _Check, rewriter: LLVMRewriter) -> bool:
    numbers = [rewriter.converted(number) for number in op.numbers]
    if (failing := failing_branch(op, rewriter)) is None:
        return False
    (array,) = failing.call(MALLOC, [failing.value(len(numbers) * ctypes.sizeof(_Number))], llvm.PTR)
    for position, number in enumerate(numbers):
        failing.insert(llvm.Store(number, failing.advance(array, position, ir.I64)))
    failing.call(FAIL, [failing.value(op.reason), array])
    failing.insert(llvm.Unreachable())
    return rewriter.erase(op)

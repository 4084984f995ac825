"""Has a failed check return its number, where it would print and abort.

A function that may fail takes a pointer to the status. It stores the number and returns, and so does each caller:

    llvm.call @puts(%message)                   llvm.store %number, %status
    llvm.call @abort()                          llvm.return %poison
    llvm.unreachable
"""

from __future__ import annotations

from pyopt import ir
from pyopt.analysis import CallGraph
from pyopt.backends.building import calls, referent, stack_slot
from pyopt.dialects import llvm
from pyopt.ir import Block, Builder, Value
from pyopt.rewrite.emit import emit, insert


def return_failures(entry: llvm.Func) -> list[str]:
    """Returns the messages, of which the first has the number 1."""
    module = entry.parent_op
    assert module is not None
    graph, symbols = CallGraph(module), ir.SymbolTable(module)
    messages: dict[str, int] = {}
    failing: set[ir.Op] = set()
    for function in graph.bottom_up():
        assert isinstance(function, llvm.Func)
        aborts = [op for op in function.walk() if calls(op, "abort")]
        risky = [call for call, callee in graph.calls_in(function).items() if callee in failing]
        if not aborts and not risky:
            continue
        failing.add(function)
        status, exit = _status(function, function is entry), Block()
        function.body.insert(exit)
        with Builder(exit, location=function.location):
            results = [emit(llvm.Poison(type)) for type in function.signature.results]
            insert(llvm.Return(emit(llvm.Load(status, ir.I32)) if function is entry else next(iter(results), None)))
        for abort in aborts:
            _leave(abort, status, messages.setdefault(_take_message(abort, symbols), len(messages) + 1), exit)
        for call in reversed(risky):  # so that splitting a block moves each op once
            _pass_on(call, status, exit)
    return list(messages)


def _status(function: llvm.Func, is_entry: bool) -> Value:
    block = function.body.entry
    if is_entry:
        status = stack_slot(block.terminator, ir.I32)
        assert status.op is not None
        with Builder.after(status.op):
            insert(llvm.Store(emit(llvm.Constant.of(0, ir.I32)), status))
        return status
    attributes = function.argument_attributes()
    status = block.add_argument(llvm.PTR, function.location)
    function.function_type = function.function_type.replace(inputs=block.argument_types)
    function.set_argument_attributes([*attributes, {}])
    return status


def _take_message(abort: ir.Op, symbols: ir.SymbolTable) -> str:
    """Undoes the lowering of `cf.assert`."""
    printing = abort.previous
    assert calls(printing, "puts")
    string = symbols.get(referent(printing.operands[0].op) or "")
    assert isinstance(string, llvm.Global) and isinstance(string.value, ir.StringAttr)
    printing.erase()
    return string.value.value.removesuffix("\0")


def _leave(abort: ir.Op, status: Value, number: int, exit: Block) -> None:
    with Builder.before(abort):
        insert(llvm.Store(emit(llvm.Constant.of(number, ir.I32)), status))
        insert(llvm.Br(exit, []))
    abort.block.terminator.erase()
    abort.erase()


def _pass_on(call: ir.Op, status: Value, exit: Block) -> None:
    call.set_operands([*call.operands, status])
    block = call.block
    rest = block.split_before(call.next)
    with Builder(block, location=call.location):
        failed = emit(llvm.ICmp("ne", emit(llvm.Load(status, ir.I32)), emit(llvm.Constant.of(0, ir.I32))))
        insert(llvm.CondBr(failed, exit, (), rest, ()))

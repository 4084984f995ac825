"""Makes a program raise an error where it would overflow its stack.

The end of each stack is a reserve. Allocas that run at most once in a call of their function, and that together fill at
most half the reserve, stay as they are. Every other alloca first claims its bytes from the rest of the stack, and so
does a function on each cycle of the call graph. Between two claims no function is entered twice, so the reserve holds.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

from pyopt import ir
from pyopt.analysis import CallGraph
from pyopt.analysis.cfg import blocks_on_cycles
from pyopt.backends.building import word
from pyopt.backends.native.call_memory import STACK_RESERVE, STACK_SIZE
from pyopt.backends.native.loader import CLAIM_STACK
from pyopt.dialects import llvm
from pyopt.lowering.llvm.elementwise import resize
from pyopt.lowering.llvm.functions.stack import fixed_size, release_stack_in_loops
from pyopt.rewrite.emit import emit

_LARGEST_ALIGNMENT = 1 << 20
_MOST_COPIED = STACK_RESERVE // 4
_STACK = f"the {(STACK_SIZE - STACK_RESERVE) >> 20} MiB of stack that native code has"
_NO_UNWIND = ir.ArrayAttr((ir.StringAttr("nounwind"),))
_NO_TAIL_CALLS = ir.ArrayAttr((ir.StringAttr("disable-tail-calls"), ir.StringAttr("true")))


def guard_stack(module: ir.Op, symbols: ir.SymbolTable, failure: Callable[[str, ir.Op], int]) -> None:
    """`failure` numbers a message at an op."""
    _check_copies(module)
    release_stack_in_loops(module)
    symbols.insert(llvm.Func(CLAIM_STACK, llvm.FunctionType(ir.I64, (ir.I64,) * 3), passthrough=_NO_UNWIND))
    graph = CallGraph(module)
    functions, heads = [op for op in module.walk(llvm.Func) if not op.is_external], graph.cycle_heads()
    for function in [op for op in functions if op in heads or graph.is_address_taken(op)]:  # these may recurse
        name, entry = function.sym_name, function.body.entry
        reason = failure(f"stack overflow: calls of @{name} nest too deeply for {_STACK}", function)
        with ir.Builder(entry, entry.first, function.location):
            _claim(word(0), 0, reason)
        # As a loop, an endless recursion would hang.
        others = function.passthrough.elements if function.passthrough else ()
        function.passthrough = ir.ArrayAttr((*others, _NO_TAIL_CALLS))
        function.no_inline, function.always_inline = True, False
    for alloca in _unbounded_allocas(functions):
        if (alloca.alignment or 0) > _LARGEST_ALIGNMENT:
            raise alloca.error(f"cannot be aligned to more than {_LARGEST_ALIGNMENT} bytes on the stack")
        reason = failure(f"stack overflow: this allocation does not fit in what is left of {_STACK}", alloca)
        with ir.Builder.before(alloca):
            alloca.set_operand(0, _claim(resize(alloca.count, ir.I64), llvm.size_of(alloca.element_type), reason))


def _check_copies(module: ir.Op) -> None:
    """LLVM itself copies a `byval` argument to the stack, where no claim can precede it."""
    total = 0
    for function in module.walk(llvm.Func):
        for attributes in function.argument_attributes():
            if isinstance(copied := attributes.get("llvm.byval"), ir.Type):
                total += llvm.size_of(copied)
        if total > _MOST_COPIED:
            raise function.error(f"takes too much by value: the native engine copies at most {_MOST_COPIED >> 20} MiB")


def _claim(count: ir.Value, each: int, reason: int) -> ir.Value:
    return emit(llvm.Call(CLAIM_STACK, [count, word(min(each, STACK_SIZE)), word(reason)], ir.I64))


def _unbounded_allocas(functions: list[llvm.Func]) -> Iterator[llvm.Alloca]:
    """The allocas that the reserve does not cover. It goes to the smallest first."""
    sizes: dict[llvm.Alloca, int] = {}
    for function in functions:
        repeated = blocks_on_cycles(function.body)
        for alloca in function.walk(llvm.Alloca):
            if alloca.block in repeated or (size := fixed_size(alloca)) is None:
                yield alloca
            else:
                sizes[alloca] = size
    total = 0
    for alloca in sorted(sizes, key=sizes.__getitem__):
        total += sizes[alloca]
        if total > STACK_RESERVE // 2:
            yield alloca

"""Rewrites a module of the LLVM dialect into one that can be loaded and entered from Python."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np

from pyopt import ir
from pyopt.backends.building import (
    calls,
    hide_definitions,
    load_member,
    member_address,
    procedure,
    referent,
    stack_slot,
    word,
)
from pyopt.backends.inlining import limit_inlining
from pyopt.backends.llvm_ir.constants import memory_image
from pyopt.backends.native.aggregates import read_from_frame, return_through_memory
from pyopt.backends.native.call_memory import CACHE_LINE, aligned_bytes
from pyopt.backends.native.helpers import WRITE_FORMATTED
from pyopt.backends.native.loader import FAIL, FORMAT, is_engine_symbol, loader
from pyopt.backends.native.stack import guard_stack
from pyopt.backends.native.threads import divide_calls
from pyopt.dialects import llvm
from pyopt.dialects.arith import constant_integer
from pyopt.dialects.llvm.layout import scalar_types
from pyopt.lowering.runtime_checks import Fault
from pyopt.rewrite.emit import emit, insert
from pyopt.runtime.numbers import Array

_LARGEST_COMPILED_CONSTANT = 1 << 12
"""In bytes. LLVM gains nothing from reading a larger one."""


class NativeProgram:
    """Edits the module that holds `function`.

    Python enters through `entry`, a function of one pointer, to a `frame` that holds the arguments and then the result.
    That leaves no question of how C would pass a struct.
    """

    def __init__(self, function: llvm.Func, threads: int, faults: Sequence[Fault], unwritten: Sequence[int]) -> None:
        """`unwritten` has the parameters of which LLVM need not find out whether anything is stored through them."""
        module = function.parent_op
        assert module is not None
        self.module, self.function = module, function
        self._symbols = ir.SymbolTable(module)
        self.frame = llvm.StructType((*function.signature.inputs, *function.signature.results))
        self.failures: list[Fault | tuple[str, ir.Location]] = list(faults)
        """How the program can fail, by reason less one: a check, or words that its own message follows, and a place."""
        self.constants: dict[str, Array] = {}
        """The data of the globals that the module now only declares."""
        self.calls_c = False
        """Whether the program refers to a symbol of the process, such as a function of the C library."""

        guard_stack(module, self._symbols, self._failure)
        limit_inlining(module)
        if threads > 1:
            divide_calls(module, self._symbols, threads)
        ops = list(module.walk())
        variables = [op for op in ops if isinstance(op, llvm.Global) and not op.constant]
        self.has_state = bool(variables)
        held = [type for variable in variables for type in scalar_types(variable.global_type)]
        self.keeps_pointers = any(isinstance(type, llvm.PointerType) for type in held)
        self.alignment = max(_assumed_alignments(function, ops), default=1)

        hide_definitions(module)
        # It stays whole and apart, so that LLVM's findings about its arguments can be read.
        function.linkage, function.no_inline, function.always_inline = "external", True, False
        for op in ops:
            try:
                self._adapt(op)
            except ir.Error as error:
                raise error.locate(op.location) from None
        if self._symbols.get(FAIL) is None:
            self._symbols.insert(llvm.Func(FAIL, llvm.FunctionType(llvm.VOID, (ir.I64, llvm.PTR))))
        cast(llvm.Func, self._symbols.get(FAIL)).passthrough = _FATAL
        if not any(function.sym_name == referent(op) for op in module.walk()):
            read_from_frame(function, self.frame, unwritten)
        # Optimizing a call with thousands of arguments would take LLVM longer than all the rest.
        entry = procedure("entry", (llvm.PTR,), self._call_from_frame, location=function.location)
        entry.no_inline = entry.optimize_none = True
        self.entry = self._symbols.insert(entry)
        return_through_memory(module)

    def _adapt(self, op: ir.Op) -> None:
        if isinstance(op, llvm.Trap) or calls(op, "abort"):
            with ir.Builder.before(op):
                self._redirect_abort(op)
        elif calls(op, "printf") and op.operand_types[:1] == (llvm.PTR,) and op.result_types in ((), (ir.I32,)):
            with ir.Builder.before(op):
                self._redirect_printf(op)
        elif isinstance(op, llvm.Global):
            self._place(op)
        elif (name := referent(op)) is not None:
            self._require(op, name)

    def _require(self, user: ir.Op, name: str) -> None:
        target = self._symbols.get(name)
        declared = isinstance(target, llvm.Func | llvm.Global) and target.is_external and target.linkage == "external"
        if declared and not name.startswith("llvm.") and not is_engine_symbol(name):
            if not loader().has_c_symbol(name):
                raise user.error(f"refers to @{name}, which neither the module nor the native engine defines")
            self.calls_c = True

    def _failure(self, words: str, op: ir.Op) -> int:
        """Numbers a way in which the program can fail at `op`."""
        self.failures.append((words, op.location))
        return len(self.failures)

    def _redirect_abort(self, abort: ir.Op) -> None:
        """A failed `cf.assert` prints its message and aborts. Both become one call that leaves the program."""
        printing = abort.previous
        if calls(printing, "puts", "printString") and printing.operand_types == (llvm.PTR,):
            words, message = "assertion failed: ", printing.operands[0]
            if not any(result.uses for result in printing.results):
                printing.erase()
        else:
            words, message = "the program has aborted", emit(llvm.Zero(llvm.PTR))
        insert(llvm.Call(FAIL, [word(self._failure(words, abort)), message]))
        abort.replace_with([emit(llvm.Poison(type)) for type in abort.result_types])

    def _redirect_printf(self, call: llvm.Call) -> None:
        """The C library formats the text, and a helper prints it to `sys.stdout`."""
        if self._symbols.get(FORMAT) is None:
            self._symbols.insert(llvm.Func(FORMAT, _FORMAT_TYPE))
            self._symbols.insert(llvm.Func(WRITE_FORMATTED, llvm.FunctionType(ir.I32, (llvm.PTR, ir.I32))))
        slot = stack_slot(call, llvm.PTR)
        length = emit(llvm.Call(FORMAT, [slot, *call.operands], ir.I32, variadic_type=_FORMAT_TYPE))
        written = emit(llvm.Call(WRITE_FORMATTED, [emit(llvm.Load(slot, llvm.PTR)), length], ir.I32))
        call.replace_with([written] if call.results else [])

    def _place(self, op: llvm.Global) -> None:
        """Weights go to memory directly, and not through LLVM's parser and the object file."""
        if op.thread_local:
            raise op.error("is thread-local, which the native engine does not support")
        large = llvm.size_of(op.global_type) > _LARGEST_COMPILED_CONSTANT
        if op.constant and large and (image := memory_image(op)):
            alignment = max(op.alignment or 1, llvm.alignment_of(op.global_type), CACHE_LINE)
            data = self.constants[op.sym_name] = aligned_bytes(len(image), alignment)
            data[:] = np.frombuffer(image, np.uint8)
            op.value, op.linkage, op.dso_local = None, "external", False

    def _call_from_frame(self, frame: ir.Value) -> None:
        function, results = self.function, self.function.signature.results
        count = len(self.frame.members) - len(results)
        arguments: list[ir.Value] = []
        for parameter, stated in zip(function.body.entry.arguments, function.argument_attributes(), strict=True):
            if parameter.index == count:  # added by `read_from_frame`
                arguments.append(frame)
            elif parameter.uses or stated:
                arguments.append(load_member(frame, self.frame, parameter.index))
            else:  # LLVM is quadratic in the values that a call passes
                arguments.append(emit(llvm.Poison(parameter.type)))
        call = llvm.Call(
            function.sym_name,
            arguments,
            results[0] if results else None,
            arg_attrs=function.arg_attrs,
            calling_convention=function.calling_convention,
            variadic_type=function.function_type if function.function_type.variadic else None,
        )
        for result in insert(call).results:
            insert(llvm.Store(result, member_address(frame, self.frame, count)))


_FORMAT_TYPE = llvm.FunctionType(ir.I32, (llvm.PTR, llvm.PTR), variadic=True)
_FATAL = ir.ArrayAttr((ir.StringAttr("noreturn"), ir.StringAttr("cold"), ir.StringAttr("nounwind")))


def _assumed_alignments(function: llvm.Func, ops: list[ir.Op]) -> Iterator[int]:
    """What the program takes for granted of some pointer, which may be that of an argument."""
    for attributes in function.argument_attributes():
        if isinstance(stated := attributes.get("llvm.align"), ir.IntegerAttr):
            yield stated.value
    for op in ops:
        if isinstance(op, llvm.Assume):
            for tag, values in zip(op.tags or (), op.bundles, strict=True):
                if tag == "align" and len(values) > 1:
                    yield constant_integer(values[1]) or 1
        elif isinstance(op, llvm.Load | llvm.Store | llvm.MaskedLoad | llvm.MaskedStore):
            yield op.alignment or 1

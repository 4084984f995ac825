"""A compiled function, and one call of it."""

from __future__ import annotations

import ctypes
import threading
import weakref
from contextlib import AbstractContextManager, nullcontext
from itertools import accumulate, pairwise
from typing import Any

from pyopt import ir
from pyopt.backends import host
from pyopt.backends.native.call_memory import CACHE_LINE, Ledger, aligned_bytes, borrowed_stack
from pyopt.backends.native.checks import error_for, insert_checks
from pyopt.backends.native.cores import available_cores
from pyopt.backends.native.elements import TYPES
from pyopt.backends.native.helpers import raise_helper_failure
from pyopt.backends.native.loader import loader
from pyopt.backends.native.output import ordered_output
from pyopt.backends.native.passing import ByDescriptor, ByValue, Lent, array_of, passing_for
from pyopt.backends.native.program import NativeProgram
from pyopt.backends.protection import protect_arguments
from pyopt.dialects import llvm
from pyopt.lowering.llvm.functions.convention import function_type
from pyopt.lowering.runtime_checks import Fault
from pyopt.manager import PassManager
from pyopt.passes.pipelines.bufferize import lower_front_ends
from pyopt.runtime.calling import convert_arguments, entry_function, signature_of
from pyopt.runtime.mutation import check_mutable, mutable_positions
from pyopt.runtime.numbers import Array

_LAST_STEP = "convert-to-llvm{full}"
"""All that the checks need in a module that came in the LLVM dialect."""


class NativeFunction:
    """Call it with an array or a number for each argument. It returns None, a result, or a tuple of several.

    The caller's arrays are changed only under `mutate=True`, and no result shares memory with anything else. Threads
    may call it at once; their calls take turns if the program has global variables.
    """

    def __init__(
        self,
        module: ir.Op,
        entry: str | None,
        signature: ir.FunctionType | None,
        pipeline: str | None,
        threads: int | None,
        checked: bool,
    ) -> None:
        if threads is not None and threads < 1:
            raise ir.Error(f"native code needs at least 1 thread, not {threads}")
        threads = threads or available_cores()
        self._run = loader().run
        source = entry_function(module, entry)
        self.signature = signature_of(source, signature)
        """The type that callers see."""
        # Errors need the function's name and place, and the function itself may be edited or erased later.
        self._function = llvm.Func(source.sym_name, llvm.FunctionType(llvm.VOID, ()), location=source.location)
        try:
            self._inputs = [passing_for(type) for type in self.signature.inputs]
            self._results = [passing_for(type) for type in self.signature.results]
        except ir.Error as error:
            is_lowered = isinstance(source, llvm.Func) and self.signature is source.signature
            advice = "; a function that another tool has lowered needs its signature from before" if is_lowered else ""
            raise ir.Error(error.message + advice, source.location) from None
        ir.verify(module)
        self._mutable = mutable_positions(source, self.signature)
        lower_front_ends(copy := module.clone())  # the checks are made for what those become
        self._unwritten = protect_arguments(entry_function(copy, source.sym_name))
        pipeline = _LAST_STEP if _is_lowered(copy) else pipeline or f"cpu-pipeline{{parallel={threads > 1}}}"
        faults = insert_checks(copy, entry_function(copy, source.sym_name)) if checked else []
        function = _lowered(copy, source.sym_name, pipeline)
        self._check_convention(function)
        firsts = list(accumulate((passing.parameters for passing in self._inputs), initial=0))
        self._parameters = [range(*ends) for ends in pairwise(firsts)]
        """The parameters that each argument is lowered to."""
        unwritten = [position for at in self._unwritten for position in self._parameters[at]]
        self._load(NativeProgram(function, threads, faults, unwritten))

    def __repr__(self) -> str:
        return f"<native @{self._function.sym_name}: {self.signature}>"

    def _check_convention(self, function: llvm.Func) -> None:
        inputs, results = (tuple(passing.type for passing in each) for each in (self._inputs, self._results))
        wanted = function_type(TYPES, ir.FunctionType(inputs, results), function.function_type.variadic)
        if function.function_type is not wanted:
            raise function.error(f"has the type {function.function_type}, but {self.signature} lowers to {wanted}")

    def _load(self, program: NativeProgram) -> None:
        code = host.optimized(program.module)
        self._constants = program.constants
        addresses = {name: data.ctypes.data for name, data in program.constants.items()}
        try:
            self._library = loader().load(code, addresses, program.entry)
        except ir.Error as error:
            raise error.locate(self._function.location) from None
        self._entry = self._library[program.entry]
        self._failures, self._alignment, self._calls_c = program.failures, program.alignment, program.calls_c
        parameters = code.get_function(program.function.sym_name).arguments
        self._lay_out(program.frame, [_is_read_only(parameter) for parameter in parameters])

        self._turn: AbstractContextManager[object] = threading.Lock() if program.has_state else nullcontext()
        # A global may point into the heap, which must then last from call to call.
        self._lasting_ledger = Ledger() if program.keeps_pointers else None
        if self._lasting_ledger is not None:
            weakref.finalize(self, self._lasting_ledger.take_allocations)

    def _lay_out(self, frame: llvm.StructType, read_only: list[bool]) -> None:
        offsets = llvm.member_offsets(frame)
        self._input_offsets = [offsets[span.start] for span in self._parameters]
        within = llvm.member_offsets(llvm.StructType(tuple(TYPES(passing.type) for passing in self._results)))
        self._result_offsets = [offsets[-1] + offset for offset in within]
        self._frame = llvm.size_of(frame), max(llvm.alignment_of(frame), CACHE_LINE)

        self._written = {
            position
            for position, (passing, span) in enumerate(zip(self._inputs, self._parameters, strict=True))
            if isinstance(passing, ByDescriptor)
            and position not in self._unwritten
            and not passing.is_read_only(read_only[span.start : span.stop])
        }

    def __call__(self, *arguments: Any, mutate: bool = False) -> Any:
        arrays = convert_arguments(self._function, self.signature, arguments)
        in_place = self._mutable if mutate else []
        if in_place:
            check_mutable(self._function, arguments, arrays, in_place)
        frame = aligned_bytes(*self._frame)
        lent: dict[int, Lent] = {}
        for at, (passing, array, offset) in enumerate(zip(self._inputs, arrays, self._input_offsets, strict=True)):
            if isinstance(passing, ByValue):
                passing.element.write(array, frame.ctypes.data + offset)
            else:
                protect = at in self._written and at not in in_place
                lent[at] = passing.lend(array, frame.ctypes.data + offset, self._alignment, protect)
        with self._turn:
            results = self._enter(frame.ctypes.data)
        for at in in_place:
            if at in self._written and lent[at].is_copy:
                arrays[at][...] = array_of(lent[at].descriptor, self._inputs[at].element)
        return results[0] if len(results) == 1 else tuple(results) or None

    def _enter(self, frame: int) -> list[Array]:
        """Whatever the call leaves on the heap and no result takes over is freed on return."""
        ledger = self._lasting_ledger or Ledger()
        ledger.failure = 0
        try:
            with borrowed_stack() as stack, ordered_output(self._calls_c):
                self._run(self._entry, frame, ctypes.addressof(ledger), stack)
        finally:
            allocations = {} if ledger is self._lasting_ledger else ledger.take_allocations()
        unclaimed = dict(allocations)
        raise_helper_failure()
        if ledger.failure:
            raise self._error(ledger.failure, ledger.details)
        try:
            pairs = zip(self._results, self._result_offsets, strict=True)
            return [passing.receive(frame + offset, unclaimed) for passing, offset in pairs]
        except ir.Error as error:
            raise error.locate(self._function.location) from None

    def _error(self, reason: int, details: int) -> ir.Error:
        """The runtime's own failures have a negative reason."""
        failure = self._failures[reason - 1] if reason > 0 else ("", self._function.location)
        if isinstance(failure, Fault):
            return error_for(failure, details)
        message = ctypes.string_at(details).decode(errors="replace").rstrip("\n") if details else ""
        return ir.Error(failure[0] + message, failure[1])


def _is_lowered(module: ir.Op) -> bool:
    return all(op.name.startswith("llvm.") or op.name == "builtin.module" for op in module.walk())


def _lowered(module: ir.Op, name: str, pipeline: str) -> llvm.Func:
    """The function of that name, once the module has only the LLVM dialect."""
    if not _is_lowered(module):
        entry_function(module, name).properties.pop("sym_visibility", None)  # passes may change or drop what is private
        PassManager.parse(pipeline).run(module)
    function = entry_function(module, name)
    if not isinstance(function, llvm.Func):
        raise function.error("cannot be compiled for this machine")
    return function


def _is_read_only(argument: Any) -> bool:
    """Whether LLVM has proved that nothing is stored through an argument."""
    return any(word in (b"readonly", b"readnone") for word in argument.attributes)

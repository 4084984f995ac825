"""A compiled function, and one call of it."""

from __future__ import annotations

import ctypes
import os
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from pyopt import ir
from pyopt.backends.native import storage
from pyopt.backends.native.artifact import Artifact
from pyopt.backends.native.call_memory import Caller, Stack, aligned_bytes
from pyopt.backends.native.helpers import raise_helper_failure
from pyopt.backends.native.loader import CLAIM_STACK, loader
from pyopt.backends.native.output import OrderedOutput
from pyopt.backends.native.passing import ByValue, Lent, array_of, passing_for
from pyopt.backends.native.profiles import Profile
from pyopt.dialects import llvm
from pyopt.lowering.runtime_checks import Fault
from pyopt.runtime.calling import convert_arguments
from pyopt.runtime.mutation import check_mutable
from pyopt.runtime.numbers import Array


class NativeFunction:
    """Call it with an array or a number for each argument. It returns None, a result, or a tuple of several.

    The caller's arrays are changed only if they are donated or under `mutate=True`, and no other result shares memory
    with anything. Threads may call it at once; their calls take turns if the program has global variables.
    """

    def __init__(
        self, artifact: Artifact, profiler: Callable[..., Profile] | None = None, symbols: Mapping[str, int] = {}
    ) -> None:
        """`symbols` has the addresses of what the code needs beside the runtime."""
        self._artifact, self._profiler = artifact, profiler
        self.signature = artifact.seen
        """The type that callers see."""
        # Errors name this op, since the function itself is gone.
        self._function = llvm.Func(artifact.name, llvm.FunctionType(llvm.VOID, ()), location=artifact.location)
        self._inputs = list(map(passing_for, artifact.signature.inputs))
        self._results = list(map(passing_for, artifact.signature.results))
        self._given = [at for at in range(len(self._inputs)) if at not in artifact.bound]
        addresses = {name: data.ctypes.data for name, data in artifact.constants.items()}
        try:
            self._library = loader().load(artifact.code, artifact.imports, {**addresses, **symbols}, artifact.entry)
        except ir.Error as error:
            raise error.locate(artifact.location) from None
        self._run, self._entry = loader().run, self._library[artifact.entry]
        self._turn: AbstractContextManager[object] = threading.Lock() if artifact.has_state else nullcontext()
        self._output, self._may_go_deep = OrderedOutput(artifact.calls_c), CLAIM_STACK in artifact.imports
        self._written_weights = [at for at in artifact.written if at in artifact.bound]
        self._template = aligned_bytes(artifact.frame.size, artifact.frame.alignment)
        self._kept = [self._lend(self._template.ctypes.data, at, array, False) for at, array in artifact.bound.items()]
        self._idle: list[Caller] = []
        """One for each caller that there has been at once."""
        weakref.finalize(self, _release, self._idle)

    def __repr__(self) -> str:
        return f"<native @{self._artifact.name}: {self.signature}>"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the machine code and the bound weights to a file, for `pyopt.load` on a machine like this one."""
        storage.save(self._artifact, path)

    def profile(self, *arguments: Any, runs: int = 5) -> Profile:
        """The time that each op of the source takes, in the fastest of some calls. It compiles the function again."""
        if self._profiler is None:
            raise ir.Error(
                "a profile needs IR above the LLVM dialect, compiled in this process by the default pipeline"
            )
        return self._profiler(arguments, runs)

    def __call__(self, *arguments: Any, mutate: bool = False) -> Any:
        artifact = self._artifact
        arrays, in_place = convert_arguments(self._function, self.signature, arguments), artifact.donated
        if mutate:
            in_place = [number for number, at in enumerate(self._given) if at in artifact.mutable or number in in_place]
        if in_place:
            check_mutable(self._function, arguments, arrays, in_place)
        try:
            caller = self._idle.pop()
        except IndexError:
            caller = Caller(self._template, artifact.frame.alignment)
        try:
            lent = [
                self._lend(caller.frame, at, arrays[number], at in artifact.written and number not in in_place)
                for number, at in enumerate(self._given)
            ]
            lent += [self._lend(caller.frame, at, artifact.bound[at], True) for at in self._written_weights]
            with self._turn:
                results = self._enter(caller)
        finally:
            self._idle.append(caller)
        for number in in_place:
            if (copy := lent[number]) and copy.is_copy and (at := self._given[number]) in artifact.written:
                arrays[number][...] = array_of(copy.descriptor, self._inputs[at].element)
        for position, number in sorted(artifact.returned.items()):
            results.insert(position, arrays[number])
        return results[0] if len(results) == 1 else tuple(results) or None

    def _lend(self, frame: int, at: int, array: Array, protect: bool) -> Lent | None:
        passing, address = self._inputs[at], frame + self._artifact.frame.inputs[at]
        if isinstance(passing, ByValue):
            passing.element.write(array, address)
            return None
        return passing.lend(array, address, self._artifact.alignment, protect)

    def _enter(self, caller: Caller) -> list[Array]:
        """Whatever the call leaves on the heap and no result takes over is freed, unless a global may point to it."""
        artifact, ledger, stack = self._artifact, caller.ledger, Stack.borrow()
        ledger.failure = 0
        try:
            with self._output:
                self._run(self._entry, caller.frame, ctypes.addressof(ledger), stack.top)
        finally:
            stack.give_back(self._may_go_deep)
            allocations = {} if artifact.keeps_pointers else ledger.take_allocations()
            failure = self._error(ledger.failure, ledger.details) if ledger.failure else None
            ledger.age_spares()
        raise_helper_failure()
        if failure:
            raise failure
        unclaimed = dict(allocations)
        try:
            return [
                passing.receive(caller.frame + offset, unclaimed)
                for passing, offset in zip(self._results, artifact.frame.results, strict=True)
            ]
        except ir.Error as error:
            raise error.locate(artifact.location) from None

    def _error(self, reason: int, details: int) -> ir.Error:
        """The runtime's own failures have a negative reason."""
        failure = self._artifact.failures[reason - 1] if reason > 0 else ("", self._artifact.location)
        if isinstance(failure, Fault):
            return ir.Error(
                failure.message((ctypes.c_int64 * failure.arity).from_address(details)[:]), failure.location
            )
        message = ctypes.string_at(details).decode(errors="replace").rstrip("\n") if details else ""
        return ir.Error(failure[0] + message, failure[1])


def _release(callers: Sequence[Caller]) -> None:
    for ledger in (caller.ledger for caller in callers):
        ledger.take_allocations()
        ledger.age_spares()
        ledger.age_spares()

"""Running a module's entry function on numpy arrays."""

from __future__ import annotations

import io
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TextIO

from pyopt import ir
from pyopt.interpreter.engine.accelerator import Accelerator
from pyopt.interpreter.engine.harness import Harness
from pyopt.interpreter.engine.machine import MAX_STEPS, Machine
from pyopt.interpreter.engine.passing import CONVENTIONS, Convention
from pyopt.interpreter.memory.allocations import Allocation, Statistics
from pyopt.interpreter.memory.memrefs import MemRef
from pyopt.interpreter.values.poison import Shaped, data_of
from pyopt.ir.diagnostics import counted
from pyopt.runtime.calling import convert_arguments, entry_function, signature_of
from pyopt.runtime.mutation import check_mutable, mutable_positions
from pyopt.runtime.numbers import Array
from pyopt.runtime.refusals import refusing

_LEAKS_SHOWN = 3


class Leak(NamedTuple):
    """The buffers that one op allocated and that were neither freed nor returned."""

    op: ir.Op
    buffers: int
    size: int
    """In bytes, for all of them."""


@dataclass
class Outcome:
    """All that a run did."""

    results: list[Array]
    """A scalar is an array of rank 0."""
    buffers: dict[int, Array]
    """What each argument that is a memref in the signature held at the end, by position."""
    output: str
    """What the program printed, unless that went to a stream."""
    leaks: list[Leak]
    statistics: Statistics

    def report_leaks(self, as_error: bool) -> None:
        """Reports one error or warning at the first leak, with a note for each other."""
        if not self.leaks:
            return
        first, *others = self.leaks
        error = ir.Error(_describe(first), first.op.location)
        for other in others[:_LEAKS_SHOWN]:
            error.note(_describe(other), other.op.location)
        if len(others) > _LEAKS_SHOWN:
            error.note(f"and leaks from {len(others) - _LEAKS_SHOWN} more places")
        if as_error:
            raise error
        ir.emit(error.diagnostic._replace(severity="warning"))


def _describe(leak: Leak) -> str:
    return f"leak of {counted(leak.size, 'byte')} in {counted(leak.buffers, 'buffer')} allocated here"


def execute(
    module: ir.Op,
    arguments: Sequence[Any] = (),
    *,
    entry: str | None = None,
    signature: ir.FunctionType | None = None,
    callbacks: Mapping[str, Callable[..., Any]] | None = None,
    stream: TextIO | None = None,
    max_steps: int = MAX_STEPS,
    max_memory: int | None = None,
    accelerator: Accelerator | None = None,
    harness: Harness | None = None,
) -> Outcome:
    """Run verified IR of any level, and return what it did as data. The arguments are never changed.

    `callbacks` stand for the external functions of those names. A fault raises `pyopt.Error`; what stops the run
    through no fault of the program raises its subclass `CannotRunError`. Kernels run on `accelerator`, if given.
    """
    with refusing():
        function = entry_function(module, entry)
        signature = signature_of(function, signature)
        arrays = convert_arguments(function, signature, arguments)
    captured = io.StringIO()
    machine = Machine(stream or captured, callbacks or {}, max_steps, max_memory)
    machine.accelerator, machine.harness = accelerator, harness
    convention = (CONVENTIONS.get(type(function)) or Convention)(machine.memory, function, signature)
    with machine.running(function):
        with refusing():
            if harness:
                convention.harness = harness
                convention.placed = harness.place(machine.memory, function, signature.inputs, arrays)
            passed = convention.arguments(arrays)
        values = machine.call(function, passed, function)
        machine.dma.check_idle()
    with machine.running(convention.exit):
        results = convention.results(values)
        buffers = {
            position: memref.read(function)
            for position, memref in convention.buffers.items()
            if isinstance(signature.inputs[position], ir.MEMREF_TYPES)
        }
        if harness:
            harness.seen |= {f"argument {position}": contents for position, contents in buffers.items()}
            harness.seen |= _used_globals(machine, harness.globals)
            harness.steps = max_steps - machine.steps
    leaks = _leaks([each for each in machine.memory.unfreed() if each not in convention.returned])
    return Outcome(
        results,
        {at: data_of(each) for at, each in buffers.items()},
        captured.getvalue(),
        leaks,
        machine.memory.statistics,
    )


def _used_globals(machine: Machine, types: Mapping[str, ir.MemRefType]) -> dict[str, Shaped]:
    found = {}
    for definition, value in machine.globals.items():
        if isinstance(definition, ir.Symbol) and (type := types.get(definition.symbol or "")):
            if not isinstance(value, MemRef):  # once lowered, it is an address
                value = MemRef.at(machine.memory, value, type.element, type.static_shape)
            found[f"the global @{definition.symbol}"] = value.read(definition)
    return found


def _leaks(allocations: list[Allocation]) -> list[Leak]:
    sizes: dict[ir.Op, list[int]] = {}
    for allocation in allocations:
        sizes.setdefault(allocation.origin, []).append(allocation.reserved)
    return [Leak(op, len(each), sum(each)) for op, each in sizes.items()]


def run(
    module: ir.Op,
    *arguments: Any,
    entry: str | None = None,
    mutate: bool = False,
    signature: ir.FunctionType | None = None,
    callbacks: Mapping[str, Callable[..., Any]] | None = None,
    check_leaks: bool = False,
    max_steps: int = MAX_STEPS,
    max_memory: int | None = None,
) -> Any:
    """Run verified IR of any level. Returns None, the one result, or a tuple; a scalar is a numpy scalar.

    With `mutate`, the arrays given for memrefs take on what the function wrote. With `check_leaks`, a leak is an error.
    """
    function = entry_function(module, entry)
    signature = signature_of(function, signature)
    in_place = mutable_positions(function, signature) if mutate else []
    if in_place:
        check_mutable(function, arguments, convert_arguments(function, signature, arguments), in_place)
    outcome = execute(
        module,
        arguments,
        entry=entry,
        signature=signature,
        callbacks=callbacks,
        stream=sys.stdout,
        max_steps=max_steps,
        max_memory=max_memory,
    )
    if check_leaks:
        outcome.report_leaks(as_error=True)
    for position in in_place:
        arguments[position][...] = outcome.buffers[position]
    results = [
        result if isinstance(type, ir.ContainerType) else result[()]
        for result, type in zip(outcome.results, signature.results, strict=True)
    ]
    return results[0] if len(results) == 1 else tuple(results) or None

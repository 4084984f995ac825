"""Functions that a program declares but does not define: the user's callbacks, and the built-in library."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pyopt import ir, lazy
from pyopt.interpreter.engine.passing import CONVENTIONS, from_array
from pyopt.interpreter.memory.memrefs import MemRef
from pyopt.interpreter.values.poison import Partial, Undefined
from pyopt.ir.diagnostics import counted
from pyopt.runtime.calling import convert
from pyopt.runtime.refusals import CannotRunError

if TYPE_CHECKING:
    from pyopt.interpreter.engine.machine import Machine


def call_external(machine: Machine, function: ir.FunctionLike, arguments: Sequence[Any], site: ir.Op) -> Sequence[Any]:
    name = function.sym_name
    if name in machine.callbacks:
        convention, declared = (
            CONVENTIONS.get(type(function)),
            machine.harness and machine.harness.declarations.get(name),
        )
        if not (convention and declared):
            return _call_back(machine, name, arguments, site.result_types, site)
        lowered = convention(machine.memory, function, declared)
        return lowered.given_back(
            _call_back(machine, name, lowered.received(arguments, site), declared.results, site), site
        )
    # The library lies above the engine, and loads the LLVM dialect, which few programs need.
    library = lazy.load("pyopt.interpreter.library")
    if name in library.ROUTINES:
        results: Sequence[Any] = library.call_routine(machine, name, arguments, site)
        return results
    raise CannotRunError(f"@{name} has no body, and is neither built in nor given as a callback")


def _call_back(
    machine: Machine, name: str, arguments: Sequence[Any], types: Sequence[ir.Type], site: ir.Op
) -> list[Any]:
    """Calls a callback. A memref is passed as an array, and the elements that the callback changes are written back."""
    before = [argument.read(site) if isinstance(argument, MemRef) else argument for argument in arguments]
    passed = [
        _for_callback(value, isinstance(argument, MemRef)) for value, argument in zip(before, arguments, strict=True)
    ]
    returned = machine.callbacks[name](*passed)
    for argument, old, new in zip(arguments, before, passed, strict=True):
        # An undefined element cannot be told from one that is set to what it held, so it counts as written.
        if isinstance(argument, MemRef) and (isinstance(old, Partial) or old.tobytes() != new.tobytes()):
            argument.write(new, site)
    results = (returned,) if len(types) == 1 else () if returned is None else returned
    if not isinstance(results, tuple | list) or len(results) != len(types):
        raise ir.Error(f"the callback for @{name} must return {counted(len(types), 'value')}")
    values = []
    for result, type in zip(results, types, strict=True):
        try:
            array = convert(result, type).copy()
        except ir.Error as error:
            raise ir.Error(f"the callback for @{name} must return {type}, but {error.message}") from None
        values.append(from_array(machine.memory, array, type, site, "heap"))
    return values


def _for_callback(value: Any, is_buffer: bool) -> Any:
    if isinstance(value, Undefined) or (isinstance(value, Partial) and not is_buffer):
        raise value.fault()
    if isinstance(value, Partial):
        return value.data
    return value.copy() if isinstance(value, np.ndarray) else value

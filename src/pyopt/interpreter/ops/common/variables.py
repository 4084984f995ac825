"""Globals that are values. Each lies in a buffer, so that a check can compare it with its bufferized form."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pyopt import ir
from pyopt.interpreter import Machine, MemRef
from pyopt.interpreter.values.constants import constant
from pyopt.interpreter.values.poison import Shaped, as_shaped, as_value

if TYPE_CHECKING:
    from pyopt.dialects import ml_program, tosa

    Variable = ml_program.Global | tosa.Variable


def load(machine: Machine, op: ir.Op, variable: Variable) -> Any:
    if (buffer := machine.globals.get(variable)) is None:
        if variable.value is None:
            raise ir.Error(f"the global @{variable.sym_name} is uninitialized")
        buffer = _place(machine, variable, as_shaped(constant(variable.value), variable.type))
    return as_value(buffer.read(op), variable.type)


def store(machine: Machine, op: ir.Op, variable: Variable, value: Any) -> tuple[()]:
    contents, buffer = as_shaped(value, variable.type), machine.globals.get(variable)
    if buffer is None or tuple(buffer.shape) != contents.shape:
        _place(machine, variable, contents)
    else:
        buffer.assign(contents, op)
    return ()


def _place(machine: Machine, variable: Variable, contents: Shaped) -> MemRef:
    type = ir.MemRefType(contents.shape, ir.element_of(variable.type))
    buffer = machine.globals[variable] = MemRef.holding(machine.memory, type, contents, variable, "global")
    return buffer

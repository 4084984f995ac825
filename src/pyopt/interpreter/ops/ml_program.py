"""The `ml_program` dialect. A global lies in a buffer, so that a check can compare it with its bufferized form."""

from __future__ import annotations

from typing import Any

from pyopt import ir
from pyopt.dialects import ml_program
from pyopt.interpreter.engine.evaluators import evaluates
from pyopt.interpreter.engine.machine import Machine
from pyopt.interpreter.memory.memrefs import MemRef
from pyopt.interpreter.values.constants import constant
from pyopt.interpreter.values.poison import Shaped, as_shaped, as_value


def _place(machine: Machine, definition: ml_program.Global, contents: Shaped) -> MemRef:
    type = ir.MemRefType(contents.shape, ir.element_of(definition.type))
    buffer = machine.globals[definition] = MemRef.holding(machine.memory, type, contents, definition, "global")
    return buffer


@evaluates(ml_program.GlobalLoad)
def _load(machine: Machine, op: ml_program.GlobalLoad) -> Any:
    definition = machine.symbols.require(op, op.global_name, ml_program.Global)
    if (buffer := machine.globals.get(definition)) is None:
        if definition.value is None:
            raise ir.Error(f"the global @{op.global_name} is uninitialized")
        buffer = _place(machine, definition, as_shaped(constant(definition.value), definition.type))
    return as_value(buffer.read(op), definition.type)


@evaluates(ml_program.GlobalStore)
def _store(machine: Machine, op: ml_program.GlobalStore, value: Any) -> tuple[()]:
    definition = machine.symbols.require(op, op.global_name, ml_program.Global)
    contents, buffer = as_shaped(value, definition.type), machine.globals.get(definition)
    if buffer is None or tuple(buffer.shape) != contents.shape:
        _place(machine, definition, contents)
    else:
        buffer.assign(contents, op)
    return ()

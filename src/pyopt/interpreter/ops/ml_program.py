"""The `ml_program` dialect."""

from __future__ import annotations

from typing import Any

from pyopt.dialects import ml_program
from pyopt.interpreter import Machine, evaluates
from pyopt.interpreter.ops.common import variables


@evaluates(ml_program.GlobalLoad)
def _load(machine: Machine, op: ml_program.GlobalLoad) -> Any:
    return variables.load(machine, op, machine.symbols.require(op, op.global_name, ml_program.Global))


@evaluates(ml_program.GlobalStore)
def _store(machine: Machine, op: ml_program.GlobalStore, value: Any) -> tuple[()]:
    return variables.store(machine, op, machine.symbols.require(op, op.global_name, ml_program.Global), value)

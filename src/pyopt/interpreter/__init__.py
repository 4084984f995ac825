"""Runs IR of every level with exact arithmetic and checked memory. It shares no semantics with the passes."""

from pyopt.interpreter.engine.codegen import Closure, Code
from pyopt.interpreter.engine.destinations import computes
from pyopt.interpreter.engine.evaluators import EVALUATORS, batches, emits, evaluates
from pyopt.interpreter.engine.execution import Leak, Outcome, execute, run
from pyopt.interpreter.engine.machine import Machine
from pyopt.interpreter.memory.allocations import Statistics
from pyopt.interpreter.memory.memrefs import MemRef
from pyopt.interpreter.values.poison import defined, move
from pyopt.runtime.refusals import CannotRunError

__all__ = [
    "EVALUATORS",
    "CannotRunError",
    "Closure",
    "Code",
    "Leak",
    "Machine",
    "MemRef",
    "Outcome",
    "Statistics",
    "batches",
    "computes",
    "defined",
    "emits",
    "evaluates",
    "execute",
    "move",
    "run",
]

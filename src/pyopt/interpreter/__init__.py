"""Runs IR of every level with exact arithmetic and checked memory. It shares no semantics with the passes."""

from pyopt.interpreter.codegen import Closure, Code
from pyopt.interpreter.destinations import computes
from pyopt.interpreter.evaluators import EVALUATORS, batches, emits, evaluates
from pyopt.interpreter.execution import Leak, Outcome, execute, run
from pyopt.interpreter.machine import Machine
from pyopt.interpreter.memory import Statistics
from pyopt.interpreter.memrefs import MemRef
from pyopt.interpreter.refusals import CannotRunError
from pyopt.interpreter.values import defined, move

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

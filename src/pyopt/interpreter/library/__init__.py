"""The external functions that are built in: parts of the C library, and the helpers that `mlir-runner` links."""

from pyopt.interpreter.library import c, formatted, runner  # noqa: F401 (they register)
from pyopt.interpreter.library.routines import ROUTINES, call_routine

__all__ = ["ROUTINES", "call_routine"]

"""The `linalg` dialect."""

from pyopt.interpreter.ops.linalg import relayout, structured

__all__ = ["relayout", "structured"]

"""The `linalg` dialect."""

from pyopt.interpreter.ops.linalg import relayout, structured  # noqa: F401 (they register)

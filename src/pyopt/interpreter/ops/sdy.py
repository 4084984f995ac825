"""The `sdy` dialect."""

from __future__ import annotations

from pyopt.dialects import sdy
from pyopt.interpreter import emits

emits(sdy.Placement)(lambda code, op: code.copy(op.results, op.operands))

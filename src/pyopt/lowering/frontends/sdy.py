"""The lowerings of `sdy`, which drop it."""

from __future__ import annotations

from pyopt.dialects import sdy
from pyopt.lowering.frontends.driver import lowers

lowers(sdy.Mesh, sdy.Placement)(lambda op: op.operands)

"""Calls through a constant."""

from __future__ import annotations

from pyopt.dialects import func
from pyopt.rewrite import Rules, match, variables
from pyopt.transforms.canonical import CANONICAL_PATTERNS

call, call_indirect, constant = map(match, [func.Call, func.CallIndirect, func.Constant])
name, arguments = variables("name arguments")

CANONICAL_PATTERNS.extend(Rules(call_directly=call_indirect(constant(name), arguments) >> call(name, arguments)))

"""What scalar arithmetic means, written once for the `arith`, `math`, `index` and `llvm` dialects.

`RULES` is keyed by the names that `arith` and `math` use, without the dialect.
"""

from pyopt.interpreter.rules.floats import FLOAT_RULES
from pyopt.interpreter.rules.integers import INTEGER_RULES

RULES = INTEGER_RULES | FLOAT_RULES

ATOMIC_NAMES = {"maxs": "maxsi", "maxu": "maxui", "mins": "minsi", "minu": "minui"}
"""The keys of `RULES` for the kinds that have names of their own."""

ATOMIC_RULES = RULES | {kind: RULES[name] for kind, name in ATOMIC_NAMES.items()}
"""By the kinds of `memref.atomic_rmw` and `affine.parallel`, other than `assign`."""

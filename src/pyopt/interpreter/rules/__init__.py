"""What scalar arithmetic means, written once for the `arith`, `math`, `index` and `llvm` dialects.

`RULES` is keyed by the names that `arith` and `math` use, without the dialect.
"""

from pyopt.interpreter.rules.floats import FLOAT_COMPARISONS, FLOAT_RULES, truncation
from pyopt.interpreter.rules.integers import INTEGER_COMPARISONS, INTEGER_RULES

__all__ = ["ATOMIC_RULES", "FLOAT_COMPARISONS", "INTEGER_COMPARISONS", "RULES", "truncation"]

RULES = INTEGER_RULES | FLOAT_RULES

_RENAMED = {"maxs": "maxsi", "maxu": "maxui", "mins": "minsi", "minu": "minui"}

ATOMIC_RULES = RULES | {kind: RULES[name] for kind, name in _RENAMED.items()}
"""By the kinds of `memref.atomic_rmw` and `affine.parallel`, other than `assign`."""

"""What scalar arithmetic means, written once for the `arith`, `math`, `index` and `llvm` dialects.

`RULES` is keyed by the names that `arith` and `math` use, without the dialect.
"""

from pyopt.interpreter.rules.floats import FLOAT_RULES
from pyopt.interpreter.rules.integers import INTEGER_RULES

RULES = INTEGER_RULES | FLOAT_RULES

ATOMIC_NAMES = {"maxs": "maxsi", "maxu": "maxui", "mins": "minsi", "minu": "minui"}
"""The keys of `RULES` for the kinds of `memref.atomic_rmw` and `affine.parallel`, where they differ."""

LLVM_NAMES = {
    "add": "addi", "sub": "subi", "mul": "muli", "and": "andi", "or": "ori", "xor": "xori", "fadd": "addf",
    "fsub": "subf", "fmul": "mulf", "smax": "maxsi", "smin": "minsi", "umax": "maxui", "umin": "minui", "abs": "absi",
    "fabs": "absf", "nearbyint": "roundeven", "rint": "roundeven", "pow": "powf", "powi": "fpowi", "fmuladd": "fma",
    "maximum": "maximumf", "minimum": "minimumf", "maxnum": "maxnumf", "minnum": "minnumf", "fmax": "maxnumf",
    "fmin": "minnumf", "fmaximum": "maximumf", "fminimum": "minimumf", "fmod": "remf", "max": "maxsi", "min": "minsi",
}  # fmt: skip
"""The keys of `RULES` for the names of LLVM's intrinsics and atomic operations and of libm, where they differ."""

"""Turns `math` into arithmetic that a GPU has, so that a kernel needs no library of its vendor's.

The common functions on `f32` use the polynomials of the CPU path. The rest are series in `f64`.
"""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects import arith, math
from pyopt.ir import Op
from pyopt.ir.registry import dialect_of
from pyopt.rewrite import Patterns
from pyopt.rewrite.emit import Emitter, constant, lower
from pyopt.transforms.math.formulas import in_precision
from pyopt.transforms.math.polynomials import MathPolynomialApproximation
from pyopt.transforms.math.series import SERIES

_NATIVE = (
    math.AbsF, math.AbsI, math.Ceil, math.CopySign, math.CtPop, math.Ctlz, math.Cttz, math.Floor, math.Fma, math.IPowI,
    math.Round, math.RoundEven, math.Rsqrt, math.Sqrt, math.Trunc, math.FloatTest,
)  # fmt: skip
_EXPANSIONS = Patterns()


def expand_functions(root: Op) -> None:
    """A function that has no expansion is an error."""
    MathPolynomialApproximation().run(root)
    lower(root, _EXPANSIONS)
    for op in root.walk():
        if isinstance(op, arith.RemF) or (dialect_of(op.name) == "math" and not isinstance(op, _NATIVE)):
            raise op.error(f"on {op.operand_types[0]} is not supported in a kernel")


@_EXPANSIONS.on(math.FPowI, benefit=2)
def _known_power(op: math.FPowI, emitter: Emitter) -> bool:
    """Squares and multiplies."""
    base, power = op.operands[0], arith.constant_integer(op.operands[1])
    if power is None:
        return False
    result = base if power else constant(1, base.type)
    for bit in f"{abs(power):b}"[1:]:
        result *= result
        if bit == "1":
            result *= base
    return emitter.replace(op, 1 / result if power < 0 else result)


@_EXPANSIONS.on(*SERIES)
def _by_series(op: Op, emitter: Emitter) -> bool:
    element = ir.element_of(op.result_types[0])
    if element not in (ir.F16, ir.BF16, ir.F32, ir.F64) or (element is ir.F64 and isinstance(op, arith.RemF)):
        return False
    return emitter.replace(op, in_precision(op, ir.F64, SERIES[type(op)]))

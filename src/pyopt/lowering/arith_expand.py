"""Rounded divisions and extrema become the basic ops of `arith`."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects import arith
from pyopt.ir import Op
from pyopt.lowering.leftovers import has_tensor
from pyopt.lowering.narrow_floats import conversion_patterns
from pyopt.manager import Pass, option
from pyopt.rewrite import Patterns
from pyopt.rewrite.emit import Emitter, compare, emit, lower, select
from pyopt.rewrite.emit.division import ROUNDED_DIVISIONS

_PATTERNS = Patterns()

_TAKES_LHS: dict[type[Op], str] = {
    arith.MaxSI: "sgt",
    arith.MaxUI: "ugt",
    arith.MinSI: "slt",
    arith.MinUI: "ult",
    arith.MaxNumF: "ogt",
    arith.MinNumF: "olt",
    arith.MaximumF: "ugt",
    arith.MinimumF: "ult",
}
"""The comparison under which an extremum is its left operand."""


class ArithExpand(Pass, name="arith-expand"):
    """Turn rounded divisions, minima and maxima into simpler arith ops."""

    include_bf16: bool = option(default=False, help="Also spell out conversions between bf16 and f32, in integers.")
    include_f4e2m1: bool = option(default=False, help="The same for f4E2M1FN.")
    include_f8e8m0: bool = option(default=False, help="The same for f8E8M0FNU.")

    def run(self, op: Op) -> None:
        chosen = {"bf16": self.include_bf16, "f4E2M1FN": self.include_f4e2m1, "f8E8M0FNU": self.include_f8e8m0}
        patterns = _PATTERNS + conversion_patterns([ir.FloatType(name) for name in chosen if chosen[name]])
        # Ops on tensors are left alone: their constants might need a dynamic shape.
        lower(op, patterns, [nested for nested in op.walk() if not has_tensor(nested.result_types)])


@_PATTERNS.on(*ROUNDED_DIVISIONS)
def _rounded_division(op: arith.IntegerBinary, emitter: Emitter) -> bool:
    return emitter.replace(op, ROUNDED_DIVISIONS[type(op)](op.lhs, op.rhs))


@_PATTERNS.on(*_TAKES_LHS)
def _extremum(op: Op, emitter: Emitter) -> bool:
    a, b = op.operands
    chosen = select(compare(_TAKES_LHS[type(op)], a, b), a, b)
    if isinstance(op, arith.MaxNumF | arith.MinNumF):  # a NaN loses
        chosen = select(compare("uno", b, b), a, chosen)
    elif isinstance(op, arith.MaximumF | arith.MinimumF):  # a NaN wins
        # Equal operands can differ only in the sign of zero, which their bits then decide.
        element = ir.element_of(a.type)
        assert isinstance(element, ir.FloatType)
        x, y = (emit(arith.Bitcast(each, ir.with_element(a.type, ir.IntegerType(element.width)))) for each in (a, b))
        merged = emit(arith.Bitcast(x & y if isinstance(op, arith.MaximumF) else x | y, a.type))
        chosen = select(compare("oeq", a, b), merged, chosen)
        chosen = select(compare("uno", b, b), b, chosen)
    return emitter.replace(op, chosen)

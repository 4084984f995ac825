"""The `arith` dialect."""

from __future__ import annotations

from collections.abc import Callable

from pyopt import ir
from pyopt.dialects import arith
from pyopt.interpreter import batches
from pyopt.interpreter.ops.common.elementwise import follows, is_constant, selects
from pyopt.interpreter.rules import RULES
from pyopt.interpreter.rules.floats import FLOAT_COMPARISONS, truncation
from pyopt.interpreter.rules.integers import INTEGER_COMPARISONS
from pyopt.interpreter.rules.kernels import ScalarRule
from pyopt.interpreter.values.poison import choose


def _by_name(op: ir.Op) -> list[ScalarRule]:
    return [RULES[op.name.removeprefix("arith.")].with_flags_of(op)]


def _named(*names: str) -> Callable[[ir.Op], list[ScalarRule]]:
    return lambda _: [RULES[name] for name in names]


for _name in RULES:
    if ir.find_op_class(f"arith.{_name}"):
        follows(f"arith.{_name}", _by_name)

is_constant(arith.Constant)
selects(arith.Select)
batches(arith.Select)(lambda op, condition, chosen, other: [choose(condition, chosen, other, op.result.type)])
follows("arith.truncf", lambda op: [truncation(op.rounding)])
follows(arith.CmpI, lambda op: [INTEGER_COMPARISONS[op.predicate]])
follows(arith.CmpF, lambda op: [FLOAT_COMPARISONS[op.predicate]])
follows(arith.IndexCast, RULES["extsi"])
follows(arith.IndexCastUI, RULES["extui"])
follows(arith.AddUIExtended, _named("addi", "carry"))
follows(arith.MulSIExtended, _named("muli", "mulhsi"))
follows(arith.MulUIExtended, _named("muli", "mulhui"))

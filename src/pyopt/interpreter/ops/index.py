"""The `index` dialect."""

from pyopt import ir
from pyopt.dialects import index
from pyopt.interpreter import EVALUATORS, batches
from pyopt.interpreter.ops.common.elementwise import follows, is_constant
from pyopt.interpreter.rules import RULES
from pyopt.interpreter.rules.integers import INTEGER_COMPARISONS

for _name in RULES:
    if _name.endswith("i") and ir.find_op_class(_op := f"index.{_name[:-1]}"):  # `index.divs` is `arith.divsi`
        follows(_op, RULES[_name])

is_constant(index.Constant)
is_constant(index.BoolConstant)
follows(index.Cmp, lambda op: [INTEGER_COMPARISONS[op.predicate]])
follows(index.CastS, RULES["extsi"])
follows(index.CastU, RULES["extui"])
EVALUATORS.add(index.SizeOf, lambda code, op: code.define(op.result, ir.INDEX.width))
batches(index.SizeOf)(lambda _: [ir.INDEX.width])

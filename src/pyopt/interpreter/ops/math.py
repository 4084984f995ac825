"""The `math` dialect."""

from pyopt import ir
from pyopt.interpreter.ops.common.elementwise import follows
from pyopt.interpreter.rules import RULES

for _name, _rule in RULES.items():
    if ir.find_op_class(f"math.{_name}"):
        follows(f"math.{_name}", _rule)

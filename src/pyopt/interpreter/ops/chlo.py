"""The `chlo` dialect."""

from __future__ import annotations

import numpy as np

from pyopt.dialects import chlo
from pyopt.interpreter.ops.common.inferred import computes
from pyopt.interpreter.ops.stablehlo.elementwise import by_name
from pyopt.interpreter.rules.arrays import total_order
from pyopt.runtime.numbers import Array

computes(chlo.Unary, chlo.Binary, elementwise=True)(by_name)


@computes(chlo.TopK)
def _top_k(op: chlo.TopK, operand: Array) -> list[Array]:
    indices = np.argsort(~total_order(operand, op.operand.type.element), kind="stable")[..., : op.k]
    return [np.take_along_axis(operand, indices, -1), indices]

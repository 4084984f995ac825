"""Measures how fast one core can multiply and add."""

from __future__ import annotations

import operator
from functools import reduce

from pyopt import ir
from pyopt.dialects import builtin, func, vector
from pyopt.lowering.cpu.products.micro_kernel import multiply_add
from pyopt.rewrite.emit import Range, loops_carrying
from pyopt.rewrite.emit.arithmetic import emit, insert
from pyopt.target import find_target

_CHAINS, _STEPS = 12, 1 << 21


def peak_kernel() -> tuple[ir.Op, int]:
    """A module whose function takes an f32, and the flops that it does. Each chain of sums stays in a register."""
    target = find_target("host")
    type = ir.VectorType((target.vector_bytes // 4,), ir.F32)
    with ir.Builder(body := ir.Block([ir.F32])):
        x = emit(vector.Broadcast(body.arguments[0], type))
        starts = [x + chain for chain in range(_CHAINS)]
        sums = loops_carrying(
            [Range(0, _STEPS)], starts, lambda _, olds: [multiply_add(old, x, x, target) for old in olds]
        )
        insert(func.Return([reduce(operator.add, sums)]))
    (module := builtin.Module()).contents.insert(func.Func("main", ir.FunctionType((ir.F32,), (type,)), body))
    return module, 2 * _CHAINS * _STEPS * type.static_shape[0]

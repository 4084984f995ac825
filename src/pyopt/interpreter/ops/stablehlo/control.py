"""Control flow, calls, tuples, tokens and random bits."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from pyopt import ir
from pyopt.dialects import func, stablehlo
from pyopt.dialects.common.inference import width_of
from pyopt.dialects.stablehlo.control import DeviceId
from pyopt.interpreter import Closure, Machine, evaluates
from pyopt.interpreter.ops.common.inferred import computes, run_loop
from pyopt.interpreter.ops.stablehlo.products import cholesky, solve
from pyopt.interpreter.rules.arrays import stored
from pyopt.interpreter.values.poison import Shaped, defined
from pyopt.runtime.numbers import Array
from pyopt.runtime.refusals import refusal

evaluates(stablehlo.While)(run_loop)
evaluates(stablehlo.If)(lambda pred, true_branch, false_branch: (true_branch if defined(pred) else false_branch)())
evaluates(stablehlo.OptimizationBarrier)(lambda inputs: inputs)
evaluates(stablehlo.Tuple)(lambda members: members)
evaluates(stablehlo.GetTupleElement)(lambda operand, index: operand[index])
evaluates(stablehlo.AfterAll, stablehlo.CreateToken)(lambda: ())
evaluates(DeviceId)(lambda: np.zeros((), np.uint32))


@evaluates(stablehlo.Case)
def _case(index: Shaped, branches: Sequence[Closure]) -> Sequence[Any]:
    chosen: int = defined(index).item()
    return branches[chosen if 0 <= chosen < len(branches) else -1]()


@evaluates(stablehlo.Composite)
def _composite(machine: Machine, op: stablehlo.Composite, inputs: Sequence[Any]) -> Sequence[Any]:
    return machine.call(machine.symbols.require(op, op.decomposition, func.Func), inputs, op)


@evaluates(stablehlo.CustomCall)
def _custom_call(op: stablehlo.CustomCall, inputs: Sequence[Shaped]) -> Sequence[Array]:
    if op.routine is None:
        raise refusal(op, op.refusal)
    arrays = list(map(defined, inputs))
    op.result_shapes(array.shape for array in arrays)
    if op.routine == "shape_assertion":
        if not arrays[0]:
            numbers = {f"{{{at}}}": str(number) for at, number in enumerate(arrays[1:])}
            raise ir.Error(re.sub(r"\{\d+\}", lambda found: numbers.get(found[0], found[0]), op.message))
        return []
    results = [solve(op.system, *arrays)] if op.routine == "trsm" else _potrf(arrays[0], op.option("uplo") == "L")
    return [stored(each, ir.element_of(type)) for each, type in zip(results, op.result_types, strict=True)]


def _potrf(a: Array, lower: bool) -> list[Array]:
    """The other triangle stays as it was. The status counts from 1 to the first pivot that is not positive, or is 0."""
    factor, triangle = cholesky(a, lower), np.tri(a.shape[-1], dtype=bool)
    good = (factor.diagonal(0, -2, -1).real > 0).sum(-1)
    return [np.where(triangle if lower else triangle.T, factor, a), np.where(good < a.shape[-1], good + 1, 0)]


@computes(stablehlo.RngBitGenerator)
def _philox(op: stablehlo.RngBitGenerator, state: Array) -> list[Array]:
    """Salmon et al., "Parallel random numbers: as easy as 1, 2, 3", 2011. Each word is 32 bits, held in 64."""
    type, mask = op.output.type, np.uint64(0xFFFFFFFF)
    is_wide, state = width_of(type.element) > 32, state.view(np.uint64)
    count = -(-math.prod(type.static_shape) // (2 if is_wide else 4))
    low = state[1] + np.arange(count + 1, dtype=np.uint64)
    high = state[2 % len(state)] + (low < state[1])
    (a, b, c, d), keys = (low & mask, low >> 32, high & mask, high >> 32), (state[0] & mask, state[0] >> 32)
    for _ in range(10):
        first, second = a * 0xD2511F53, c * 0xCD9E8D57
        a, b, c, d = second >> 32 ^ b ^ keys[0], second & mask, first >> 32 ^ d ^ keys[1], first & mask
        keys = keys[0] + 0x9E3779B9 & mask, keys[1] + 0xBB67AE85 & mask
    words = np.stack([b << 32 | a, d << 32 | c] if is_wide else [a, b, c, d], -1).ravel()
    return [np.array([state[0], low[-1], high[-1]][: len(state)]), words[: type.size].reshape(type.static_shape)]

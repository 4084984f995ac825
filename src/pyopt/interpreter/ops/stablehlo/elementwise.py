"""The ops that work on each element by itself."""

from __future__ import annotations

from typing import Any

import numpy as np

from pyopt import ir
from pyopt.dialects import stablehlo
from pyopt.dialects.stablehlo.elementwise import Elementwise
from pyopt.interpreter.ops.common.inferred import computes
from pyopt.interpreter.rules.arrays import COMPARISONS, apply_rule, converted, total_order, widened
from pyopt.interpreter.values.constants import constant
from pyopt.runtime.numbers import Array, from_bits, to_bits


@computes(Elementwise, elementwise=True)
def by_name(op: ir.Op, *operands: Array) -> Array:
    return apply_rule(op.name.partition(".")[2], op.operands[-1].type, *operands)


computes(stablehlo.Constant, elementwise=True)(lambda op: constant(op.value))
computes(stablehlo.Convert, elementwise=True)(lambda op, operand: converted(operand, op.result.type.element))
computes(stablehlo.Select, elementwise=True)(lambda op, *operands: np.where(*operands))


@computes(stablehlo.Compare, elementwise=True)
def _compare(op: stablehlo.Compare, *operands: Array) -> Any:
    is_total = op.compare_type == "TOTALORDER"
    return COMPARISONS[op.direction](
        *(total_order(each, op.lhs.type.element) if is_total else widened(each) for each in operands)
    )


@computes(stablehlo.ReducePrecision, elementwise=True)
def _reduce_precision(op: stablehlo.ReducePrecision, operand: Array) -> Array:
    type = op.operand.type.element
    assert isinstance(type, ir.FloatType)
    result = operand
    if (dropped := type.format.fraction_bits - op.mantissa_bits) > 0:
        kept, rest = np.divmod(to_bits(operand, type).astype(np.uint64), 1 << dropped)
        result = from_bits(np.asarray((kept + (rest + kept % 2 > 1 << dropped - 1)) << dropped), type)
    result = widened(result)
    if op.exponent_bits < type.format.exponent_bits:
        bias = 2 ** (op.exponent_bits - 1) - 1
        magnitude = np.where(
            abs(result) >= 2.0 ** (bias + 1), np.inf, np.where(abs(result) < 2.0 ** (1 - bias), 0, result)
        )
        result = np.copysign(magnitude, result)
    return np.where(np.isnan(widened(operand)), np.nan, result)


@computes(stablehlo.BitcastConvert)
def _bitcast(op: stablehlo.BitcastConvert, operand: Array) -> Array:
    (old, new), source, target = op.widths, op.operand.type.element, op.result.type.element
    if source is target:
        return operand
    bits: Array = to_bits(operand, source).astype(np.uint64)
    shifts = np.arange(0, max(old, new), min(old, new), dtype=np.uint64)
    if new != old:
        bits = bits[..., None] >> shifts & (1 << new) - 1 if new < old else np.bitwise_or.reduce(bits << shifts, -1)
    return from_bits(np.asarray(bits), target)

"""What the ops of `arith` give for constants."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from pyopt import ir
from pyopt.dialects import arith, ub
from pyopt.ir import FloatAttr, IntegerAttr, element_of
from pyopt.ir.registry import OP_CLASSES
from pyopt.rewrite import FOLDERS, Constants, Folded, scalar_of
from pyopt.rewrite.folding import Scalar
from pyopt.transforms.canonical.common.numbers import (
    INTEGER_OPERATIONS,
    RELATIONS,
    Number,
    fold_comparison,
    folds_elementwise,
    map_elements,
    smallest_signed,
)


def _divide(a: float, b: float) -> float:
    return a / b if b else a * math.copysign(math.inf, b)


def _remainder(a: float, b: float) -> float:
    return math.nan if b == 0 or math.isinf(a) else math.fmod(a, b)


def _extremum(choose: Callable[..., float], keeps_nan: bool) -> Callable[[FloatAttr, FloatAttr], float]:
    def extremum(a: FloatAttr, b: FloatAttr) -> float:
        numbers = [x for x in (a.value, b.value) if not math.isnan(x)]
        if len(numbers) < (2 if keeps_nan else 1):
            return math.nan
        return choose(numbers, key=lambda x: (x, math.copysign(1, x)))

    return extremum


_OPERATIONS: dict[type[ir.Op], Callable[..., Number]] = {
    **{OP_CLASSES[f"arith.{name}"]: function for (name, _), function in INTEGER_OPERATIONS.items()},
    arith.AddF: lambda a, b: a.value + b.value,
    arith.SubF: lambda a, b: a.value - b.value,
    arith.MulF: lambda a, b: a.value * b.value,
    arith.DivF: lambda a, b: _divide(a.value, b.value),
    arith.RemF: lambda a, b: _remainder(a.value, b.value),
    arith.NegF: lambda a: FloatAttr(a.bits ^ 1 << a.type.width - 1, a.type),
    arith.MaximumF: _extremum(max, keeps_nan=True),
    arith.MinimumF: _extremum(min, keeps_nan=True),
    arith.MaxNumF: _extremum(max, keeps_nan=False),
    arith.MinNumF: _extremum(min, keeps_nan=False),
    arith.ExtF: lambda a: a.value,
    **dict.fromkeys([arith.ExtSI, arith.TruncI, arith.IndexCast, arith.SIToFP], lambda a: a.signed),
    **dict.fromkeys([arith.ExtUI, arith.IndexCastUI, arith.UIToFP], lambda a: a.unsigned),
}
for _op_class, _function in _OPERATIONS.items():
    folds_elementwise(_op_class, _function)

FOLDERS.add(arith.CmpI, fold_comparison)


@FOLDERS.register(arith.CmpF)
def _fold_float_comparison(op: arith.CmpF, constants: Constants) -> Folded:
    def compare(a: FloatAttr, b: FloatAttr) -> bool:
        predicate = op.predicate
        if predicate in ("true", "false"):
            return predicate == "true"
        if math.isnan(a.value) or math.isnan(b.value):
            return predicate[0] == "u"
        return RELATIONS[predicate[1:]](a.value, b.value) if predicate[1:] in RELATIONS else predicate == "ord"

    return map_elements(compare, constants, op.result.type)


@FOLDERS.register(arith.TruncF)
def _fold_truncation(op: arith.TruncF, constants: Constants) -> Folded:
    if op.rounding not in (None, "to_nearest_even"):
        return None
    return map_elements(lambda a: a.value, constants, op.result.type)


@FOLDERS.register(arith.FPToSI, arith.FPToUI)
def _fold_to_integer(op: arith.Cast, constants: Constants) -> Folded:
    target: Any = element_of(op.result.type)
    lowest = smallest_signed(target) if isinstance(op, arith.FPToSI) else 0

    def convert(a: FloatAttr) -> Number:
        fits = math.isfinite(a.value) and 0 <= int(a.value) - lowest < 1 << target.width
        return int(a.value) if fits else None

    return map_elements(convert, constants, op.result.type)


@FOLDERS.register(arith.Bitcast)
def _fold_bitcast(op: arith.Bitcast, constants: Constants) -> Folded:
    target = element_of(op.result.type)

    def convert(a: Scalar) -> Number:
        bits = a.bits if isinstance(a, FloatAttr) else a.unsigned
        return FloatAttr(bits, target) if isinstance(target, ir.FloatType) else bits

    return map_elements(convert, constants, op.result.type)


_WIDE_OPERATIONS: dict[type[ir.Op], Callable[[IntegerAttr, IntegerAttr], int]] = {
    arith.AddUIExtended: lambda a, b: a.unsigned + b.unsigned,
    arith.MulUIExtended: lambda a, b: a.unsigned * b.unsigned,
    arith.MulSIExtended: lambda a, b: a.signed * b.signed,
}


@FOLDERS.register(*_WIDE_OPERATIONS)
def _fold_extended(op: ir.Op, constants: Constants) -> Folded:
    whole = _WIDE_OPERATIONS[type(op)]
    low = map_elements(whole, constants, op.results[0].type)
    high = map_elements(lambda a, b: whole(a, b) >> a.type.width, constants, op.results[1].type)
    return None if low is None or high is None else (low, high)


@FOLDERS.register(arith.Select)
def _fold_select(op: arith.Select, constants: Constants) -> Folded:
    if (condition := scalar_of(constants[0])) is not None:
        return op.true_value if condition.value else op.false_value
    if isinstance(constants[1], ub.PoisonAttr):
        return op.false_value
    if isinstance(constants[2], ub.PoisonAttr):
        return op.true_value
    return map_elements(lambda chosen, a, b: a if chosen.value else b, constants, op.result.type)

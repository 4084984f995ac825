"""The intrinsics that compute a value from values."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from pyopt import ir
from pyopt.dialects import llvm
from pyopt.interpreter import evaluates
from pyopt.interpreter.ops.common.elementwise import follows
from pyopt.interpreter.ops.common.llvm_values import lane_type
from pyopt.interpreter.ops.llvm.arithmetic import poisoned
from pyopt.interpreter.rules import LLVM_NAMES, RULES
from pyopt.interpreter.rules.combining import combine, reduce_lanes
from pyopt.interpreter.rules.floats import truncation
from pyopt.interpreter.rules.kernels import ElementKernel, ScalarRule, kernel_of
from pyopt.interpreter.values.poison import Shaped, as_value, defined, move
from pyopt.runtime.numbers import OBJECT, Array, wrapped

_ROUNDINGS = {"towardzero": "toward_zero", "tonearestaway": "to_nearest_away"}


def _reversal(piece: int) -> ScalarRule:
    """Reverses the order of the groups of so many bits."""

    def reverse(width: int, number: int) -> int:
        if width % piece:
            raise ir.Error(f"i{width} is not made of whole bytes")
        return sum((number >> at) % (1 << piece) << (width - piece - at) for at in range(0, width, piece))

    return ScalarRule("u", lambda kernel, a: np.frompyfunc(reverse, 2, 1)(kernel.width, a), typed=True)


_OWN_RULES = {
    "exp10": ScalarRule("d", lambda x: np.power(10.0, x), "math.pow(10.0, {0})"),
    "bitreverse": _reversal(1),
    "bswap": _reversal(8),
}
_ELEMENTWISE = _OWN_RULES | {
    name: RULES[key] for name in llvm.INTRINSICS if (key := LLVM_NAMES.get(name, name)) in RULES
}


def _is_least(kernel: ElementKernel, a: Array) -> Any:
    return a == -1 << (kernel.width - 1)


def _is_zero(_: ElementKernel, a: Array) -> Any:
    return a == 0


def _by_name(op: llvm.Intrinsic) -> list[ScalarRule]:
    rule = _ELEMENTWISE[op.intrinsic]
    if getattr(op, "is_int_min_poison", False):
        return [poisoned(rule, _is_least)]
    return [poisoned(rule, _is_zero) if getattr(op, "is_zero_poison", False) else rule]


def _called(op: llvm.CallIntrinsic) -> list[ScalarRule]:
    """Finds the rule for an intrinsic that is called by name. It must take and give values of one type."""
    rule, types = _ELEMENTWISE.get(op.callee.split(".")[1]), {*op.operand_types, *op.result_types}
    if rule is not None and op.results and len(types) == 1 and len(op.operands) == len(rule.reads):
        kind = ir.FloatType if rule.reads[0] in "bfd" else ir.IntegerType
        if len(set(rule.reads)) == 1 and isinstance(ir.element_of(op.operands[0].type), kind):
            return [rule]
    raise op.error(f"cannot be run: the interpreter does not know '{op.callee}' at these types")


@cache
def _class_test(classes: int) -> ScalarRule:
    def compute(kernel: ElementKernel, bits: Array) -> Any:
        type = kernel.operands[0]
        assert isinstance(type, ir.FloatType)
        sign, least_normal = 1 << (type.width - 1), 1 << type.format.fraction_bits
        magnitude, infinity = bits & (sign - 1), sign - least_normal
        rank = (magnitude > 0).astype(int) + (magnitude >= least_normal) + (magnitude >= infinity)
        nan = magnitude >= infinity + least_normal // 2
        return classes >> np.where(magnitude > infinity, nan, np.where(bits >= sign, 5 - rank, 6 + rank))

    return ScalarRule("b", compute, typed=True)


for _name in _ELEMENTWISE:
    follows(llvm.INTRINSICS[_name], _by_name)
follows(llvm.CallIntrinsic, _called)
follows(llvm.IsFPClass, lambda op: [_class_test(op.classes)])
follows(llvm.ConstrainedFPTrunc, lambda op: [truncation(_ROUNDINGS.get(op.rounding, op.rounding))])


@cache
def _overflow_test(way: str, compute: Callable[[Any, Any], Any]) -> ScalarRule:
    def overflows(kernel: ElementKernel, a: Array, b: Array) -> Any:
        least = -1 << (kernel.width - 1) if way == "s" else 0
        return (compute(a.astype(OBJECT), b.astype(OBJECT)) - least) >> kernel.width != 0

    return ScalarRule(way * 2, overflows, typed=True)


@evaluates(llvm.WithOverflow)
def _with_overflow(op: llvm.WithOverflow, lhs: Any, rhs: Any) -> tuple[Any, Any]:
    type, way, verb = lane_type(op.lhs), op.intrinsic[0], op.intrinsic[1:4]
    overflows = kernel_of(_overflow_test(way, getattr(operator, verb)), (type, type), ir.I1)(op, lhs, rhs)
    return combine(LLVM_NAMES[verb], op.lhs.type, op, lhs, rhs), as_value(overflows, op.lhs.type)


@evaluates(llvm.StepVector)
def _step_vector(op: llvm.StepVector) -> Array:
    type = op.result.type
    assert isinstance(type.element, ir.IntegerType)
    return wrapped(np.arange(type.static_shape[0]), type.element)


@evaluates(llvm.OrderedReduction)
def _reduce_from(op: llvm.Intrinsic, start: Any, operand: Shaped) -> Any:
    return reduce_lanes(LLVM_NAMES[op.intrinsic.rpartition(".")[2]], op.results[0].type, op, start, operand)


@evaluates(llvm.Reduction)
def _reduce(op: llvm.Intrinsic, operand: Shaped) -> Any:
    return _reduce_from(op, None, operand)


@evaluates(llvm.MaskedReduction)
def _reduce_masked(op: llvm.Intrinsic, start: Any, operand: Shaped, mask: Shaped, length: int) -> Any:
    if not 0 <= length <= operand.shape[0]:
        raise ir.Error(f"out of bounds: a length of {length} in a vector of the shape {list(operand.shape)}")
    chosen = np.flatnonzero(defined(move(lambda array: array[:length], mask)))
    return _reduce_from(op, start, move(lambda array: array[chosen], operand))

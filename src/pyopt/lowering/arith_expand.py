"""Rounded divisions and extrema become the basic ops of `arith`."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects import arith
from pyopt.ir import Op, Value
from pyopt.manager import Pass
from pyopt.rewrite import Patterns
from pyopt.rewrite.emit.emitter import Emitter, lower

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

    def run(self, op: Op) -> None:
        expand_arith(op)


def expand_arith(root: Op) -> None:
    """Ops on tensors are left alone: their constants might need a dynamic shape."""
    lower(
        root, _PATTERNS, (op for op in root.walk() if not any(isinstance(t, ir.TENSOR_TYPES) for t in op.result_types))
    )


def _step_if(emitter: Emitter, condition: Value, value: Value, step: int) -> Op:
    return arith.Select(condition, emitter.emit(arith.AddI(value, emitter.constant(step, value.type))), value)


@_PATTERNS.on(arith.CeilDivUI)
def _unsigned_division(op: arith.CeilDivUI, emitter: Emitter) -> bool:
    is_inexact = emitter.compare("ne", emitter.emit(arith.RemUI(op.lhs, op.rhs)), 0)
    return emitter.replace(op, _step_if(emitter, is_inexact, emitter.emit(arith.DivUI(op.lhs, op.rhs)), 1))


@_PATTERNS.on(arith.CeilDivSI, arith.FloorDivSI)
def _signed_division(op: arith.IntegerBinary, emitter: Emitter) -> bool:
    """`divsi` rounds toward zero, which is down if the signs agree and up if they differ."""
    upward = isinstance(op, arith.CeilDivSI)
    quotient = emitter.emit(arith.DivSI(op.lhs, op.rhs))
    is_inexact = emitter.compare("ne", emitter.emit(arith.RemSI(op.lhs, op.rhs)), 0)
    went_other_way = emitter.compare("sge" if upward else "slt", emitter.emit(arith.XOrI(op.lhs, op.rhs)), 0)
    is_off = emitter.emit(arith.AndI(is_inexact, went_other_way))
    return emitter.replace(op, _step_if(emitter, is_off, quotient, 1 if upward else -1))


@_PATTERNS.on(arith.MaxSI, arith.MaxUI, arith.MinSI, arith.MinUI)
def _integer_extremum(op: arith.IntegerBinary, emitter: Emitter) -> bool:
    takes_lhs = emitter.emit(arith.CmpI(_TAKES_LHS[type(op)], op.lhs, op.rhs))
    return emitter.replace(op, arith.Select(takes_lhs, op.lhs, op.rhs))


def _choose(emitter: Emitter, predicate: str, a: Value, b: Value, then: Value, otherwise: Value) -> Value:
    return emitter.emit(arith.Select(emitter.emit(arith.CmpF(predicate, a, b)), then, otherwise))


@_PATTERNS.on(arith.MaxNumF, arith.MinNumF)
def _extremum_ignoring_nan(op: arith.FloatBinary, emitter: Emitter) -> bool:
    chosen = _choose(emitter, _TAKES_LHS[type(op)], op.lhs, op.rhs, op.lhs, op.rhs)
    return emitter.replace(op, _choose(emitter, "uno", op.rhs, op.rhs, op.lhs, chosen))


@_PATTERNS.on(arith.MaximumF, arith.MinimumF)
def _extremum_keeping_nan(op: arith.FloatBinary, emitter: Emitter) -> bool:
    """Equal operands can differ only in the sign of zero, which their bits then decide."""
    float_type = op.result.type
    element = ir.element_of(float_type)
    assert isinstance(element, ir.FloatType)
    bits = [
        emitter.emit(arith.Bitcast(x, ir.with_element(float_type, ir.IntegerType(element.width)))) for x in op.operands
    ]
    merged = emitter.emit((arith.AndI if isinstance(op, arith.MaximumF) else arith.OrI)(*bits))
    chosen = _choose(emitter, _TAKES_LHS[type(op)], op.lhs, op.rhs, op.lhs, op.rhs)
    chosen = _choose(emitter, "oeq", op.lhs, op.rhs, emitter.emit(arith.Bitcast(merged, float_type)), chosen)
    return emitter.replace(op, _choose(emitter, "uno", op.rhs, op.rhs, op.rhs, chosen))

"""Steers around a fault of LLVM 22 on 32-bit Arm: it aborts on a maximum or a minimum of `f64` that keeps NaN."""

from __future__ import annotations

from functools import partial, reduce

from pyopt import ir
from pyopt.backends.building import word
from pyopt.dialects import llvm
from pyopt.ir import Value
from pyopt.rewrite.emit import emit

_IS_MAXIMUM = {
    "llvm.intr.maximum": True,
    "llvm.intr.minimum": False,
    "llvm.intr.vector.reduce.fmaximum": True,
    "llvm.intr.vector.reduce.fminimum": False,
}


def without_double_extrema(module: ir.Op) -> ir.Op:
    """A copy of the module in which those are comparisons and selections."""
    copy = module.clone()
    for op in copy.walk():
        if op.name in _IS_MAXIMUM and ir.element_of(op.results[0].type) is ir.F64:
            with ir.Builder.before(op):
                operands = op.operands if len(op.operands) == 2 else _lanes(op.operands[0])
                op.replace_with([reduce(partial(_extremum, _IS_MAXIMUM[op.name]), operands)])
    return copy


def _lanes(vector: Value) -> list[Value]:
    assert isinstance(vector.type, ir.VectorType)
    return [emit(llvm.ExtractElement(vector, word(lane))) for lane in range(vector.type.static_shape[0])]


def _extremum(is_maximum: bool, a: Value, b: Value) -> Value:
    chosen = emit(llvm.Select(emit(llvm.FCmp("ugt" if is_maximum else "ult", a, b)), a, b))
    # Equal operands can differ only in the sign of zero, which their bits then decide.
    bits = [emit(llvm.Bitcast(each, ir.with_element(a.type, ir.I64))) for each in (a, b)]
    merged = emit(llvm.Bitcast(emit((llvm.And if is_maximum else llvm.Or)(*bits)), a.type))
    chosen = emit(llvm.Select(emit(llvm.FCmp("oeq", a, b)), merged, chosen))
    return emit(llvm.Select(emit(llvm.FCmp("uno", b, b)), b, chosen))

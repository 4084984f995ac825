"""Lowers fused multiply-adds, and reductions of one row."""

from __future__ import annotations

from pyopt.dialects import llvm, vector
from pyopt.ir import Value
from pyopt.lowering.llvm.elementwise import rowwise
from pyopt.lowering.llvm.rewriter import LLVMRewriter
from pyopt.rewrite.emit import constant, emit
from pyopt.rewrite.emit.combining import combine, is_float, is_ordered

_INTRINSIC_NAMES = {
    "minui": "umin", "minsi": "smin", "maxui": "umax", "maxsi": "smax",
    "minnumf": "min", "maxnumf": "max", "minimumf": "minimum", "maximumf": "maximum",
}  # fmt: skip
"""For the kinds that LLVM calls otherwise. Those on floats also get an `f` in front."""


@rowwise(vector.FMA)
def _fma(op: vector.FMA, rewriter: LLVMRewriter, lhs: Value, rhs: Value, acc: Value) -> Value:
    return emit(llvm.FMulAdd(lhs, rhs, acc))


@rowwise(vector.Reduction)
def _reduction(op: vector.Reduction, rewriter: LLVMRewriter, row: Value, acc: Value | None = None) -> Value:
    type = op.dest.type
    prefix = "f" if is_float(type) else ""
    intrinsic = llvm.INTRINSICS[f"vector.reduce.{prefix}{_INTRINSIC_NAMES.get(op.kind, op.kind)}"]
    if is_ordered(op.kind, type):
        start = acc or constant(1 if op.kind == "mul" else 0, type)
        return emit(intrinsic(start, row, fastmath=op.fastmath))
    reduced = emit(intrinsic(row, fastmath=op.fastmath) if is_float(type) else intrinsic(row))
    return reduced if acc is None else combine(op.kind, acc, reduced)

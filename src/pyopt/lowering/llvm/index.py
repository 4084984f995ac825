"""Lowers `index`."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects import arith, index, llvm
from pyopt.lowering.llvm.arith import signed_remainder
from pyopt.lowering.llvm.driver import LLVM_PATTERNS
from pyopt.lowering.llvm.elementwise import add_counterparts, resize, rowwise
from pyopt.lowering.llvm.rewriter import LLVMRewriter
from pyopt.rewrite.emit import constant
from pyopt.rewrite.emit.division import ROUNDED_DIVISIONS

add_counterparts({
    index.Add: llvm.Add, index.Sub: llvm.Sub, index.Mul: llvm.Mul,
    index.DivS: llvm.SDiv, index.DivU: llvm.UDiv, index.RemU: llvm.URem,
    index.And: llvm.And, index.Or: llvm.Or, index.XOr: llvm.XOr,
    index.Shl: llvm.Shl, index.ShrS: llvm.AShr, index.ShrU: llvm.LShr,
    index.MaxS: llvm.SMax, index.MaxU: llvm.UMax, index.MinS: llvm.SMin, index.MinU: llvm.UMin,
    index.Cmp: llvm.ICmp,
})  # fmt: skip
rowwise(index.RemS)(signed_remainder)

_AS_IN_ARITH: dict[type[ir.Op], type[ir.Op]] = {
    index.CeilDivS: arith.CeilDivSI,
    index.CeilDivU: arith.CeilDivUI,
    index.FloorDivS: arith.FloorDivSI,
}


@rowwise(*_AS_IN_ARITH)
def _rounded_division(op: ir.Op, rewriter: LLVMRewriter, lhs: ir.Value, rhs: ir.Value) -> ir.Value:
    return ROUNDED_DIVISIONS[_AS_IN_ARITH[type(op)]](lhs, rhs)


@LLVM_PATTERNS.on(index.Constant, index.BoolConstant, index.SizeOf)
def _constant(op: index.Constant | index.BoolConstant | index.SizeOf, rewriter: LLVMRewriter) -> bool:
    number = rewriter.types.index.width if isinstance(op, index.SizeOf) else rewriter.fitted(op.value)
    return rewriter.replace(op, constant(number, rewriter.types(op.result.type)))


@rowwise(index.Cast)
def _cast(op: index.Cast, rewriter: LLVMRewriter, source: ir.Value) -> ir.Value:
    return resize(source, rewriter.types(op.result.type), signed=isinstance(op, index.CastS))

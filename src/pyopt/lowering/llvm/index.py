"""Lowers `index`."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects import index, llvm
from pyopt.lowering.llvm.arith import ceil_divide, ceil_divide_unsigned, floor_divide, signed_remainder
from pyopt.lowering.llvm.driver import LLVM_PATTERNS
from pyopt.lowering.llvm.elementwise import add_counterparts, resize, rowwise
from pyopt.lowering.llvm.rewriter import LLVMRewriter

add_counterparts({
    index.Add: llvm.Add, index.Sub: llvm.Sub, index.Mul: llvm.Mul,
    index.DivS: llvm.SDiv, index.DivU: llvm.UDiv, index.RemU: llvm.URem,
    index.And: llvm.And, index.Or: llvm.Or, index.XOr: llvm.XOr,
    index.Shl: llvm.Shl, index.ShrS: llvm.AShr, index.ShrU: llvm.LShr,
    index.MaxS: llvm.SMax, index.MaxU: llvm.UMax, index.MinS: llvm.SMin, index.MinU: llvm.UMin,
    index.Cmp: llvm.ICmp,
})  # fmt: skip
rowwise(index.RemS)(signed_remainder)
rowwise(index.CeilDivS)(ceil_divide)
rowwise(index.CeilDivU)(ceil_divide_unsigned)
rowwise(index.FloorDivS)(floor_divide)


@LLVM_PATTERNS.on(index.Constant, index.BoolConstant, index.SizeOf)
def _constant(op: index.Constant | index.BoolConstant | index.SizeOf, rewriter: LLVMRewriter) -> bool:
    number = ir.INDEX.width if isinstance(op, index.SizeOf) else op.value
    return rewriter.replace(op, rewriter.constant(number, rewriter.types(op.result.type)))


@rowwise(index.Cast)
def _cast(op: index.Cast, rewriter: LLVMRewriter, source: ir.Value) -> ir.Value:
    widen = llvm.SExt if isinstance(op, index.CastS) else llvm.ZExt
    return resize(rewriter, source, rewriter.types(op.result.type), widen, llvm.Trunc)

"""Lowers `arith`."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects import arith, llvm
from pyopt.ir import Op, Value
from pyopt.lowering.llvm.driver import LLVM_PATTERNS
from pyopt.lowering.llvm.elementwise import add_counterparts, replace_by_rows, resize, row_type, rowwise
from pyopt.lowering.llvm.rewriter import LLVMRewriter
from pyopt.rewrite import constant_of, scalar_of

add_counterparts({
    arith.AddI: llvm.Add, arith.SubI: llvm.Sub, arith.MulI: llvm.Mul,
    arith.DivSI: llvm.SDiv, arith.DivUI: llvm.UDiv, arith.RemUI: llvm.URem,
    arith.AndI: llvm.And, arith.OrI: llvm.Or, arith.XOrI: llvm.XOr,
    arith.ShLI: llvm.Shl, arith.ShRSI: llvm.AShr, arith.ShRUI: llvm.LShr,
    arith.MaxSI: llvm.SMax, arith.MaxUI: llvm.UMax, arith.MinSI: llvm.SMin, arith.MinUI: llvm.UMin,
    arith.AddF: llvm.FAdd, arith.SubF: llvm.FSub, arith.MulF: llvm.FMul, arith.DivF: llvm.FDiv,
    arith.RemF: llvm.FRem, arith.NegF: llvm.FNeg,
    arith.MaximumF: llvm.Maximum, arith.MinimumF: llvm.Minimum, arith.MaxNumF: llvm.MaxNum, arith.MinNumF: llvm.MinNum,
    arith.CmpI: llvm.ICmp, arith.CmpF: llvm.FCmp,
    arith.ExtSI: llvm.SExt, arith.ExtUI: llvm.ZExt, arith.TruncI: llvm.Trunc, arith.ExtF: llvm.FPExt,
    arith.SIToFP: llvm.SIToFP, arith.UIToFP: llvm.UIToFP, arith.FPToSI: llvm.FPToSI, arith.FPToUI: llvm.FPToUI,
})  # fmt: skip


@LLVM_PATTERNS.on(arith.Constant)
def _constant(op: arith.Constant, rewriter: LLVMRewriter) -> bool:
    value, type = op.value, rewriter.types(op.result.type)
    if isinstance(value, ir.IntegerAttr):
        assert isinstance(type, ir.IntegerType)
        value = ir.IntegerAttr(value.value, type)
    elif isinstance(value, ir.DenseElementsAttr) or (isinstance(value, ir.DenseResourceAttr) and value.resource.data):
        # The same bytes, under the element type that LLVM has.
        element = rewriter.types(value.type.element)
        value = ir.DenseElementsAttr(ir.VectorType(value.type.shape or (1,), element), value.data)
    return rewriter.replace(op, rewriter.literal(value, type))


@LLVM_PATTERNS.on(arith.Select)
def _select(op: arith.Select, rewriter: LLVMRewriter) -> bool:
    if op.condition.type is ir.I1:
        return rewriter.replace(op, llvm.Select(*rewriter.adapt(op).operands))
    return replace_by_rows(op, rewriter, lambda _, rewriter, *rows: rewriter.emit(llvm.Select(*rows)))


@LLVM_PATTERNS.on(arith.Bitcast)
def _bitcast(op: arith.Bitcast, rewriter: LLVMRewriter) -> bool:
    if rewriter.types(op.source.type) is rewriter.types(op.result.type):
        return rewriter.replace(op, rewriter.converted(op.source))
    type = row_type(rewriter, op.result)
    return replace_by_rows(op, rewriter, lambda _, rewriter, row: rewriter.emit(llvm.Bitcast(row, type)))


@rowwise(arith.IndexCast, arith.IndexCastUI)
def _index_cast(op: arith.Cast, rewriter: LLVMRewriter, source: Value) -> Value:
    widen = llvm.SExt if isinstance(op, arith.IndexCast) else llvm.ZExt
    return resize(rewriter, source, row_type(rewriter, op.result), widen, llvm.Trunc)


@rowwise(arith.TruncF)
def _truncf(op: arith.TruncF, rewriter: LLVMRewriter, source: Value) -> Value:
    """LLVM only ever rounds to the nearest even. Any other rounding is at most one step of the bits from there."""
    emit, narrow = rewriter.emit, row_type(rewriter, op.result)
    nearest = emit(llvm.FPTrunc(source, narrow))
    if op.rounding in (None, "to_nearest_even"):
        return nearest

    def stepped(step: type[Op]) -> Value:
        integer = ir.with_element(narrow, ir.IntegerType(llvm.bit_width(ir.element_of(narrow))))
        return emit(
            llvm.Bitcast(emit(step(emit(llvm.Bitcast(nearest, integer)), rewriter.constant(1, integer))), narrow)
        )

    def magnitude(number: Value) -> Value:
        return emit(llvm.FAbs(emit(llvm.FPExt(number, source.type))))

    exact, rounded = emit(llvm.FAbs(source)), magnitude(nearest)
    if op.rounding == "to_nearest_away":
        above = stepped(llvm.Add)
        tie = emit(llvm.FCmp("oeq", emit(llvm.FSub(exact, rounded)), emit(llvm.FSub(magnitude(above), exact))))
        return emit(llvm.Select(tie, above, nearest))
    inward = emit(llvm.Select(emit(llvm.FCmp("ogt", rounded, exact)), stepped(llvm.Sub), nearest))
    if op.rounding == "toward_zero":
        return inward
    outward = emit(llvm.Select(emit(llvm.FCmp("olt", rounded, exact)), stepped(llvm.Add), nearest))
    is_outward = emit(llvm.FCmp("ogt" if op.rounding == "upward" else "olt", source, rewriter.constant(0, source.type)))
    return emit(llvm.Select(is_outward, outward, inward))


@rowwise(arith.AddUIExtended)
def _add_extended(op: Op, rewriter: LLVMRewriter, lhs: Value, rhs: Value) -> list[Value]:
    total = rewriter.emit(llvm.Add(lhs, rhs))
    return [total, rewriter.emit(llvm.ICmp("ult", total, lhs))]


@rowwise(arith.MulSIExtended, arith.MulUIExtended)
def _multiply_extended(op: Op, rewriter: LLVMRewriter, lhs: Value, rhs: Value) -> list[Value]:
    emit, width = rewriter.emit, llvm.bit_width(ir.element_of(lhs.type))
    wide = ir.with_element(lhs.type, ir.IntegerType(2 * width))
    widen = llvm.SExt if isinstance(op, arith.MulSIExtended) else llvm.ZExt
    product = emit(llvm.Mul(emit(widen(lhs, wide)), emit(widen(rhs, wide))))
    high = emit(llvm.LShr(product, rewriter.constant(width, wide)))
    return [emit(llvm.Trunc(half, lhs.type)) for half in (product, high)]


@rowwise(arith.RemSI)
def signed_remainder(op: Op, rewriter: LLVMRewriter, lhs: Value, rhs: Value) -> Value:
    """Any number modulo -1 is 0, but `srem` of the least integer by -1 traps, so that dividend is replaced by 0."""
    divisor = scalar_of(constant_of(rhs) or constant_of(op.operands[1]))
    if not isinstance(divisor, ir.IntegerAttr) or divisor.signed == -1:
        is_minus_one = rewriter.emit(llvm.ICmp("eq", rhs, rewriter.constant(-1, rhs.type)))
        lhs = rewriter.emit(llvm.Select(is_minus_one, rewriter.constant(0, lhs.type), lhs))
    return rewriter.emit(llvm.SRem(lhs, rhs))


# Each division corrects the truncated quotient. Adjusting the dividend first would overflow at the extremes.


@rowwise(arith.CeilDivUI)
def ceil_divide_unsigned(op: Op, rewriter: LLVMRewriter, lhs: Value, rhs: Value) -> Value:
    emit = rewriter.emit
    inexact = emit(llvm.ICmp("ne", emit(llvm.URem(lhs, rhs)), rewriter.constant(0, lhs.type)))
    return _step(rewriter, emit(llvm.UDiv(lhs, rhs)), llvm.Add, inexact)


@rowwise(arith.CeilDivSI)
def ceil_divide(op: Op, rewriter: LLVMRewriter, lhs: Value, rhs: Value) -> Value:
    return _divide_signed(rewriter, lhs, rhs, "sge", llvm.Add)


@rowwise(arith.FloorDivSI)
def floor_divide(op: Op, rewriter: LLVMRewriter, lhs: Value, rhs: Value) -> Value:
    return _divide_signed(rewriter, lhs, rhs, "slt", llvm.Sub)


def _divide_signed(rewriter: LLVMRewriter, lhs: Value, rhs: Value, sign_test: str, step: type[Op]) -> Value:
    """Takes a `step` if there is a remainder, and the sign of the true quotient passes `sign_test`."""
    emit, zero = rewriter.emit, rewriter.constant(0, lhs.type)
    quotient = emit(llvm.SDiv(lhs, rhs))
    inexact = emit(llvm.ICmp("ne", emit(llvm.SRem(lhs, rhs)), zero))
    passes = emit(llvm.ICmp(sign_test, emit(llvm.XOr(lhs, rhs)), zero))
    return _step(rewriter, quotient, step, emit(llvm.And(inexact, passes)))


def _step(rewriter: LLVMRewriter, quotient: Value, step: type[Op], condition: Value) -> Value:
    return rewriter.emit(step(quotient, resize(rewriter, condition, quotient.type, llvm.ZExt, llvm.Trunc)))

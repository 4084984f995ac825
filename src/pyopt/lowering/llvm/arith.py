"""Lowers `arith`."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects import arith, llvm
from pyopt.ir import Op, Value
from pyopt.lowering.llvm.counterparts import COUNTERPARTS
from pyopt.lowering.llvm.driver import LLVM_PATTERNS
from pyopt.lowering.llvm.elementwise import add_counterparts, replace_by_rows, resize, row_type, rowwise
from pyopt.lowering.llvm.rewriter import LLVMRewriter
from pyopt.rewrite import constant_of, scalar_of
from pyopt.rewrite.emit import compare, emit, select
from pyopt.rewrite.emit.division import ROUNDED_DIVISIONS

add_counterparts({kind: new for kind, new in COUNTERPARTS.items() if kind not in (arith.RemSI, arith.Select)})


@LLVM_PATTERNS.on(arith.Constant)
def _constant(op: arith.Constant, rewriter: LLVMRewriter) -> bool:
    value, type = op.value, rewriter.types(op.result.type)
    if isinstance(value, ir.IntegerAttr):
        assert isinstance(type, ir.IntegerType)
        value = ir.IntegerAttr(rewriter.fitted(value.signed) if value.type is ir.INDEX else value.value, type)
    elif isinstance(value, ir.DenseElementsAttr) or (isinstance(value, ir.DenseResourceAttr) and value.resource.data):
        # The same bytes, under the element type that LLVM has.
        element = rewriter.types(value.type.element)
        value = ir.DenseElementsAttr(ir.VectorType(value.type.shape or (1,), element), rewriter.data_of(value))
    return rewriter.replace(op, rewriter.literal(value, type))


@LLVM_PATTERNS.on(arith.Select)
def _select(op: arith.Select, rewriter: LLVMRewriter) -> bool:
    if op.condition.type is ir.I1:
        return rewriter.replace(op, llvm.Select(*rewriter.adapt(op).operands))
    return replace_by_rows(op, rewriter, lambda op, rewriter, *rows: select(*rows))


@LLVM_PATTERNS.on(arith.Bitcast)
def _bitcast(op: arith.Bitcast, rewriter: LLVMRewriter) -> bool:
    if rewriter.types(op.source.type) is rewriter.types(op.result.type):
        return rewriter.replace(op, rewriter.converted(op.source))
    type = row_type(rewriter, op.result)
    return replace_by_rows(op, rewriter, lambda _, rewriter, row: emit(llvm.Bitcast(row, type)))


@rowwise(arith.IndexCast, arith.IndexCastUI)
def _index_cast(op: arith.Cast, rewriter: LLVMRewriter, source: Value) -> Value:
    return resize(source, row_type(rewriter, op.result), signed=isinstance(op, arith.IndexCast))


@rowwise(arith.TruncF)
def _truncf(op: arith.TruncF, rewriter: LLVMRewriter, source: Value) -> Value:
    """LLVM only ever rounds to the nearest even. Any other rounding is at most one step of the bits from there."""
    narrow = row_type(rewriter, op.result)
    nearest = emit(llvm.FPTrunc(source, narrow))
    if op.rounding in (None, "to_nearest_even"):
        return nearest

    def stepped(step: int) -> Value:
        integer = ir.with_element(narrow, ir.IntegerType(llvm.bit_width(ir.element_of(narrow))))
        return emit(llvm.Bitcast(emit(llvm.Bitcast(nearest, integer)) + step, narrow))

    def magnitude(number: Value) -> Value:
        return emit(llvm.FAbs(resize(number, source.type)))

    exact, rounded = magnitude(source), magnitude(nearest)
    if op.rounding == "to_nearest_away":
        above = stepped(1)
        return select(compare("oeq", exact - rounded, magnitude(above) - exact), above, nearest)
    inward = select(compare("ogt", rounded, exact), stepped(-1), nearest)
    if op.rounding == "toward_zero":
        return inward
    outward = select(compare("olt", rounded, exact), stepped(1), nearest)
    return select(compare("ogt" if op.rounding == "upward" else "olt", source, 0), outward, inward)


@rowwise(arith.AddUIExtended)
def _add_extended(op: Op, rewriter: LLVMRewriter, lhs: Value, rhs: Value) -> list[Value]:
    return [total := lhs + rhs, compare("ult", total, lhs)]


@rowwise(arith.MulSIExtended, arith.MulUIExtended)
def _multiply_extended(op: Op, rewriter: LLVMRewriter, lhs: Value, rhs: Value) -> list[Value]:
    width, signed = llvm.bit_width(ir.element_of(lhs.type)), isinstance(op, arith.MulSIExtended)
    wide = ir.with_element(lhs.type, ir.IntegerType(2 * width))
    whole = resize(lhs, wide, signed=signed) * resize(rhs, wide, signed=signed)
    return [resize(half, lhs.type) for half in (whole, whole >> width)]


@rowwise(arith.RemSI)
def signed_remainder(op: Op, rewriter: LLVMRewriter, lhs: Value, rhs: Value) -> Value:
    """Any number modulo -1 is 0, but `srem` of the least integer by -1 traps, so that dividend is replaced by 0."""
    divisor = scalar_of(constant_of(rhs) or constant_of(op.operands[1]))
    if not isinstance(divisor, ir.IntegerAttr) or divisor.signed == -1:
        lhs = select(compare("eq", rhs, -1), 0, lhs)
    return emit(llvm.SRem(lhs, rhs))


@rowwise(*ROUNDED_DIVISIONS)
def _rounded_division(op: Op, rewriter: LLVMRewriter, lhs: Value, rhs: Value) -> Value:
    return ROUNDED_DIVISIONS[type(op)](lhs, rhs)

"""Lowers `math`: to an intrinsic where LLVM has one, and otherwise to the C library."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects import llvm, math
from pyopt.ir import Op, Value
from pyopt.lowering.llvm.elementwise import add_counterparts, by_lanes, resize, rowwise
from pyopt.lowering.llvm.libm import call_libm
from pyopt.lowering.llvm.rewriter import LLVMRewriter
from pyopt.rewrite import constant_of, scalar_of
from pyopt.rewrite.emit import compare, constant, emit, select

add_counterparts({
    math.AbsF: llvm.FAbs, math.CopySign: llvm.CopySign, math.Fma: llvm.FMA, math.PowF: llvm.Pow, math.Sqrt: llvm.Sqrt,
    math.Ceil: llvm.Ceil, math.Floor: llvm.Floor, math.Trunc: llvm.FTrunc,
    math.Round: llvm.Round, math.RoundEven: llvm.RoundEven,
    math.Exp: llvm.Exp, math.Exp2: llvm.Exp2, math.Log: llvm.Log, math.Log2: llvm.Log2, math.Log10: llvm.Log10,
    math.Sin: llvm.Sin, math.Cos: llvm.Cos, math.Tan: llvm.Tan,
    math.Asin: llvm.ASin, math.Acos: llvm.ACos, math.Atan: llvm.ATan, math.Atan2: llvm.ATan2,
    math.Sinh: llvm.Sinh, math.Cosh: llvm.Cosh, math.Tanh: llvm.Tanh,
    math.AbsI: llvm.Abs, math.Ctlz: llvm.Ctlz, math.Cttz: llvm.Cttz, math.CtPop: llvm.CtPop,
})  # fmt: skip
# `exp(x) - 1` and `log(1 + x)` would lose all precision near 0, so `expm1` and `log1p` are calls too.
rowwise(math.Acosh, math.Asinh, math.Atanh, math.Cbrt, math.Erf, math.Erfc, math.ExpM1, math.Log1p)(call_libm)

_CLASSES: dict[type[Op], int] = {
    math.IsNaN: 0b00_0000_0011,
    math.IsInf: 0b10_0000_0100,
    math.IsNormal: 0b01_0000_1000,
    math.IsFinite: 0b01_1111_1000,
}


@rowwise(*_CLASSES)
def _classify(op: Op, rewriter: LLVMRewriter, operand: Value) -> Value:
    return emit(llvm.IsFPClass(operand, _CLASSES[type(op)]))


@rowwise(math.Rsqrt)
def _rsqrt(op: math.Rsqrt, rewriter: LLVMRewriter, operand: Value) -> Value:
    root = emit(llvm.Sqrt(operand, fastmath=op.fastmath))
    return emit(llvm.FDiv(constant(1, operand.type), root, fastmath=op.fastmath))


@rowwise(math.FPowI)
def _fpowi(op: math.FPowI, rewriter: LLVMRewriter, base: Value, power: Value) -> Value:
    """`llvm.powi` takes one `i32` for all lanes. Any other power goes through `pow`."""
    if (known := _uniform_integer(power)) is not None and known.bit_length() < ir.I32.width:
        return emit(llvm.PowI(base, constant(known, ir.I32), fastmath=op.fastmath))
    if isinstance(power.type, ir.IntegerType) and power.type.width <= ir.I32.width:
        return emit(llvm.PowI(base, resize(power, ir.I32, signed=True), fastmath=op.fastmath))
    wide = max(base.type, ir.with_element(base.type, ir.F64), key=llvm.bit_width)
    absolute = resize(emit(llvm.FAbs(base)), wide)
    magnitude = resize(emit(llvm.Pow(absolute, emit(llvm.SIToFP(power, wide)), fastmath=op.fastmath)), base.type)
    # As a float, a large odd power would round to an even one.
    return select(_is_odd(power), emit(llvm.CopySign(magnitude, base)), magnitude)


def _uniform_integer(value: Value) -> int | None:
    constant = scalar_of(constant_of(value))
    return constant.signed if isinstance(constant, ir.IntegerAttr) else None


def _is_odd(number: Value) -> Value:
    return resize(number, ir.with_element(number.type, ir.I1))


@rowwise(math.IPowI)
def _ipowi(op: Op, rewriter: LLVMRewriter, *operands: Value) -> Value:
    def call(base: Value, power: Value) -> Value:
        return rewriter.call_helper(f"ipowi_{base.type}", None, [base, power], base.type, _write_ipowi)[0]

    return by_lanes(operands, call)


def _write_ipowi(rewriter: LLVMRewriter, base: Value, power: Value) -> Value:
    """Squares and multiplies, reading the power as unsigned. That is right for 1 and -1 even if it is negative."""
    type = base.type
    if type is not ir.I1:
        vanishes = compare("ugt", emit(llvm.Abs(base)), 1) & compare("slt", power, 0)
        base = select(vanishes, 0, base)

    def step(_: Value, product: Value, square: Value, rest: Value) -> list[Value]:
        halved = constant(0, type) if type is ir.I1 else emit(llvm.LShr(rest, constant(1, type)))
        return [select(_is_odd(rest), product * square, product), square * square, halved]

    bits = llvm.bit_width(type) - resize(emit(llvm.Ctlz(power)), rewriter.types.index)
    return rewriter.loop(bits, step, constant(1, type), base, power)[0]

"""The intrinsics that compute a value from values. `llvm.intr.NAME` is LLVM's `llvm.NAME`."""

from __future__ import annotations

from typing import Any, ClassVar

from pyopt import ir
from pyopt.dialects.llvm.arithmetic import Cast, FPTrunc, fast_math
from pyopt.dialects.llvm.attributes import EXCEPTIONS, ROUNDING
from pyopt.dialects.llvm.types import Float, FloatLike, IntegerLike, StructType, Vector
from pyopt.ir import Op, Operand, Property, Result, kinds
from pyopt.ir.constraints import SignlessInteger
from pyopt.ir.traits import Pure

INTRINSICS: dict[str, type[Intrinsic]] = {}
"""Every intrinsic by what follows `llvm.intr.`, such as `sqrt` or `vector.reduce.add`."""

_CALL = "`(` {} `)` attr-dict `:` functional-type(operands, results)"
_UNARY, _BINARY = _CALL.format("$operand"), _CALL.format("$lhs `,` $rhs")


class Intrinsic(Op):
    """LLVM's function takes the operands, and then the properties that `immediates` names."""

    intrinsic: ClassVar[str]
    """The key of the class in `INTRINSICS`."""
    overloads: ClassVar[tuple[str, ...]] = ()
    """The fields whose types are part of the function's name."""
    immediates: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls, name: str = "", **keywords: Any) -> None:
        super().__init_subclass__(name=name, **keywords)
        if name:
            cls.intrinsic = name.removeprefix("llvm.intr.")
            INTRINSICS[cls.intrinsic] = cls


class _Unary(Intrinsic, traits=[Pure]):
    overloads: ClassVar[tuple[str, ...]] = ("operand",)


class _Binary(Intrinsic, traits=[Pure]):
    overloads: ClassVar[tuple[str, ...]] = ("lhs",)


class FloatUnaryIntrinsic(_Unary):
    operand = Operand(FloatLike)
    result = Result(like="operand")
    fastmath = fast_math()
    format = _UNARY


class FloatBinaryIntrinsic(_Binary):
    lhs = Operand(FloatLike)
    rhs = Operand(like="lhs")
    result = Result(like="lhs")
    fastmath = fast_math()
    format = _BINARY


class _MultiplyAdd(_Binary):
    lhs = Operand(FloatLike)
    rhs = Operand(like="lhs")
    addend = Operand(like="lhs")
    result = Result(like="lhs")
    fastmath = fast_math()
    format = _CALL.format("$lhs `,` $rhs `,` $addend")


class PowI(_Binary, name="llvm.intr.powi"):
    lhs = Operand(FloatLike)
    rhs = Operand(SignlessInteger)
    result = Result(like="lhs")
    fastmath = fast_math()
    format = _BINARY
    overloads = ("lhs", "rhs")


class IsFPClass(_Unary, name="llvm.intr.is.fpclass"):
    """From bit 0 of `classes`: signalling and quiet NaN; negative infinity, normal, subnormal and zero; and the same
    four positive, from zero up."""

    operand = Operand(FloatLike)
    classes = Property(kinds.Integer(ir.I32, "from 0 to 1023", lambda bits: 0 <= bits < 1024), key="bit")
    result = Result(like=lambda op: ir.with_element(op.operand.type, ir.I1))
    immediates = ("classes",)


class ConstrainedFPTrunc(Intrinsic, Cast, name="llvm.intr.experimental.constrained.fptrunc"):
    source = Operand(FloatLike)
    result = Result(FloatLike)
    rounding = Property(ROUNDING, key="roundingmode")
    exceptions = Property(EXCEPTIONS, key="fpExceptionBehavior")
    format = "$source $rounding $exceptions attr-dict `:` type($source) `to` type($result)"
    overloads = ("result", "source")
    condition = FPTrunc.condition


class IntegerUnaryIntrinsic(_Unary):
    operand = Operand(IntegerLike)
    result = Result(like="operand")
    format = _UNARY


class IntegerBinaryIntrinsic(_Binary):
    lhs = Operand(IntegerLike)
    rhs = Operand(like="lhs")
    result = Result(like="lhs")
    format = _BINARY


class Abs(_Unary, name="llvm.intr.abs"):
    operand = Operand(IntegerLike)
    is_int_min_poison = Property(kinds.Boolean(), default=False)
    result = Result(like="operand")
    immediates = ("is_int_min_poison",)


class _CountZeros(_Unary):
    operand = Operand(IntegerLike)
    is_zero_poison = Property(kinds.Boolean(), default=False)
    result = Result(like="operand")
    immediates = ("is_zero_poison",)


class WithOverflow(_Binary):
    """Gives a struct of the wrapped result and whether it wrapped."""

    lhs = Operand(IntegerLike)
    rhs = Operand(like="lhs")
    result = Result(like=lambda op: StructType((op.lhs.type, ir.with_element(op.lhs.type, ir.I1))))


class StepVector(Intrinsic, name="llvm.intr.stepvector", traits=[Pure]):
    """0, 1, 2, ..."""

    result = Result(Vector.of(SignlessInteger.where("of 8 bits or more", lambda type: type.width >= 8)))
    format = "attr-dict `:` type($result)"
    overloads = ("result",)


def _lane(op: Any) -> ir.Type:
    return ir.element_of(op.operand.type)


class Reduction(_Unary):
    """Combines the lanes of a vector."""

    operand = Operand(Vector.of(SignlessInteger))
    result = Result(like=_lane)


class _FloatReduction(Reduction):
    operand = Operand(Vector.of(Float))
    fastmath = fast_math()
    format = _UNARY


class OrderedReduction(_Unary):
    """Combines `start` with each lane in turn, unless `fastmath` has `reassoc`."""

    start = Operand(like=_lane)
    operand = Operand(Vector.of(Float))
    result = Result(like=_lane)
    fastmath = fast_math()


class MaskedReduction(_Unary):
    """Combines `start` with those of the first `length` lanes that `mask` has set."""

    start = Operand(like=_lane)
    operand = Operand(Vector.of(SignlessInteger))
    mask = Operand(like=lambda op: ir.with_element(op.operand.type, ir.I1))
    length = Operand(ir.I32)
    result = Result(like=_lane)


class _MaskedFloatReduction(MaskedReduction):
    operand = Operand(Vector.of(Float))


# fmt: off
class ACos(FloatUnaryIntrinsic, name="llvm.intr.acos"): ...
class ASin(FloatUnaryIntrinsic, name="llvm.intr.asin"): ...
class ATan(FloatUnaryIntrinsic, name="llvm.intr.atan"): ...
class Ceil(FloatUnaryIntrinsic, name="llvm.intr.ceil"): ...
class Cos(FloatUnaryIntrinsic, name="llvm.intr.cos"): ...
class Cosh(FloatUnaryIntrinsic, name="llvm.intr.cosh"): ...
class Exp(FloatUnaryIntrinsic, name="llvm.intr.exp"): ...
class Exp2(FloatUnaryIntrinsic, name="llvm.intr.exp2"): ...
class Exp10(FloatUnaryIntrinsic, name="llvm.intr.exp10"): ...
class FAbs(FloatUnaryIntrinsic, name="llvm.intr.fabs"): ...
class Floor(FloatUnaryIntrinsic, name="llvm.intr.floor"): ...
class FTrunc(FloatUnaryIntrinsic, name="llvm.intr.trunc"): ...
class Log(FloatUnaryIntrinsic, name="llvm.intr.log"): ...
class Log2(FloatUnaryIntrinsic, name="llvm.intr.log2"): ...
class Log10(FloatUnaryIntrinsic, name="llvm.intr.log10"): ...
class NearbyInt(FloatUnaryIntrinsic, name="llvm.intr.nearbyint"): ...
class Rint(FloatUnaryIntrinsic, name="llvm.intr.rint"): ...
class Round(FloatUnaryIntrinsic, name="llvm.intr.round"): ...
class RoundEven(FloatUnaryIntrinsic, name="llvm.intr.roundeven"): ...
class Sin(FloatUnaryIntrinsic, name="llvm.intr.sin"): ...
class Sinh(FloatUnaryIntrinsic, name="llvm.intr.sinh"): ...
class Sqrt(FloatUnaryIntrinsic, name="llvm.intr.sqrt"): ...
class Tan(FloatUnaryIntrinsic, name="llvm.intr.tan"): ...
class Tanh(FloatUnaryIntrinsic, name="llvm.intr.tanh"): ...
class ATan2(FloatBinaryIntrinsic, name="llvm.intr.atan2"): ...
class CopySign(FloatBinaryIntrinsic, name="llvm.intr.copysign"): ...
class Maximum(FloatBinaryIntrinsic, name="llvm.intr.maximum"): ...
class MaxNum(FloatBinaryIntrinsic, name="llvm.intr.maxnum"): ...
class Minimum(FloatBinaryIntrinsic, name="llvm.intr.minimum"): ...
class MinNum(FloatBinaryIntrinsic, name="llvm.intr.minnum"): ...
class Pow(FloatBinaryIntrinsic, name="llvm.intr.pow"): ...
class FMA(_MultiplyAdd, name="llvm.intr.fma"): ...
class FMulAdd(_MultiplyAdd, name="llvm.intr.fmuladd"): ...

class BitReverse(IntegerUnaryIntrinsic, name="llvm.intr.bitreverse"): ...
class BSwap(IntegerUnaryIntrinsic, name="llvm.intr.bswap"): ...
class CtPop(IntegerUnaryIntrinsic, name="llvm.intr.ctpop"): ...
class Ctlz(_CountZeros, name="llvm.intr.ctlz"): ...
class Cttz(_CountZeros, name="llvm.intr.cttz"): ...
class SMax(IntegerBinaryIntrinsic, name="llvm.intr.smax"): ...
class SMin(IntegerBinaryIntrinsic, name="llvm.intr.smin"): ...
class UMax(IntegerBinaryIntrinsic, name="llvm.intr.umax"): ...
class UMin(IntegerBinaryIntrinsic, name="llvm.intr.umin"): ...
class SAddWithOverflow(WithOverflow, name="llvm.intr.sadd.with.overflow"): ...
class UAddWithOverflow(WithOverflow, name="llvm.intr.uadd.with.overflow"): ...
class SSubWithOverflow(WithOverflow, name="llvm.intr.ssub.with.overflow"): ...
class USubWithOverflow(WithOverflow, name="llvm.intr.usub.with.overflow"): ...
class SMulWithOverflow(WithOverflow, name="llvm.intr.smul.with.overflow"): ...
class UMulWithOverflow(WithOverflow, name="llvm.intr.umul.with.overflow"): ...

class VectorReduceAdd(Reduction, name="llvm.intr.vector.reduce.add"): ...
class VectorReduceMul(Reduction, name="llvm.intr.vector.reduce.mul"): ...
class VectorReduceAnd(Reduction, name="llvm.intr.vector.reduce.and"): ...
class VectorReduceOr(Reduction, name="llvm.intr.vector.reduce.or"): ...
class VectorReduceXOr(Reduction, name="llvm.intr.vector.reduce.xor"): ...
class VectorReduceSMax(Reduction, name="llvm.intr.vector.reduce.smax"): ...
class VectorReduceSMin(Reduction, name="llvm.intr.vector.reduce.smin"): ...
class VectorReduceUMax(Reduction, name="llvm.intr.vector.reduce.umax"): ...
class VectorReduceUMin(Reduction, name="llvm.intr.vector.reduce.umin"): ...
class VectorReduceFMax(_FloatReduction, name="llvm.intr.vector.reduce.fmax"): ...
class VectorReduceFMin(_FloatReduction, name="llvm.intr.vector.reduce.fmin"): ...
class VectorReduceFMaximum(_FloatReduction, name="llvm.intr.vector.reduce.fmaximum"): ...
class VectorReduceFMinimum(_FloatReduction, name="llvm.intr.vector.reduce.fminimum"): ...
class VectorReduceFAdd(OrderedReduction, name="llvm.intr.vector.reduce.fadd"): ...
class VectorReduceFMul(OrderedReduction, name="llvm.intr.vector.reduce.fmul"): ...

class VPReduceAdd(MaskedReduction, name="llvm.intr.vp.reduce.add"): ...
class VPReduceMul(MaskedReduction, name="llvm.intr.vp.reduce.mul"): ...
class VPReduceAnd(MaskedReduction, name="llvm.intr.vp.reduce.and"): ...
class VPReduceOr(MaskedReduction, name="llvm.intr.vp.reduce.or"): ...
class VPReduceXOr(MaskedReduction, name="llvm.intr.vp.reduce.xor"): ...
class VPReduceSMax(MaskedReduction, name="llvm.intr.vp.reduce.smax"): ...
class VPReduceSMin(MaskedReduction, name="llvm.intr.vp.reduce.smin"): ...
class VPReduceUMax(MaskedReduction, name="llvm.intr.vp.reduce.umax"): ...
class VPReduceUMin(MaskedReduction, name="llvm.intr.vp.reduce.umin"): ...
class VPReduceFAdd(_MaskedFloatReduction, name="llvm.intr.vp.reduce.fadd"): ...
class VPReduceFMul(_MaskedFloatReduction, name="llvm.intr.vp.reduce.fmul"): ...
class VPReduceFMax(_MaskedFloatReduction, name="llvm.intr.vp.reduce.fmax"): ...
class VPReduceFMin(_MaskedFloatReduction, name="llvm.intr.vp.reduce.fmin"): ...
# fmt: on

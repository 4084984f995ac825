"""Arithmetic, comparisons and casts, on scalars and 1-D vectors."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects.common.casts import NARROWS, WIDENS, ElementCast
from pyopt.dialects.llvm.attributes import FAST_MATH, FLOAT_PREDICATE, INTEGER_PREDICATE, OVERFLOW
from pyopt.dialects.llvm.layout import bit_width
from pyopt.dialects.llvm.types import (
    PTR,
    AnyValue,
    BoolLike,
    FloatLike,
    IntegerLike,
    NonAggregate,
    PointerLike,
    by_default,
)
from pyopt.ir import Flag, Op, Operand, Property, Result
from pyopt.ir.traits import Commutative, NoEffects, Pure


def fast_math() -> Property[frozenset[str]]:
    return Property(FAST_MATH, key="fastmathFlags", default=frozenset())


def lanes(type: ir.Type) -> int | None:
    """The length of a vector; None for any other type."""
    return type.size if isinstance(type, ir.VectorType) else None


class IntegerBinary(Op):
    lhs = Operand(IntegerLike)
    rhs = Operand(like="lhs")
    result = Result(like="lhs")
    format = "$lhs `,` $rhs attr-dict `:` type($result)"


class _Wrapping(IntegerBinary, traits=[Pure]):
    """A wrap that `overflow` rules out gives poison."""

    overflow = Property(OVERFLOW, key="overflowFlags", default=frozenset())
    format = "$lhs `,` $rhs (`overflow` `` $overflow^)? attr-dict `:` type($result)"


class _Exact(IntegerBinary):
    """If `exact`, a remainder gives poison."""

    exact = Flag(key="isExact")
    format = f"(`exact` $exact^)? {IntegerBinary.format}"


class Or(IntegerBinary, name="llvm.or", traits=[Commutative, Pure]):
    """If `disjoint`, a bit that is set on both sides gives poison."""

    disjoint = Flag(key="isDisjoint")
    format = f"(`disjoint` $disjoint^)? {IntegerBinary.format}"


class FloatBinary(Op, traits=[Pure]):
    lhs = Operand(FloatLike)
    rhs = Operand(like="lhs")
    result = Result(like="lhs")
    fastmath = fast_math()
    format = IntegerBinary.format


class FNeg(Op, name="llvm.fneg", traits=[Pure]):
    operand = Operand(FloatLike)
    result = Result(like="operand")
    fastmath = fast_math()
    format = "$operand attr-dict `:` type($result)"


class ICmp(Op, name="llvm.icmp", traits=[Pure]):
    predicate = Property(INTEGER_PREDICATE)
    lhs = Operand(IntegerLike | PointerLike)
    rhs = Operand(like="lhs")
    result = Result(like=lambda op: ir.with_element(op.lhs.type, ir.I1))
    format = "$predicate $lhs `,` $rhs attr-dict `:` type($lhs)"


class FCmp(Op, name="llvm.fcmp", traits=[Pure]):
    predicate = Property(FLOAT_PREDICATE)
    lhs = Operand(FloatLike)
    rhs = Operand(like="lhs")
    result = Result(like=lambda op: ir.with_element(op.lhs.type, ir.I1))
    fastmath = fast_math()
    format = ICmp.format


class Select(Op, name="llvm.select", traits=[Pure]):
    """Chooses between whole values on an `i1`, or lane by lane on a vector."""

    condition = Operand(BoolLike)
    true_value = Operand(AnyValue)
    false_value = Operand(like="true_value")
    result = Result(like="true_value")
    fastmath = fast_math()
    format = "$condition `,` $true_value `,` $false_value attr-dict `:` type($condition) `,` type($result)"

    def verify(self) -> None:
        if lanes(self.condition.type) not in (None, lanes(self.result.type)):
            raise self.error(f"cannot choose between values of {self.result.type} on {self.condition.type}")


class Freeze(Op, name="llvm.freeze", traits=[Pure]):
    """The operand, or some fixed value if that is poison or undefined."""

    operand = Operand(AnyValue)
    result = Result(like="operand")
    format = "$operand attr-dict `:` type($operand)"


class Cast(ElementCast):
    def verify(self) -> None:
        if lanes(self.source.type) != lanes(self.result.type):
            raise self._cannot("work lane by lane")
        super().verify()


class SExt(Cast, name="llvm.sext"):
    source = Operand(IntegerLike)
    result = Result(IntegerLike)
    condition = WIDENS


class _Unsigned(Cast):
    """If `non_negative`, a set sign bit gives poison."""

    source = Operand(IntegerLike)
    non_negative = Flag(key="nonNeg")
    format = f"(`nneg` $non_negative^)? {Cast.format}"


class ZExt(_Unsigned, name="llvm.zext"):
    result = Result(IntegerLike)
    condition = WIDENS


class UIToFP(_Unsigned, name="llvm.uitofp"):
    result = Result(FloatLike)


class Trunc(Cast, name="llvm.trunc"):
    source = Operand(IntegerLike)
    result = Result(IntegerLike)
    overflow = Property(OVERFLOW, key="overflowFlags", default=frozenset())
    format = "$source (`overflow` `` $overflow^)? attr-dict `:` type($source) `to` type($result)"
    condition = NARROWS


class SIToFP(Cast, name="llvm.sitofp"):
    source = Operand(IntegerLike)
    result = Result(FloatLike)


class FPExt(Cast, name="llvm.fpext"):
    source = Operand(FloatLike)
    result = Result(FloatLike)
    condition = WIDENS


class FPTrunc(Cast, name="llvm.fptrunc"):
    source = Operand(FloatLike)
    result = Result(FloatLike)
    condition = NARROWS


class _FloatToInteger(Cast):
    source = Operand(FloatLike)
    result = Result(IntegerLike)


class PtrToInt(Cast, name="llvm.ptrtoint"):
    source = Operand(PointerLike)
    result = Result(IntegerLike, like=by_default(lambda op: ir.with_element(op.source.type, ir.I64)))


class IntToPtr(Cast, name="llvm.inttoptr"):
    source = Operand(IntegerLike)
    result = Result(PointerLike, like=by_default(lambda op: ir.with_element(op.source.type, PTR)))


class AddrSpaceCast(Cast, name="llvm.addrspacecast"):
    source = Operand(PointerLike)
    result = Result(PointerLike)


class Bitcast(Cast, name="llvm.bitcast"):
    source = Operand(NonAggregate)
    result = Result(NonAggregate)

    def verify(self) -> None:
        source, result = self.source.type, self.result.type
        if (PointerLike.accepts(source) or PointerLike.accepts(result)) and source is not result:
            raise self._cannot("leave pointers as they are")
        if bit_width(source) != bit_width(result):
            raise self._cannot("keep the width")


# fmt: off
class Add(_Wrapping, name="llvm.add", traits=[Commutative]): ...
class Sub(_Wrapping, name="llvm.sub"): ...
class Mul(_Wrapping, name="llvm.mul", traits=[Commutative]): ...
class Shl(_Wrapping, name="llvm.shl"): ...
class AShr(_Exact, name="llvm.ashr", traits=[Pure]): ...
class LShr(_Exact, name="llvm.lshr", traits=[Pure]): ...
class SDiv(_Exact, name="llvm.sdiv", traits=[NoEffects]): ...
class UDiv(_Exact, name="llvm.udiv", traits=[NoEffects]): ...
class SRem(IntegerBinary, name="llvm.srem", traits=[NoEffects]): ...
class URem(IntegerBinary, name="llvm.urem", traits=[NoEffects]): ...
class And(IntegerBinary, name="llvm.and", traits=[Commutative, Pure]): ...
class XOr(IntegerBinary, name="llvm.xor", traits=[Commutative, Pure]): ...

class FAdd(FloatBinary, name="llvm.fadd", traits=[Commutative]): ...
class FSub(FloatBinary, name="llvm.fsub"): ...
class FMul(FloatBinary, name="llvm.fmul", traits=[Commutative]): ...
class FDiv(FloatBinary, name="llvm.fdiv"): ...
class FRem(FloatBinary, name="llvm.frem"): ...

class FPToSI(_FloatToInteger, name="llvm.fptosi"): ...
class FPToUI(_FloatToInteger, name="llvm.fptoui"): ...
# fmt: on

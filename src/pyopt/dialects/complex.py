"""The `complex` dialect: arithmetic on complex numbers, one at a time."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects.arith import FAST_MATH
from pyopt.ir import Op, Operand, Property, Result, kinds
from pyopt.ir.constraints import AnyFloat, AnyInteger, instance_of
from pyopt.ir.traits import Commutative, ConstantLike, Pure

_AnyComplex = instance_of("a complex number", ir.ComplexType)
_Complex = _AnyComplex.where("of floats", lambda type: isinstance(type.element, ir.FloatType))
_NUMBER = kinds.Attr[ir.FloatAttr | ir.IntegerAttr]("a number", ir.FloatAttr, ir.IntegerAttr)


class Constant(Op, name="complex.constant", traits=[ConstantLike, Pure]):
    value = Property(kinds.ArrayOf(_NUMBER))
    result = Result(_AnyComplex, hint="cst")
    format = "$value attr-dict `:` type($result)"

    def verify(self) -> None:
        if [part.type for part in self.value] != [self.result.type.element] * 2:
            raise self.error(f"needs two numbers of type {self.result.type.element}")


class Create(Op, name="complex.create", traits=[Pure]):
    real = Operand(AnyFloat)
    imaginary = Operand(like="real")
    result = Result(_Complex, like=lambda op: ir.ComplexType(op.real.type))
    format = "$real `,` $imaginary attr-dict `:` type($result)"


class Bitcast(Op, name="complex.bitcast", traits=[Pure]):
    """To or from a number of the same width, whose low half is the real part."""

    operand = Operand(_AnyComplex | AnyInteger | AnyFloat)
    result = Result(operand.constraint)
    format = "$operand attr-dict `:` type($operand) `to` type($result)"

    def verify(self) -> None:
        source, result = types = self.operand.type, self.result.type
        if source is not result and sum(map(_AnyComplex.accepts, types)) != 1:
            raise self.error(f"needs exactly one of {source} and {result} to be complex")
        if ir.byte_size(source) != ir.byte_size(result):
            raise self.error(f"needs {source} and {result} to have one width")


class Unary(Op, traits=[Pure]):
    operand = Operand(_Complex)
    result = Result(like="operand")
    fastmath = Property(FAST_MATH, default=frozenset())
    format = "$operand (`fastmath` `` $fastmath^)? attr-dict `:` type($operand)"


class ToReal(Unary):
    result = Result(like=lambda op: op.operand.type.element)


class Binary(Op, traits=[Pure]):
    lhs = Operand(_Complex)
    rhs = Operand(like="lhs")
    result = Result(like="lhs")
    fastmath = Property(FAST_MATH, default=frozenset())
    format = "$lhs `,` $rhs (`fastmath` `` $fastmath^)? attr-dict `:` type($result)"


class Comparison(Op, traits=[Commutative, Pure]):
    lhs = Operand(_Complex)
    rhs = Operand(like="lhs")
    result = Result(ir.I1)
    format = "$lhs `,` $rhs attr-dict `:` type($lhs)"


# fmt: off
class Abs(ToReal, name="complex.abs"): ...
class Angle(ToReal, name="complex.angle"): ...
class Im(ToReal, name="complex.im"): ...
class Re(ToReal, name="complex.re"): ...
class Conj(Unary, name="complex.conj"): ...
class Cos(Unary, name="complex.cos"): ...
class Exp(Unary, name="complex.exp"): ...
class ExpM1(Unary, name="complex.expm1"): ...
class Log(Unary, name="complex.log"): ...
class Log1p(Unary, name="complex.log1p"): ...
class Neg(Unary, name="complex.neg"): ...
class Rsqrt(Unary, name="complex.rsqrt"): ...
class Sign(Unary, name="complex.sign"): ...
class Sin(Unary, name="complex.sin"): ...
class Sqrt(Unary, name="complex.sqrt"): ...
class Tan(Unary, name="complex.tan"): ...
class Tanh(Unary, name="complex.tanh"): ...
class Add(Binary, name="complex.add"): ...
class Atan2(Binary, name="complex.atan2"): ...
class Div(Binary, name="complex.div"): ...
class Mul(Binary, name="complex.mul"): ...
class Pow(Binary, name="complex.pow"): ...
class Sub(Binary, name="complex.sub"): ...
class Eq(Comparison, name="complex.eq"): ...
class Neq(Comparison, name="complex.neq"): ...
# fmt: on

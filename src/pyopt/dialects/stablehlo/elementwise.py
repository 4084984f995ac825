"""The ops that work on each element by itself."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import ClassVar

from pyopt import ir
from pyopt.dialects.common.inference import ANY_KIND, Inferred, Tensor, number_kind, real_part, tensor_of
from pyopt.dialects.stablehlo.attributes import ACCURACY, COMPARISON_TYPE, DIRECTION
from pyopt.dialects.stablehlo.syntax import FUNCTIONAL, Types
from pyopt.ir import Operand, OptionalProperty, Property, Result, Shape, kinds
from pyopt.ir.traits import Approximate, Commutative, CorrectlyRounded
from pyopt.syntax import Directive, Draft, Printer


class Elementwise(Inferred):
    """`takes` has the `number_kind`s of the operands that the op is defined for."""

    takes: ClassVar[str] = ANY_KIND
    _types = Types()

    def verify(self) -> None:
        constraint, type = tensor_of(self.takes), self.operands[-1].type
        self.require(constraint.accepts(type), f"needs {constraint.description}, not {type}")
        super().verify()


class Unary(Elementwise):
    operand = Operand(Tensor)
    result = Result(Tensor)
    format = "$operand attr-dict `:` $_types"


class Function(Unary, traits=[Approximate]):
    result_accuracy = OptionalProperty(ACCURACY)
    takes = "fc"


class Binary(Elementwise):
    lhs = Operand(Tensor)
    rhs = Operand(Tensor)
    result = Result(Tensor)
    format = "$lhs `,` $rhs attr-dict `:` $_types"


class _ToReal(Unary):
    alike = ""

    def verify(self) -> None:
        super().verify()
        part = real_part(self.operand.type.element)
        self.require(self.result.type.element is part, f"must give a tensor of {part}")


class IsFinite(Unary, name="stablehlo.is_finite"):
    result = Result(tensor_of("b"))
    takes, alike = "f", ""


class Convert(Unary, name="stablehlo.convert"):
    """As in XLA, a float beyond an integer type gives that type's bound, and a NaN gives 0."""

    alike = ""


class _Format(Directive):
    """`e5m10`."""

    rule = "WORD"
    covers = ("exponent_bits", "mantissa_bits")

    def parse(self, draft: Draft, *children: str) -> None:
        if not (found := re.fullmatch(r"e(\d{1,9})m(\d{1,9})", children[0])):
            raise draft.error(f"needs a format such as e5m10, not {children[0]}")
        draft.fields.update(zip(self.covers, map(int, found.groups()), strict=True))

    def print(self, printer: Printer, op: ReducePrecision) -> str:
        return f"e{op.exponent_bits}m{op.mantissa_bits}"


class ReducePrecision(Unary, name="stablehlo.reduce_precision"):
    """Rounds as if to a narrower format that has no subnormal numbers, and back."""

    exponent_bits = Property(kinds.Integer(ir.I32, "that is positive", lambda bits: bits > 0))
    mantissa_bits = Property(kinds.Integer(ir.I32, "that is not negative", lambda bits: bits >= 0))
    takes = "f"
    _format = _Format()
    format = "$operand `,` `format` `=` $_format attr-dict `:` $_types"


class _ComplexTypes(Types):
    def operand_types(self, short: Sequence[ir.Type], count: int) -> Sequence[ir.Type]:
        return [ir.with_element(short[-1], real_part(ir.element_of(short[-1])))] * 2


class Complex(Binary, name="stablehlo.complex"):
    takes, alike = "f", "operands"
    _types = _ComplexTypes()

    def verify(self) -> None:
        super().verify()
        whole = ir.ComplexType(self.lhs.type.element)
        self.require(self.result.type.element is whole, f"must give a tensor of {whole}")


class Compare(Binary, name="stablehlo.compare"):
    """Complex numbers are ordered by their real parts first. TOTALORDER is IEEE's, in which -0 < +0."""

    result = Result(tensor_of("b"))
    direction = Property(DIRECTION, key="comparison_direction")
    compare_type = OptionalProperty(COMPARISON_TYPE)
    alike = "operands"
    format = f"$direction `,` $lhs `,` $rhs (`,` $compare_type^)? {FUNCTIONAL}"

    def verify(self) -> None:
        super().verify()
        allowed = {"FLOAT": "fc", "TOTALORDER": "f", "SIGNED": "ib", "UNSIGNED": "ub"}.get(
            self.compare_type or "", ANY_KIND
        )
        self.require(number_kind(self.lhs.type) in allowed, f"cannot compare {self.lhs.type} as {self.compare_type}")


class _SelectTypes(Types):
    def operand_types(self, short: Sequence[ir.Type], count: int) -> Sequence[ir.Type]:
        return [*short, short[-1]]

    def short_form(self, op: ir.Op) -> Sequence[ir.Type]:
        return op.operand_types[:2]


class Select(Elementwise, name="stablehlo.select"):
    """`pred` may have rank 0."""

    pred = Operand(tensor_of("b"))
    on_true = Operand(Tensor)
    on_false = Operand(Tensor)
    result = Result(Tensor)
    alike = "on_true on_false result"
    _types = _SelectTypes()
    format = "$pred `,` $on_true `,` $on_false attr-dict `:` $_types"

    def infer(self, pred: Shape, on_true: Shape, on_false: Shape) -> Shape:
        return self.joined(on_true, on_false, pred or on_true)


class Clamp(Elementwise, name="stablehlo.clamp"):
    """Either bound may have rank 0."""

    min = Operand(Tensor)
    operand = Operand(Tensor)
    max = Operand(Tensor)
    result = Result(Tensor)
    format = "$min `,` $operand `,` $max attr-dict `:` $_types"

    def infer(self, low: Shape, operand: Shape, high: Shape) -> Shape:
        return self.joined(operand, low or operand, high or operand)


# fmt: off
# ruff: noqa: E701
class Abs(_ToReal, name="stablehlo.abs", traits=[CorrectlyRounded]): takes = "ifc"
class Real(_ToReal, name="stablehlo.real"): takes = "fc"
class Imag(_ToReal, name="stablehlo.imag"): takes = "fc"
class Ceil(Unary, name="stablehlo.ceil"): takes = "f"
class CountLeadingZeros(Unary, name="stablehlo.count_leading_zeros"): takes = "iu"
class Floor(Unary, name="stablehlo.floor"): takes = "f"
class Negate(Unary, name="stablehlo.negate"): takes = "iufc"
class Not(Unary, name="stablehlo.not"): takes = "biu"
class Popcnt(Unary, name="stablehlo.popcnt"): takes = "iu"
class RoundNearestAfz(Unary, name="stablehlo.round_nearest_afz"): takes = "f"
class RoundNearestEven(Unary, name="stablehlo.round_nearest_even"): takes = "f"
class Sign(Unary, name="stablehlo.sign", traits=[CorrectlyRounded]): takes = "ifc"
class Cbrt(Function, name="stablehlo.cbrt"): ...
class Cosine(Function, name="stablehlo.cosine"): ...
class Exponential(Function, name="stablehlo.exponential"): ...
class ExponentialMinusOne(Function, name="stablehlo.exponential_minus_one"): ...
class Log(Function, name="stablehlo.log"): ...
class LogPlusOne(Function, name="stablehlo.log_plus_one"): ...
class Logistic(Function, name="stablehlo.logistic"): ...
class Rsqrt(Function, name="stablehlo.rsqrt"): ...
class Sine(Function, name="stablehlo.sine"): ...
class Sqrt(Function, name="stablehlo.sqrt"): ...
class Tan(Function, name="stablehlo.tan"): ...
class Tanh(Function, name="stablehlo.tanh"): ...
class Add(Binary, name="stablehlo.add", traits=[Commutative, CorrectlyRounded]): ...
class And(Binary, name="stablehlo.and", traits=[Commutative]): takes = "biu"
class Atan2(Binary, name="stablehlo.atan2", traits=[Approximate]): takes = "fc"
class Divide(Binary, name="stablehlo.divide", traits=[CorrectlyRounded]): takes = "iufc"
class Maximum(Binary, name="stablehlo.maximum", traits=[Commutative]): ...
class Minimum(Binary, name="stablehlo.minimum", traits=[Commutative]): ...
class Multiply(Binary, name="stablehlo.multiply", traits=[Commutative, CorrectlyRounded]): ...
class Or(Binary, name="stablehlo.or", traits=[Commutative]): takes = "biu"
class Power(Binary, name="stablehlo.power", traits=[Approximate]): takes = "iufc"
class Remainder(Binary, name="stablehlo.remainder"): takes = "iuf"
class ShiftLeft(Binary, name="stablehlo.shift_left"): takes = "iu"
class ShiftRightArithmetic(Binary, name="stablehlo.shift_right_arithmetic"): takes = "iu"
class ShiftRightLogical(Binary, name="stablehlo.shift_right_logical"): takes = "iu"
class Subtract(Binary, name="stablehlo.subtract", traits=[CorrectlyRounded]): takes = "iufc"
class Xor(Binary, name="stablehlo.xor", traits=[Commutative]): takes = "biu"
# fmt: on

"""The ops that work on each element by itself. Operands have one rank, and a dimension of size 1 is broadcast."""

from __future__ import annotations

from typing import ClassVar

from pyopt import ir
from pyopt.dialects.common.inference import number_kind, tensor_of
from pyopt.dialects.tosa.base import BOOLEAN, NAN_MODE, ROUNDING_MODE, Number, Single, TosaOp, of_rank
from pyopt.ir import Op, Operand, Property, Result, Shape, kinds
from pyopt.ir.constraints import SignlessInteger, exactly
from pyopt.ir.traits import Approximate, CorrectlyRounded, NoEffects


class Elementwise(TosaOp):
    takes: ClassVar[str] = "iuf"
    """The `number_kind`s that the op is defined for."""
    arity: ClassVar[int]
    """How many operands are broadcast. The others are parameters."""

    def infer(self, *shapes: Shape) -> Shape:
        constraint, type = tensor_of(self.takes), self.operands[self.arity - 1].type
        self.require(constraint.accepts(type), f"needs {constraint.description}, not {type}")
        self.require(len(set(map(len, shapes[: self.arity]))) == 1, "needs operands of one rank")
        columns = enumerate(zip(*shapes[: self.arity], strict=True))
        return tuple(
            self.same_size(f"dimension {dim}", *([size for size in sizes if size != 1] or [1]))
            for dim, sizes in columns
        )


class Unary(Elementwise):
    input = Operand(Number)
    output = Result(Number)
    arity = 1


class Function(Unary, traits=[Approximate]):
    takes = "f"


class Binary(Elementwise):
    lhs = Operand(Number)
    rhs = Operand(Number)
    output = Result(Number)
    arity = 2


class Comparison(Binary):
    output = Result(tensor_of("b"))
    takes, alike = "biuf", "operands"


class MindsNaN(Op):
    nan_mode = Property(NAN_MODE, default="PROPAGATE")

    @property
    def ignores_nan(self) -> bool:
        return self.nan_mode == "IGNORE" and number_kind(self.operands[0].type) == "f"


class Clamp(Unary, MindsNaN, name="tosa.clamp"):
    min_val = Property(kinds.Attr[ir.IntegerAttr | ir.FloatAttr]("a number", ir.IntegerAttr, ir.FloatAttr))
    max_val = Property(min_val.kind)

    def verify(self) -> None:
        super().verify()
        element = self.input.type.element
        self.require(self.min_val.type is self.max_val.type is element, f"needs bounds of type {element}")
        self.require(self.min_val.value <= self.max_val.value, "needs 'min_val' to be at most 'max_val'")


class Negate(Unary, name="tosa.negate"):
    """Integers are taken from one zero point to the other, and saturate."""

    input_zp = Operand(Single)
    output_zp = Operand(Single)


class Cast(Unary, name="tosa.cast"):
    """A float becomes the nearest integer, and saturates."""

    takes, alike = "biuf", ""


class Table(Unary, name="tosa.table"):
    """Looks i8 up among 256 entries. i16 is interpolated among 513, and gives i32 with 7 more bits."""

    table = Operand(of_rank(1, "i"))
    alike = "operands"

    def infer(self, *shapes: Shape) -> Shape:
        input, table = shapes
        types = self.input.type.element, self.output.type.element
        self.require(types in [(ir.I8, ir.I8), (ir.I16, ir.I32)], "must turn i8 into i8, or i16 into i32")
        self.same_size("its table", table[0], 256 if types[0] is ir.I8 else 513)
        return input


class Rescale(Unary, name="tosa.rescale"):
    """`(input - input_zp) * multiplier >> shift`, rounded, plus `output_zp`, and saturated."""

    multiplier = Operand(of_rank(1, "i"))
    shift = Operand(of_rank(1, "i"))
    input_zp = Operand(Single)
    output_zp = Operand(Single)
    scale32 = Property(BOOLEAN)
    rounding_mode = Property(ROUNDING_MODE)
    per_channel = Property(BOOLEAN)
    input_unsigned = Property(BOOLEAN)
    output_unsigned = Property(BOOLEAN)
    takes, alike = "iu", "input input_zp"

    def infer(self, *shapes: Shape) -> Shape:
        input, multiplier, shift = shapes[:3]
        self.same_elements(self.output, self.output_zp)
        self.require(number_kind(self.output.type) in "iu", "must give integers")
        self.require(input or not self.per_channel, "needs a dimension of channels")
        self.joined(multiplier, shift, input[-1:] if self.per_channel else (1,))
        return super().infer(input)


class ApplyScale(Op, name="tosa.apply_scale", traits=[NoEffects]):
    """The step of `rescale` between its zero points, on one integer."""

    value = Operand(SignlessInteger)
    multiplier = Operand(SignlessInteger)
    shift = Operand(ir.I8)
    output = Result(SignlessInteger)
    rounding_mode = Property(ROUNDING_MODE)
    _all, format = TosaOp._all, TosaOp.format


class Mul(Binary, name="tosa.mul", traits=[CorrectlyRounded]):
    """A product of integers may be wider than its factors, and is shifted right with rounding."""

    shift = Operand(Single.of(exactly(ir.I8)))
    alike = "lhs rhs"

    def verify(self) -> None:
        super().verify()
        if "f" in (number_kind(self.lhs.type), number_kind(self.output.type)):
            self.same_elements(self.lhs, self.output)


class ArithmeticRightShift(Binary, name="tosa.arithmetic_right_shift"):
    round = Property(BOOLEAN)
    takes = "iu"


class Select(Elementwise, name="tosa.select"):
    pred = Operand(tensor_of("b"))
    on_true = Operand(Number)
    on_false = Operand(Number)
    output = Result(Number)
    takes, alike, arity = "biuf", "on_true on_false output", 3


# fmt: off
# ruff: noqa: E701
class Abs(Unary, name="tosa.abs"): takes = "if"
class BitwiseNot(Unary, name="tosa.bitwise_not"): takes = "biu"
class Ceil(Unary, name="tosa.ceil"): takes = "f"
class Clz(Unary, name="tosa.clz"): takes = "iu"
class Floor(Unary, name="tosa.floor"): takes = "f"
class Identity(Unary, name="tosa.identity"): takes = "biuf"
class LogicalNot(Unary, name="tosa.logical_not"): takes = "b"
class Cos(Function, name="tosa.cos"): ...
class Erf(Function, name="tosa.erf"): ...
class Exp(Function, name="tosa.exp"): ...
class Log(Function, name="tosa.log"): ...
class Reciprocal(Function, name="tosa.reciprocal"): ...
class Rsqrt(Function, name="tosa.rsqrt"): ...
class Sigmoid(Function, name="tosa.sigmoid"): ...
class Sin(Function, name="tosa.sin"): ...
class Tanh(Function, name="tosa.tanh"): ...
class Add(Binary, name="tosa.add", traits=[CorrectlyRounded]): ...
class BitwiseAnd(Binary, name="tosa.bitwise_and"): takes = "biu"
class BitwiseOr(Binary, name="tosa.bitwise_or"): takes = "biu"
class BitwiseXor(Binary, name="tosa.bitwise_xor"): takes = "biu"
class IntDiv(Binary, name="tosa.intdiv"): takes = "iu"
class LogicalAnd(Binary, name="tosa.logical_and"): takes = "b"
class LogicalLeftShift(Binary, name="tosa.logical_left_shift"): takes = "iu"
class LogicalOr(Binary, name="tosa.logical_or"): takes = "b"
class LogicalRightShift(Binary, name="tosa.logical_right_shift"): takes = "iu"
class LogicalXor(Binary, name="tosa.logical_xor"): takes = "b"
class Maximum(Binary, MindsNaN, name="tosa.maximum"): ...
class Minimum(Binary, MindsNaN, name="tosa.minimum"): ...
class Pow(Binary, name="tosa.pow", traits=[Approximate]): takes = "f"
class Sub(Binary, name="tosa.sub", traits=[CorrectlyRounded]): ...
class Equal(Comparison, name="tosa.equal"): ...
class Greater(Comparison, name="tosa.greater"): ...
class GreaterEqual(Comparison, name="tosa.greater_equal"): ...
# fmt: on

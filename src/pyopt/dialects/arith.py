"""The `arith` dialect: integer and float arithmetic on scalars, vectors and tensors."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pyopt import ir
from pyopt.dialects.common.casts import NARROWS, TO_OR_FROM_INDEX, WIDENS, ElementCast
from pyopt.ir import Op, Operand, OptionalProperty, Property, Result, Speculatability, Type, element_of, kinds
from pyopt.ir.constants import constant_integer, constant_value
from pyopt.ir.constraints import (
    AnyFloat,
    AnyMemRef,
    FloatLike,
    IntegerLike,
    IntegerOrIndex,
    SignlessInteger,
    elementwise,
)
from pyopt.ir.late import resolve
from pyopt.ir.traits import Commutative, ConstantLike, Elementwise, NoEffects, Pure
from pyopt.syntax import Directive, Draft, Printer

FAST_MATH = kinds.Flags("#arith.fastmath", "reassoc nnan ninf nsz arcp contract afn", everything="fast", separator=",")
OVERFLOW = kinds.Flags("#arith.overflow", "nsw nuw")
ROUNDING = kinds.IntegerEnum("to_nearest_even downward upward toward_zero to_nearest_away", ir.I32)
INTEGER_PREDICATE = kinds.IntegerEnum("eq ne slt sle sgt sge ult ule ugt uge")
FLOAT_PREDICATE = kinds.IntegerEnum("false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true")

_FixedWidthLike = elementwise(SignlessInteger)


def constant_attribute(number: Any, type: Type) -> ir.Attribute:
    """The value of `Constant.of(number, type)`."""
    element = element_of(type)
    if getattr(number, "ndim", 0) or isinstance(number, list):
        return resolve("pyopt.runtime.constants:attribute_of")(number, type)  # type: ignore[no-any-return]
    number = number.item() if hasattr(number, "item") else number
    if isinstance(element, ir.FloatType):
        scalar: ir.FloatAttr | ir.IntegerAttr = ir.FloatAttr.of(number, element)
    elif isinstance(element, ir.IntegerType | ir.IndexType) and number == int(number):
        scalar = ir.IntegerAttr(int(number), element)
    else:
        raise ir.Error(f"{number} is not a constant of type {type}")
    return ir.DenseElementsAttr.of(type, [scalar]) if isinstance(type, ir.ShapedType) else scalar


def default_type(number: Any) -> Type:
    """`index` for an int and `f64` for a float. What comes from numpy has the type of its dtype and its shape."""
    if isinstance(number, int):
        return ir.INDEX
    if not isinstance(number, float) and not hasattr(number, "dtype"):
        raise TypeError(f"expected a value, a number or an array, not a {type(number).__name__}")
    return ir.to_attribute(number).type  # type: ignore[attr-defined, no-any-return]


class Constant(Op, name="arith.constant", traits=[ConstantLike, Pure]):
    value: Property[ir.IntegerAttr | ir.FloatAttr | ir.ElementsAttr] = Property(
        kinds.Attr("an integer, a float or a shaped constant", ir.IntegerAttr, ir.FloatAttr, ir.ElementsAttr)
    )
    result = Result(like=lambda op: op.value.type)
    format = "attr-dict $value"

    @staticmethod
    def of(number: Any, type: Type | None = None) -> Constant:
        """A number, its splat in a shaped type, or an array. The type is by default that of `default_type`."""
        return Constant(constant_attribute(number, default_type(number) if type is None else ir.to_type(type)))

    def verify(self) -> None:
        if isinstance(self.result.type, ir.IntegerType) and self.result.type.sign:
            raise self.error(f"must give a signless integer, not {self.result.type}")

    def result_names(self) -> Mapping[int, str]:
        value = self.value
        if not isinstance(value, ir.IntegerAttr):
            return {0: "cst"}
        if isinstance(value.type, ir.IndexType):
            return {0: f"c{value.value}"}
        return {
            0: ("true" if value.value else "false") if value.type is ir.I1 else f"c{value.value}_i{value.type.width}"
        }


class IntegerBinary(Op, traits=[Elementwise]):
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

    exact = ir.Flag(key="isExact")
    format = "$lhs `,` $rhs (`exact` $exact^)? attr-dict `:` type($result)"


class _Division(IntegerBinary, traits=[NoEffects]):
    def speculatability(self) -> Speculatability:
        """A division by 0 is undefined, and so is that of the least number by -1."""
        divisor = constant_value(self.rhs)
        if isinstance(divisor, ir.DenseElementsAttr) and divisor.is_splat:
            divisor = divisor.scalars()[0]
        is_safe = isinstance(divisor, ir.IntegerAttr) and divisor.signed not in (0, -1)
        return Speculatability.ALWAYS if is_safe else Speculatability.NEVER


class _Extended(Op, traits=[Commutative, Elementwise, Pure]):
    lhs = Operand(IntegerLike)
    rhs = Operand(like="lhs")


class AddUIExtended(_Extended, name="arith.addui_extended"):
    sum = Result(like="lhs", hint="sum")
    overflow = Result(like=lambda op: ir.with_element(op.lhs.type, ir.I1), hint="overflow")
    format = "$lhs `,` $rhs attr-dict `:` type($sum) `,` type($overflow)"


class _MulExtended(_Extended):
    low = Result(like="lhs", hint="low")
    high = Result(like="lhs", hint="high")
    format = "$lhs `,` $rhs attr-dict `:` type($lhs)"


class FloatBinary(Op, traits=[Elementwise, Pure]):
    lhs = Operand(FloatLike)
    rhs = Operand(like="lhs")
    result = Result(like="lhs")
    fastmath = Property(FAST_MATH, default=frozenset())
    format = "$lhs `,` $rhs (`fastmath` `` $fastmath^)? attr-dict `:` type($result)"


class FloatUnary(Op, traits=[Elementwise, Pure]):
    operand = Operand(FloatLike)
    result = Result(like="operand")
    fastmath = Property(FAST_MATH, default=frozenset())
    format = "$operand (`fastmath` `` $fastmath^)? attr-dict `:` type($result)"


class Cast(ElementCast, traits=[Elementwise]):
    def verify(self) -> None:
        if ir.with_element(self.source.type, ir.I1) is not ir.with_element(self.result.type, ir.I1):
            raise self._cannot("change only the element type")
        super().verify()


class _IntegerExtension(Cast):
    source = Operand(_FixedWidthLike)
    result = Result(_FixedWidthLike)
    condition = WIDENS


class TruncI(_IntegerExtension, name="arith.trunci"):
    overflow = Property(OVERFLOW, key="overflowFlags", default=frozenset())
    format = "$source (`overflow` `` $overflow^)? attr-dict `:` type($source) `to` type($result)"
    condition = NARROWS


class _FloatResize(Cast):
    source = Operand(FloatLike)
    result = Result(FloatLike)
    fastmath = OptionalProperty(FAST_MATH)


class ExtF(_FloatResize, name="arith.extf"):
    format = "$source (`fastmath` `` $fastmath^)? attr-dict `:` type($source) `to` type($result)"
    condition = WIDENS


class TruncF(_FloatResize, name="arith.truncf"):
    rounding = OptionalProperty(ROUNDING, key="roundingmode")
    format = "$source ($rounding^)? (`fastmath` `` $fastmath^)? attr-dict `:` type($source) `to` type($result)"
    condition = NARROWS


class _IntegerToFloat(Cast):
    source = Operand(_FixedWidthLike)
    result = Result(FloatLike)


class _FloatToInteger(Cast):
    source = Operand(FloatLike)
    result = Result(_FixedWidthLike)


class _IndexCast(Cast):
    source = Operand(IntegerLike | AnyMemRef.of(IntegerOrIndex))
    result = Result(source.constraint)
    condition = TO_OR_FROM_INDEX


class Bitcast(Cast, name="arith.bitcast"):
    source = Operand(elementwise(SignlessInteger | AnyFloat) | AnyMemRef.of(SignlessInteger | AnyFloat))
    result = Result(source.constraint)
    condition = ("keep the width", lambda a, b: a.width == b.width)


class CmpI(Op, name="arith.cmpi", traits=[Elementwise, Pure]):
    predicate = Property(INTEGER_PREDICATE)
    lhs = Operand(IntegerLike)
    rhs = Operand(like="lhs")
    result = Result(like=lambda op: ir.with_element(op.lhs.type, ir.I1))
    format = "$predicate `,` $lhs `,` $rhs attr-dict `:` type($lhs)"


class CmpF(Op, name="arith.cmpf", traits=[Elementwise, Pure]):
    predicate = Property(FLOAT_PREDICATE)
    lhs = Operand(FloatLike)
    rhs = Operand(like="lhs")
    result = Result(like=lambda op: ir.with_element(op.lhs.type, ir.I1))
    fastmath = Property(FAST_MATH, default=frozenset())
    format = "$predicate `,` $lhs `,` $rhs (`fastmath` `` $fastmath^)? attr-dict `:` type($lhs)"


class _SelectTypes(Directive):
    """The result's type, after the condition's if that is not `i1`."""

    rule = '[TYPE ","] TYPE'

    def parse(self, draft: Draft, *children: Any) -> None:
        draft.types.update(condition=children[0] or ir.I1, result=children[1])

    def print(self, printer: Printer, op: Select) -> str:
        return printer.types([op.result.type] if op.condition.type is ir.I1 else [op.condition.type, op.result.type])


class Select(Op, name="arith.select", traits=[Pure]):
    """Chooses between whole values on an `i1`, or element by element on a shaped condition."""

    condition = Operand()
    true_value = Operand()
    false_value = Operand(like="true_value")
    result = Result(like="true_value")
    _types = _SelectTypes()
    format = "$condition `,` $true_value `,` $false_value attr-dict `:` $_types"

    def verify(self) -> None:
        type = self.result.type
        shaped = isinstance(type, (ir.VectorType, *ir.TENSOR_TYPES))
        allowed = [ir.I1, ir.with_element(type, ir.I1)] if shaped else [ir.I1]
        if self.condition.type not in allowed:
            raise self.error(f"needs a condition of type {' or '.join(map(str, allowed))}, not {self.condition.type}")

    def size_of_result(self, result: ir.Value, dim: int) -> ir.LinearForm | None:
        return None if self.condition.type is ir.I1 else ir.LinearForm.size(self.condition, dim)


# fmt: off
class AddI(_Wrapping, name="arith.addi", traits=[Commutative]): ...
class SubI(_Wrapping, name="arith.subi"): ...
class MulI(_Wrapping, name="arith.muli", traits=[Commutative]): ...
class ShLI(_Wrapping, name="arith.shli"): ...
class ShRSI(_Exact, name="arith.shrsi", traits=[Pure]): ...
class ShRUI(_Exact, name="arith.shrui", traits=[Pure]): ...
class DivSI(_Exact, _Division, name="arith.divsi"): ...
class DivUI(_Exact, _Division, name="arith.divui"): ...
class CeilDivSI(_Division, name="arith.ceildivsi"): ...
class CeilDivUI(_Division, name="arith.ceildivui"): ...
class FloorDivSI(_Division, name="arith.floordivsi"): ...
class RemSI(_Division, name="arith.remsi"): ...
class RemUI(_Division, name="arith.remui"): ...
class AndI(IntegerBinary, name="arith.andi", traits=[Commutative, Pure]): ...
class OrI(IntegerBinary, name="arith.ori", traits=[Commutative, Pure]): ...
class XOrI(IntegerBinary, name="arith.xori", traits=[Commutative, Pure]): ...
class MaxSI(IntegerBinary, name="arith.maxsi", traits=[Commutative, Pure]): ...
class MaxUI(IntegerBinary, name="arith.maxui", traits=[Commutative, Pure]): ...
class MinSI(IntegerBinary, name="arith.minsi", traits=[Commutative, Pure]): ...
class MinUI(IntegerBinary, name="arith.minui", traits=[Commutative, Pure]): ...
class MulSIExtended(_MulExtended, name="arith.mulsi_extended"): ...
class MulUIExtended(_MulExtended, name="arith.mului_extended"): ...

class AddF(FloatBinary, name="arith.addf", traits=[Commutative]): ...
class SubF(FloatBinary, name="arith.subf"): ...
class MulF(FloatBinary, name="arith.mulf", traits=[Commutative]): ...
class DivF(FloatBinary, name="arith.divf"): ...
class RemF(FloatBinary, name="arith.remf"): ...
class MaximumF(FloatBinary, name="arith.maximumf", traits=[Commutative]): ...
class MinimumF(FloatBinary, name="arith.minimumf", traits=[Commutative]): ...
class MaxNumF(FloatBinary, name="arith.maxnumf", traits=[Commutative]): ...
class MinNumF(FloatBinary, name="arith.minnumf", traits=[Commutative]): ...
class NegF(FloatUnary, name="arith.negf"): ...

class ExtSI(_IntegerExtension, name="arith.extsi"): ...
class ExtUI(_IntegerExtension, name="arith.extui"): ...
class SIToFP(_IntegerToFloat, name="arith.sitofp"): ...
class UIToFP(_IntegerToFloat, name="arith.uitofp"): ...
class FPToSI(_FloatToInteger, name="arith.fptosi"): ...
class FPToUI(_FloatToInteger, name="arith.fptoui"): ...
class IndexCast(_IndexCast, name="arith.index_cast"): ...
class IndexCastUI(_IndexCast, name="arith.index_castui"): ...
# fmt: on


__all__ = [
    "AddF", "AddI", "AddUIExtended", "AndI", "Bitcast", "Cast", "CeilDivSI", "CeilDivUI", "CmpF", "CmpI", "Constant",
    "DivF", "DivSI", "DivUI", "ExtF", "ExtSI", "ExtUI", "FPToSI", "FPToUI", "FloatBinary", "FloatUnary", "FloorDivSI",
    "IndexCast", "IndexCastUI", "IntegerBinary", "MaxNumF", "MaxSI", "MaxUI", "MaximumF", "MinNumF", "MinSI", "MinUI",
    "MinimumF", "MulF", "MulI", "MulSIExtended", "MulUIExtended", "NegF", "OrI", "RemF", "RemSI", "RemUI", "SIToFP",
    "Select", "ShLI", "ShRSI", "ShRUI", "SubF", "SubI", "TruncF", "TruncI", "UIToFP", "XOrI", "constant_integer",
]  # fmt: skip

"""The `index` dialect: arithmetic on scalars of type `index`."""

from __future__ import annotations

from collections.abc import Mapping

from pyopt.dialects.arith import INTEGER_PREDICATE
from pyopt.dialects.common.casts import TO_OR_FROM_INDEX, ElementCast
from pyopt.ir import I1, INDEX, Op, Operand, Property, Result, kinds
from pyopt.ir.constraints import AnyInteger, Index
from pyopt.ir.traits import Commutative, ConstantLike, NoEffects, Pure

PREDICATE = kinds.Enum("#index.cmp_predicate", " ".join(INTEGER_PREDICATE.cases), bare=True)


class Constant(Op, name="index.constant", traits=[ConstantLike, Pure]):
    value = Property(kinds.Integer(INDEX))
    result = Result(INDEX)
    format = "attr-dict $value"

    def result_names(self) -> Mapping[int, str]:
        return {0: f"idx{self.value}"}


class BoolConstant(Op, name="index.bool.constant", traits=[ConstantLike, Pure]):
    value = Property(kinds.Boolean())
    result = Result(I1)
    format = "attr-dict $value"

    def result_names(self) -> Mapping[int, str]:
        return {0: "true" if self.value else "false"}


class SizeOf(Op, name="index.sizeof", traits=[Pure]):
    """The width of `index`, in bits."""

    result = Result(INDEX)
    format = "attr-dict"


class Cmp(Op, name="index.cmp", traits=[Pure]):
    predicate = Property(PREDICATE, key="pred")
    lhs = Operand(INDEX)
    rhs = Operand(INDEX)
    result = Result(I1)
    format = "$predicate `(` $lhs `,` $rhs `)` attr-dict"


class Binary(Op):
    lhs = Operand(INDEX)
    rhs = Operand(INDEX)
    result = Result(INDEX)
    format = "$lhs `,` $rhs attr-dict"


class Cast(ElementCast):
    source = Operand(AnyInteger | Index)
    result = Result(source.constraint)
    condition = TO_OR_FROM_INDEX


# fmt: off
class Add(Binary, name="index.add", traits=[Commutative, Pure]): ...
class Mul(Binary, name="index.mul", traits=[Commutative, Pure]): ...
class And(Binary, name="index.and", traits=[Commutative, Pure]): ...
class Or(Binary, name="index.or", traits=[Commutative, Pure]): ...
class XOr(Binary, name="index.xor", traits=[Commutative, Pure]): ...
class MaxS(Binary, name="index.maxs", traits=[Commutative, Pure]): ...
class MaxU(Binary, name="index.maxu", traits=[Commutative, Pure]): ...
class MinS(Binary, name="index.mins", traits=[Commutative, Pure]): ...
class MinU(Binary, name="index.minu", traits=[Commutative, Pure]): ...
class Sub(Binary, name="index.sub", traits=[Pure]): ...
class Shl(Binary, name="index.shl", traits=[Pure]): ...
class ShrS(Binary, name="index.shrs", traits=[Pure]): ...
class ShrU(Binary, name="index.shru", traits=[Pure]): ...
class DivS(Binary, name="index.divs", traits=[NoEffects]): ...
class DivU(Binary, name="index.divu", traits=[NoEffects]): ...
class CeilDivS(Binary, name="index.ceildivs", traits=[NoEffects]): ...
class CeilDivU(Binary, name="index.ceildivu", traits=[NoEffects]): ...
class FloorDivS(Binary, name="index.floordivs", traits=[NoEffects]): ...
class RemS(Binary, name="index.rems", traits=[NoEffects]): ...
class RemU(Binary, name="index.remu", traits=[NoEffects]): ...

class CastS(Cast, name="index.casts"): ...
class CastU(Cast, name="index.castu"): ...
# fmt: on


__all__ = [
    "Add", "And", "Binary", "BoolConstant", "Cast", "CastS", "CastU", "CeilDivS", "CeilDivU", "Cmp", "Constant", "DivS",
    "DivU", "FloorDivS", "MaxS", "MaxU", "MinS", "MinU", "Mul", "Or", "RemS", "RemU", "Shl", "ShrS", "ShrU", "SizeOf",
    "Sub", "XOr",
]  # fmt: skip

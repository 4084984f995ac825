"""Constants: the ops that stand for what LLVM IR writes in place."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects import arith
from pyopt.dialects.llvm.types import AnyValue, ArrayType, StructType, by_default
from pyopt.ir import Op, Property, Result, kinds
from pyopt.ir.traits import ConstantLike, Pure


def _own_type(op: Constant) -> ir.Type | None:
    value = op.value
    if not isinstance(value, ir.IntegerAttr | ir.FloatAttr | ir.ElementsAttr):
        return None
    return ir.with_element(value.type, ir.I64) if ir.element_of(value.type) is ir.INDEX else value.type


class Constant(Op, name="llvm.mlir.constant", traits=[ConstantLike, Pure]):
    """An integer is sign-extended or cut to the result's type. A float may give its bits as an integer."""

    value = Property(kinds.Kind[ir.Attribute]())
    result = Result(AnyValue, like=by_default(_own_type))
    format = "`(` $value `)` attr-dict `:` type($result)"

    @staticmethod
    def of(number: float, type: ir.Type = ir.I64) -> Constant:
        """A number of a scalar type, or its splat in a vector."""
        return Constant(arith.Constant.of(number, type).value)

    def verify(self) -> None:
        verify_constant(self, self.value, self.result.type)


class _Filler(Op, traits=[Pure]):
    result = Result(AnyValue)
    format = "attr-dict `:` type($result)"


class Zero(_Filler, name="llvm.mlir.zero"):
    """All bits clear, which for a pointer is null."""


class Undef(_Filler, name="llvm.mlir.undef"):
    """Any bits, and maybe others at each use."""


class Poison(_Filler, name="llvm.mlir.poison"):
    """A value that spoils whatever is computed from it."""


def flattened(type: ir.Type) -> tuple[int, ir.Type]:
    """How many scalars nested arrays and vectors hold, and their type."""
    count = 1
    while isinstance(type, ArrayType | ir.VectorType):
        count *= type.length if isinstance(type, ArrayType) else type.size or 0
        type = type.element
    return count, type


def verify_constant(op: Op, value: ir.Attribute, type: ir.Type) -> None:
    if not _fits(value, type):
        given = f"a constant of {value.type}" if isinstance(value, ir.ElementsAttr) else value
        raise op.error(f"cannot make a value of type {type} from {given}")


def _fits(value: ir.Attribute, type: ir.Type) -> bool:
    match value:
        case ir.IntegerAttr() | ir.FloatAttr():
            return _scalar_fits(value.type, type)
        case ir.StringAttr(text):
            return type is ArrayType(len(text.encode(errors="surrogateescape")), ir.I8)
        case ir.ElementsAttr(shaped):
            count, scalar = flattened(type)
            return count == shaped.size and _scalar_fits(shaped.element, scalar)
        case ir.ArrayAttr(elements) if isinstance(type, StructType):
            return len(elements) == len(type.members) and all(map(_fits, elements, type.members))
        case ir.ArrayAttr(elements) if isinstance(type, ArrayType):
            return len(elements) == type.length and all(_fits(element, type.element) for element in elements)
    return False


def _scalar_fits(given: ir.Type, type: ir.Type) -> bool:
    if isinstance(given, ir.FloatType):
        return type is given or type is ir.IntegerType(given.width)
    if isinstance(given, ir.ComplexType):
        return type is StructType((given.element, given.element))
    return isinstance(given, ir.IntegerType | ir.IndexType) and isinstance(type, ir.IntegerType)

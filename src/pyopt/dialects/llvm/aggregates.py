"""Taking structs, arrays and vectors apart, and putting them together."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects.llvm.types import Aggregate, Vector, member_type
from pyopt.ir import Op, Operand, Property, Result, kinds
from pyopt.ir.constraints import SignlessInteger
from pyopt.ir.traits import Pure

# The space that ends some of these formats is one that mlir-opt prints.


def _member(op: ExtractValue | InsertValue) -> ir.Type:
    return member_type(op.container.type, op.position)


class ExtractValue(Op, name="llvm.extractvalue", traits=[Pure]):
    container = Operand(Aggregate)
    position = Property(kinds.IntegerArray())
    result = Result(like=_member)
    format = "$container `` $position attr-dict `:` type($container) ` `"


class InsertValue(Op, name="llvm.insertvalue", traits=[Pure]):
    container = Operand(Aggregate)
    value = Operand(like=_member)
    position = Property(kinds.IntegerArray())
    result = Result(like="container")
    format = "$value `,` $container `` $position attr-dict `:` type($container) ` `"


class ExtractElement(Op, name="llvm.extractelement", traits=[Pure]):
    vector = Operand(Vector)
    position = Operand(SignlessInteger)
    result = Result(like=lambda op: op.vector.type.element)
    format = "$vector `[` $position `:` type($position) `]` attr-dict `:` type($vector)"


class InsertElement(Op, name="llvm.insertelement", traits=[Pure]):
    vector = Operand(Vector)
    value = Operand(like=lambda op: op.vector.type.element)
    position = Operand(SignlessInteger)
    result = Result(like="vector")
    format = f"$value `,` {ExtractElement.format}"


class ShuffleVector(Op, name="llvm.shufflevector", traits=[Pure]):
    """The lanes that `mask` picks from `lhs` followed by `rhs`. A lane of -1 is poison."""

    lhs = Operand(Vector)
    rhs = Operand(like="lhs")
    mask = Property(kinds.IntegerArray(ir.I32))
    result = Result(like=lambda op: ir.VectorType((len(op.mask),), op.lhs.type.element))
    format = "$lhs `,` $rhs $mask attr-dict `:` type($lhs) ` `"

    def verify(self) -> None:
        available = 2 * self.lhs.type.static_shape[0]
        for lane in self.mask:
            if not -1 <= lane < available:
                raise self.error(f"has {available} lanes to pick from, so it cannot pick lane {lane}")

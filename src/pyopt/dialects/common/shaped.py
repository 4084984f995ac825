"""Ops and checks that tensors and memrefs have in common."""

from __future__ import annotations

from collections.abc import Sized
from typing import ClassVar, cast

from pyopt import ir
from pyopt.ir import Op, Operand, Result, kinds
from pyopt.ir.constants import constant_integer
from pyopt.ir.constraints import Constraint, Index
from pyopt.ir.diagnostics import counted
from pyopt.ir.traits import NoEffects


def is_power_of_two(number: int) -> bool:
    return number > 0 and number.bit_count() == 1


ALIGNMENT = kinds.Integer(ir.I64, "that is a power of two", is_power_of_two)


def spell_shape(shape: ir.Shape) -> str:
    return f"[{', '.join('?' if size is None else str(size) for size in shape)}]"


def refines(exact: ir.Shape, loose: ir.Shape) -> bool:
    """Whether `exact` has every static entry of `loose`."""
    return len(exact) == len(loose) and all(b is None or a == b for a, b in zip(exact, loose, strict=True))


def shapes_may_match(a: ir.ContainerType, b: ir.ContainerType) -> bool:
    """Whether values of the two types could have one shape at run time."""
    return not (isinstance(a, ir.ShapedType) and isinstance(b, ir.ShapedType)) or ir.shapes_compatible(a.shape, b.shape)


def with_dimensions(containers: Constraint[ir.ContainerType]) -> Constraint[ir.ContainerType]:
    return containers.where("that is not of rank 0", lambda type: not isinstance(type, ir.ShapedType) or type.rank)


class DynamicallySized(Op):
    """An op that has an operand for each dynamic size of its first result."""

    sizes_field: ClassVar[str] = "dynamic_sizes"

    @property
    def result_sizes(self) -> list[ir.MixedIndex]:
        """The size of each dimension, from the type or from an operand."""
        given = (self.operands[index] for index in self.operand_indices(self.sizes_field))
        return [next(given) if size is None else size for size in self._sized_type.shape]

    @property
    def _sized_type(self) -> ir.ShapedType:
        return cast(ir.ShapedType, self.results[0].type)

    def verify(self) -> None:
        type, count = self._sized_type, len(self.operand_indices(self.sizes_field))
        if count != (needed := len(type.dynamic_dims)):
            raise self.error(f"needs {counted(needed, 'dynamic size')} for {type}, but has {count}")

    def size_of_result(self, result: ir.Value, dim: int) -> ir.LinearForm:
        return ir.LinearForm.of(self.result_sizes[dim])


class KeepsShape(Op):
    """An op whose result has the shape of its first operand."""

    def size_of_result(self, result: ir.Value, dim: int) -> ir.LinearForm | None:
        source = self.operands[0]
        return ir.LinearForm.size(source, dim) if isinstance(source.type, ir.ShapedType) else None


def verify_indices(op: Op, indices: Sized, type: ir.ShapedType) -> None:
    if len(indices) != type.rank:
        raise op.error(f"needs {counted(type.rank, 'subscript')} for {type}, but has {len(indices)}")


def verify_layout_symbols(op: Op, symbols: Sized, type: ir.MemRefType) -> None:
    if isinstance(type.layout, ir.StridedLayout):
        needed = [type.layout.offset, *type.layout.strides].count(None)
    else:
        needed = type.layout.num_symbols if type.layout else 0
    if len(symbols) != needed:
        raise op.error(f"needs {counted(needed, 'symbol')} for the layout of {type}, but has {len(symbols)}")


def verify_same_element(op: Op, a: ir.ContainerType, b: ir.ContainerType) -> None:
    if a.element is not b.element:
        raise op.error(f"needs {a} and {b} to have the same element type")


def verify_alike(op: Op, a: ir.ContainerType, b: ir.ContainerType) -> None:
    """The two have one element type, and could have one shape."""
    verify_same_element(op, a, b)
    if not shapes_may_match(a, b):
        raise op.error(f"needs {a} and {b} to have compatible shapes")


class DimLike(Op, traits=[NoEffects]):
    """The size of dimension `index` of `source`."""

    source: Operand[ir.ContainerType] = Operand()
    index = Operand(Index)
    result = Result(ir.INDEX, hint="dim")
    format = "attr-dict $source `,` $index `:` type($source)"

    @property
    def queried(self) -> ir.DimSize | None:
        """The dimension, if the index is a constant within the rank."""
        dim, type = constant_integer(self.index), self.source.type
        if isinstance(type, ir.ShapedType) and dim is not None and 0 <= dim < type.rank:
            return ir.DimSize(self.source, dim)
        return None

    def speculatability(self) -> ir.Speculatability:
        return ir.Speculatability.ALWAYS if self.queried else ir.Speculatability.NEVER

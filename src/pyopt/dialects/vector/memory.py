"""Loads and stores of contiguous vectors."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects.common.shaped import ALIGNMENT, verify_indices
from pyopt.dialects.vector.attributes import MaskVector, NonzeroRankVector, mask_type, scalar_of, shape_of
from pyopt.ir import Effect, Op, Operand, Operands, OptionalProperty, Property, Result, kinds
from pyopt.ir.constraints import AnyVector, Index, RankedMemRef
from pyopt.ir.traits import Pure


class Load(Op, name="vector.load"):
    base = Operand(RankedMemRef, effects=[Effect.READ])
    indices = Operands(Index)
    result = Result(AnyVector)
    nontemporal = Property(kinds.Boolean(), default=False, stored=False)
    alignment = OptionalProperty(ALIGNMENT)
    format = "$base `[` $indices `]` attr-dict `:` type($base) `,` type($result)"

    def verify(self) -> None:
        _verify_unmasked(self, self.result.type)


class Store(Op, name="vector.store"):
    value_to_store = Operand(AnyVector)
    base = Operand(RankedMemRef, effects=[Effect.WRITE])
    indices = Operands(Index)
    nontemporal = Property(kinds.Boolean(), default=False, stored=False)
    alignment = OptionalProperty(ALIGNMENT)
    format = "$value_to_store `,` $base `[` $indices `]` attr-dict `:` type($base) `,` type($value_to_store)"

    def verify(self) -> None:
        _verify_unmasked(self, self.value_to_store.type)


class MaskedLoad(Op, name="vector.maskedload"):
    """Reads the lanes where `mask` is true, and takes the others from `pass_thru`."""

    base = Operand(RankedMemRef, effects=[Effect.READ])
    indices = Operands(Index)
    mask = Operand(MaskVector, like=lambda op: mask_type(op.pass_thru.type.shape))
    pass_thru = Operand(NonzeroRankVector)
    result = Result(AnyVector, like="pass_thru")
    alignment = OptionalProperty(ALIGNMENT)
    format = """$base `[` $indices `]` `,` $mask `,` $pass_thru attr-dict
        `:` type($base) `,` type($mask) `,` type($pass_thru) `into` type($result)"""

    def verify(self) -> None:
        _verify_access(self, self.result.type.element)


class MaskedStore(Op, name="vector.maskedstore"):
    """Writes the lanes where `mask` is true."""

    base = Operand(RankedMemRef, effects=[Effect.WRITE])
    indices = Operands(Index)
    mask = Operand(MaskVector, like=lambda op: mask_type(op.value_to_store.type.shape))
    value_to_store = Operand(NonzeroRankVector)
    alignment = OptionalProperty(ALIGNMENT)
    format = """$base `[` $indices `]` `,` $mask `,` $value_to_store attr-dict
        `:` type($base) `,` type($mask) `,` type($value_to_store)"""

    def verify(self) -> None:
        _verify_access(self, self.value_to_store.type.element)


def _verify_access(op: Load | Store | MaskedLoad | MaskedStore, element: ir.Type) -> None:
    base = op.base.type
    if base.element is not element:
        raise op.error(f"needs a memref of {element}, not {base}")
    verify_indices(op, op.indices, base)


def _verify_unmasked(op: Load | Store, vector: ir.VectorType) -> None:
    base = op.base.type
    if vector.size != 1 and (base.strided is None or base.strided.strides[-1:] not in ((), (1,))):
        raise op.error(f"needs the innermost stride to be 1, unlike that of {base}")
    if base.rank < vector.rank:
        raise op.error(f"cannot fit {vector} in {base}, which has a lower rank")
    _verify_access(op, vector if isinstance(base.element, ir.VectorType) else vector.element)


class TypeCast(ir.ViewLike, name="vector.type_cast", traits=[Pure]):
    """A view of a dense memref in which the trailing dimensions have become a vector element."""

    memref = Operand(RankedMemRef.where("of static shape", lambda type: not type.dynamic_dims))
    result = Result(RankedMemRef)
    format = "$memref attr-dict `:` type($memref) `to` type($result)"

    def verify(self) -> None:
        source, result = self.memref.type, self.result.type
        if source.strided is not ir.StridedLayout(ir.dense_strides(source.shape)) or result.layout is not None:
            raise self.error(f"needs both {source} and {result} to have the identity layout")
        if source.space is not result.space:
            raise self.error(f"needs {source} and {result} to be in the same memory space")
        if _in_scalars(source) != _in_scalars(result):
            raise self.error(f"needs {source} and {result} to hold the same scalars in the same overall shape")


def _in_scalars(type: ir.MemRefType) -> tuple[ir.Shape, ir.Type]:
    return type.shape + shape_of(type.element), scalar_of(type.element)

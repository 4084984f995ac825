"""Loads and stores whose lanes do not lie side by side. Only the innermost index varies from lane to lane."""

from __future__ import annotations

from typing import TypeAlias

from pyopt import ir
from pyopt.dialects.common.shaped import ALIGNMENT, verify_indices
from pyopt.dialects.vector.attributes import MaskVector, NonzeroRankVector, mask_type
from pyopt.ir import Effect, Op, Operand, Operands, OptionalProperty, OptionalResult, Result
from pyopt.ir.constraints import AnyInteger, Index, RankedMemRef, RankedTensor

_Base = RankedMemRef | RankedTensor
_Indices = NonzeroRankVector.of(AnyInteger | Index)


class Gather(Op, name="vector.gather"):
    """Where `mask` is set, lane `i` is the element at `offsets`, with `indices[i]` added to the last."""

    base = Operand(_Base, effects=[Effect.READ])
    offsets = Operands(Index)
    indices = Operand(_Indices)
    mask = Operand(MaskVector, like=lambda op: mask_type(op.pass_thru.type.shape))
    pass_thru = Operand(NonzeroRankVector)
    result = Result(NonzeroRankVector, like="pass_thru")
    alignment = OptionalProperty(ALIGNMENT)
    format = """$base `[` $offsets `]` ` ` `[` $indices `]` `,` $mask `,` $pass_thru attr-dict
        `:` type($base) `,` type($indices) `,` type($mask) `,` type($pass_thru) `into` type($result)"""

    def verify(self) -> None:
        _verify(self, self.pass_thru.type)


class Scatter(ir.DestinationStyle, name="vector.scatter"):
    """Writes where `Gather` reads. Of lanes with one index, the last wins."""

    base = Operand(_Base, effects=[Effect.WRITE])
    offsets = Operands(Index)
    indices = Operand(_Indices)
    mask = Operand(MaskVector, like=lambda op: mask_type(op.value_to_store.type.shape))
    value_to_store = Operand(NonzeroRankVector)
    result = OptionalResult(RankedTensor, like="base")
    alignment = OptionalProperty(ALIGNMENT)
    destination_field = "base"
    format = """$base `[` $offsets `]` ` ` `[` $indices `]` `,` $mask `,` $value_to_store attr-dict
        `:` type($base) `,` type($indices) `,` type($mask) `,` type($value_to_store) (`->` type($result)^)?"""

    def verify(self) -> None:
        _verify(self, self.value_to_store.type)


class ExpandLoad(Op, name="vector.expandload"):
    """Reads consecutive elements into the lanes where `mask` is set."""

    base = Operand(RankedMemRef, effects=[Effect.READ])
    offsets = Operands(Index)
    mask = Operand(MaskVector, like=lambda op: mask_type(op.pass_thru.type.shape))
    pass_thru = Operand(NonzeroRankVector.where("of rank 1", lambda type: type.rank == 1))
    result = Result(NonzeroRankVector, like="pass_thru")
    alignment = OptionalProperty(ALIGNMENT)
    format = """$base `[` $offsets `]` `,` $mask `,` $pass_thru attr-dict
        `:` type($base) `,` type($mask) `,` type($pass_thru) `into` type($result)"""

    def verify(self) -> None:
        _verify(self, self.pass_thru.type)


class CompressStore(Op, name="vector.compressstore"):
    """Writes the lanes where `mask` is set to consecutive elements."""

    base = Operand(RankedMemRef, effects=[Effect.WRITE])
    offsets = Operands(Index)
    mask = Operand(MaskVector, like=lambda op: mask_type(op.value_to_store.type.shape))
    value_to_store = Operand(NonzeroRankVector.where("of rank 1", lambda type: type.rank == 1))
    alignment = OptionalProperty(ALIGNMENT)
    format = """$base `[` $offsets `]` `,` $mask `,` $value_to_store attr-dict
        `:` type($base) `,` type($mask) `,` type($value_to_store)"""

    def verify(self) -> None:
        _verify(self, self.value_to_store.type)


Irregular: TypeAlias = Gather | Scatter | ExpandLoad | CompressStore
IRREGULAR = (Gather, Scatter, ExpandLoad, CompressStore)


def _verify(op: Irregular, lanes: ir.VectorType) -> None:
    base = op.base.type
    assert isinstance(base, ir.MemRefType | ir.TensorType)
    if base.element is not lanes.element or not base.rank:
        raise op.error(f"needs a base of {lanes.element} with at least one dimension, not {base}")
    verify_indices(op, op.offsets, base)
    if isinstance(op, Gather | Scatter) and op.indices.type.shape != lanes.shape:
        raise op.error(f"needs one index for each lane of {lanes}, not {op.indices.type}")

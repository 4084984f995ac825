"""The ops that view a buffer in another way, or ask about a view. None of them touches its elements."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from pyopt import ir
from pyopt.dialects.common.reshapes import Collapse, Expand, RuntimeReshape
from pyopt.dialects.common.shaped import (
    DimLike,
    DynamicallySized,
    KeepsShape,
    is_power_of_two,
    refines,
    spell_shape,
    verify_alike,
    verify_same_element,
    with_dimensions,
)
from pyopt.dialects.common.slices import Slice, StridedBox, find_dropped
from pyopt.dialects.memref import layouts
from pyopt.dialects.memref._common import DenseMemRef, DenseRow, verify_same_space
from pyopt.ir import (
    Effect,
    MemRefType,
    MixedIndex,
    Op,
    Operand,
    Operands,
    Property,
    Result,
    Results,
    Value,
    ViewLike,
    kinds,
    static_part,
)
from pyopt.ir.constraints import AnyMemRef, Index, IntegerOrIndex, RankedMemRef, StridedMemRef, exactly
from pyopt.ir.traits import MayFault, Pure


class Dim(DimLike, name="memref.dim"):
    source = Operand(with_dimensions(AnyMemRef))


class Rank(Op, name="memref.rank", traits=[Pure]):
    memref = Operand(AnyMemRef)
    result = Result(ir.INDEX)
    format = "$memref attr-dict `:` type($memref)"


class ExtractAlignedPointerAsIndex(Op, name="memref.extract_aligned_pointer_as_index", traits=[Pure]):
    """The address of the buffer, before any offset. All views of one buffer give the same."""

    source = Operand(AnyMemRef)
    result = Result(ir.INDEX, hint="intptr")
    format = "$source `:` type($source) `->` type($result) attr-dict"


class ExtractStridedMetadata(ViewLike, name="memref.extract_strided_metadata", traits=[Pure]):
    """Takes a view apart. `memref.reinterpret_cast` puts it together again."""

    source = Operand(StridedMemRef)
    base_buffer: Result[MemRefType] = Result(like=lambda op: layouts.metadata_types(op.source.type)[0])
    offset = Result(ir.INDEX)
    sizes_and_strides = Results(like=lambda op: layouts.metadata_types(op.source.type)[2:])
    format = "$source `:` type($source) `->` type(results) attr-dict"

    @property
    def sizes(self) -> tuple[Value, ...]:
        return self.sizes_and_strides[: self.source.type.rank]

    @property
    def strides(self) -> tuple[Value, ...]:
        return self.sizes_and_strides[self.source.type.rank :]

    def result_names(self) -> Mapping[int, str]:
        rank = len(self.sizes_and_strides) // 2
        return {0: "base_buffer", 1: "offset"} | ({2: "sizes", 2 + rank: "strides"} if rank else {})


class AssumeAlignment(KeepsShape, ViewLike, name="memref.assume_alignment", traits=[MayFault, Pure]):
    """The same view, with a promise that the address of its buffer is a multiple of `alignment`."""

    memref = Operand(RankedMemRef)
    alignment = Property(kinds.Integer(ir.I32, "that is a power of two", is_power_of_two))
    result: Result[MemRefType] = Result(like="memref", hint="assume_align")
    format = "$memref `,` $alignment attr-dict `:` type($memref)"


class Cast(KeepsShape, ViewLike, name="memref.cast", traits=[MayFault, Pure]):
    """The same view, with more or less of its shape and layout known."""

    source = Operand(AnyMemRef)
    result = Result(AnyMemRef, hint="cast")
    format = "$source attr-dict `:` type($source) `to` type($result)"

    def verify(self) -> None:
        source, result = self.source.type, self.result.type
        verify_alike(self, source, result)
        verify_same_space(self, source, result)
        if not layouts.can_cast(source, result):
            reason = "their layouts cannot agree" if isinstance(source, MemRefType) else "one of them must be ranked"
            raise self.error(f"cannot turn {source} into {result}: {reason}")


class MemorySpaceCast(KeepsShape, ViewLike, name="memref.memory_space_cast", traits=[Pure]):
    source = Operand(AnyMemRef)
    result = Result(AnyMemRef, hint="memspacecast")
    format = "$source attr-dict `:` type($source) `to` type($result)"

    def verify(self) -> None:
        source, result = self.source.type, self.result.type
        if source.replace(space=None) is not result.replace(space=None):
            raise self.error(f"may change only the memory space, so it cannot turn {source} into {result}")


class ReinterpretCast(StridedBox, ViewLike, name="memref.reinterpret_cast", traits=[Pure]):
    """A view of the buffer under `source`, whose own offset and strides play no part. `offsets` has one entry."""

    source = Operand(AnyMemRef)
    result = Result(StridedMemRef, hint="reinterpret_cast")
    format = (
        "$source `to` `offset` `` `:` $offsets `` `,` `sizes` `` `:` $sizes `` `,` `strides` `` `:` $strides attr-dict "
        "`:` type($source) `to` type($result)"
    )

    def verify(self) -> None:
        result = self.result.type
        self._verify_lists(1, result)
        verify_same_space(self, self.source.type, result)
        verify_same_element(self, self.source.type, result)
        layout = layouts.strided_layout(result)
        for noun, given, typed in (
            ("sizes", self.sizes, result.shape),
            ("offset", self.offsets, (layout.offset,)),
            ("strides", self.strides, layout.strides),
        ):
            if not refines(known := static_part(given), typed):
                raise self.error(f"has the {noun} {spell_shape(known)}, but {result} has {spell_shape(typed)}")

    def size_of_result(self, result: ir.Value, dim: int) -> ir.LinearForm:
        return ir.LinearForm.of(self.sizes[dim])


class SubView(Slice, ViewLike, name="memref.subview", traits=[Pure]):
    source: Operand[MemRefType] = Operand(StridedMemRef)
    result = Result(StridedMemRef, hint="subview")
    format = "$source `` $offsets $sizes $strides attr-dict `:` type($source) `to` type($result)"

    @staticmethod
    def of(
        source: Value[MemRefType],
        offsets: Sequence[MixedIndex],
        sizes: Sequence[MixedIndex],
        strides: Sequence[MixedIndex],
        shape: ir.Shape | None = None,
    ) -> SubView:
        """A subview whose type is `subview_type`."""
        return SubView(
            source, offsets, sizes, strides, layouts.subview_type(source.type, offsets, sizes, strides, shape)
        )

    @property
    def whole(self) -> Value[MemRefType]:
        return self.source

    @property
    def part(self) -> Value[MemRefType]:
        return self.result

    def _inferred(self, shape: ir.Shape | None = None) -> MemRefType:
        return layouts.subview_type(self.source.type, self.offsets, self.sizes, self.strides, shape)

    def _find_dropped(self) -> tuple[int, ...] | None:
        """Of several sizes of 1, the strides say which remain."""
        if self.source.type.rank > self.result.type.rank:
            full = self._inferred()
            if dropped := find_dropped(full.shape, _dimensions(full), _dimensions(self.result.type)):
                return dropped
        return super()._find_dropped()

    def _verify_part(self, dropped: tuple[int, ...]) -> None:
        result = self.result.type
        verify_same_space(self, self.source.type, result)
        full, stated = layouts.strided_layout(self._inferred()), layouts.strided_layout(result)
        kept = tuple(stride for dim, stride in enumerate(full.strides) if dim not in dropped)
        if (kept, full.offset) != (stated.strides, stated.offset):
            raise self.error(f"gives {self._inferred(result.shape)}, whose layout is not that of {result}")


def _dimensions(type: MemRefType) -> list[tuple[int | None, int | None]]:
    return list(zip(type.shape, layouts.strided_layout(type).strides, strict=True))


class CollapseShape(Collapse, ViewLike, name="memref.collapse_shape"):
    source: Operand[MemRefType] = Operand(StridedMemRef)
    result: Result[MemRefType] = Result(StridedMemRef, hint="collapse_shape")

    def verify(self) -> None:
        super().verify()
        expected = layouts.collapsed_type(self.source.type, self.reassociation)
        if expected is None:
            raise self.error(f"cannot merge dimensions of {self.source.type} that are not contiguous")
        if expected is not self.result.type:
            raise self.error(f"gives {expected}, not {self.result.type}")


class ExpandShape(Expand, ViewLike, name="memref.expand_shape"):
    source: Operand[MemRefType] = Operand(StridedMemRef)
    result: Result[MemRefType] = Result(StridedMemRef, hint="expand_shape")

    def verify(self) -> None:
        super().verify()
        result, stated = self.result.type, static_part(self.output_shape)
        if not refines(stated, result.shape):
            raise self.error(f"has the output shape {spell_shape(stated)}, which does not give {result}")
        if (expected := layouts.expanded_type(self.source.type, self.reassociation, result.shape)) is not result:
            raise self.error(f"gives {expected}, not {result}")


class Reshape(RuntimeReshape, ViewLike, name="memref.reshape"):
    source = Operand(AnyMemRef)
    shape: Operand[MemRefType] = Operand(
        RankedMemRef.where("of rank 1", lambda type: type.rank == 1).of(IntegerOrIndex), effects=[Effect.READ]
    )
    result = Result(AnyMemRef, hint="reshape")

    def verify(self) -> None:
        super().verify()
        for type in (self.source.type, self.result.type):
            if isinstance(type, MemRefType) and not layouts.has_identity_layout(type):
                raise self.error(f"needs the default layout, unlike that of {type}")


class _BareMap(kinds.Attr[ir.AffineMap]):
    """`(i, j) -> (j, i)`, with no `affine_map` around it."""

    def print(self, attribute: ir.AffineMap, spell: ir.Spell) -> str:
        return str(attribute).removeprefix("affine_map<").removesuffix(">")


class Transpose(ViewLike, name="memref.transpose", traits=[Pure]):
    """A view whose dimensions are those of `source` in the order of the results of `permutation`."""

    source = Operand(StridedMemRef)
    permutation = Property(_BareMap("an affine map", ir.AffineMap, rule="affine_map"))
    result = Result(StridedMemRef, hint="transpose")
    format = "$source $permutation attr-dict `:` type($source) `to` type($result)"

    @property
    def order(self) -> tuple[int, ...]:
        """The dimensions of `source`, in the result's order."""
        return tuple(dim for dim in self.permutation.positions if dim is not None)

    def verify(self) -> None:
        source, result = self.source.type, self.result.type
        if not self.permutation.is_permutation or self.permutation.num_dims != source.rank:
            raise self.error(f"needs a permutation of the dimensions of {source}, not {self.permutation}")
        if (expected := layouts.transposed_type(source, self.order)) is not result.replace(layout=result.strided):
            raise self.error(f"gives {expected}, not {result}")

    def size_of_result(self, result: ir.Value, dim: int) -> ir.LinearForm:
        return ir.LinearForm.size(self.source, self.order[dim])


class View(DynamicallySized, ViewLike, name="memref.view", traits=[Pure]):
    """The bytes of `source` from `byte_shift` on, as dense rows of any element type."""

    source = Operand(DenseRow.of(exactly(ir.I8)))
    byte_shift = Operand(Index)
    sizes = Operands(Index)
    result = Result(DenseMemRef, hint="view")
    sizes_field = "sizes"
    format = "$source `[` $byte_shift `]` `` `[` $sizes `]` attr-dict `:` type($source) `to` type($result)"

    def verify(self) -> None:
        verify_same_space(self, self.source.type, self.result.type)
        super().verify()

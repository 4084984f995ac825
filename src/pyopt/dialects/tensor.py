"""The `tensor` dialect: making, slicing and reshaping immutable arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from pyopt import ir
from pyopt.dialects.common.reshapes import Collapse, Expand, Reassociation, RuntimeReshape, collapsed_shape
from pyopt.dialects.common.shaped import (
    DimLike,
    DynamicallySized,
    KeepsShape,
    refines,
    shapes_may_match,
    spell_shape,
    verify_alike,
    verify_indices,
    verify_same_element,
    with_dimensions,
)
from pyopt.dialects.common.slices import Slice
from pyopt.ir import (
    Body,
    Flag,
    MixedIndex,
    MixedIndices,
    Op,
    Operand,
    Operands,
    Property,
    Result,
    TensorType,
    Value,
    kinds,
    static_part,
)
from pyopt.ir.constraints import AnyFloat, AnyInteger, AnyTensor, Index, IntegerOrIndex, RankedTensor
from pyopt.ir.diagnostics import counted
from pyopt.ir.traits import Loop, MayFault, NoEffects, Pure, RecursiveEffects, ReturnLike, Terminator, has_parent

__all__ = [
    "Bitcast",
    "Cast",
    "CollapseShape",
    "Concat",
    "Dim",
    "Empty",
    "ExpandShape",
    "Extract",
    "ExtractSlice",
    "FromElements",
    "Gather",
    "Generate",
    "Insert",
    "InsertSlice",
    "Pad",
    "ParallelInsertSlice",
    "Rank",
    "Reshape",
    "Scatter",
    "Slice",
    "SliceInsertion",
    "Splat",
    "Yield",
    "can_cast",
    "collapsed_type",
    "padded_type",
]  # fmt: skip


def can_cast(source: ir.Type, result: ir.Type) -> bool:
    """Whether `tensor.cast` may turn one type into the other."""
    if not (isinstance(source, ir.TENSOR_TYPES) and isinstance(result, ir.TENSOR_TYPES)):
        return False
    return source.element is result.element and shapes_may_match(source, result)


def collapsed_type(source: TensorType, reassociation: Reassociation) -> TensorType:
    return TensorType(collapsed_shape(source.shape, reassociation), source.element)


def padded_type(source: TensorType, low: Sequence[MixedIndex], high: Sequence[MixedIndex]) -> TensorType:
    return TensorType(_padded_shape(source, low, high), source.element)


def _padded_shape(source: TensorType, low: Sequence[MixedIndex], high: Sequence[MixedIndex]) -> ir.Shape:
    return tuple(map(ir.static_sum, zip(static_part(low), source.shape, static_part(high), strict=True)))


class Empty(DynamicallySized, name="tensor.empty", traits=[Pure]):
    """A tensor that has a shape, but no defined contents."""

    dynamic_sizes = Operands(Index)
    result = Result(RankedTensor)
    format = "`(` $dynamic_sizes `)` attr-dict `:` type($result)"

    @staticmethod
    def of(sizes: Sequence[MixedIndex], element: ir.Type) -> Empty:
        return Empty([size for size in sizes if isinstance(size, Value)], TensorType(static_part(sizes), element))


class Splat(DynamicallySized, name="tensor.splat", traits=[Pure]):
    input = Operand(like=lambda op: op.result.type.element)
    dynamic_sizes = Operands(Index)
    result = Result(RankedTensor, hint="splat")
    format = "$input (`[` $dynamic_sizes^ `]`)? attr-dict `:` type($result)"


class FromElements(Op, name="tensor.from_elements", traits=[Pure]):
    """A tensor of the given scalars, in row-major order."""

    elements = Operands(like=lambda op: op.result.type.element)
    result = Result(RankedTensor.where("with a static shape", lambda type: not type.dynamic_dims), hint="from_elements")
    format = "$elements attr-dict `:` type($result)"

    def verify(self) -> None:
        if len(self.elements) != (type := self.result.type).size:
            raise self.error(f"has {counted(len(self.elements), 'element')}, but {type} holds {type.size}")


class Yield(
    Op, name="tensor.yield", traits=[Pure, ReturnLike, Terminator, has_parent("tensor.generate", "tensor.pad")]
):
    value = Operand()
    format = "$value attr-dict `:` type($value)"


def _verify_element_body(op: Generate | Pad) -> None:
    block, type = op.body.entry, op.result.type
    if [argument.type for argument in block.arguments] != [ir.INDEX] * type.rank:
        taken = ", ".join(str(argument.type) for argument in block.arguments)
        raise op.error(f"needs a body that takes {counted(type.rank, 'index argument')} for {type}, not ({taken})")
    assert isinstance(block.last, Yield)
    if block.last.value.type is not type.element:
        raise op.error(f"must yield an element of {type}, not {block.last.value.type}")


class Generate(DynamicallySized, name="tensor.generate", traits=[Loop, RecursiveEffects]):
    """A tensor in which each element is what `body` yields for its indices."""

    dynamic_extents = Operands(Index)
    result = Result(RankedTensor, hint="generated")
    body = Body("tensor.yield")
    sizes_field = "dynamic_extents"
    format = "$dynamic_extents $body attr-dict `:` type($result)"

    def verify_regions(self) -> None:
        _verify_element_body(self)


class Pad(Op, name="tensor.pad", traits=[Loop, RecursiveEffects]):
    """`source` within a border, whose elements `body` yields. With `nofold`, even no padding gives a new tensor."""

    source = Operand(RankedTensor)
    low = MixedIndices("static_low")
    high = MixedIndices("static_high")
    result = Result(RankedTensor, hint="padded")
    body = Body("tensor.yield")
    nofold = Flag()
    format = (
        "$source (`nofold` $nofold^)? `low` `` $low `high` `` $high $body attr-dict "
        "`:` type($source) `to` type($result)"
    )

    def verify(self) -> None:
        source, result = self.source.type, self.result.type
        if not len(self.low) == len(self.high) == source.rank:
            have = f"{len(self.low)} and {len(self.high)}"
            raise self.error(f"needs {counted(source.rank, 'low and high amount')} for {source}, but has {have}")
        if not refines(result.shape, shape := _padded_shape(source, self.low, self.high)):
            raise self.error(f"pads {source} to the shape {spell_shape(shape)}, which is not that of {result}")
        verify_same_element(self, source, result)

    def verify_regions(self) -> None:
        _verify_element_body(self)

    def size_of_result(self, result: ir.Value, dim: int) -> ir.LinearForm:
        return ir.LinearForm.size(self.source, dim) + ir.LinearForm.of(self.low[dim]) + ir.LinearForm.of(self.high[dim])


class Concat(Op, name="tensor.concat", traits=[Pure]):
    """The inputs, one after another along `dim`."""

    dim = Property(kinds.Integer())
    inputs = Operands(RankedTensor)
    result = Result(RankedTensor, hint="concat")
    format = "`dim` `(` $dim `)` $inputs attr-dict `:` functional-type(operands, results)"

    def verify(self) -> None:
        result, inputs = self.result.type, [value.type for value in self.inputs]
        if not inputs:
            raise self.error("needs at least one input")
        for type in inputs:
            verify_same_element(self, type, result)
            if type.rank != result.rank:
                raise self.error(f"needs {type} and {result} to have the same rank")
        if not 0 <= self.dim < result.rank:
            raise self.error(f"joins along dimension {self.dim}, which {result} does not have")
        for dim, stated in enumerate(result.shape):
            sizes = [type.shape[dim] for type in inputs]
            implied = [ir.static_sum(sizes)] if dim == self.dim else sizes
            if len({stated, *implied} - {None}) > 1:
                raise self.error(
                    f"cannot give {result} from inputs of sizes {spell_shape(tuple(sizes))} in dimension {dim}"
                )

    def size_of_result(self, result: ir.Value, dim: int) -> ir.LinearForm:
        sizes = [ir.LinearForm.size(each, dim) for each in self.inputs]
        return sum(sizes, ir.LinearForm()) if dim == self.dim else sizes[0]


class Dim(DimLike, name="tensor.dim"):
    source = Operand(with_dimensions(AnyTensor))


class Rank(Op, name="tensor.rank", traits=[Pure]):
    tensor = Operand(AnyTensor)
    result = Result(ir.INDEX, hint="rank")
    format = "$tensor attr-dict `:` type($tensor)"


class Extract(Op, name="tensor.extract", traits=[NoEffects]):
    tensor = Operand(RankedTensor)
    indices = Operands(Index)
    result = Result(like=lambda op: op.tensor.type.element, hint="extracted")
    format = "$tensor `[` $indices `]` attr-dict `:` type($tensor)"

    def verify(self) -> None:
        verify_indices(self, self.indices, self.tensor.type)


class Insert(ir.DestinationStyle, name="tensor.insert", traits=[NoEffects]):
    """`dest` with the element at `indices` replaced by `scalar`."""

    scalar = Operand(like=lambda op: op.dest.type.element)
    dest = Operand(RankedTensor)
    indices = Operands(Index)
    result: Result[TensorType] = Result(like="dest", hint="inserted")
    format = "$scalar `into` $dest `[` $indices `]` attr-dict `:` type($dest)"
    destination_field = "dest"

    def verify(self) -> None:
        verify_indices(self, self.indices, self.dest.type)


class ExtractSlice(Slice, name="tensor.extract_slice", traits=[Pure]):
    source: Operand[TensorType] = Operand(RankedTensor)
    result = Result(RankedTensor, hint="extracted_slice")
    format = "$source `` $offsets $sizes $strides attr-dict `:` type($source) `to` type($result)"

    @staticmethod
    def of(
        source: Value[Any],
        offsets: Sequence[MixedIndex],
        sizes: Sequence[MixedIndex],
        strides: Sequence[MixedIndex],
    ) -> ExtractSlice:
        """A slice that keeps every dimension."""
        return ExtractSlice(source, offsets, sizes, strides, source.type.replace(shape=static_part(sizes)))

    @property
    def whole(self) -> Value[TensorType]:
        return self.source

    @property
    def part(self) -> Value[TensorType]:
        return self.result


class _SourceAndDest(Op):
    """As the last base class, puts these operands before those of `Slice`."""

    source: Operand[ir.ContainerType] = Operand()
    dest = Operand(RankedTensor)


class SliceInsertion(Slice, _SourceAndDest):
    """Puts `source` in the place of a slice of `dest`."""

    source: Operand[TensorType] = Operand(RankedTensor)
    format = "$source `into` $dest `` $offsets $sizes $strides attr-dict `:` type($source) `into` type($dest)"

    @property
    def whole(self) -> Value[TensorType]:
        return self.dest

    @property
    def part(self) -> Value[TensorType]:
        return self.source


class InsertSlice(SliceInsertion, ir.DestinationStyle, name="tensor.insert_slice", traits=[NoEffects]):
    result: Result[TensorType] = Result(like="dest", hint="inserted_slice")
    destination_field = "dest"


class ParallelInsertSlice(
    SliceInsertion, name="tensor.parallel_insert_slice", traits=[has_parent("scf.forall.in_parallel")]
):
    """One iteration's part of a result of `scf.forall`. Its effects are left unknown, or it would seem dead."""


class Cast(KeepsShape, name="tensor.cast", traits=[Pure]):
    """The same tensor, with more or less of its shape known."""

    source = Operand(AnyTensor)
    result = Result(AnyTensor, hint="cast")
    format = "$source attr-dict `:` type($source) `to` type($result)"

    def verify(self) -> None:
        verify_alike(self, self.source.type, self.result.type)


class Bitcast(KeepsShape, name="tensor.bitcast", traits=[Pure]):
    """The same bits, read as another element type of equal width."""

    source = Operand(AnyTensor.of(AnyInteger | AnyFloat))
    result = Result(source.constraint)
    format = "$source attr-dict `:` type($source) `to` type($result)"

    def verify(self) -> None:
        source, result = self.source.type, self.result.type
        widths = {
            type.width for type in (source.element, result.element) if isinstance(type, ir.IntegerType | ir.FloatType)
        }
        if len(widths) != 1 or not shapes_may_match(source, result):
            raise self.error(f"must keep the shape and the element width, so it cannot turn {source} into {result}")


class CollapseShape(Collapse, name="tensor.collapse_shape"):
    source: Operand[TensorType] = Operand(RankedTensor)
    result: Result[TensorType] = Result(RankedTensor, hint="collapsed")

    @staticmethod
    def of(source: Value[Any], reassociation: Reassociation) -> CollapseShape:
        return CollapseShape(source, reassociation, collapsed_type(source.type, reassociation))


class ExpandShape(Expand, name="tensor.expand_shape"):
    source: Operand[TensorType] = Operand(RankedTensor)
    result: Result[TensorType] = Result(RankedTensor, hint="expanded")

    @staticmethod
    def of(source: Value[Any], reassociation: Reassociation, output_shape: Sequence[MixedIndex]) -> ExpandShape:
        return ExpandShape(
            source, reassociation, output_shape, TensorType(static_part(output_shape), source.type.element)
        )


class Reshape(RuntimeReshape, name="tensor.reshape", traits=[MayFault, Pure]):
    source = Operand(AnyTensor)
    shape: Operand[TensorType] = Operand(
        RankedTensor.where("of rank 1", lambda type: type.rank == 1).of(IntegerOrIndex)
    )
    result = Result(AnyTensor, hint="reshape")

    def verify(self) -> None:
        super().verify()
        source, result = self.source.type, self.result.type
        if len({type.size for type in (source, result) if isinstance(type, TensorType)} - {None}) > 1:
            raise self.error(f"needs {source} and {result} to have the same number of elements")


class Indexed(Op, traits=[NoEffects]):
    """Addresses slices of `whole`: the last dimension of `indices` holds their coordinates along `dims`.

    `slices` has the other dimensions of `indices`, and then those of `whole`, where `dims` have size 1 or are left out.
    """

    indices: Operand[TensorType]
    dims: Property[tuple[int, ...]]
    whole_and_slices: ClassVar[tuple[str, str]]

    @property
    def slice_dims(self) -> list[int]:
        """The dimensions of the whole that the slices have."""
        whole, slices = (getattr(self, field).type.rank for field in self.whole_and_slices)
        keeps_all = slices == self.indices.type.rank - 1 + whole
        return [dim for dim in range(whole) if keeps_all or dim not in self.dims]

    def verify(self) -> None:
        whole, slices = (getattr(self, field).type for field in self.whole_and_slices)
        dims, indices = list(self.dims), self.indices.type
        if not dims or dims != sorted(set(dims)) or not 0 <= dims[0] <= dims[-1] < whole.rank:
            raise self.error(f"needs some dimensions of {whole} in increasing order, not {dims}")
        if indices.shape[-1:] != (len(dims),):
            raise self.error(f"needs {counted(len(dims), 'coordinate')} in the last dimension of {indices}")
        shape = (*indices.shape[:-1], *(1 if dim in dims else whole.shape[dim] for dim in self.slice_dims))
        if slices.shape != shape:
            raise self.error(f"addresses slices of the shape {spell_shape(shape)}, which is not that of {slices}")
        verify_same_element(self, whole, slices)


class Gather(Indexed, name="tensor.gather"):
    source = Operand(RankedTensor)
    indices = Operand(RankedTensor.of(IntegerOrIndex))
    dims = Property(kinds.IntegerArray(), key="gather_dims")
    unique = Flag()
    result = Result(RankedTensor, hint="gather")
    whole_and_slices = "source", "result"
    format = """$source `[` $indices `]` `gather_dims` `(` $dims `)` (`unique` $unique^)? attr-dict
        `:` functional-type(operands, results)"""

    def size_of_result(self, result: ir.Value, dim: int) -> ir.LinearForm:
        if dim < (batch := self.indices.type.rank - 1):
            return ir.LinearForm.size(self.indices, dim)
        own = self.slice_dims[dim - batch]
        return ir.LinearForm(1) if own in self.dims else ir.LinearForm.size(self.source, own)


class Scatter(Indexed, ir.DestinationStyle, name="tensor.scatter"):
    """`dest` with slices replaced. No two may have the same coordinates."""

    source = Operand(RankedTensor)
    dest = Operand(RankedTensor)
    indices = Operand(RankedTensor.of(IntegerOrIndex))
    dims = Property(kinds.IntegerArray(), key="scatter_dims")
    unique = Flag()
    result: Result[TensorType] = Result(like="dest", hint="scatter")
    destination_field = "dest"
    whole_and_slices = "dest", "source"
    format = """$source `into` $dest `[` $indices `]` `scatter_dims` `(` $dims `)` (`unique` $unique^)? attr-dict
        `:` functional-type(operands, results)"""

    def verify(self) -> None:
        super().verify()
        if not self.unique:
            raise self.error("needs the attribute 'unique'")

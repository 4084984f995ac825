"""Taking vectors apart and putting them together."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from pyopt import ir
from pyopt.dialects.vector.attributes import NonzeroRankVector, shape_of, vector_or_scalar, verify_same_element
from pyopt.ir import MixedIndices, Op, Operand, Operands, Property, Result, Results, kinds
from pyopt.ir.constraints import AnyVector, Index
from pyopt.ir.diagnostics import counted
from pyopt.ir.traits import Pure

POISON_INDEX = -1
"""As a position or in a shuffle's mask, it gives poison."""

_INTEGERS = kinds.ArrayOf(kinds.Integer())


class Step(Op, name="vector.step", traits=[Pure]):
    """`[0, 1, 2, ...]`."""

    result = Result(AnyVector.where("of rank 1", lambda type: type.rank == 1).of(Index))
    format = "attr-dict `:` type($result)"


class FromElements(Op, name="vector.from_elements", traits=[Pure]):
    """A vector from its elements, in row-major order."""

    elements = Operands(like=lambda op: op.dest.type.element)
    dest = Result(AnyVector)
    format = "$elements attr-dict `:` type($dest)"

    def verify(self) -> None:
        if len(self.elements) != self.dest.type.size:
            raise self.error(
                f"has {counted(len(self.elements), 'element')}, but needs one for each of {self.dest.type}"
            )


class ToElements(Op, name="vector.to_elements", traits=[Pure]):
    source = Operand(AnyVector)
    elements = Results(like=lambda op: [op.source.type.element] * op.source.type.size)
    format = "$source attr-dict `:` type($source)"


class Extract(Op, name="vector.extract", traits=[Pure]):
    """The element or subvector at `position`, which indexes the leading dimensions.

    An element may be asked for as a vector of that one element.
    """

    source = Operand(AnyVector)
    position = MixedIndices("static_position")
    result = Result()
    format = "$source `` $position attr-dict `:` type($result) `from` type($source)"

    def __init__(
        self,
        source: ir.Value[Any],
        position: Sequence[ir.MixedIndex],
        result: ir.Type | None = None,
        **common: Any,
    ) -> None:
        super().__init__(source, position, result or _part_type(source.type, len(position)), **common)

    def verify(self) -> None:
        source = self.source.type
        _verify_position(self, self.position, source)
        part = _part_type(source, len(self.position))
        single = (source.element, ir.VectorType((1,), source.element))
        if self.result.type not in (single if part in single else [part]):
            raise self.error(f"takes {part} out of {source}, not {self.result.type}")


class Insert(Op, name="vector.insert", traits=[Pure]):
    """`dest` with the element or subvector at `position` replaced."""

    value_to_store = Operand()
    dest = Operand(AnyVector)
    position = MixedIndices("static_position")
    result = Result(AnyVector, like="dest")
    format = "$value_to_store `,` $dest $position attr-dict `:` type($value_to_store) `into` type($dest)"

    def verify(self) -> None:
        dest = self.dest.type
        _verify_position(self, self.position, dest)
        if self.value_to_store.type is not (part := _part_type(dest, len(self.position))):
            raise self.error(f"replaces {part} within {dest}, so it cannot store {self.value_to_store.type}")


def _part_type(whole: ir.VectorType, depth: int) -> ir.Type:
    return vector_or_scalar(whole.shape[depth:], whole.element)


def _verify_position(op: Op, position: Sequence[ir.MixedIndex], whole: ir.VectorType) -> None:
    if len(position) > whole.rank:
        raise op.error(f"has a position of length {len(position)}, but {whole} has rank {whole.rank}")
    for dim, (index, size) in enumerate(zip(position, whole.static_shape, strict=False)):
        if isinstance(index, int) and not POISON_INDEX <= index < size:
            raise op.error(f"has the index {index}, which is outside dimension {dim} of {whole}")


def _slice_type(op: ExtractStridedSlice) -> ir.Type:
    source = op.source.type
    if not len(op.offsets) == len(op.sizes) == len(op.strides) <= source.rank:
        counts = f"{len(op.offsets)}, {len(op.sizes)} and {len(op.strides)}"
        raise op.error(f"needs equally many offsets, sizes and strides, at most {source.rank}, but has {counts}")
    _verify_slice(op, op.offsets, op.sizes, op.strides, source)
    return source.replace(shape=op.sizes + source.shape[len(op.sizes) :])


class ExtractStridedSlice(Op, name="vector.extract_strided_slice", traits=[Pure]):
    """A box out of the leading dimensions. Every stride is 1."""

    source = Operand(NonzeroRankVector)
    offsets = Property(_INTEGERS)
    sizes = Property(_INTEGERS)
    strides = Property(_INTEGERS)
    result = Result(AnyVector, like=_slice_type)
    format = "$source attr-dict `:` type($source) `to` type($result)"


class InsertStridedSlice(Op, name="vector.insert_strided_slice", traits=[Pure]):
    """`dest` with a box in its trailing dimensions replaced. Every stride is 1."""

    value_to_store = Operand(NonzeroRankVector)
    dest = Operand(NonzeroRankVector)
    offsets = Property(_INTEGERS)
    strides = Property(_INTEGERS)
    result = Result(AnyVector, like="dest")
    format = "$value_to_store `,` $dest attr-dict `:` type($value_to_store) `into` type($dest)"

    def verify(self) -> None:
        part, dest = self.value_to_store.type, self.dest.type
        verify_same_element(self, part, dest)
        if part.rank > dest.rank:
            raise self.error(f"cannot put {part} into {dest}, which has a lower rank")
        if (len(self.offsets), len(self.strides)) != (dest.rank, part.rank):
            wanted = f"{counted(dest.rank, 'offset')} and {counted(part.rank, 'stride')}"
            raise self.error(f"needs {wanted}, but has {len(self.offsets)} and {len(self.strides)}")
        _verify_slice(self, self.offsets, (1,) * (dest.rank - part.rank) + part.static_shape, self.strides, dest)


def _verify_slice(
    op: Op, offsets: Iterable[int], sizes: Iterable[int], strides: Sequence[int], whole: ir.VectorType
) -> None:
    if any(stride != 1 for stride in strides):
        raise op.error(f"needs every stride to be 1, unlike {list(strides)}")
    for dim, (offset, size, limit) in enumerate(zip(offsets, sizes, whole.static_shape, strict=False)):
        if not 0 <= offset < offset + size <= limit:
            raise op.error(f"has a slice of size {size} at {offset}, which does not fit dimension {dim} of {whole}")


def _shuffled_type(op: Shuffle) -> ir.Type:
    if not op.mask:
        raise op.error("needs at least one index in its mask")
    return op.v1.type.replace(shape=(len(op.mask), *op.v1.type.shape[1:]))


class Shuffle(Op, name="vector.shuffle", traits=[Pure]):
    """The rows that `mask` picks from those of `v1` followed by those of `v2`. A 0-d vector is one row."""

    v1 = Operand(AnyVector)
    v2 = Operand(AnyVector)
    mask = Property(kinds.IntegerArray())
    vector = Result(AnyVector, like=_shuffled_type)
    format = "$v1 `,` $v2 $mask attr-dict `:` type($v1) `,` type($v2)"

    def verify(self) -> None:
        first, second = self.v1.type, self.v2.type
        verify_same_element(self, first, second)
        if first.rank != second.rank or first.shape[1:] != second.shape[1:]:
            raise self.error(f"needs {first} and {second} to differ at most in their leading size")
        rows = sum((shape_of(type) or (1,))[0] for type in (first, second))
        for index in self.mask:
            if not POISON_INDEX <= index < rows:
                raise self.error(f"picks row {index}, but its operands have {counted(rows, 'row')}")


def _with_last(type: ir.VectorType, size: int) -> ir.VectorType:
    return ir.VectorType((*type.shape[:-1], size), type.element)


class Interleave(Op, name="vector.interleave", traits=[Pure]):
    """Alternates the lanes of each row: `[a0, b0, a1, b1, ...]`."""

    lhs = Operand(AnyVector)
    rhs = Operand(AnyVector, like="lhs")
    result = Result(AnyVector, like=lambda op: _with_last(op.lhs.type, 2 * (op.lhs.type.static_shape or (1,))[-1]))
    format = "$lhs `,` $rhs attr-dict `:` type($lhs) `->` type($result)"


class Deinterleave(Op, name="vector.deinterleave", traits=[Pure]):
    """The even and the odd lanes of each row."""

    source = Operand(NonzeroRankVector.where("with rows of even length", lambda type: type.static_shape[-1] % 2 == 0))
    even = Result(AnyVector, like=lambda op: _halved(op.source.type), hint="res1")
    odd = Result(AnyVector, like=lambda op: _halved(op.source.type), hint="res2")
    format = "$source attr-dict `:` type($source) `->` type($even)"


def _halved(type: ir.VectorType) -> ir.VectorType:
    return _with_last(type, max((type.static_shape or (1,))[-1] // 2, 1))

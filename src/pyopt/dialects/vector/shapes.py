"""The ops that give the elements of a vector another shape."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects.vector.attributes import row_bits, shape_of, verify_same_element
from pyopt.ir import Op, Operand, Property, Result, kinds
from pyopt.ir.constraints import AnyVector
from pyopt.ir.traits import Pure


class Broadcast(Op, name="vector.broadcast", traits=[Pure]):
    """Repeats a scalar or vector along new leading dimensions, and along its own of size 1."""

    source = Operand()
    vector = Result(AnyVector)
    format = "$source attr-dict `:` type($source) `to` type($vector)"

    def verify(self) -> None:
        source, result = self.source.type, self.vector.type
        verify_same_element(self, source, result)
        sizes = shape_of(source)
        if len(sizes) > result.rank:
            raise self.error(f"cannot turn {source} into {result}, which has a lower rank")
        for size, stretched in zip(reversed(sizes), reversed(result.shape), strict=False):
            if size not in (1, stretched):
                raise self.error(f"cannot stretch the size {size} of {source} to the size {stretched} of {result}")


class _Cast(Op, traits=[Pure]):
    source = Operand(AnyVector)
    result = Result(AnyVector)
    format = "$source attr-dict `:` type($source) `to` type($result)"


class ShapeCast(_Cast, name="vector.shape_cast"):
    """The same elements in the same row-major order."""

    def verify(self) -> None:
        source, result = self.source.type, self.result.type
        verify_same_element(self, source, result)
        if source.size != result.size:
            raise self.error(f"cannot turn the {source.size} elements of {source} into the {result.size} of {result}")


class Bitcast(_Cast, name="vector.bitcast"):
    """The bits of each innermost row, read as elements of another type."""

    def verify(self) -> None:
        source, result = self.source.type, self.result.type
        if source.rank != result.rank or source.shape[:-1] != result.shape[:-1]:
            raise self.error(f"may change only the innermost size, so it cannot turn {source} into {result}")
        before, after = row_bits(source), row_bits(result)
        if before != after:
            raise self.error(f"must keep the bits of a row, but {source} has {before} and {result} has {after}")


def _transposed_type(op: Transpose) -> ir.Type:
    source = op.vector.type
    if sorted(op.permutation) != list(range(source.rank)):
        raise op.error(f"needs a permutation of the dimensions of {source}, not {list(op.permutation)}")
    return source.replace(shape=tuple(source.shape[dim] for dim in op.permutation))


class Transpose(Op, name="vector.transpose", traits=[Pure]):
    """Dimension `i` of the result is dimension `permutation[i]` of `vector`."""

    vector = Operand(AnyVector)
    permutation = Property(kinds.IntegerArray())
    result = Result(AnyVector, like=_transposed_type)
    format = "$vector `,` $permutation attr-dict `:` type($vector) `to` type($result)"

"""What the ops that address a strided box within a tensor or memref have in common."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt import ir
from pyopt.dialects.common.shaped import spell_shape, verify_same_element
from pyopt.ir import MixedIndices, Op, Operand, static_part
from pyopt.ir.diagnostics import counted


def find_dropped(sizes: ir.Shape, full: Sequence[object], reduced: Sequence[object]) -> tuple[int, ...] | None:
    """The earliest dimensions of size 1 whose removal from `full` leaves `reduced`, or None if there are none such."""
    pending, dropped = list(reduced), []
    for dim in reversed(range(len(sizes))):
        if pending and pending[-1] == full[dim]:
            pending.pop()
        elif sizes[dim] == 1:
            dropped.append(dim)
        else:
            return None
    return None if pending else tuple(reversed(dropped))


class StridedBox(Op):
    """An op with lists of offsets, sizes and strides."""

    source: Operand[ir.ContainerType] = Operand()
    offsets = MixedIndices("static_offsets")
    sizes = MixedIndices("static_sizes")
    strides = MixedIndices("static_strides")

    def _verify_lists(self, offset_count: int, type: ir.ShapedType) -> None:
        lists = (
            ("offset", self.offsets, offset_count),
            ("size", self.sizes, type.rank),
            ("stride", self.strides, type.rank),
        )
        for noun, indices, needed in lists:
            if len(indices) != needed:
                raise self.error(f"needs {counted(needed, noun)} for {type}, but has {len(indices)}")
            for index in indices:
                if noun != "stride" and isinstance(index, int) and index < 0:
                    raise self.error(f"cannot have the negative {noun} {index}")


class Slice(StridedBox):
    """Addresses the elements `offsets + i * strides` of `whole`, for each `i` below `sizes`.

    `part` holds just those elements. Its type may leave out dimensions whose size is written as 1.
    """

    @property
    def whole(self) -> ir.Value[ir.ShapedType]:
        raise NotImplementedError

    @property
    def part(self) -> ir.Value[ir.ShapedType]:
        raise NotImplementedError

    @property
    def dropped_dims(self) -> tuple[int, ...]:
        """The dimensions of `whole` that `part` leaves out."""
        dropped = self._find_dropped()
        if dropped is None:
            raise self.error(
                f"has the sizes {spell_shape(static_part(self.sizes))}, which do not give {self.part.type}, "
                "even if sizes of 1 are left out"
            )
        return dropped

    @property
    def kept_dims(self) -> tuple[int, ...]:
        """The dimensions of `whole` that `part` has."""
        dropped = self.dropped_dims
        return tuple(dim for dim in range(self.whole.type.rank) if dim not in dropped)

    def size_of_result(self, result: ir.Value, dim: int) -> ir.LinearForm | None:
        if result is self.part:
            return ir.LinearForm.of(self.sizes[self.kept_dims[dim]])
        return super().size_of_result(result, dim)

    def _find_dropped(self) -> tuple[int, ...] | None:
        sizes = static_part(self.sizes)
        return find_dropped(sizes, sizes, self.part.type.shape)

    def verify(self) -> None:
        whole = self.whole.type
        self._verify_lists(whole.rank, whole)
        verify_same_element(self, whole, self.part.type)
        self._verify_part(self.dropped_dims)
        for dim, (limit, offset, size, stride) in enumerate(
            zip(whole.shape, self.offsets, self.sizes, self.strides, strict=True)
        ):
            if limit is None or not isinstance(offset, int):
                continue
            last = offset + (size - 1) * stride if isinstance(size, int) and isinstance(stride, int) else offset
            if max(offset, last) >= limit:
                raise self.error(f"reaches index {max(offset, last)} in dimension {dim}, which is outside {whole}")

    def _verify_part(self, dropped: tuple[int, ...]) -> None:
        """Check what there is to the type of `part` beyond its shape and element."""

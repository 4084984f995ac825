"""The offset, sizes and strides of a memref, as ints where its type gives them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pyopt import ir
from pyopt.dialects import memref
from pyopt.ir import MemRefType, MixedIndex, Value
from pyopt.rewrite.emit.arithmetic import all_of, as_value, compare, emit, insert, maximum, minimum, product, select


class Layout(NamedTuple):
    """Where the elements of a memref lie in its buffer."""

    offset: MixedIndex
    sizes: Sequence[MixedIndex]
    strides: Sequence[MixedIndex]

    @staticmethod
    def of(view: Value) -> Layout:
        assert isinstance(view.type, MemRefType)
        layout = memref.strided_layout(view.type)
        known = [layout.offset, *view.type.shape, *layout.strides]
        asked = insert(memref.ExtractStridedMetadata(view)).results[1:] if None in known else ()
        offset, *rest = [asked[at] if number is None else number for at, number in enumerate(known)]
        return Layout(offset, rest[: view.type.rank], rest[view.type.rank :])

    def knowing(self, view: Value) -> Layout:
        """This layout of a view, with an int for each number that the view's type fixes."""
        assert isinstance(view.type, MemRefType)
        stated = memref.strided_layout(view.type)
        (offset,) = _known([stated.offset], [self.offset])
        return Layout(offset, _known(view.type.shape, self.sizes), _known(stated.strides, self.strides))

    def span(self) -> tuple[MixedIndex, MixedIndex]:
        """Computes the lowest position of an element, and one past the highest."""
        reaches = [(size - 1) * stride for size, stride in zip(self.sizes, self.strides, strict=True)]
        below, above = (sum(extremum(reach, 0) for reach in reaches) for extremum in (minimum, maximum))
        return self.offset + below, self.offset + (above + 1)

    def is_one_to_one(self) -> Value:
        """Computes whether each stride is longer than the shorter strides reach together, so that no elements meet."""
        strides = [maximum(stride, -stride) for stride in self.strides]
        reaches = [(size - 1) * stride for size, stride in zip(self.sizes, strides, strict=True)]
        clear = []
        for dim, stride in enumerate(strides):
            reach = as_value(0)
            for other in range(len(strides)):
                if other != dim:
                    reach = select(compare("ule", strides[other], stride), reach + reaches[other], reach)
            clear.append(compare("eq", self.sizes[dim], 1) | compare("ugt", stride, reach))
        return compare("eq", product(self.sizes), 0) | all_of(clear)

    def view(self, buffer: Value) -> Value:
        """Reinterprets the allocation behind `buffer` with this layout."""
        assert isinstance(buffer.type, MemRefType)
        layout = ir.StridedLayout(ir.static_part(self.strides), *ir.static_part([self.offset]))
        type = buffer.type.replace(shape=ir.static_part(self.sizes), layout=layout)
        return emit(memref.ReinterpretCast(buffer, [self.offset], self.sizes, self.strides, type))


def _known(static: Sequence[int | None], computed: Sequence[MixedIndex]) -> list[MixedIndex]:
    return [index if number is None else number for number, index in zip(static, computed, strict=True)]

"""The offset, sizes and strides of a memref, as ints where its type gives them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from pyopt import ir
from pyopt.dialects import llvm, memref
from pyopt.ir import MemRefType, MixedIndex, Value
from pyopt.rewrite.emit.counting import maximum, minimum, subtract
from pyopt.rewrite.emit.emitter import Emitter


def element_bytes(type: ir.Type) -> int:
    """The distance between neighbouring elements in memory, where LLVM packs narrow lanes and pads odd widths."""
    element = ir.element_of(type)
    scalar = ir.element_of(element)
    if not isinstance(scalar, ir.IntegerType | ir.IndexType | ir.FloatType):
        return ir.byte_size(element) or 1
    bits = ir.IntegerType(scalar.width)
    if not isinstance(element, ir.VectorType):
        return llvm.size_of(bits) or 1
    *rows, lanes = element.static_shape or (1,)
    return math.prod(rows) * llvm.size_of(ir.VectorType((lanes,), bits))


class Layout(NamedTuple):
    """Where the elements of a memref lie in its buffer."""

    offset: MixedIndex
    sizes: Sequence[MixedIndex]
    strides: Sequence[MixedIndex]

    @staticmethod
    def of(emitter: Emitter, view: Value) -> Layout:
        assert isinstance(view.type, MemRefType)
        layout = memref.strided_layout(view.type)
        known = [layout.offset, *view.type.shape, *layout.strides]
        asked = emitter.insert(memref.ExtractStridedMetadata(view)).results[1:] if None in known else ()
        offset, *rest = [asked[at] if number is None else number for at, number in enumerate(known)]
        return Layout(offset, rest[: view.type.rank], rest[view.type.rank :])

    def span(self, emitter: Emitter) -> tuple[MixedIndex, MixedIndex]:
        """The lowest position, and one past the highest."""
        low, high = self.offset, emitter.add(self.offset, 1)
        for size, stride in zip(self.sizes, self.strides, strict=True):
            reach = emitter.multiply(subtract(emitter, size, 1), stride)
            low, high = emitter.add(low, minimum(emitter, reach, 0)), emitter.add(high, maximum(emitter, reach, 0))
        return low, high

    def view(self, emitter: Emitter, buffer: Value) -> Value:
        """The elements of the buffer under `buffer` that lie so."""
        assert isinstance(buffer.type, MemRefType)
        layout = ir.StridedLayout(ir.static_part(self.strides), *ir.static_part([self.offset]))
        type = buffer.type.replace(shape=ir.static_part(self.sizes), layout=layout)
        return emitter.emit(memref.ReinterpretCast(buffer, [self.offset], self.sizes, self.strides, type))

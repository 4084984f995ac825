"""The ops that move elements."""

from __future__ import annotations

import math
from typing import NamedTuple

from pyopt import ir
from pyopt.dialects.common.addressing import Addressing, check_slice_sizes
from pyopt.dialects.common.inference import Concatenation, Transposition, number_kind, reshaped
from pyopt.dialects.tosa.base import AXIS, RESIZE_MODE, Number, ShapeOperand, Shaping, Single, TosaOp, of_rank
from pyopt.ir import Operand, Operands, Property, Result, Shape, kinds
from pyopt.ir.traits import Reassociable

_BY_ROW = Addressing((2,), (1,), (0,), (0,), index_map=(1,), vector_dim=2)


class _Moving(TosaOp):
    input = Operand(Number)
    output = Result(Number)
    alike = "input output"


class Concat(Concatenation, TosaOp, name="tosa.concat"):
    inputs = Operands(Number)
    along = Property(AXIS, key="axis")
    output = Result(Number)


class Transpose(Transposition, _Moving, name="tosa.transpose"):
    permutation = Property(kinds.IntegerArray(ir.I32), key="perms")


class Reverse(_Moving, name="tosa.reverse"):
    axis = Property(AXIS)

    def infer(self, input: Shape) -> Shape:
        self.check_dims([self.axis], len(input))
        return input


class Pad(_Moving, Shaping, name="tosa.pad"):
    """`padding` has the low and the high amount of each dimension in turn."""

    padding = Operand(ShapeOperand)
    pad_const = Operand(Single)
    alike = "input pad_const output"

    def infer(self, input: Shape, *_: Shape) -> Shape:
        amounts = self.sizes(self.padding, 2 * len(input))
        self.require(min(amounts, default=0) >= 0, "cannot pad by a negative amount")
        return tuple(map(ir.static_sum, zip(amounts[::2], input, amounts[1::2], strict=True)))


class Reshape(_Moving, Shaping, name="tosa.reshape"):
    """One size may be -1, for whatever is left."""

    shape = Operand(ShapeOperand)

    def infer(self, input: Shape, _: Shape) -> Shape:
        sizes, count = self.sizes(self.shape), ir.static_product(input)
        self.require(sizes.count(-1) < 2 and min(sizes, default=0) >= -1, f"cannot have the shape {list(sizes)}")
        rest = None if count is None or 0 in sizes else count // abs(math.prod(sizes))
        return reshaped(self, input, tuple(rest if size < 0 else size for size in sizes))


class Slice(_Moving, Shaping, name="tosa.slice"):
    """A size of -1 reaches the end."""

    start = Operand(ShapeOperand)
    size = Operand(ShapeOperand)

    def infer(self, input: Shape, *_: Shape) -> Shape:
        starts, sizes = self.sizes(self.start, len(input)), self.sizes(self.size, len(input))
        self.require(min(starts, default=0) >= 0, "cannot start at a negative position")
        rest = tuple(ir.static_sum([extent, -start]) for extent, start in zip(input, starts, strict=True))
        shape = tuple(left if size == -1 else size for size, left in zip(sizes, rest, strict=True))
        check_slice_sizes(self, rest, shape)
        return shape


class Tile(_Moving, Shaping, name="tosa.tile"):
    multiples = Operand(ShapeOperand)

    def infer(self, input: Shape, _: Shape) -> Shape:
        multiples = self.sizes(self.multiples, len(input))
        self.require(min(multiples, default=1) > 0, "needs multiples that are positive")
        return tuple(map(ir.static_product, zip(input, multiples, strict=True)))


class Gather(TosaOp, name="tosa.gather"):
    """`output[n, w, c] = values[n, indices[n, w], c]`."""

    values = Operand(of_rank(3))
    indices = Operand(of_rank(2, "i"))
    output = Result(Number)
    alike, addressing = "values output", _BY_ROW

    def infer(self, values: Shape, indices: Shape) -> Shape:
        return _BY_ROW.gathered_shape(self, values, indices, (1, 1, values[2]))


class Scatter(TosaOp, name="tosa.scatter"):
    """`values`, with `[n, indices[n, w], c]` set to `input[n, w, c]`."""

    values = Operand(of_rank(3))
    indices = Operand(of_rank(2, "i"))
    input = Operand(of_rank(3))
    output = Result(Number)
    alike, addressing = "values input output", _BY_ROW

    def infer(self, values: Shape, indices: Shape, input: Shape) -> Shape:
        self.same_size("the channels", values[2], input[2])
        return _BY_ROW.scattered_shape(self, values, indices, input)


class Resampling(NamedTuple):
    """Along one dimension, output `i` lies at `(i * denominator + offset) / numerator` in the input."""

    numerator: int
    denominator: int
    offset: int
    border: int


class Resize(_Moving, Shaping, name="tosa.resize", traits=[Reassociable]):
    """Resamples the height and the width. Bilinear integers stay multiplied by both numerators."""

    input = Operand(of_rank(4))
    scale = Operand(ShapeOperand)
    offset = Operand(ShapeOperand)
    border = Operand(ShapeOperand)
    mode = Property(RESIZE_MODE)
    alike = ""

    @property
    def resamplings(self) -> list[Resampling]:
        scale = self.sizes(self.scale, 4)
        self.require(min(scale) > 0, "needs scales that are positive")
        return list(map(Resampling, scale[::2], scale[1::2], self.sizes(self.offset, 2), self.sizes(self.border, 2)))

    def infer(self, input: Shape, *_: Shape) -> Shape:
        if self.mode == "NEAREST_NEIGHBOR" or "f" in (number_kind(self.input.type), number_kind(self.output.type)):
            self.same_elements(self.input, self.output)
        pairs = zip(input[1:3], self.resamplings, strict=True)
        sizes = (
            size and ((size - 1) * each.numerator - each.offset + each.border) // each.denominator + 1
            for size, each in pairs
        )
        return input[0], *sizes, input[3]

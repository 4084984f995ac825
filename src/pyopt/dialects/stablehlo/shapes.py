"""The ops that make tensors, and that move elements to places which the data does not decide.

A `dynamic_` op takes as a tensor of integers what its static twin has as a property.
"""

from __future__ import annotations

from typing import Any

from pyopt import ir
from pyopt.dialects.common.inference import (
    ELEMENTS,
    Concatenation,
    Dims,
    Inferred,
    Literal,
    ScalarTensor,
    Tensor,
    Transposition,
    number_kind,
    reshaped,
    width_of,
)
from pyopt.dialects.common.shaped import spell_shape
from pyopt.dialects.common.windows import dilated
from pyopt.dialects.stablehlo.attributes import DIMS, INTEGER
from pyopt.dialects.stablehlo.syntax import FUNCTIONAL, OperandsAndComma, Types
from pyopt.ir import Operand, Operands, OptionalProperty, Property, Result, Shape
from pyopt.ir.constraints import AnyInteger, Index, RankedTensor
from pyopt.syntax import Directive, Draft, Printer

Sizes = RankedTensor.of(AnyInteger | Index).where(
    "of rank 1 and static size", lambda type: type.rank == 1 and not type.dynamic_dims
)
_StaticTensor = Tensor.where("with a static shape", lambda type: not type.dynamic_dims)


def unknown(sizes: Shape) -> Shape:
    """The shape that a tensor of `Sizes` stands for."""
    return (None,) * (sizes[0] or 0)


class Constant(Literal, name="stablehlo.constant"):
    value = Property(ELEMENTS)
    result = Result(Tensor, like=lambda op: op.value.type)
    format = "attr-dict $value"

    def result_names(self) -> dict[int, str]:
        return {0: "c" if isinstance(self.result.type.element, ir.IntegerType) else "cst"}


class Iota(Inferred, name="stablehlo.iota"):
    """Each element is its own position in one dimension."""

    dimension = Property(INTEGER, key="iota_dimension")
    result = Result(_StaticTensor)
    format = "`dim` `=` $dimension attr-dict `:` type($result)"

    def infer(self) -> Shape:
        self.check_dims([self.dimension], self.result.type.rank)
        return self.result.type.shape


class DynamicIota(Inferred, name="stablehlo.dynamic_iota"):
    output_shape = Operand(Sizes)
    dimension = Property(INTEGER, key="iota_dimension")
    result = Result(Tensor)
    alike = ""
    format = f"$output_shape `,` `dim` `=` $dimension {FUNCTIONAL}"

    def infer(self, sizes: Shape) -> Shape:
        self.check_dims([self.dimension], self.result.type.rank)
        return unknown(sizes)


class GetDimensionSize(Inferred, name="stablehlo.get_dimension_size"):
    operand = Operand(Tensor)
    dimension = Property(INTEGER)
    result = Result(ir.TensorType((), ir.I32))
    alike = ""
    format = f"$operand `,` `dim` `=` $dimension {FUNCTIONAL}"

    def infer(self, operand: Shape) -> Shape:
        self.check_dims([self.dimension], len(operand))
        return ()


class Moving(Inferred):
    operand = Operand(Tensor)
    result = Result(Tensor)
    alike = "operand result"


class _Broadcasting(Moving):
    """Dimension `i` of the operand becomes dimension `dims[i]`, and is repeated if it has size 1."""

    dims = Property(DIMS, key="broadcast_dimensions")

    def broadcast(self, operand: Shape, result: Shape) -> Shape:
        self.check_length(len(operand), dims=self.dims)
        self.check_dims(self.dims, len(result))
        for size, dim in zip(operand, self.dims, strict=True):
            self.same_size(f"dimension {dim}", None if size == 1 else size, result[dim])
        return result


class BroadcastInDim(_Broadcasting, name="stablehlo.broadcast_in_dim"):
    result = Result(_StaticTensor)
    format = f"$operand `,` `dims` `=` $dims {FUNCTIONAL}"

    def infer(self, operand: Shape) -> Shape:
        return self.broadcast(operand, self.result.type.shape)


class DynamicBroadcastInDim(_Broadcasting, name="stablehlo.dynamic_broadcast_in_dim"):
    output_dimensions = Operand(Sizes)
    known_expanding_dimensions = OptionalProperty(DIMS)
    known_nonexpanding_dimensions = OptionalProperty(DIMS)
    format = f"$operand `,` $output_dimensions `,` `dims` `=` $dims {FUNCTIONAL}"

    def infer(self, operand: Shape, sizes: Shape) -> Shape:
        return self.broadcast(operand, self.joined(unknown(sizes), self.result.type.shape))


class Broadcast(Moving, name="stablehlo.broadcast"):
    """Adds leading dimensions."""

    sizes = Property(DIMS, key="broadcast_sizes")
    format = f"$operand `,` `sizes` `=` $sizes {FUNCTIONAL}"

    def infer(self, operand: Shape) -> Shape:
        return self.sizes + operand


class Reshape(Moving, name="stablehlo.reshape"):
    result = Result(_StaticTensor)
    format = f"$operand {FUNCTIONAL}"

    def infer(self, operand: Shape) -> Shape:
        return reshaped(self, operand, self.result.type.shape)


class DynamicReshape(Moving, name="stablehlo.dynamic_reshape"):
    output_shape = Operand(Sizes)
    format = f"$operand `,` $output_shape {FUNCTIONAL}"

    def infer(self, operand: Shape, sizes: Shape) -> Shape:
        return reshaped(self, operand, self.joined(unknown(sizes), self.result.type.shape))


class BitcastConvert(Moving, name="stablehlo.bitcast_convert"):
    """Between unequal widths, the narrower elements have one more dimension, which starts at the low bits."""

    alike = ""
    format = f"$operand {FUNCTIONAL}"

    @property
    def widths(self) -> tuple[int, int]:
        """Of the operand's elements, and of the result's."""
        return width_of(self.operand.type.element), width_of(self.result.type.element)

    def infer(self, operand: Shape) -> Shape:
        old, new = self.widths
        if "c" in (number_kind(self.operand.type), number_kind(self.result.type)):
            self.same_elements(self.operand, self.result)
        self.require(min(old, new) and max(old, new) % min(old, new) == 0, f"cannot turn {old} bits into {new}")
        if new <= old:
            return operand if new == old else (*operand, old // new)
        return self.joined(operand, (*operand[:-1], new // old))[:-1]


class Transpose(Transposition, Moving, name="stablehlo.transpose"):
    permutation = Property(DIMS)
    format = f"$operand `,` `dims` `=` $permutation {FUNCTIONAL}"


class Reverse(Moving, name="stablehlo.reverse"):
    dimensions = Property(DIMS)
    _types = Types()
    format = "$operand `,` `dims` `=` $dimensions attr-dict `:` $_types"

    def infer(self, operand: Shape) -> Shape:
        self.check_dims(self.dimensions, len(operand))
        return operand


class Concatenate(Concatenation, name="stablehlo.concatenate"):
    inputs = Operands(Tensor)
    along = Property(INTEGER, key="dimension")
    result = Result(Tensor)
    _inputs = OperandsAndComma("inputs")
    format = f"$_inputs `dim` `=` $along {FUNCTIONAL}"


class _Ranges(Directive):
    """`[0:4, 1:7:2]`."""

    rule = '"[" items{range} "]"\nrange: integer ":" integer [":" integer]'
    covers = ("start_indices", "limit_indices", "strides")

    def parse(self, draft: Draft, *children: Any) -> None:
        ranges = [(start, limit, 1 if stride is None else stride) for start, limit, stride in children[0]]
        draft.fields.update((key, [each[at] for each in ranges]) for at, key in enumerate(self.covers))

    def print(self, printer: Printer, op: Slice) -> str:
        ranges = zip(op.start_indices, op.limit_indices, op.strides, strict=True)
        return f"[{', '.join(':'.join(map(str, each[: 2 + (each[2] != 1)])) for each in ranges)}]"


class Slice(Moving, name="stablehlo.slice"):
    start_indices = Property(DIMS)
    limit_indices = Property(DIMS)
    strides = Property(DIMS)
    _ranges = _Ranges()
    format = f"$operand $_ranges {FUNCTIONAL}"

    def infer(self, operand: Shape) -> Shape:
        return sliced_shape(self, operand, self.start_indices, self.limit_indices, self.strides)


def sliced_shape(op: Inferred, operand: Shape, starts: Dims, limits: Dims, strides: Dims) -> Shape:
    op.check_length(len(operand), start_indices=starts, limit_indices=limits, strides=strides)
    for start, limit, stride, size in zip(starts, limits, strides, operand, strict=True):
        fits = 0 <= start <= limit <= (limit if size is None else size) and stride > 0
        op.require(
            fits, f"is out of bounds: it cannot take {start}:{limit}:{stride} of the shape {spell_shape(operand)}"
        )
    return tuple(map(len, map(range, starts, limits, strides)))


class RealDynamicSlice(Moving, name="stablehlo.real_dynamic_slice"):
    """The dynamic twin of `slice`. Unlike `dynamic_slice`, it does not clamp."""

    start_indices = Operand(Sizes)
    limit_indices = Operand(Sizes)
    strides = Operand(Sizes)
    format = f"$operand `,` $start_indices `,` $limit_indices `,` $strides {FUNCTIONAL}"

    def infer(self, operand: Shape, *lists: Shape) -> Shape:
        return unknown(self.joined((len(operand),), *lists))


class _Padding(Moving):
    padding_value = Operand(ScalarTensor)
    alike = "operand padding_value result"


class Pad(_Padding, name="stablehlo.pad"):
    """`interior` elements go between each two of the operand. A negative amount at an edge cuts."""

    low = Property(DIMS, key="edge_padding_low")
    high = Property(DIMS, key="edge_padding_high")
    interior = Property(DIMS, key="interior_padding")
    format = (
        f"$operand `,` $padding_value `,` `low` `=` $low `,` `high` `=` $high `,` `interior` `=` $interior {FUNCTIONAL}"
    )

    def infer(self, operand: Shape, _: Shape) -> Shape:
        return padded_shape(self, operand, self.low, self.high, self.interior)


def padded_shape(op: Inferred, operand: Shape, low: Dims, high: Dims, interior: Dims) -> Shape:
    op.check_length(len(operand), low=low, high=high, interior=interior)
    op.require(min(interior, default=0) >= 0, "cannot pad the interior by a negative amount")
    spread = [size and dilated(size, gap + 1) for size, gap in zip(operand, interior, strict=True)]
    shape = tuple(map(ir.static_sum, zip(low, spread, high, strict=True)))
    op.require(all(size is None or size >= 0 for size in shape), "cuts off more than there is")
    return shape


class DynamicPad(_Padding, name="stablehlo.dynamic_pad"):
    low = Operand(Sizes)
    high = Operand(Sizes)
    interior = Operand(Sizes)
    format = f"$operand `,` $padding_value `,` $low `,` $high `,` $interior {FUNCTIONAL}"

    def infer(self, operand: Shape, _: Shape, *lists: Shape) -> Shape:
        return unknown(self.joined((len(operand),), *lists))

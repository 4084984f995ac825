"""The ops that read or write where the data says. A read is clamped to lie within the operand."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pyopt.dialects.common.addressing import Addressing, check_slice_sizes
from pyopt.dialects.common.inference import Tensor, tensor_of
from pyopt.dialects.stablehlo.attributes import BOOLEAN, DIMS, GatherDimensions, ScatterDimensions
from pyopt.dialects.stablehlo.reductions import Combining
from pyopt.dialects.stablehlo.shapes import Moving, Sizes, unknown
from pyopt.dialects.stablehlo.syntax import FUNCTIONAL, OperandsAndComma
from pyopt.ir import Operand, Operands, Property, Shape, kinds
from pyopt.ir.traits import Reassociable

_Indices = tensor_of("iu")
_Start = _Indices.where("of rank 0", lambda type: not type.rank)


class DynamicSlice(Moving, name="stablehlo.dynamic_slice"):
    start_indices = Operands(_Start)
    slice_sizes = Property(DIMS)
    _starts = OperandsAndComma("start_indices")
    format = f"$operand `,` $_starts `sizes` `=` $slice_sizes {FUNCTIONAL}"

    def infer(self, operand: Shape, *starts: Shape) -> Shape:
        self.check_length(len(operand), start_indices=starts)
        check_slice_sizes(self, operand, self.slice_sizes)
        return self.slice_sizes


class DynamicUpdateSlice(Moving, name="stablehlo.dynamic_update_slice"):
    update = Operand(Tensor)
    start_indices = Operands(_Start)
    alike = "operand update result"
    format = f"$operand `,` $update (`,` $start_indices^)? {FUNCTIONAL}"

    def infer(self, operand: Shape, update: Shape, *starts: Shape) -> Shape:
        self.check_length(len(operand), start_indices=starts)
        check_slice_sizes(self, operand, update)
        return operand


class Gathering(Moving):
    start_indices = Operand(_Indices)
    dimension_numbers = Property(kinds.Attr("a #stablehlo.gather", GatherDimensions))
    indices_are_sorted = Property(BOOLEAN, default=False, stored=False)

    @property
    def addressing(self) -> Addressing:
        return Addressing(*self.dimension_numbers.values())


class Gather(Gathering, name="stablehlo.gather"):
    slice_sizes = Property(DIMS)

    def infer(self, operand: Shape, indices: Shape) -> Shape:
        return self.addressing.gathered_shape(self, operand, indices, self.slice_sizes)


class DynamicGather(Gathering, name="stablehlo.dynamic_gather"):
    slice_sizes = Operand(Sizes)

    def infer(self, operand: Shape, indices: Shape, sizes: Shape) -> Shape:
        return self.addressing.gathered_shape(self, operand, indices, unknown(sizes))


class Scatter(Combining, name="stablehlo.scatter", traits=[Reassociable]):
    """Takes inputs, indices, and an update for each input. As in XLA, a slice that is partly outside is dropped."""

    arguments = Operands(Tensor)
    dimension_numbers = Property(kinds.Attr("a #stablehlo.scatter", ScatterDimensions), key="scatter_dimension_numbers")
    indices_are_sorted = Property(BOOLEAN, default=False, stored=False)
    unique_indices = Property(BOOLEAN, default=False, stored=False)

    @property
    def addressing(self) -> Addressing:
        return Addressing(*self.dimension_numbers.values())

    def parts(self, operands: Sequence[Any]) -> tuple[Sequence[Any], Any, Sequence[Any]]:
        """Splits what stands for the operands into inputs, indices and updates."""
        count = len(self.results)
        return operands[:count], operands[count], operands[count + 1 :]

    def verify(self) -> None:
        self.require(
            self.results and len(self.operands) == 2 * len(self.results) + 1,
            "needs an input and an update for each result, and indices",
        )
        inputs, indices, updates = self.parts(self.operands)
        self.require(_Indices.accepts(indices.type), f"needs integers as its indices, not {indices.type}")
        for pair in zip(inputs, updates, strict=True):
            self.same_elements(*pair)
        super().verify()

    def infer(self, *shapes: Shape) -> Shape:
        inputs, indices, updates = self.parts(shapes)
        return self.addressing.scattered_shape(self, self.joined(*inputs), indices, self.joined(*updates))

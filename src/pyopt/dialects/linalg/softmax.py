"""`linalg.softmax`, which stands for several loop nests and so is not a structured op."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects.linalg.structured import TensorOrMemRef, tensor_types
from pyopt.ir import Operand, Property, Results, kinds
from pyopt.ir.constraints import RankedTensor


class Softmax(ir.DestinationStyle, name="linalg.softmax"):
    """Sets `output` to `exp(input)`, scaled so that it sums to one along `dimension`."""

    input = Operand(TensorOrMemRef)
    output = Operand(TensorOrMemRef)
    dimension = Property(kinds.Integer())
    result_tensors = Results(RankedTensor, like=lambda op: tensor_types([op.output]))
    destination_field = "output"
    format = """attr-dict `dimension` `(` $dimension `)` `ins` `(` $input `:` type($input) `)`
        `outs` `(` $output `:` type($output) `)` arrow-type($result_tensors)"""

    def verify(self) -> None:
        source, output = self.input.type, self.output.type
        if source.element is not output.element or not ir.shapes_compatible(source.shape, output.shape):
            raise self.error(f"needs its input and output to agree in shape and element, unlike {source} and {output}")
        if not 0 <= self.dimension < source.rank:
            raise self.error(f"works along dimension {self.dimension}, but {source} has rank {source.rank}")

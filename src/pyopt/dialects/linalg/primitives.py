"""`linalg.map`, `reduce`, `transpose` and `broadcast`, whose indexing maps follow from a rank and a list of axes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import pairwise
from typing import Any, ClassVar, Self

from pyopt import ir
from pyopt.dialects.linalg.directives import Attributes, InsOuts, Unprinted
from pyopt.dialects.linalg.lambdas import LambdaArguments, LambdaBody, ShortForm
from pyopt.dialects.linalg.loop_nest import IteratorType, iterators, operand_shape, parallel_loops
from pyopt.dialects.linalg.named import Named
from pyopt.dialects.linalg.scalars import Scalars
from pyopt.dialects.linalg.structured import Structured, TensorOrMemRef
from pyopt.ir import AffineMap, Operands, Property, Value, kinds
from pyopt.ir.schema.fields import SEGMENT_SIZES

_LAMBDA = "(`` $_arguments^ `` $_body)?"


class _Primitive(Structured):
    """Generic form has no `operandSegmentSizes` for these ops, since the number of operands settles them."""

    inputs = Operands(TensorOrMemRef)
    output_name = "init"
    result_name: ClassVar[str]

    @classmethod
    def create(cls, *lists: Any, **named: Any) -> Self:
        op = super().create(*lists, **named)
        op._segment()
        return op

    def _segment(self) -> None:
        total = len(self.operands)
        outputs = total // 2 if isinstance(self, Reduce) else min(total, 1)
        self.properties.setdefault(SEGMENT_SIZES, ir.DenseArrayAttr(ir.I32, (total - outputs, outputs)))

    def generic_dictionaries(self) -> tuple[Mapping[str, ir.Attribute], Mapping[str, ir.Attribute]]:
        return {key: value for key, value in self.properties.items() if key != SEGMENT_SIZES}, self.attributes

    def result_names(self) -> Mapping[int, str]:
        return {0: self.result_name}

    @property
    def iterator_types(self) -> tuple[IteratorType, ...]:
        return parallel_loops(self.outputs[0].type.rank)

    def _verify_axes(self, axes: Sequence[int], type: ir.Type) -> None:
        rank = len(operand_shape(type))
        if len(set(axes)) != len(axes) or not all(0 <= axis < rank for axis in axes):
            raise self.error(f"needs {list(axes)} to be distinct dimensions of {type}, which has rank {rank}")

    def _verify_shape(self, value: Value, wanted: Iterable[int | None], reason: str) -> None:
        if operand_shape(value.type) != (shape := tuple(wanted)):
            sizes = ", ".join("?" if size is None else str(size) for size in shape)
            raise self.error(f"needs the shape [{sizes}] in place of {value.type}, {reason}")


@cache
def _without(rank: int, axes: tuple[int, ...]) -> AffineMap:
    return AffineMap.projection(rank, (axis for axis in range(rank) if axis not in axes))


class Map(_Primitive, name="linalg.map"):
    """Applies its payload at each place of operands that all have one shape."""

    result_name = "mapped"
    _operands = ShortForm(reduces=False)
    _arguments = LambdaArguments(_operands)
    _body = LambdaBody()
    format = f"`` $_operands {_LAMBDA}"

    def __init__(
        self, inputs: Iterable[Value], outputs: Iterable[Value], body: ir.Region | ir.Block | None = None, **named: Any
    ) -> None:
        """With no `body`, the payload has its arguments and awaits its ops."""
        super().__init__(inputs, outputs, body, **named)
        if body is None:
            self._add_arguments()

    @property
    def indexing_maps(self) -> tuple[AffineMap, ...]:
        return (AffineMap.identity(self.num_loops),) * len(self.operands)

    def verify(self) -> None:
        self._expect_operands(len(self.inputs))
        self._verify_arguments()
        for value in self.inputs:
            self._verify_shape(value, self.outputs[0].type.shape, f"to match its output {self.outputs[0].type}")


class Reduce(_Primitive, name="linalg.reduce"):
    """Folds `dimensions` of each input into the matching output."""

    dimensions = Property(kinds.IntegerArray())
    result_name = "reduced"
    _operands = ShortForm(reduces=True)
    _attributes = Attributes("dimensions")
    _arguments = LambdaArguments(_operands)
    _body = LambdaBody()
    format = f"`` $_operands `dimensions` `=` $dimensions ` ` `` $_attributes {_LAMBDA}"

    def __init__(
        self,
        inputs: Iterable[Value],
        outputs: Iterable[Value],
        dimensions: Iterable[int],
        body: ir.Region | ir.Block | None = None,
        **named: Any,
    ) -> None:
        """With no `body`, the payload has its arguments and awaits its ops."""
        super().__init__(inputs, outputs, body, dimensions=dimensions, **named)
        if body is None:
            self._add_arguments()

    @property
    def indexing_maps(self) -> tuple[AffineMap, ...]:
        rank, count = len(operand_shape(self.operands[0].type)), len(self.inputs)
        return (AffineMap.identity(rank),) * count + (_without(rank, self.dimensions),) * count

    @property
    def iterator_types(self) -> tuple[IteratorType, ...]:
        output = self.indexing_maps[-1]
        return iterators(output.num_dims, output.positions)

    def verify(self) -> None:
        inputs, outputs, dimensions = self.inputs, self.outputs, self.dimensions
        self._expect_operands(len(outputs) or 1, len(outputs) or 1)
        first = inputs[0].type
        self._verify_axes(dimensions, first)
        if any(a > b for a, b in pairwise(dimensions)):
            raise self.error(f"needs its dimensions in increasing order, not {list(dimensions)}")
        kept = self.indexing_maps[-1].evaluate(operand_shape(first))
        for value, output in zip(inputs, outputs, strict=True):
            self._verify_shape(value, operand_shape(first), f"to match its first input {first}")
            self._verify_shape(output, kept, f"to reduce dimensions {list(dimensions)} of {first}")
        self._verify_arguments()


class _Rearrangement(_Primitive, Named):
    _operands = InsOuts()
    _early_attributes = Unprinted()

    def _complete(self) -> None:
        self._segment()
        super()._complete()

    def _compute(self, scalars: Scalars, inputs: Sequence[Value], output: Value) -> Value:
        return inputs[0]


class Transpose(_Rearrangement, name="linalg.transpose"):
    """Dimension `i` of the output is dimension `permutation[i]` of the input."""

    permutation = Property(kinds.IntegerArray())
    result_name = "transposed"
    _attributes = Attributes("permutation")
    format = "`` $_early_attributes `` $_operands `permutation` `=` $permutation ` ` `` $_attributes"

    def __init__(
        self, inputs: Iterable[Value], outputs: Iterable[Value], permutation: Iterable[int], **named: Any
    ) -> None:
        super().__init__(inputs, outputs, permutation=permutation, **named)

    @property
    def indexing_maps(self) -> tuple[AffineMap, ...]:
        rank = len(self.permutation)
        return AffineMap.projection(rank, map(self.permutation.index, range(rank))), AffineMap.identity(rank)

    def verify(self) -> None:
        super().verify()
        source, permutation = self.inputs[0].type, list(self.permutation)
        shape = operand_shape(source)
        if sorted(permutation) != list(range(len(shape))):
            raise self.error(f"needs a permutation of the dimensions of {source}, not {permutation}")
        self._verify_shape(
            self.outputs[0], (shape[axis] for axis in permutation), f"to permute {source} by {permutation}"
        )


class Broadcast(_Rearrangement, name="linalg.broadcast"):
    """Repeats the input along `dimensions` of the output."""

    dimensions = Property(kinds.IntegerArray())
    result_name = "broadcasted"
    _attributes = Attributes("dimensions")
    format = "`` $_early_attributes `` $_operands `dimensions` `=` $dimensions ` ` `` $_attributes"

    def __init__(
        self, inputs: Iterable[Value], outputs: Iterable[Value], dimensions: Iterable[int], **named: Any
    ) -> None:
        super().__init__(inputs, outputs, dimensions=dimensions, **named)

    @property
    def indexing_maps(self) -> tuple[AffineMap, ...]:
        return _without(self.num_loops, self.dimensions), AffineMap.identity(self.num_loops)

    def verify(self) -> None:
        super().verify()
        output = self.outputs[0].type
        self._verify_axes(self.dimensions, output)
        kept = self.indexing_maps[0].evaluate(output.shape)
        self._verify_shape(self.inputs[0], kept, f"to fill {output} along dimensions {list(self.dimensions)}")

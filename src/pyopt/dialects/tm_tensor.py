"""The `tm_tensor` dialect: what torch-mlir leaves beside `linalg`. Its regions work on scalars."""

from __future__ import annotations

import sys
from collections.abc import Container
from typing import ClassVar

from pyopt import ir
from pyopt.dialects.common.addressing import Addressing
from pyopt.dialects.common.inference import Inferred, Tensor, number_kind, other_dims, with_size
from pyopt.dialects.common.returns import Returning
from pyopt.dialects.linalg.directives import InsOuts
from pyopt.ir import Body, Operands, Property, Results, Shape, kinds
from pyopt.ir.diagnostics import counted
from pyopt.ir.traits import Reassociable, RecursiveEffects


class Yield(Returning, name="tm_tensor.yield"): ...


class _OnTensors(Inferred):
    """Each result is the new value of an output."""

    inputs = Operands(Tensor)
    outputs = Operands(Tensor)
    result_tensors = Results(like="outputs")
    counts: ClassVar[tuple[Container[int], Container[int]]]
    """How many inputs there may be, and how many outputs."""
    alike = ""
    _operands = InsOuts()

    def verify(self) -> None:
        fits = len(self.inputs) in self.counts[0] and len(self.outputs) in self.counts[1]
        self.require(
            fits, f"cannot have {counted(len(self.inputs), 'input')} and {counted(len(self.outputs), 'output')}"
        )
        super().verify()


class _WithRegion(_OnTensors, traits=[RecursiveEffects]):
    body = Body("tm_tensor.yield")

    @property
    def element(self) -> ir.Type:
        return self.outputs[0].type.element

    def verify_regions(self) -> None:
        self.check_region(self.body, [self.element] * 2, [self.element])


_TAIL = "`` $_operands $body (`->` type($result_tensors)^)?"


class Scan(_WithRegion, name="tm_tensor.scan", traits=[Reassociable]):
    """The outputs are the prefixes, and an accumulator: the first prefix unless `inclusive`, and then the last."""

    dimension = Property(kinds.Integer())
    inclusive = Property(kinds.Boolean())
    counts, alike = ([1], [2]), "operands"
    format = f"`dimension` `(` $dimension `)` `inclusive` `(` $inclusive `)` attr-dict {_TAIL}"

    def infer(self, input: Shape, output: Shape, accumulator: Shape) -> list[Shape]:
        self.check_dims([self.dimension], len(input))
        rest = tuple(input[dim] for dim in other_dims(len(input), [self.dimension]))
        return [self.joined(input, output), self.joined(rest, accumulator)]


class Scatter(_WithRegion, name="tm_tensor.scatter", traits=[Reassociable]):
    """The inputs are updates and indices, with a row for each slice. `body` takes the update, then the old value."""

    dimension_map = Property(kinds.IntegerArray())
    unique_indices = Property(kinds.Boolean(), default=True)
    counts = [2], [1]
    format = f"attr-dict `unique_indices` `(` $unique_indices `)` {_TAIL}"

    @property
    def addressing(self) -> Addressing:
        rank = self.inputs[0].type.rank
        collapsed = tuple(range(self.outputs[0].type.rank - rank + 1))
        return Addressing(tuple(range(1, rank)), collapsed, index_map=self.dimension_map, vector_dim=1)

    def infer(self, updates: Shape, indices: Shape, original: Shape) -> Shape:
        self.same_elements(self.inputs[0], self.outputs[0])
        self.require(
            number_kind(self.inputs[1].type) == "i" and len(indices) == 2, "needs a matrix of integers as its indices"
        )
        return self.addressing.scattered_shape(self, original, indices, updates)


class Sort(_WithRegion, name="tm_tensor.sort"):
    """`body` takes two elements of each output in turn, and says whether they may stay in that order."""

    dimension = Property(kinds.Integer())
    counts = [0], range(1, sys.maxsize)
    format = f"attr-dict `dimension` `(` $dimension `)` {_TAIL}"

    def infer(self, *shapes: Shape) -> Shape:
        self.check_dims([self.dimension], len(shapes[0]))
        return self.joined(*shapes)

    def verify_regions(self) -> None:
        self.check_region(self.body, [each.type.element for each in self.outputs for _ in range(2)], [ir.I1])


class TopK(_WithRegion, name="tm_tensor.topk"):
    """Merges values, and their indices if given, into the best so far. `body` says whether its first is better."""

    dimension = Property(kinds.Integer())
    counts = [1, 2], [2]
    format = f"attr-dict `dimension` `(` $dimension `)` {_TAIL}"

    def infer(self, *shapes: Shape) -> Shape:
        self.require(number_kind(self.outputs[1].type) == "i", "needs integers as its indices")
        for pair in zip(self.inputs, self.outputs, strict=False):
            self.same_elements(*pair)
        given, best = self.joined(*shapes[:-2]), self.joined(*shapes[-2:])
        self.check_dims([self.dimension], len(given))
        return self.joined(with_size(given, self.dimension, None), best)

    def verify_regions(self) -> None:
        self.check_region(self.body, [self.element] * 2, [ir.I1])


class Attention(_OnTensors, name="tm_tensor.attention", traits=[Reassociable]):
    """`softmax(query keyᵀ / √depth + mask) value`. A mask of i1 says what to keep, and a row with nothing kept is 0."""

    counts = [3, 4], [1]
    format = "attr-dict `` $_operands (`->` type($result_tensors)^)?"

    def infer(self, query: Shape, key: Shape, value: Shape, *rest: Shape) -> Shape:
        self.same_elements(*self.inputs[:3], self.outputs[0])
        self.require(number_kind(self.outputs[0].type) == "f", "needs floats")
        self.require(min(map(len, (query, key, value))) >= 2, "needs matrices")
        batch = self.joined(query[:-2], key[:-2], value[:-2])
        self.same_size("the depth of queries and keys", query[-1], key[-1])
        self.joined((*batch, query[-2], self.same_size("the keys and the values", key[-2], value[-2])), *rest[:-1])
        return self.joined((*batch, query[-2], value[-1]), rest[-1])

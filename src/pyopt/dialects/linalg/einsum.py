"""Named ops whose loops, indexing maps and payload follow from one row of text.

A row such as `nwfxc: nWc xcf -> nwf` lists the loops, outermost first, then the indices of each input and of the output
(`-` for a scalar). A loop that the output lacks is a reduction. A capital is a sliding window: `W` is
`w * stride + x * dilation`, and `D` and `H` pair `d` with `z` and `h` with `y` likewise.

The payload adds the product of two inputs to the output. Two more inputs are their zero points. If the row ends with
`by` and a function, the payload instead combines the output with the first input, and the second only gives sizes.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, ClassVar, NamedTuple

from pyopt.dialects.linalg.loop_nest import IteratorType, iterators
from pyopt.dialects.linalg.named import Named
from pyopt.dialects.linalg.scalars import Scalars
from pyopt.ir import AffineDim, AffineExpr, AffineMap, ArrayAttr, Attribute, Value
from pyopt.ir.registry import ATTRIBUTE_CHECKS, refuse_attribute

_KERNEL_LOOPS = {"D": "z", "H": "y", "W": "x"}
_UNIT_STEPS = (1,) * len(_KERNEL_LOOPS)
_MEMOIZED_MAPS = "linalg.memoized_indexing_maps"
ATTRIBUTE_CHECKS.update({"linalg": refuse_attribute, _MEMOIZED_MAPS: lambda op, key, maps: None})


class _Row(NamedTuple):
    loops: str
    operands: list[str]
    combiner: str
    iterator_types: tuple[IteratorType, ...]


@cache
def _read(row: str) -> _Row:
    indices, _, combiner = row.partition(" by ")
    loops, *inputs, _, output = indices.replace(":", "").split()
    operands = [operand.strip("-") for operand in (*inputs, output)]
    return _Row(loops, operands, combiner, iterators(len(loops), tuple(map(loops.index, operands[-1]))))


@cache
def row_maps(
    row: str, strides: tuple[int, ...] = _UNIT_STEPS, dilations: tuple[int, ...] = _UNIT_STEPS
) -> tuple[AffineMap, ...]:
    loops, operands, _, _ = _read(row)
    indices: dict[str, AffineExpr] = {loop: AffineDim(position) for position, loop in enumerate(loops)}
    for axis, window in enumerate(filter(str.isupper, operands[0])):
        indices[window] = indices[window.lower()] * strides[axis] + indices[_KERNEL_LOOPS[window]] * dilations[axis]
    return tuple(AffineMap(len(loops), 0, tuple(indices[index] for index in operand)) for operand in operands)


def multiply_add(scalars: Scalars, inputs: Sequence[Value], output: Value, unsigned: bool = False) -> Value:
    factors = []
    for side, value in enumerate(inputs[:2]):
        factor = scalars.cast(value, output.type, unsigned)
        if zero_points := inputs[2:]:
            factor = scalars.apply("sub", factor, scalars.cast(zero_points[side], output.type))
        factors.append(factor)
    return scalars.apply("add", output, scalars.apply("mul", *factors))


class Einsum(Named):
    row: ClassVar[str]

    @property
    def indexing_maps(self) -> tuple[AffineMap, ...]:
        return row_maps(self.row)

    @property
    def iterator_types(self) -> tuple[IteratorType, ...]:
        return _read(self.row).iterator_types

    def generic_dictionaries(self) -> tuple[Mapping[str, Attribute], Mapping[str, Attribute]]:
        """MLIR caches computed maps in an attribute. It is printed here too, but never kept, so it cannot go stale."""
        memo = {} if "indexing_maps" in self.properties else {_MEMOIZED_MAPS: ArrayAttr(self.indexing_maps)}
        return self.properties, self.attributes | memo

    def _complete(self) -> None:
        self.attributes.pop(_MEMOIZED_MAPS, None)
        super()._complete()

    @classmethod
    def _arity(cls, properties: Mapping[str, Any]) -> int:
        return len(_read(cls.row).operands) - 1

    def _compute(self, scalars: Scalars, inputs: Sequence[Value], output: Value) -> Value:
        if combiner := _read(self.row).combiner:
            return scalars.apply(combiner, output, scalars.cast(inputs[0], output.type, combiner.endswith("unsigned")))
        return multiply_add(scalars, inputs, output)

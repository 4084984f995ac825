"""Running a block of scalar ops at many points at once, with an array in place of each scalar."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from pyopt import ir
from pyopt.interpreter import Closure
from pyopt.interpreter.engine.evaluators import BATCHED
from pyopt.interpreter.values.poison import Shaped, as_shaped, spread, stacked
from pyopt.interpreter.values.shapes import grid
from pyopt.runtime.numbers import Array, Number


def are_numbers(types: Iterable[ir.Type]) -> bool:
    return all(isinstance(type, Number) for type in types)


def can_batch(ops: Iterable[ir.Op]) -> bool:
    return all(BATCHED.get(type(op)) and are_numbers(op.result_types) for op in ops)


class Batch:
    """Ops that `can_batch`, ready to run many times."""

    def __init__(self, ops: Iterable[ir.Op]) -> None:
        self._steps = [(op, prepare(op)) for op in ops if (prepare := BATCHED.get(type(op)))]

    def run(self, values: dict[ir.Value, Any]) -> None:
        """Add the results of the ops to `values`, which holds their operands."""
        for op, function in self._steps:
            try:
                values.update(zip(op.results, function(*[values[each] for each in op.operands]), strict=True))
            except ir.Error as error:
                raise error.locate(op.location) from None


def positions(box: Sequence[range], dim: int) -> Array:
    """Returns the positions along one dimension, shaped to broadcast over the others."""
    return np.arange(box[dim].start, box[dim].stop).reshape([-1 if d == dim else 1 for d in range(len(box))])


def tabulate(body: Closure, type: ir.ShapedType, box: Sequence[range]) -> Shaped:
    """Computes what a block of indices yields at each point of a box."""
    block, shape = body.region.entry, tuple(map(len, box))
    *ops, end = block
    if not (all(box) and isinstance(type.element, Number) and can_batch(ops)):
        return stacked([body(*point)[0] for point in grid(box)], type, shape)
    values = dict(zip(body.captured, body.values, strict=True))
    values.update((argument, positions(box, argument.index)) for argument in block.arguments if argument.uses)
    Batch(ops).run(values)
    return spread(as_shaped(values[end.operands[0]], type), shape)

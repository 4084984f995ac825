"""Structured ops, on tensors and on buffers.

Whole-array evaluation reads all inputs before it writes. Where an output overlaps another operand, other than position
for position, that would hide the very bug that a wrong in-place decision causes, so such an op runs in loop order.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from pyopt import ir
from pyopt.dialects import linalg
from pyopt.interpreter import Closure, Code, MemRef, emits
from pyopt.interpreter.engine.evaluators import does_nothing
from pyopt.interpreter.ops.common.payloads import are_numbers, can_batch
from pyopt.interpreter.ops.linalg.nest import Nest
from pyopt.interpreter.ops.linalg.windows import buffer_window, is_one_to_one, window, with_window
from pyopt.interpreter.values.poison import Shaped, move
from pyopt.interpreter.values.shapes import element_at, grid

_NO_DATA = np.dtype([])
"""Of an output that the payload does not read, only the shape matters."""


@emits(linalg.Structured)
def _structured(code: Code, op: linalg.Structured) -> None:
    code.unpack(op.results, code.call(_Evaluator(op), op.operands, op.body))


does_nothing(linalg.Index)  # its result is a parameter of the payload's function


class _Evaluator:
    def __init__(self, op: linalg.Structured) -> None:
        self.op = op
        self.maps = op.indexing_maps
        self.outputs = op.destination_indices
        self.is_shaped = [isinstance(type, ir.TensorType | ir.MemRefType) for type in op.operand_types]
        self.read = [index for index in range(len(self.maps)) if op.payload_uses(index)]
        self.nest = Nest(op)
        is_scalar = can_batch(self.nest.ops) and are_numbers(op.payload.argument_types)
        self.can_batch = is_scalar and all(is_one_to_one(self.maps[index]) for index in self.outputs)

    def __call__(self, operands: Sequence[Any], body: Closure) -> list[Shaped]:
        sizes = self._loop_sizes(operands)
        if isinstance(self.op, linalg.Copy) and isinstance(operands[-1], MemRef):
            body.machine.memory.statistics.count_copy(operands[-1].byte_size)
        if 0 in sizes:
            return [operands[index] for index in self.outputs if not isinstance(operands[index], MemRef)]
        views = {
            index: buffer_window(operand, self.maps[index], sizes)
            for index, operand in enumerate(operands)
            if isinstance(operand, MemRef) and (index in self.read or index in self.outputs)
        }
        if self.can_batch and not self._has_loop_carried_dependence(operands, views, body, sizes):
            return self._at_once(operands, views, body, sizes)
        return self._in_loop_order(operands, body, sizes)

    def _loop_sizes(self, operands: Sequence[Any]) -> list[int]:
        sources: dict[int, tuple[int, int]] = {}
        for index, (operand, map) in enumerate(zip(operands, self.maps, strict=True)):
            for dim, loop in enumerate(map.positions):
                if loop is not None:
                    first, its_dim = sources.setdefault(loop, (index, dim))
                    if operand.shape[dim] != operands[first].shape[its_dim]:
                        raise ir.Error(
                            f"dimension {dim} of operand {index}, of the shape {list(operand.shape)}, disagrees with "
                            f"dimension {its_dim} of operand {first}, of the shape {list(operands[first].shape)}"
                        )
        return [operands[index].shape[dim] for _, (index, dim) in sorted(sources.items())]

    def _has_loop_carried_dependence(
        self, operands: Sequence[Any], views: dict[int, MemRef | None], body: Closure, sizes: Sequence[int]
    ) -> bool:
        """Whether an iteration may touch an element of a buffer that another one writes, other than by reducing."""
        captured = [value for value in body.values if isinstance(value, MemRef)]
        repeats = any(sizes[loop] > 1 for loop in self.nest.ordered)
        for output in self.outputs:
            if (written := views.get(output)) is None:
                continue
            if written.overlaps_itself() or any(map(written.overlaps, captured)):
                return True
            for index, view in views.items():
                harmless = view and not repeats and index not in self.outputs and written.is_same_view(view)
                if index != output and not harmless and written.overlaps(view or operands[index]):
                    return True
        return False

    def _at_once(
        self, operands: Sequence[Any], views: dict[int, MemRef | None], body: Closure, sizes: Sequence[int]
    ) -> list[Shaped]:
        op = self.op

        def window_of(index: int) -> Any:
            operand = operands[index]
            if view := views.get(index):
                return view.peek(op) if index in self.read else np.empty(view.shape, _NO_DATA)
            if not self.is_shaped[index]:
                return operand
            return window(operand.peek(op) if isinstance(operand, MemRef) else operand, self.maps[index], sizes)

        values = dict(zip(body.captured, body.values, strict=True))
        values.update((argument, window_of(argument.index)) for argument in self.nest.inputs)
        windows = self.nest.run(sizes, values, [window_of(index) for index in self.outputs])
        if views and (len(windows) > 1 or op.results):  # they may be views of buffers that are about to change
            windows = [move(np.copy, each) for each in windows]
        results = []
        for index, new in zip(self.outputs, windows, strict=True):
            if view := views.get(index):
                view.write(new, op)
            else:
                results.append(with_window(operands[index], self.maps[index], sizes, new))
        return results

    def _in_loop_order(self, operands: Sequence[Any], body: Closure, sizes: Sequence[int]) -> list[Shaped]:
        op, memory, indices = self.op, body.machine.memory, self.nest.indices
        places, scratch = list(operands), []
        for index in self.outputs:
            if isinstance(type := op.operands[index].type, ir.TensorType):
                places[index] = MemRef.holding(memory, type, operands[index], op, "tensor")
                scratch.append(places[index])
        payload = body.machine.compiled(op.body, [*body.captured, *(each.result for each in indices)])
        for point in grid([range(size) for size in sizes]):
            elements = list(places)
            for index in self.read:
                place, at = places[index], self.maps[index].evaluate(point)
                if isinstance(place, MemRef):
                    elements[index] = place.load(at, op)
                elif self.is_shaped[index]:
                    elements[index] = element_at(place, at, op.argument_for(index).type)
            results = payload((*body.values, *(point[each.dim] for each in indices), *elements))
            for index, result in zip(self.outputs, results, strict=True):
                places[index].store(self.maps[index].evaluate(point), result, op)
        return [buffer.take(op) for buffer in scratch]

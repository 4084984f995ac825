"""The `bufferization` dialect. Between a tensor and a buffer the elements are copied, so the two never alias."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt import ir
from pyopt.dialects import bufferization
from pyopt.interpreter import Machine, MemRef, evaluates
from pyopt.interpreter.engine.evaluators import does_nothing
from pyopt.interpreter.ops.tensor import empty
from pyopt.interpreter.values.poison import Shaped
from pyopt.interpreter.values.shapes import check_same_shape


@evaluates(bufferization.AllocTensor)
def _alloc_tensor(
    machine: Machine, op: bufferization.AllocTensor, dynamic_sizes: Sequence[int], copy: Shaped | None
) -> Shaped:
    return empty(machine, op, dynamic_sizes) if copy is None else copy


does_nothing(bufferization.DeallocTensor)  # a tensor has no buffer yet


@evaluates(bufferization.MaterializeInDestination)
def _materialize(op: ir.Op, source: Shaped, dest: Shaped | MemRef) -> Shaped:
    if isinstance(dest, MemRef):
        dest.assign(source, op)
    else:
        check_same_shape(source.shape, dest.shape)
    return source


@evaluates(bufferization.ToTensor)
def _to_tensor(machine: Machine, op: ir.Op, buffer: MemRef) -> Shaped:
    with machine.memory.races.ignored():  # no element is read until the tensor is used
        return buffer.read(op)


@evaluates(bufferization.ToBuffer)
def _to_buffer(machine: Machine, op: bufferization.ToBuffer, tensor: Shaped) -> MemRef:
    buffer = MemRef.holding(machine.memory, op.result.type, tensor, op, "tensor")
    return buffer.frozen() if op.read_only else buffer


@evaluates(bufferization.Clone)
def _clone(machine: Machine, op: bufferization.Clone, source: MemRef) -> MemRef:
    clone = MemRef.allocate(machine.memory, op.result.type, source.shape, op)
    clone.copy_from(source, op)
    return clone


@evaluates(bufferization.Dealloc)
def _dealloc(
    machine: Machine, op: ir.Op, memrefs: Sequence[MemRef], conditions: Sequence[int], retained: Sequence[MemRef]
) -> list[bool]:
    owned = dict.fromkeys(each.allocation for each, condition in zip(memrefs, conditions, strict=True) if condition)
    kept = [each.allocation for each in retained]
    for allocation in owned:
        if allocation not in kept:
            machine.memory.free(allocation.address, op)
    return [allocation in owned for allocation in kept]

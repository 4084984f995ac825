"""The `builtin` dialect. Casts between a type and its lowered form run, so that half-lowered IR can be checked."""

from __future__ import annotations

from collections.abc import Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from pyopt import ir
from pyopt.dialects import builtin, llvm
from pyopt.interpreter import Code, Machine, MemRef, emits
from pyopt.interpreter.engine.evaluators import calling
from pyopt.interpreter.memory.descriptors import Descriptor
from pyopt.interpreter.ops.common.llvm_values import descriptor_type, without_spaces
from pyopt.interpreter.values.poison import Shaped, as_shaped, as_value, converted, move
from pyopt.runtime.numbers import Integer, wrapped
from pyopt.runtime.refusals import refusal

Cast = builtin.UnrealizedConversionCast


class _Pending(NamedTuple):
    """Values that were cast to types with no run-time meaning, and that wait for a cast back."""

    values: Sequence[Any]
    types: tuple[ir.Type, ...]


@emits(Cast)
def _emit(code: Code, op: Cast) -> None:
    if _are_alike(op.operand_types, op.result_types) and not any(isinstance(value.op, Cast) for value in op.inputs):
        code.copy(op.outputs, op.inputs)
    else:
        calling(_cast)(code, op)


def _cast(machine: Machine, op: Cast, inputs: Sequence[Any]) -> Sequence[Any]:
    pending = inputs[0] if inputs and isinstance(inputs[0], _Pending) else _Pending(inputs, op.operand_types)
    if _are_alike(pending.types, op.result_types):
        return pending.values
    if len(pending.values) == len(op.outputs) == 1:
        value = _translated(machine, op, pending.values[0], pending.types[0], op.outputs[0].type)
        if value is not None:
            return [value]
    if not all(isinstance(user, Cast) for output in op.outputs for user in output.users):
        before, after = (", ".join(map(str, types)) for types in (pending.types, op.result_types))
        raise refusal(op, f"cannot be run from ({before}) to ({after})")
    return [pending] * len(op.outputs)


def _are_alike(sources: Sequence[ir.Type], targets: Sequence[ir.Type]) -> bool:
    def held_as(type: ir.Type) -> ir.Type:
        return ir.with_element(type, ir.I64) if ir.element_of(type) is ir.INDEX else type

    return list(map(held_as, sources)) == list(map(held_as, targets))


def _translated(machine: Machine, op: Cast, value: Any, source: ir.Type, target: ir.Type) -> Any:
    """Converts a value between a type and its lowered form. Returns None if the types have nothing in common."""
    if isinstance(source, ir.MEMREF_TYPES) and _describes(target, source):
        return _to_descriptor(machine, op, value, source)
    if isinstance(target, ir.MEMREF_TYPES) and _describes(source, target):
        return _to_memref(machine, op, value, target)
    (old_shape, old), (new_shape, new) = _lanes(source), _lanes(target)
    resigned = isinstance(old, Integer) and isinstance(new, Integer) and old.width == new.width
    if (old_shape or (1,)) != (new_shape or (1,)) or not (resigned or (old is new and isinstance(old, ir.FloatType))):
        return None
    lanes = _joined_rows(value, source)
    if old_shape != new_shape:  # a vector of rank 0 lowers to one of length 1
        lanes = move(lambda array: array.reshape(new_shape), lanes)
    if isinstance(new, Integer):
        lanes = converted(lambda array: wrapped(array, new), lanes)
    return _split_rows(lanes, target)


def _lanes(type: ir.Type) -> tuple[ir.Shape, ir.Type]:
    """Returns the shape and the scalar type, also of the arrays of rows that a vector lowers to."""
    if isinstance(type, llvm.ArrayType):
        shape, scalar = _lanes(type.element)
        return (type.length, *shape), scalar
    return (type.shape, type.element) if isinstance(type, ir.VectorType | ir.TensorType) else ((), type)


def _joined_rows(value: Any, type: ir.Type) -> Shaped:
    if isinstance(type, llvm.ArrayType):
        return move(lambda *rows: np.stack(rows), *(_joined_rows(row, type.element) for row in value))
    return as_shaped(value, type)


def _split_rows(lanes: Shaped, type: ir.Type) -> Any:
    if isinstance(type, llvm.ArrayType):
        return tuple([_split_rows(move(itemgetter(row), lanes), type.element) for row in range(type.length)])
    return as_value(lanes, type)


def _describes(struct: ir.Type, memref: ir.ContainerType) -> bool:
    """Whether the struct has the members of a descriptor, and lowering keeps the layout of the elements."""
    if not isinstance(struct, llvm.StructType) or isinstance(memref.element, ir.MEMREF_TYPES):
        return False
    return without_spaces(struct) is descriptor_type(memref)


def _to_descriptor(machine: Machine, op: Cast, memref: MemRef, type: ir.Type) -> tuple[Any, ...]:
    descriptor = Descriptor.of(memref)
    if isinstance(type, ir.MemRefType):
        return tuple(descriptor) if type.rank else descriptor[:3]
    return descriptor.unranked(machine.memory, op)


def _to_memref(machine: Machine, op: Cast, members: tuple[Any, ...], type: ir.ContainerType) -> MemRef:
    if isinstance(type, ir.MemRefType):
        descriptor = Descriptor.from_struct(members)
    else:
        descriptor = Descriptor.load(machine.memory, members[0], members[1], op)
    return descriptor.view(machine.memory, type.element).conform(type)

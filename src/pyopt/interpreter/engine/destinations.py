"""One evaluator for a destination-passing style op, whether it is on tensors or on memrefs."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from pyopt import ir
from pyopt.interpreter.engine.codegen import Code
from pyopt.interpreter.engine.evaluators import check_field_names, emits
from pyopt.interpreter.memory.memrefs import MemRef
from pyopt.interpreter.values.poison import Partial, Shaped
from pyopt.interpreter.values.shapes import check_same_shape
from pyopt.runtime.calling import convert
from pyopt.runtime.numbers import Integer, scalar_of, wrapped
from pyopt.runtime.refusals import refusal

_F = TypeVar("_F", bound=Callable[..., Any])


def computes(*ops: type[ir.DestinationStyle]) -> Callable[[_F], _F]:
    """Decorates a function that gives the new contents of the op's destination, or a sequence if that is variadic.

        @computes(RunningSum)
        def _(source): return np.cumsum(source)

    Each parameter names a field of the op, and a memref comes as an array, as a tensor does. What is returned must have
    the destination's shape. It is wrapped or rounded to its type, and written to the buffer or made the result.
    """
    register = emits(*ops)
    for op_class in ops:
        if not (isinstance(op_class, type) and issubclass(op_class, ir.DestinationStyle)):
            raise TypeError(f"@computes needs the class of a DestinationStyle op, not {op_class!r}; try @evaluates")

    def enter(function: _F) -> _F:
        check_field_names(function, ops, "op")
        names = list(inspect.signature(function).parameters)

        @register
        def emit(code: Code, op: ir.DestinationStyle) -> None:
            fields = tuple(op if name == "op" else getattr(op, name) for name in names)
            code.unpack(op.results, code.call(_run, function, op, fields, op.operands))

        return function

    return enter


def _run(
    function: Callable[..., Any], op: ir.DestinationStyle, fields: Sequence[Any], operands: Sequence[Any]
) -> list[Shaped]:
    _refuse_overlaps(op, operands)
    returned = function(*(_contents(field, op) for field in fields))
    contents = returned if isinstance(getattr(op, op.destination_field), tuple) else [returned]
    results = []
    for index, given in zip(op.destination_indices, contents, strict=True):
        dest, new = operands[index], _fitted(given, op, op.operands[index].type)
        if isinstance(dest, MemRef):
            dest.assign(new, op)
        else:
            check_same_shape(new.shape, dest.shape)
            results.append(new)
    return results


def _refuse_overlaps(op: ir.DestinationStyle, operands: Sequence[Any]) -> None:
    """Refuses a destination that partly overlaps an operand.

    Reading everything first would hide what the op's own order of accesses does to shifted views.
    """
    buffers = [operand for operand in operands if isinstance(operand, MemRef)]
    for dest in [operands[index] for index in op.destination_indices]:
        if isinstance(dest, MemRef) and any(dest.overlaps(other) and not dest.is_same_view(other) for other in buffers):
            raise refusal(op, "cannot be run with a destination that partly overlaps another operand")


def _contents(field: Any, op: ir.Op) -> Any:
    if isinstance(field, tuple):
        return tuple(_contents(part, op) for part in field)
    if isinstance(field, MemRef):
        return field.read(op)
    return field.copy() if isinstance(field, np.ndarray) else field


def _fitted(value: Any, op: ir.Op, type: ir.Type) -> Shaped:
    if isinstance(value, Partial):
        return value
    array, scalar = np.asarray(value), scalar_of(type)
    if isinstance(scalar, Integer) and array.dtype.kind in "biu":
        return wrapped(array, scalar)
    try:
        return convert(array, ir.UnrankedTensorType(scalar))
    except ir.Error as error:
        raise op.error(f"has an evaluator that must give {type}, but {error.message}") from None

"""Making masks, and running an op under one."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from pyopt import ir
from pyopt.dialects import vector
from pyopt.interpreter import Code, emits, evaluates
from pyopt.interpreter.values.poison import choose
from pyopt.runtime.numbers import Array
from pyopt.runtime.refusals import refusal

_F = TypeVar("_F", bound=Callable[..., Any])


@evaluates(vector.ConstantMask, vector.CreateMask)
def _make_mask(op: vector.ConstantMask | vector.CreateMask, mask_dim_sizes: Sequence[int]) -> Array:
    shape = op.result.type.static_shape
    if isinstance(op, vector.CreateMask) and op.is_bounded and any(np.greater(mask_dim_sizes, shape)):
        raise ir.Error(f"the sizes {list(mask_dim_sizes)} do not fit the vector sizes {list(shape)}")
    mask = np.zeros(shape or (1,), bool)
    mask[tuple([slice(max(size, 0)) for size in mask_dim_sizes])] = True
    return mask.reshape(shape)


@emits(vector.Mask)
def _mask(code: Code, op: vector.Mask) -> None:
    """Writes the masked op, which applies the mask itself through `maskable`."""
    yielded = op.mask_region.entry.terminator.operands
    if op.masked_op is not None:
        code.op(op.masked_op)
    if op.masked_op is None and op.passthru is not None:
        if op.mask.type is not ir.with_element(op.passthru.type, ir.I1):
            raise refusal(op, f"cannot be run: {op.mask.type} does not have the shape of {op.passthru.type}")
        code.assign(op.outputs[0], code.call(choose, op.mask, yielded[0], op.passthru, op.passthru.type))
    else:
        code.copy(op.outputs, yielded)


def maskable(key: type[vector.Maskable], plan: Callable[[Any], object] | None = None) -> Callable[[_F], _F]:
    """Decorates a function that takes the op, the mask of the `vector.mask` around it, and then fields by name.

    The mask is None if there is none, and so is a parameter `passthru`. What `plan` works out from the op, once, takes
    the op's place.
    """

    def enter(function: _F) -> _F:
        names = list(inspect.signature(function).parameters)[2:]

        @emits(key)
        def emit(code: Code, op: vector.Maskable) -> None:
            around = op.masking_op
            mask, passthru = (None, None) if around is None else (around.mask, around.passthru)
            given = [mask, *(passthru if name == "passthru" else getattr(op, name) for name in names)]
            call = code.call(function, op if plan is None else plan(op), *given)
            code.line(f"{code.name(op.results[0])} = {call}" if op.results else call)

        return function

    return enter

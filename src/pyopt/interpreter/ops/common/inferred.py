"""Evaluators for the ops that frameworks export. They are functions on whole arrays."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from pyopt import ir
from pyopt.dialects.common.inference import Inferred
from pyopt.interpreter import Closure, Machine, batches, emits
from pyopt.interpreter.engine.evaluators import Key
from pyopt.interpreter.rules.arrays import stored
from pyopt.interpreter.values.poison import defined
from pyopt.interpreter.values.shapes import check_shape, checked_shape
from pyopt.runtime.numbers import Array, dtype_of

_F = TypeVar("_F", bound=Callable[..., Any])


def computes(*keys: Key, elementwise: bool = False, reads: slice = slice(None)) -> Callable[[_F], _F]:
    """Decorates a function of an `Inferred` op, its operands and its regions, which gives an array or a list of them.

    The shapes are checked before, and each result is rounded or wrapped to its type afterwards. The operands that it
    `reads` must be defined. An `elementwise` function also takes arrays in place of tensors of rank 0.
    """

    def enter(function: _F) -> _F:
        def evaluate(
            machine: Machine, op: Inferred, operands: Sequence[Any], regions: Sequence[Closure]
        ) -> list[Array]:
            for operand in operands[reads]:
                defined(operand)
            for shape, type in zip(op.result_shapes(each.shape for each in operands), op.result_types, strict=True):
                machine.memory.reserve(
                    math.prod(checked_shape([size or 0 for size in shape])) * dtype_of(type).itemsize
                )
            results = _results(function, op, *operands, *regions)
            for result, type in zip(results, op.result_types, strict=True):
                check_shape(result.shape, type)
            return results

        emits(*keys)(
            lambda code, op: code.unpack(op.results, code.call(evaluate, code.machine, op, op.operands, op.regions))
        )
        if elementwise:
            batches(*keys)(partial(_results, function))
        return function

    return enter


def _results(function: Callable[..., Any], op: ir.Op, *arguments: Any) -> list[Array]:
    given = function(op, *arguments)
    arrays = given if isinstance(given, list) else [given]
    return [stored(array, ir.element_of(type)) for array, type in zip(arrays, op.result_types, strict=True)]


def run_loop(operands: Sequence[Any], regions: Sequence[Closure]) -> Sequence[Any]:
    condition, body = regions
    while defined(condition(*operands)[0]).item():
        operands = body(*operands)
    return operands


def integers(sizes: Array) -> tuple[int, ...]:
    return tuple(sizes.ravel().tolist())

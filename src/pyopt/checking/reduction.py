"""Test-case reduction: makes a failing program smaller, op by op, for as long as it still fails."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice, product
from typing import Any

from pyopt import ir
from pyopt.ir.traits import Terminator

_MOST_TRIES = 3

_Edit = Callable[[dict[Any, Any]], None]
"""Is made for one module, and applies to a clone, given the mapping to it."""


def reduced(module: ir.Op, fails: Callable[[ir.Op], bool]) -> ir.Op:
    """Returns a valid module on which `fails` holds, and from which no one op can be taken.

    Neither changes `module`.
    """
    position, progress = 0, False
    while True:
        ops = list(module.walk())[:0:-1]  # users before definitions, so that a dead chain goes in one sweep
        if position >= len(ops):
            if not progress:
                return module
            position, progress = 0, False
        elif smaller := next(filter(fails, _variants(module, ops[position])), None):
            swept = _without_unused(smaller)
            module, progress = swept if swept is not None and fails(swept) else smaller, True
        else:
            position += 1


def _without_unused(module: ir.Op) -> ir.Op | None:
    """Returns a copy without all the ops whose results are unused, if there are any. One trial then stands for many."""
    copy, erased = module.clone(), False
    for op in list(copy.walk())[::-1]:
        if op.results and not any(result.uses for result in op.results):
            op.erase()
            erased = True
    return copy if erased else None


def _variants(module: ir.Op, op: ir.Op) -> Iterator[ir.Op]:
    for edit in _edits(op):
        mapping: dict[Any, Any] = {}
        copy = module.clone(mapping)
        mapping.update(zip(module.walk(), copy.walk(), strict=True))
        edit(mapping)
        try:
            ir.verify(copy)
        except ir.Error:
            continue
        yield copy


def _edits(op: ir.Op) -> Iterator[_Edit]:
    """Remove the op, in favour of its operands or the function's arguments; or make it use fewer results of others."""
    function = op.enclosing(ir.FunctionLike)
    arguments = function.regions[0].entry.arguments if function else ()
    if Terminator not in op.traits:
        choices = (_stand_ins(result, [*op.operands[::-1], *arguments]) for result in op.results)
        yield from (partial(_remove, op, values) for values in islice(product(*choices), _MOST_TRIES))
    for index, operand in enumerate(op.operands):
        if operand.op is not None:
            yield from (partial(_rewire, op, index, value) for value in _stand_ins(operand, arguments)[:1])


def _stand_ins(value: ir.Value, available: Sequence[ir.Value]) -> list[ir.Value]:
    """Lists the values that could replace `value`. One that is unused stands for itself."""
    return [other for other in dict.fromkeys(available) if other.type is value.type] if value.uses else [value]


def _remove(op: ir.Op, values: Sequence[ir.Value], mapping: dict[Any, Any]) -> None:
    for result, value in zip(op.results, values, strict=True):
        if value is not result:
            mapping[result].replace_uses(mapping[value])
    mapping[op].erase()


def _rewire(op: ir.Op, index: int, value: ir.Value, mapping: dict[Any, Any]) -> None:
    mapping[op].set_operand(index, mapping[value])

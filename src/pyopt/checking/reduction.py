"""Test-case reduction: makes a failing program smaller for as long as it still fails.

Runs of ops go first, each half as long as the last, as in delta debugging. Then single edits are tried until none
helps. Every step must give valid IR with fewer ops, uses or arguments, so it ends.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice, product
from typing import Any

from pyopt import ir
from pyopt.analysis import CallGraph
from pyopt.dialects import arith, func, linalg
from pyopt.ir import Op, Value
from pyopt.ir.traits import ConstantLike, Terminator
from pyopt.rewrite.signatures import append_arguments, drop_results

_MOST_TRIES = 3
_SHORTEST_RUN = 4

_Edit = Callable[[dict[Any, Any]], None]
"""Is made for one module, and applies to a clone, given the mapping to it."""


def reductions(module: Op, fails: Callable[[Op], bool]) -> Iterator[Op]:
    """Yields ever smaller valid modules on which `fails` holds. `module` is left as it is."""
    length = len(_ops(module)) // 2
    while length >= _SHORTEST_RUN:
        position = 0
        while run := _ops(module)[position : position + length]:
            if smaller := _first_failing(module, [partial(_cut, run)], fails):
                yield (module := smaller)
            else:
                position += length
        length //= 2
    position, progress = 0, False
    while progress or position < len(_ops(module)):
        if position >= len(ops := _ops(module)):
            position, progress = 0, False
        elif smaller := _first_failing(module, _edits(ops[position]), fails):
            yield (module := _first_failing(smaller, [partial(_sweep, smaller)], fails) or smaller)
            progress = True
        else:
            position += 1


def reduced(module: Op, fails: Callable[[Op], bool]) -> Op:
    return [module, *reductions(module, fails)][-1]


def _ops(module: Op) -> list[Op]:
    """Users go before definitions, so that a dead chain goes in one sweep. An unprinted payload cannot be edited."""
    return [op for op in list(module.walk())[:0:-1] if not isinstance(op.parent_op, linalg.Named)]


def _size(module: Op) -> tuple[int, ...]:
    ops = list(module.walk())
    computing = sum(ConstantLike not in op.traits for op in ops)
    uses = sum(operand.op is not None for op in ops for operand in op.operands)
    arguments = sum(len(block.arguments) for op in ops for region in op.regions for block in region)
    return computing, len(ops), uses, arguments + sum(len(op.operands) for op in ops)


def _first_failing(module: Op, edits: Iterator[_Edit] | list[_Edit], fails: Callable[[Op], bool]) -> Op | None:
    size = _size(module)
    for edit in edits:
        mapping: dict[Any, Any] = {}
        copy = module.clone(mapping)
        mapping.update(zip(module.walk(), copy.walk(), strict=True))
        try:
            edit(mapping)
            ir.verify(copy)
        except ir.Error:
            continue
        if _size(copy) < size and fails(copy):
            return copy
    return None


def _edits(op: Op) -> Iterator[_Edit]:
    """Remove the op, in favour of its operands or of arguments; keep only what it holds; or make it use less."""
    function = op.enclosing(ir.FunctionLike)
    arguments = function.regions[0].entry.arguments if function else ()
    if isinstance(op, func.Func) and not op.is_external:
        yield from (partial(_drop_result, op, at) for at in range(len(op.signature.results)))
        yield partial(_drop_unused_arguments, op)
    if isinstance(op, func.Return):
        for at, value in enumerate(op.operands):
            yield from (
                partial(_return_instead, op, at, each) for each in dict.fromkeys(value.op.operands if value.op else ())
            )
    if Terminator not in op.traits:
        choices = (_stand_ins(result, [*op.operands[::-1], *arguments]) for result in op.results)
        yield from (partial(_remove, op, values) for values in islice(product(*choices), _MOST_TRIES))
        if any(result.uses for result in op.results):
            yield partial(_cut, [op])
        yield from (
            partial(_unwrap, op, at) for at, region in enumerate(op.regions) if function and region.has_one_block
        )
    for index, operand in enumerate(op.operands):
        if operand.op is not None:
            yield from (partial(_rewire, op, index, value) for value in _stand_ins(operand, arguments)[:1])


def _stand_ins(value: Value, available: Sequence[Value]) -> list[Value]:
    """Lists the values that could replace `value`. One that is unused stands for itself."""
    return [other for other in dict.fromkeys(available) if other.type is value.type] if value.uses else [value]


def _remove(op: Op, values: Sequence[Value], mapping: dict[Any, Any]) -> None:
    for result, value in zip(op.results, values, strict=True):
        if value is not result:
            mapping[result].replace_uses(mapping[value])
    mapping[op].erase()


def _rewire(op: Op, index: int, value: Value, mapping: dict[Any, Any]) -> None:
    mapping[op].set_operand(index, mapping[value])


def _sweep(module: Op, mapping: dict[Any, Any]) -> None:
    """Erases all the ops whose results are unused. One trial then stands for many."""
    for op in _ops(mapping[module]):
        if op.results and not any(result.uses for result in op.results):
            op.erase()


def _cut(ops: Sequence[Op], mapping: dict[Any, Any]) -> None:
    """Erases ops. A result that is still used becomes a new argument of the function, where that can be."""
    for op in (mapping[each] for each in ops):
        if op.erased or Terminator in op.traits or isinstance(op, ir.Symbol):
            continue
        function, used = op.enclosing(func.Func), [result for result in op.results if result.uses]
        if used and (not _is_free(function) or (ConstantLike in op.traits and len(ops) > 1)):
            continue
        if used:
            new = append_arguments(function, [each.type for each in used], [{} for _ in used])
            for result, argument in zip(used, new, strict=True):
                result.replace_uses(argument)
        op.erase()


def _is_free(function: func.Func | None) -> bool:
    """Whether its type can change with nothing else."""
    if function is None or function.parent_op is None or func.SIGNATURE in function.attributes:
        return False
    return not CallGraph(function.parent_op).calls_to(function)


def _drop_result(function: func.Func, position: int, mapping: dict[Any, Any]) -> None:
    if _is_free(function):
        drop_results(mapping[function], [position])


def _return_instead(op: func.Return, position: int, value: Value, mapping: dict[Any, Any]) -> None:
    """Returns an operand of the op that gave a result, and erases that op."""
    function, last = mapping[op].parent_op, mapping[op].operands[position].op
    mapping[op].set_operand(position, mapping[value])
    if _is_free(function) and not any(result.uses for result in last.results):
        function.function_type = function.signature.replace(results=mapping[op].operand_types)
        last.erase()


def _drop_unused_arguments(original: func.Func, mapping: dict[Any, Any]) -> None:
    function = mapping[original]
    if _is_free(function):
        entry, attributes = function.body.entry, function.argument_attributes()
        kept = [attributes[each.index] for each in entry.arguments if each.uses]
        for argument in reversed(entry.arguments):
            if not argument.uses:
                entry.erase_argument(argument.index)
        function.function_type = function.signature.replace(inputs=entry.argument_types)
        function.set_argument_attributes(kept)


def _unwrap(original: Op, region: int, mapping: dict[Any, Any]) -> None:
    """Runs a body once, in place of its op. An argument becomes an operand of its type, or else zero."""
    op = mapping[original]
    block = op.regions[region].entry
    for argument in block.arguments:
        value = next((each for each in op.operands[::-1] if each.type is argument.type is not ir.INDEX), None)
        with suppress(TypeError, AttributeError, AssertionError):
            argument.replace_uses(value or ir.Builder.before(op).emit(arith.Constant.of(0, argument.type)))
    yielded = block.terminator.operands if block.last else ()
    if any(argument.uses for argument in block.arguments) or tuple(each.type for each in yielded) != op.result_types:
        raise ir.Error("the body cannot stand for the op")
    for inner in list(block)[:-1]:
        inner.move_before(op)
    op.replace_with(yielded)

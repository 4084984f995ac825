"""Splits off the part of a function that depends only on its weights, so that it can be run once.

func @f(%w {pyopt.constant}, %x) {          func @once(%w) { return transpose(%w) }
  return matmul(%x, transpose(%w))          func @f(%x, %t {pyopt.constant}) { return matmul(%x, %t) }
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from pyopt import ir
from pyopt.analysis.constancy import CONSTANT, constant_values
from pyopt.dialects import arith, func, linalg, tensor
from pyopt.ir import Op, Value
from pyopt.rewrite.signatures import append_arguments, drop_arguments

_MOST_GROWTH = 4.5
"""What is so much larger than the weights that it comes from, as a broadcast is, costs less to compute than to keep."""
_SMALL = 1 << 16
"""In bytes. So much is kept in any case."""


def split_off_constant_work(function: func.Func) -> func.Func:
    """The new function takes the constant arguments. In their place, `function` takes its results after the others."""
    entry, attributes = function.body.entry, function.argument_attributes()
    weights = [argument for argument in entry.arguments if CONSTANT in attributes[argument.index]]
    kept = _worth_keeping(function, weights)
    block = ir.Block([weight.type for weight in weights])
    mapping: dict[Value, Value] = dict(zip(weights, block.arguments, strict=True))
    needed = _sources(entry, kept)
    for op in entry:
        if op in needed:
            block.insert(op.clone(mapping))
    block.insert(func.Return([mapping[value] for value in kept], location=function.location))

    types, constant = tuple(value.type for value in kept), constant_values(function)
    arguments = append_arguments(function, types, [{CONSTANT: ir.UNIT} for _ in kept])
    for value, argument in zip(kept, arguments, strict=True):
        argument.name = value.name
        value.replace_uses(argument)
    for op in reversed(entry):
        is_constant = op in needed or not constant.isdisjoint(op.results)  # what was dead already may use a weight too
        if is_constant and not any(result.uses for result in op.results):
            op.erase()
    drop_arguments(function, {weight.index for weight in weights})
    return func.Func(function.sym_name, ir.FunctionType(block.argument_types, types), block, location=function.location)


def _worth_keeping(function: func.Func, weights: Sequence[Value]) -> list[Value]:
    """Walks back from the ops that vary, to the first constant values that are not cheap to compute again."""
    constant, entry = constant_values(function) | set(weights), function.body.entry
    source_bytes = {weight: ir.byte_size(weight.type) or 0 for weight in weights}
    for op in entry:
        if op.results and op.results[0] in constant:
            source_bytes.update(dict.fromkeys(op.results, sum(source_bytes.get(each, 0) for each in op.used_values())))

    def is_kept(value: Value) -> bool:
        if value.op is None:
            return True
        size = ir.byte_size(value.type) if isinstance(value.type, ir.TensorType) else None
        is_cheap = isinstance(value.op, arith.Constant | linalg.Fill | tensor.Empty)
        return size is not None and not is_cheap and size <= max(_SMALL, _MOST_GROWTH * source_bytes[value])

    kept: dict[Value, None] = {}
    remaining = {op for op in entry if not op.results or op.results[0] not in constant}
    for op in reversed(entry):
        if op in remaining:
            for value in op.used_values():
                if value in constant and is_kept(value):
                    kept[value] = None
                elif value in constant and value.op:
                    remaining.add(value.op)
    return list(kept)[::-1]


def _sources(block: ir.Block, values: Iterable[Value]) -> set[Op]:
    needed = {value.op for value in values if value.op}
    for op in reversed(block):
        if op in needed:
            needed.update(value.op for value in op.used_values() if value.op)
    return needed

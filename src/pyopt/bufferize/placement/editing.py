"""Edits in place to the results of ops and the signatures of functions. They cost nothing for the uses that stay."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.bufferize.placement.flow import Passage
from pyopt.ir import Branch, FunctionLike, FunctionType, Op, Operands, Type, Value


def append_result(op: Op, type: Type) -> Value:
    op.results += (Value(type, op, len(op.results)),)
    return op.results[-1]


def append_target(sibling: Value, type: Type) -> Value:
    """A new result of the op, or argument of the block, that defines `sibling`."""
    return append_result(sibling.op, type) if sibling.op else sibling.block.add_argument(type, sibling.location)


def append_passed(passage: Passage, values: Sequence[Value]) -> None:
    """Make a passage, which passes something already, pass `values` as well."""
    op = passage.source
    if isinstance(op, Branch) and passage.successor is not None:
        op.set_successor_operands(passage.successor, [*op.successor_operands(passage.successor), *values])
    else:
        fields = (name for name, field in op.schema.fields.items() if isinstance(field, Operands))
        name = next(name for name in fields if op.operand_indices(name) == passage.operands)
        setattr(op, name, [*passage.values, *values])


def append_result_types(function: FunctionLike, types: Sequence[Type]) -> None:
    attributes = function.result_attributes() + [{} for _ in types]
    signature = function.signature
    function.properties["function_type"] = FunctionType(signature.inputs, (*signature.results, *types))
    function.set_result_attributes(attributes)

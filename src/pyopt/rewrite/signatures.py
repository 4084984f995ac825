"""Changes how many values control flow passes, and functions take and return."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import TypeVar

from pyopt.analysis.flow import FlowEdge
from pyopt.dialects import func
from pyopt.ir import Attribute, Block, Branch, Builder, CallLike, FunctionLike, Op, Operands, Region, Type, Value

_T = TypeVar("_T")


def append_target(sibling: Value, type: Type) -> Value:
    """A new result of the op, or argument of the block, that defines `sibling`."""
    return sibling.op.add_result(type) if sibling.op else sibling.block.add_argument(type, sibling.location)


def entry_of(branch: Region) -> Block:
    """A missing `else` first gets a block, which only ends as the first branch does."""
    if branch.empty:
        end = branch.op.regions[0].entry.terminator
        branch.insert(Block(ops=[end.create([], [], location=end.location)]), None)
    return branch.entry


def append_passed(edge: FlowEdge, values: Sequence[Value]) -> None:
    """Make an edge, which passes something already, pass `values` as well."""
    op = edge.source
    if isinstance(op, Branch) and edge.successor is not None:
        op.set_successor_operands(edge.successor, [*op.successor_operands(edge.successor), *values])
    else:
        fields = (name for name, field in op.schema.fields.items() if isinstance(field, Operands))
        name = next(name for name in fields if op.operand_indices(name) == edge.operands)
        setattr(op, name, [*edge.values, *values])


def append_result_types(function: FunctionLike, types: Sequence[Type]) -> None:
    attributes = function.result_attributes() + [{} for _ in types]
    function.properties["function_type"] = function.signature.replace(results=(*function.signature.results, *types))
    function.set_result_attributes(attributes)


def append_arguments(
    function: FunctionLike, types: Sequence[Type], attributes: Sequence[dict[str, Attribute]]
) -> list[Value]:
    all_attributes = [*function.argument_attributes(), *attributes]
    function.properties["function_type"] = function.signature.replace(inputs=(*function.signature.inputs, *types))
    function.set_argument_attributes(all_attributes)
    return [function.regions[0].entry.add_argument(type, function.location) for type in types]


def drop_arguments(function: FunctionLike, dropped: Collection[int]) -> None:
    """They must be unused."""
    attributes = _without(function.argument_attributes(), dropped)
    for index in sorted(dropped, reverse=True):
        function.regions[0].entry.erase_argument(index)
    function.properties["function_type"] = function.signature.replace(
        inputs=_without(function.signature.inputs, dropped)
    )
    function.set_argument_attributes(attributes)


def drop_results(function: func.Func, dropped: Collection[int]) -> None:
    """From the signature and the returns. Each call needs `replace_call`."""
    attributes = _without(function.result_attributes(), dropped)
    function.function_type = function.signature.replace(results=tuple(_without(function.signature.results, dropped)))
    function.set_result_attributes(attributes)
    for op in function.returns():
        op.set_operands(_without(op.operands, dropped))


def replace_call(call: CallLike, stand_ins: Mapping[int, Value], more_arguments: Sequence[Value] = ()) -> Op:
    """Replace by a call that lacks the results that have stand-ins."""
    properties = {key: value for key, value in call.properties.items() if key not in ("arg_attrs", "res_attrs")}
    kept = _without(call.results, stand_ins)
    new = call.create([*call.operands, *more_arguments], [result.type for result in kept], properties, call.attributes)
    results = iter(Builder.before(call).insert(new).results)
    call.replace_with([stand_ins.get(index) or next(results) for index in range(len(call.results))])
    return new


def _without(items: Sequence[_T], dropped: Collection[int]) -> list[_T]:
    return [item for index, item in enumerate(items) if index not in dropped]

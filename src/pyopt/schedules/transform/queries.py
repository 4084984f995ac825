"""The steps that leave the payload as it is."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

from pyopt import ir
from pyopt.dialects import linalg, transform
from pyopt.ir import Op, Value
from pyopt.ir.diagnostics import counted
from pyopt.ir.traits import Isolated, Loop
from pyopt.schedules.state import STEPS, Payloads, SilenceableError, State
from pyopt.transforms.linalg.interface import TILING

_INTERFACES: dict[str | None, Callable[[Op], object]] = {
    None: lambda _: True,
    "LinalgOp": lambda op: isinstance(op, linalg.Structured),
    "TilingInterface": lambda op: TILING.get(type(op)) and op.name != "tensor.empty",
    "LoopLikeInterface": lambda op: Loop in op.traits and isinstance(op, ir.LoopLike | ir.RegionBranch),
}


@STEPS.register(transform.Match)
def _match(op: transform.Match, state: State) -> Payloads:
    def matches(each: Op) -> bool:
        attributes, types = {**each.attributes, **each.properties}, op.filter_operand_types
        return bool(
            (op.ops is None or each.name in op.ops)
            and _INTERFACES[op.interface](each)
            and all(attributes.get(key) is value for key, value in (op.op_attrs.items if op.op_attrs else ()))
            and (op.filter_result_type is None or each.result_types == (op.filter_result_type,))
            and (types is None or each.operand_types == (types * len(each.operands) if len(types) == 1 else types))
        )

    return [list(filter(matches, state.only(op, op.target).walk(post_order=True)))]


@STEPS.register(transform.MatchOperationName)
def _match_name(op: transform.MatchOperationName, state: State) -> None:
    if (payload := state.only(op, op.operand_handle)).name not in op.op_names:
        raise SilenceableError(op, "does not match", payload)


@STEPS.register(transform.Cast)
def _cast(op: transform.Cast, state: State) -> Payloads:
    return [state[op.input]]


@STEPS.register(transform.SplitHandle)
def _split(op: transform.SplitHandle, state: State) -> Payloads:
    payload, count = state[op.handle], len(op.results)
    may_be_short = not op.fail_on_payload_too_small or (not payload and op.pass_through_empty_handle)
    if (len(payload) > count and op.overflow_result is None) or (len(payload) < count and not may_be_short):
        raise SilenceableError(op, f"has {counted(count, 'result')}, but its handle holds {len(payload)}")
    return [payload[at : at + 1] + (payload[count:] if at == op.overflow_result else []) for at in range(count)]


@STEPS.register(transform.MergeHandles)
def _merge(op: transform.MergeHandles, state: State) -> Payloads:
    merged = [item for handle in op.handles for item in state[handle]]
    return [list(dict.fromkeys(merged)) if op.deduplicate else merged]


@STEPS.register(transform.GetParentOp)
def _parent(op: transform.GetParentOp, state: State) -> Payloads:
    def suits(each: Op) -> bool:
        return op.op_name in (None, each.name) and (Isolated in each.traits or not op.isolated_from_above)

    parents = []
    for target in state[op.target]:
        if parent := next(islice(filter(suits, target.ancestors()), op.nth_parent - 1, None), None):
            parents.append(parent)
        elif op.allow_empty_results:
            return [[]]
        else:
            raise SilenceableError(op, "finds no such parent", target)
    return [list(dict.fromkeys(parents)) if op.deduplicate else parents]


def _at(step: Op, target: Op, values: Sequence[Value], position: int) -> Value:
    if not -len(values) <= position < len(values):
        raise SilenceableError(step, f"asks for position {position} of {counted(len(values), 'value')}", target)
    return values[position]


def _definition(step: Op, value: Value) -> Op:
    if value.op is None:
        raise SilenceableError(step, "finds a block argument, which no op defines", value.block.parent_op)
    return value.op


@STEPS.register(transform.GetProducerOfOperand)
def _producer(op: transform.GetProducerOfOperand, state: State) -> Payloads:
    return [[_definition(op, _at(op, each, each.operands, op.operand_number)) for each in state[op.target]]]


@STEPS.register(transform.GetConsumersOfResult)
def _consumers(op: transform.GetConsumersOfResult, state: State) -> Payloads:
    return [[user for each in state[op.target] for user in _at(op, each, each.results, op.result_number).users]]


@STEPS.register(transform.GetOperand, transform.GetResult)
def _values(op: transform.GetOperand | transform.GetResult, state: State) -> Payloads:
    lists = [
        (each, each.operands if isinstance(op, transform.GetOperand) else each.results) for each in state[op.target]
    ]
    return [[_at(op, each, values, at) for each, values in lists for at in op.raw_position_list]]


@STEPS.register(transform.GetDefiningOp)
def _defining_op(op: transform.GetDefiningOp, state: State) -> Payloads:
    return [[_definition(op, value) for value in state[op.target]]]


@STEPS.register(transform.ParamConstant)
def _constant(op: transform.ParamConstant, state: State) -> Payloads:
    return [[op.value]]


@STEPS.register(transform.NumAssociations)
def _count(op: transform.NumAssociations, state: State) -> Payloads:
    return [[ir.IntegerAttr(len(state[op.handle]), ir.I64)]]


@STEPS.register(transform.Print)
def _print(op: transform.Print, state: State) -> None:
    title = " ".join(filter(None, [op.title, "" if op.target else "top-level"]))
    print(
        f"[[[ IR printer: {title}{' ' * bool(title)}]]]", *(state[op.target] if op.target else [state.root]), sep="\n"
    )


@STEPS.register(transform.Verify)
def _verify(op: transform.Verify, state: State) -> None:
    for each in state[op.target]:
        ir.verify(each)


@STEPS.register(transform.EmitRemarkAt)
def _remark(op: transform.EmitRemarkAt, state: State) -> None:
    for each in state[op.at]:
        ir.emit(ir.Diagnostic("remark", op.message, each.location))


@STEPS.register(transform.EmitParamAsRemark)
def _param_remark(op: transform.EmitParamAsRemark, state: State) -> None:
    message = " ".join(filter(None, [op.message, ", ".join(map(str, state[op.param]))]))
    anchors: Sequence[Any] = state[op.anchor] if op.anchor else [op]
    for each in anchors:
        ir.emit(ir.Diagnostic("remark", message, each.location))

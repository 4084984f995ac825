"""The steps that run passes on parts of the payload."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pyopt import ir
from pyopt.dialects import tensor, transform
from pyopt.ir import Op
from pyopt.ir.traits import Loop
from pyopt.manager import Pass, PassManager
from pyopt.manager.base import find_pass
from pyopt.memory.tensors.empty_tensors import as_alloc_tensor
from pyopt.rewrite import Patterns, apply_greedily
from pyopt.schedules.state import STEPS, Payloads, SilenceableError, State
from pyopt.transforms.licm import hoist_from

_LAYOUTS = {
    "InferLayoutMap": "infer-layout-map",
    "IdentityLayoutMap": "identity-layout-map",
    "FullyDynamicLayoutMap": "fully-dynamic-layout-map",
}


def named_pass(name: str, **options: Any) -> Pass:
    return find_pass(name)(**options)


def _one_shot(op: transform.OneShotBufferize) -> Pass:
    options = {field.name: getattr(op, field.name) for field in op.schema.properties.values()}
    layout = _LAYOUTS[op.function_boundary_type_conversion or "InferLayoutMap"]
    return named_pass("one-shot-bufferize", **options | {"function_boundary_type_conversion": layout})


def _registered(op: transform.ApplyRegisteredPass) -> Pass:
    return find_pass(op.pass_name).from_text(
        {key: _text(value) for key, value in (op.options.items if op.options else ())}
    )


def _text(value: ir.Attribute) -> str:
    if isinstance(value, ir.ArrayAttr):
        return ",".join(map(_text, value.elements))
    if isinstance(value, ir.IntegerAttr) and value.type is ir.I1:
        return str(bool(value.value))
    return str(value.value) if isinstance(value, ir.StringAttr | ir.IntegerAttr | ir.FloatAttr) else ""


_PASSES: dict[type[Op], Callable[[Any], Pass]] = {
    transform.ApplyCSE: lambda op: named_pass("cse"),
    transform.ApplyRegisteredPass: _registered,
    transform.BufferLoopHoisting: lambda op: named_pass("buffer-loop-hoisting"),
    transform.EliminateEmptyTensors: lambda op: named_pass("eliminate-empty-tensors"),
    transform.EliminateEmptyOutputs: lambda op: named_pass("reuse-dead-inputs"),
    transform.OneShotBufferize: _one_shot,
}


@STEPS.register(*_PASSES)
def _run_pass(op: Any, state: State) -> Payloads:
    run_on([_PASSES[type(op)](op)], targets := state[op.target])
    return [targets] * len(op.results)


def run_on(passes: list[Pass], targets: list[Op]) -> None:
    for target in targets:
        if not target.erased:  # by the run on one that holds it
            PassManager(passes, verify_each=False).run(target)


@STEPS.register(transform.ApplyDCE)
def _apply_dce(op: transform.ApplyDCE, state: State) -> None:
    for target in state[op.target]:
        apply_greedily(target, Patterns(), fold=False, simplify_regions=False)


@STEPS.register(transform.ApplyLICM)
def _apply_licm(op: transform.ApplyLICM, state: State) -> None:
    for loop in state[op.target]:
        if Loop not in loop.traits:
            raise SilenceableError(op, "needs a loop", loop)
        hoist_from(loop)


@STEPS.register(transform.EmptyTensorToAllocTensor)
def _to_alloc_tensor(op: transform.EmptyTensorToAllocTensor, state: State) -> Payloads:
    made = []
    for empty in state[op.target]:
        if not isinstance(empty, tensor.Empty):
            raise SilenceableError(op, "needs a 'tensor.empty'", empty)
        made.append(as_alloc_tensor(empty))
    return [made]


@STEPS.register(transform.Annotate)
def _annotate(op: transform.Annotate, state: State) -> None:
    targets, values = state[op.target], state[op.param] if op.param else [ir.UNIT]
    if len(values) not in (1, len(targets)):
        raise SilenceableError(op, f"has {len(values)} attributes for {len(targets)} ops")
    for at, target in enumerate(targets):
        target.attributes[op.key] = values[at % len(values)]

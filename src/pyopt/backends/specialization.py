"""Fits a function to how it will be called: with some arguments bound once, and some given up by the caller."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from typing import Any, TypeGuard, cast

import numpy as np

from pyopt import ir
from pyopt.analysis.constancy import CONSTANT
from pyopt.analysis.symbol_uses import referenced_symbols
from pyopt.backends.native.artifact import Request
from pyopt.backends.native.call_memory import aligned_copy
from pyopt.dialects import arith, bufferization, builtin, func
from pyopt.interpreter import execute
from pyopt.interpreter.values.constants import constant
from pyopt.ir import Value
from pyopt.ir.diagnostics import counted
from pyopt.ir.graph.symbols import symbol_scope
from pyopt.lowering.leftovers import has_tensor
from pyopt.manager import PassManager
from pyopt.passes.pipelines.bufferize import lower_front_ends
from pyopt.rewrite.signatures import append_arguments, drop_results
from pyopt.runtime.calling import convert, entry_function, signature_of
from pyopt.runtime.numbers import Array
from pyopt.transforms.constant_work import split_off_constant_work

_WEIGHT_PASSES = "canonicalize,fold-rearrangements,linalg-widen-sums,linalg-fold-batch-norms,linalg-pack-factors"
_WEIGHT_TYPES = ir.F32, ir.F64, ir.F16, ir.BF16, ir.I8, ir.I32
_SMALLEST_WEIGHT = 1 << 12
"""In bytes. A smaller constant stays in the IR."""


def specialize(
    module: ir.Op,
    entry: str | None,
    signature: ir.FunctionType | None,
    constants: Mapping[int, Any],
    donate: Sequence[int],
    tunes: bool,
) -> Request:
    """Works on a copy. If it `tunes`, the weights are laid out for the kernels of this machine."""
    source = entry_function(module, entry)
    signature = signature_of(source, signature)
    _check_positions(source, signature, [*constants, *donate])
    ir.verify(module)
    lower_front_ends(module := module.clone())  # the checks are made for what those become
    function = entry_function(module, source.sym_name)
    bound = {at: _converted(source, at, constants[at], signature.inputs[at]) for at in sorted(constants)}
    free = [at for at in range(len(signature.inputs)) if at not in bound]
    seen, given_up = signature.replace(inputs=[signature.inputs[at] for at in free]), [free.index(at) for at in donate]
    if not _may_change(function, signature):
        return Request(
            function, seen, signature, {at: aligned_copy(array) for at, array in bound.items()}, given_up, {}
        )
    function.attributes.pop(func.SIGNATURE, None)
    if bound := bound | (_lift_constants(function) if tunes else {}):
        arrays = _prepare_weights(module, function, bound, tunes)
        bound = dict(enumerate(arrays, len(free)))
    returned = _update_in_place(function, given_up)
    return Request(function, seen, function.signature, bound, given_up, returned)


def _check_positions(function: ir.FunctionLike, signature: ir.FunctionType, positions: Sequence[object]) -> None:
    for at in positions:
        if not isinstance(at, int) or not 0 <= at < len(signature.inputs):
            problem = f"takes {counted(len(signature.inputs), 'argument')}, so it has none at the position {at!r}"
            raise ir.Error(f"@{function.sym_name} {problem}", function.location)
        if positions.count(at) > 1:
            raise ir.Error(f"argument {at} of @{function.sym_name} is bound or donated twice", function.location)


def _converted(function: ir.FunctionLike, position: int, value: Any, type: ir.Type) -> Array:
    try:
        return convert(value, type)
    except ir.Error as error:
        message = f"argument {position} of @{function.sym_name} has the type {type}, but {error.message}"
        raise ir.Error(message, function.location) from None


def _may_change(function: ir.FunctionLike, signature: ir.FunctionType) -> TypeGuard[func.Func]:
    """Whether the function is on tensors, and nothing but the engine calls it."""
    if not isinstance(function, func.Func) or function.signature is not signature or function.body.entry.next:
        return False
    symbols = ir.SymbolTables()
    is_used = any(function in referenced_symbols(op, symbols) for op in symbol_scope(function).walk())
    return has_tensor(signature.inputs + signature.results) and not is_used


def _lift_constants(function: func.Func) -> dict[int, Array]:
    """Makes arguments of the large constants that structured ops may compute with."""
    ops = [
        op for op in function.body.entry if isinstance(op, arith.Constant) and isinstance(op.result.type, ir.TensorType)
    ]
    ops = [
        op
        for op in ops
        if len(_data_of(op.value)) >= _SMALLEST_WEIGHT and ir.element_of(op.result.type) in _WEIGHT_TYPES
    ]
    lifted = {}
    for op, argument in zip(
        ops, append_arguments(function, [op.result.type for op in ops], [{} for _ in ops]), strict=True
    ):
        lifted[argument.index] = constant(op.value)
        op.replace_with([argument])
    return lifted


def _data_of(value: ir.Attribute) -> bytes:
    holder = value.resource if isinstance(value, ir.DenseResourceAttr) else value
    return getattr(holder, "data", None) or b""


def _prepare_weights(module: ir.Op, function: func.Func, bound: Mapping[int, Array], tunes: bool) -> list[Array]:
    """Runs all that depends only on the bound arguments, and gives what the function now takes after the others."""
    attributes = function.argument_attributes()
    function.set_argument_attributes(
        [
            {**each, CONSTANT: ir.UNIT}
            if at in bound
            else {key: value for key, value in each.items() if key != CONSTANT}
            for at, each in enumerate(attributes)
        ]
    )
    if tunes:
        PassManager.parse(f"{_WEIGHT_PASSES},fold-rearrangements").run(module)
    once = split_off_constant_work(function)
    function.set_argument_attributes(
        [{key: value for key, value in each.items() if key != CONSTANT} for each in function.argument_attributes()]
    )
    (holder := builtin.Module()).contents.insert(once)
    results = list(execute(holder, list(bound.values()), entry=once.sym_name, max_steps=sys.maxsize).results)
    return [aligned_copy(np.asarray(results.pop(0))) for _ in once.signature.results]


def _update_in_place(function: func.Func, donated: Sequence[int]) -> dict[int, int]:
    """Has results built in donated arguments, which become memrefs. Returns the argument for each such result."""
    entry, returned = function.body.entry, dict[int, int]()
    results = entry.terminator.operands
    for argument in (entry.arguments[at] for at in donated):
        if not isinstance(type := argument.type, ir.TensorType):
            continue
        fitting = [at for at, result in enumerate(results) if result.type is type and at not in returned]
        own = [at for at in fitting if _destination(results[at]) is argument]
        others = [
            at
            for at in fitting
            if not type.dynamic_dims and _destination(results[at]) not in [entry.arguments[each] for each in donated]
        ]
        returned.update((at, argument.index) for at in (own + others)[:1])
    buffers = {}
    for at in donated:
        if isinstance(type := (argument := entry.arguments[at]).type, ir.TensorType):
            uses, argument.type = list(argument.uses), ir.MemRefType(type.shape, type.element)
            view = ir.Builder.before(cast(ir.Op, entry.first)).emit(
                bufferization.ToTensor(argument, type, restrict=True, writable=True, location=function.location)
            )
            for user, index in uses:
                user.set_operand(index, view)
            buffers[at] = argument
    for result, at in returned.items():
        ir.Builder.before(entry.terminator).insert(
            bufferization.MaterializeInDestination(entry.terminator.operands[result], buffers[at], writable=True)
        )
    function.properties["function_type"] = function.signature.replace(inputs=entry.argument_types)
    drop_results(function, returned)
    return returned


def _destination(value: Value) -> Value:
    """The tensor that a chain of updates starts from."""
    while isinstance(op := value.op, ir.DestinationStyle | ir.CountedLoop):
        inits = op.inits if isinstance(op, ir.CountedLoop) else [op.operands[at] for at in op.destination_indices]
        value = inits[value.index]
    return value

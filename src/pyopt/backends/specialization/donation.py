"""Lets a function build its results in the arguments that the caller gives up."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

from pyopt import ir
from pyopt.analysis.bounds import ValueBounds
from pyopt.dialects import bufferization, func, scf
from pyopt.ir import Value
from pyopt.rewrite.signatures import drop_results


def update_in_place(function: func.Func, donated: Sequence[int]) -> dict[int, int]:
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
    """The tensor that a chain of updates starts from. None of them changes its shape."""
    while isinstance(op := value.op, ir.DestinationStyle | ir.CountedLoop):
        if isinstance(op, ir.CountedLoop) and not _same_shape(op.yielded[value.index], op.iter_args[value.index]):
            break
        inits = op.inits if isinstance(op, ir.CountedLoop) else [op.operands[at] for at in op.destination_indices]
        value = inits[value.index]
    return value


def _same_shape(new: Value, old: Value) -> bool:
    dims = cast(ir.TensorType, old.type).dynamic_dims
    if not dims or (start := _destination(new)) is old:
        return True
    if isinstance(branch := start.op, scf.If):
        return all(_same_shape(region.entry.terminator.operands[start.index], old) for region in branch.regions)
    bounds = ValueBounds()
    return all(bounds.are_equal(ir.DimSize(start, dim), ir.DimSize(old, dim)) for dim in dims)

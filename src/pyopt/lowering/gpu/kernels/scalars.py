"""Moves what the host would still compute, between the kernels, into kernels of one thread."""

from __future__ import annotations

from collections.abc import Container, Iterator
from itertools import groupby
from typing import cast

from pyopt import ir
from pyopt.analysis import AliasAnalysis, get_analysis
from pyopt.dialects import arith, cf, gpu, memref, vector
from pyopt.ir import Effect, Op, Value
from pyopt.ir.effects import all_effects
from pyopt.ir.registry import dialect_of
from pyopt.ir.traits import ConstantLike, Terminator
from pyopt.lowering.gpu.buffers.kernel_buffers import device_buffers, is_buffer
from pyopt.lowering.gpu.kernels.launches import new_launch, within_launch
from pyopt.rewrite.constant_pool import ConstantPool
from pyopt.rewrite.emit import Emitter, as_values, current_rewriter, emit, insert
from pyopt.rewrite.emit.vectors import positions


def offload_scalar_work(function: ir.FunctionLike) -> None:
    """Offloads float arithmetic, and any access to the device's buffers but a single load, store or copy."""
    pool = ConstantPool(function)
    while runs := list(_runs_to_move(function)):  # each new kernel may draw more buffers to the device
        for run in runs:
            _offload(run, pool)


def _runs_to_move(function: ir.FunctionLike) -> Iterator[list[Op]]:
    on_device, pending = device_buffers(get_analysis(AliasAnalysis, function)), list(function.regions[0])
    while pending:
        ops = [op for op in pending.pop() if ConstantLike not in op.traits]
        for movable, group in groupby(ops, key=_can_move):
            run = list(group)
            if not movable:
                holders = filter(_is_host_control_flow, run)
                pending += (block for op in holders for region in op.regions for block in region)
            elif wanted := [index for index, op in enumerate(run) if _should_move(op, on_device)]:
                wanted += (index for index, op in enumerate(run) if isinstance(op, memref.Load | memref.Store))
                yield run[min(wanted) : max(wanted) + 1]


def _is_host_control_flow(op: Op) -> bool:
    """Any other region, such as the payload of a linalg op, cannot hold a launch."""
    return isinstance(op, ir.RegionBranch | ir.LoopLike) and not isinstance(op, gpu.Launch)


def _can_move(op: Op) -> bool:
    if Terminator in op.traits or any(map(is_buffer, op.results)) or isinstance(op, memref.Copy):
        return False
    if any(isinstance(type, ir.TENSOR_TYPES) for type in op.operand_types + op.result_types):
        return False
    return not any(
        isinstance(inner, gpu.Launch | memref.ExtractAlignedPointerAsIndex)
        or any(effect not in (Effect.READ, Effect.WRITE) for effect, _ in inner.effects())
        for inner in op.walk()
        if inner is op or not isinstance(inner, cf.Assert)
    )


def _should_move(op: Op, on_device: Container[Value | None]) -> bool:
    if isinstance(op, memref.Load | memref.Store):
        return False
    return any(map(_computes_floats, op.walk())) or any(value in on_device for _, value in all_effects(op))


def _computes_floats(op: Op) -> bool:
    return isinstance(op, arith.FloatBinary | arith.FloatUnary) or dialect_of(op.name) == "math"


def _offload(run: list[Op], pool: ConstantPool) -> None:
    """A result that the host needs comes back through a buffer of its own."""
    with Emitter(run[-1], pool):
        launch = new_launch([], [])
        for op in run:
            op.move_to(launch.body.entry, launch.body.entry.last)
        for result in (result for op in run for result in op.results):
            if outside := {user for user in result.users if not launch.contains(user)}:
                result.replace_uses(_bring_back(result, launch), outside.__contains__)


def _bring_back(value: Value, launch: gpu.Launch) -> Value:
    """A vector goes element by element, since a kernel may pad its rows in memory."""
    type = value.type
    shape = type.static_shape if isinstance(type, ir.VectorType) else ()
    with current_rewriter().at(launch.block, launch):
        cell = emit(memref.Alloc((), ir.MemRefType(shape, ir.element_of(type))))
    with within_launch(launch):
        for position in positions(shape):
            element = value
            if isinstance(type, ir.VectorType):
                element = emit(vector.Extract(cast("Value[ir.VectorType]", value), position))
            insert(memref.Store(element, cell, as_values(position)))
    with current_rewriter().at(launch.block, launch.next):
        elements = [emit(memref.Load(cell, as_values(position))) for position in positions(shape)]
        insert(memref.Dealloc(cell))
        return emit(vector.FromElements(elements, type)) if isinstance(type, ir.VectorType) else elements[0]

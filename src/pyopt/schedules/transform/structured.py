"""The steps on structured ops, each a thin wrapper of a function in `pyopt.transforms`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pyopt import ir
from pyopt.analysis import ValueBounds
from pyopt.dialects import bufferization, gpu, tensor, transform
from pyopt.ir import Op
from pyopt.rewrite.emit import ceil_quotient, maximum
from pyopt.rewrite.emit.emitter import emitter_for
from pyopt.schedules.state import STEPS, Payloads, State
from pyopt.schedules.targets import PayloadOp, for_each
from pyopt.transforms.canonical.common.refining import cast
from pyopt.transforms.linalg import (
    AllocationOptions,
    TransformError,
    bufferize_to_allocation,
    im2col,
    interchange,
    pack,
    pad,
    promote,
    specialize,
    split,
    split_reduction,
    tile,
    tile_reduction,
    tile_reduction_to_forall,
    tile_to_forall,
    to_destination_style,
    transpose_packed,
)
from pyopt.transforms.linalg.common.arguments import as_structured, size_for_each_loop
from pyopt.transforms.linalg.forms.decomposition import guard_empty_source, lower_pack, lower_unpack
from pyopt.transforms.linalg.forms.generalize import generalize
from pyopt.transforms.linalg.forms.specialization import decompose_window
from pyopt.transforms.linalg.fusion import fuse, fuse_producers, yield_slices
from pyopt.transforms.linalg.interface import tiling_of
from pyopt.transforms.linalg.matching.regular import domain_of, is_overwritten, kept_loops


@for_each(transform.TileUsingFor)
def _tile(step: transform.TileUsingFor, target: PayloadOp) -> Payloads:
    tiled = target.apply(tile, target.sizes(step.tile_sizes), interchange=step.interchange)
    if isinstance(tiled.op, tensor.Pad) and tiled.loops:
        guard_empty_source(tiled.op)
    return [[tiled.op], *([loop] for loop in tiled.loops)]


@for_each(transform.TileUsingForall)
def _tile_to_forall(step: transform.TileUsingForall, target: PayloadOp) -> Payloads:
    packed = step.packed_tile_sizes or step.packed_num_threads
    sizes = target.packed_sizes(packed) if packed else target.sizes(step.tile_sizes or step.num_threads)
    op, before = target.op, target.op.previous
    if step.num_threads or step.packed_num_threads:
        with emitter_for(op):
            domain = tiling_of(op).iteration_domain(op)
            counts = zip(domain, size_for_each_loop(op, len(domain), sizes), strict=True)
            sizes = [0 if count == 0 else maximum(ceil_quotient(size, count), 1) for size, count in counts]
    try:
        tiled = target.apply(tile_to_forall, sizes, mapping=step.mapping)
    except TransformError:
        while (made := op.previous) and made is not before and ir.is_dead(made):  # what computed the sizes
            made.erase()
        raise
    return [[tiled.op], tiled.loops]


@for_each(transform.Fuse)
def _tile_and_fuse(step: transform.Fuse, target: PayloadOp) -> Payloads:
    cut = tile_to_forall if step.use_forall else tile
    tiled = target.apply(cut, target.sizes(step.tile_sizes), interchange=target.numbers(step.interchange))
    if tiled.loops:
        fuse_producers(tiled.loops[0])
    return [[tiled.op], *([loop] for loop in tiled.loops)]


@STEPS.register(transform.FuseIntoContainingOp)
def _fuse(op: transform.FuseIntoContainingOp, state: State) -> Payloads:
    """One producer may feed another, so each round takes one that the loop already uses."""
    loop, pending, fused = state.only(op, op.containing_op), state[op.producer_op], list[Op]()
    while pending:
        used = (each for each in pending if any(loop.contains(user) for value in each.results for user in value.users))
        pending.remove(producer := next(used, pending[-1]))
        for result in producer.results:
            loop = yield_slices(result, loop)
        fused += fuse(producer, loop).ops
    return [fused, [loop]]


@for_each(transform.Generalize)
def _generalize(step: Op, target: PayloadOp) -> Payloads:
    return [[generalize(as_structured(target.op))]]


@for_each(transform.Interchange)
def _interchange(step: transform.Interchange, target: PayloadOp) -> Payloads:
    return [[target.apply(interchange, step.iterator_interchange).op]]


def _bounds(op: Op) -> list[int | None]:
    return list(map(ValueBounds().upper_bound, domain_of(as_structured(op))))


@for_each(transform.Pad)
def _pad(step: transform.Pad, target: PayloadOp) -> Payloads:
    """With no multiple, a loop grows to its bound."""
    bounds = _bounds(target.op)
    loops = step.padding_dimensions or range(len(bounds))
    if not set(loops) <= set(range(len(bounds))):
        raise TransformError(target.op, f"which does not have all of the loops {list(loops)}")
    wanted = dict(zip(loops, target.numbers(step.pad_to_multiple_of) or [1] * len(loops), strict=True))
    multiples = [(bound or 0) if wanted.get(loop) == 1 else wanted.get(loop, 0) for loop, bound in enumerate(bounds)]
    if any(bounds[loop] is None and wanted[loop] == 1 for loop in loops):
        raise TransformError(target.op, "which has a loop with no constant bound to pad it to")
    outputs = as_structured(target.op).outputs
    padded = target.apply(pad, multiples, copied=[at for at, flag in enumerate(step.nofold_flags) if flag])
    if not padded.op.results or step.copy_back_op == "linalg.copy":
        return [[padded.op], padded.pads, padded.copies_out]
    copies = {copy.operands[1]: copy for copy in padded.copies_out}
    made = [
        _copy_back(step, copies.get(old) or result, old) for result, old in zip(padded.op.results, outputs, strict=True)
    ]
    return [[padded.op], padded.pads, [copy for copy in made if copy]]


def _copy_back(step: transform.Pad, result: Op | ir.Value, dest: ir.Value) -> Op | None:
    """`result` is one of the padded op, or the `linalg.copy` that takes a part of it."""
    old = result if isinstance(result, ir.Value) else result.results[0]
    assert old.op is not None
    builder, users = ir.Builder.after(old.op), old.users
    new = cast(builder, result if isinstance(result, ir.Value) else result.operands[0], dest.type)
    if step.copy_back_op != "none":
        new = builder.emit(bufferization.MaterializeInDestination(new, dest, result=dest.type))
    old.replace_uses(new, where=users.__contains__)
    if isinstance(result, Op):
        result.erase()
    return None if step.copy_back_op == "none" else new.op


@for_each(transform.Pack)
def _pack(step: transform.Pack, target: PayloadOp) -> Payloads:
    return [[target.apply(pack, target.sizes(step.packed_sizes)).op]]


@for_each(transform.LowerPack)
def _lower_pack(step: transform.LowerPack, target: PayloadOp) -> Payloads:
    return [[op] if op else [] for op in lower_pack(target.op, by_slice=step.by_slice)]


@for_each(transform.LowerUnpack)
def _lower_unpack(step: transform.LowerUnpack, target: PayloadOp) -> Payloads:
    return [[op] if op else [] for op in lower_unpack(target.op, by_slice=step.by_slice)]


@for_each(transform.Promote)
def _promote(step: transform.Promote, target: PayloadOp) -> Payloads:
    shaped = [at for at, type in enumerate(target.op.operand_types) if isinstance(type, ir.MemRefType | ir.TensorType)]
    spaces = [gpu.ADDRESS_SPACE.encode(it.text[1:-1]) for it in step.mapping or () if isinstance(it, ir.EnumAttr)]
    space = spaces[0] if spaces else step.memory_space
    on_stack = step.use_alloca or space is gpu.ADDRESS_SPACE.encode("private")
    operands = step.operands_to_promote or shaped
    made = target.apply(promote, operands, space=space, alignment=step.alignment, on_stack=on_stack)
    for at, copy in zip(sorted(set(operands)), made.copies_in, strict=True):
        if not copy.results and is_overwritten(made.op, at):
            copy.erase()
    return [[made.op]]


@STEPS.register(transform.PackTranspose)
def _transpose_packed(op: transform.PackTranspose, state: State) -> Payloads:
    if not state[op.target]:
        return [[], [], []]
    packed = transpose_packed(state.only(op, op.target), state.only(op, op.compute_op), op.outer_perm, op.inner_perm)
    return [[packed.op], packed.packs, packed.unpacks]


_REPLACEMENTS: dict[type[Op], Callable[[Op], Op]] = {
    transform.Decompose: decompose_window,
    transform.Specialize: specialize,
    transform.ToDestinationStyle: to_destination_style,
}
for _step in _REPLACEMENTS:
    for_each(_step)(lambda step, target: [[_REPLACEMENTS[type(step)](target.op)]])


@for_each(transform.Im2Col)
def _im2col(step: Op, target: PayloadOp) -> Payloads:
    made = im2col(target.op)
    return [[made.copy], [made.reshape]]


@STEPS.register(transform.Split)
def _split(op: transform.Split, state: State) -> Payloads:
    targets = [PayloadOp(each, op, state, at) for at, each in enumerate(state[op.target])]
    halves = [target.apply(split, op.dimension, *target.sizes([op.point])) for target in targets]
    return [[each.first for each in halves] + [each.second for each in halves if each.second]]


@for_each(transform.SplitReduction)
def _split_reduction(step: transform.SplitReduction, target: PayloadOp) -> Payloads:
    position, inner = step.insert_split_dimension, step.inner_parallel
    made = split_reduction(target.op, step.split_factor, position=position, inner_parallel=inner)
    return [[fill.operands[-1].op for fill in made.fills], made.fills, [made.op], made.merges]


@for_each(transform.TileReduction)
def _tile_reduction(step: Any, target: PayloadOp) -> Payloads:
    op = as_structured(target.op)
    split_loops = step.reduction_dims or [loop for loop in range(op.num_loops) if loop not in kept_loops(op)]
    counts = getattr(step, "num_threads", ())
    if any(size and loop not in split_loops for loop, size in enumerate(counts or step.tile_sizes)):
        raise TransformError(op, "whose other loops must be tiled by a step of their own")
    if counts and any(step.tile_sizes):
        raise TransformError(op, "by both num_threads and tile_sizes; tile the partial op by a step of its own")
    if isinstance(step, transform.TileReductionUsingFor):
        made = tile_reduction(op, step.tile_sizes)
    else:
        made = tile_reduction_to_forall(op, num_threads=counts, sizes=step.tile_sizes, mapping=step.mapping)
    merges = [[merge] for merge in made.merges] if len(step.results) > len(made.fills) + 3 else [made.merges]
    return [*([fill] for fill in made.fills), [made.op], *merges, made.loops[:1]]


@for_each(transform.BufferizeToAllocation)
def _bufferize_to_allocation(step: transform.BufferizeToAllocation, target: PayloadOp) -> Payloads:
    how = AllocationOptions(step.memory_space, step.alloc_op == "memref.alloca", step.emit_dealloc)
    return bufferize_to_allocation(target.op, how, only_destination=step.bufferize_destination_only)

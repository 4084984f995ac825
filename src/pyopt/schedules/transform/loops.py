"""The steps on loops, each a thin wrapper of a function."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects import transform
from pyopt.ir import Op
from pyopt.ir.traits import Loop
from pyopt.lowering.gpu.kernels.foralls import map_forall_to_blocks, map_forall_to_threads
from pyopt.schedules.state import STEPS, Payloads, State
from pyopt.schedules.targets import PayloadOp, for_each, has_disjoint_arguments
from pyopt.transforms.linalg import TransformError, peel
from pyopt.transforms.memref.multibuffer import multibuffer
from pyopt.transforms.outlining import outline
from pyopt.transforms.scf.coalescing import coalesce
from pyopt.transforms.scf.fusion import fuse_sibling
from pyopt.transforms.scf.parallel import forall_to_for, forall_to_parallel
from pyopt.transforms.scf.subsets import hoist_subsets, hoist_transfers
from pyopt.transforms.scf.unrolling import unroll


@for_each(transform.HoistTransfers)
def _hoist_transfers(step: Op, target: PayloadOp) -> Payloads:
    hoist_transfers(target.op)
    return [[target.op]]


@for_each(transform.HoistSubsets)
def _hoist_subsets(step: Op, target: PayloadOp) -> Payloads:
    if Loop not in target.op.traits:
        raise TransformError(target.op, "which is not a loop")
    if isinstance(target.op, ir.CountedLoop):
        hoist_subsets(target.op)
    return []


@for_each(transform.Peel)
def _peel(step: transform.Peel, target: PayloadOp) -> Payloads:
    main, peeled = peel(target.op, front=step.peel_front)
    if peeled is None and step.fail_if_already_divisible:
        raise TransformError(target.op, "whose step already divides its range")
    return [[main], [peeled] if peeled else []]


@for_each(transform.Unroll)
def _unroll(step: transform.Unroll, target: PayloadOp) -> Payloads:
    unroll(target.op, step.factor)
    return []


@for_each(transform.ForallToFor)
def _forall_to_for(step: Op, target: PayloadOp) -> Payloads:
    return [[loop] for loop in forall_to_for(target.op)]


@for_each(transform.ForallToParallel)
def _forall_to_parallel(step: Op, target: PayloadOp) -> Payloads:
    return [[forall_to_parallel(target.op)]]


@for_each(transform.Coalesce)
def _coalesce(step: Op, target: PayloadOp) -> Payloads:
    return [[coalesce(target.op)]]


@for_each(transform.Outline)
def _outline(step: transform.Outline, target: PayloadOp) -> Payloads:
    return [[op] for op in outline(target.op, step.func_name)]


@STEPS.register(transform.FuseSibling)
def _fuse_sibling(op: transform.FuseSibling, state: State) -> Payloads:
    loop, into = state.only(op, op.target), state.only(op, op.source)
    return [[fuse_sibling(loop, into, assume_disjoint=has_disjoint_arguments(loop, state))]]


@for_each(transform.MultiBuffer)
def _multibuffer(step: transform.MultiBuffer, target: PayloadOp) -> Payloads:
    return [[multibuffer(target.op, step.factor, assume_scratch=step.skip_analysis)]]


@for_each(transform.MapForallToBlocks)
def _map_to_blocks(step: transform.MapForallToBlocks, target: PayloadOp) -> Payloads:
    return [[map_forall_to_blocks(target.op, step.grid_dims, generate_launch=step.generate_gpu_launch)]]


@for_each(transform.MapForallToThreads)
def _map_to_threads(step: transform.MapForallToThreads, target: PayloadOp) -> Payloads:
    map_forall_to_threads(target.op, step.block_dims, warp_size=step.warp_size, synchronize=step.sync_after_distribute)
    return [[target.op]]

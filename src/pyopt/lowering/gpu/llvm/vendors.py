"""What differs between NVVM and ROCDL: ids, barriers, shuffles, and how a kernel states its block size."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from types import ModuleType
from typing import NamedTuple

from pyopt import ir
from pyopt.dialects import gpu, llvm, nvvm, rocdl
from pyopt.dialects._devices import DeviceTarget
from pyopt.ir import Op, Value
from pyopt.lowering.gpu.devices import Vendor
from pyopt.lowering.llvm import LLVMRewriter
from pyopt.rewrite import Patterns

_NVVM, _ROCDL = Patterns(), Patterns()


class Dialect(NamedTuple):
    name: str
    target: type[DeviceTarget]
    patterns: Patterns
    block_size_attributes: Callable[[Sequence[int]], dict[str, ir.Attribute]]


def _nvvm_block_size(size: Sequence[int]) -> dict[str, ir.Attribute]:
    return {"nvvm.maxntid": ir.DenseArrayAttr(ir.I32, tuple(size))}


def _rocdl_block_size(size: Sequence[int]) -> dict[str, ir.Attribute]:
    return {
        "rocdl.flat_work_group_size": ir.StringAttr(f"{prod(size)},{prod(size)}"),
        "rocdl.reqd_work_group_size": ir.DenseArrayAttr(ir.I32, tuple(size)),
    }


VENDORS: dict[Vendor, Dialect] = {
    "nvptx": Dialect("nvvm", nvvm.Target, _NVVM, _nvvm_block_size),
    "amdgpu": Dialect("rocdl", rocdl.Target, _ROCDL, _rocdl_block_size),
}


def _read(dialect: ModuleType, op: gpu.IndexOp, rewriter: LLVMRewriter, register: ir.Type = ir.I32) -> bool:
    """Both vendors' classes are named as those of `gpu` are, with the axis at the end."""
    value = rewriter.emit(getattr(dialect, type(op).__name__ + op.dimension.upper())(result=register))
    return rewriter.replace(op, value if register is ir.I64 else llvm.ZExt(value, ir.I64))


@_NVVM.on(gpu.ThreadId, gpu.BlockId, gpu.BlockDim, gpu.GridDim)
def _nvvm_index(op: gpu.IndexOp, rewriter: LLVMRewriter) -> bool:
    return _read(nvvm, op, rewriter)


@_ROCDL.on(gpu.ThreadId, gpu.BlockId, gpu.BlockDim, gpu.GridDim)
def _rocdl_index(op: gpu.IndexOp, rewriter: LLVMRewriter) -> bool:
    return _read(rocdl, op, rewriter, ir.I32 if isinstance(op, gpu.ThreadId | gpu.BlockId) else ir.I64)


@_NVVM.on(gpu.Barrier)
def _nvvm_barrier(op: Op, rewriter: LLVMRewriter) -> bool:
    return rewriter.replace(op, nvvm.Barrier())


@_ROCDL.on(gpu.Barrier)
def _rocdl_barrier(op: Op, rewriter: LLVMRewriter) -> bool:
    return rewriter.replace(op, rocdl.Barrier())


def _nvvm_lane(rewriter: LLVMRewriter) -> Value:
    return rewriter.emit(nvvm.LaneId(result=ir.I32))


def _rocdl_lane(rewriter: LLVMRewriter) -> Value:
    every = rewriter.constant(-1, ir.I32)
    return rewriter.emit(rocdl.MbcntHi(every, rewriter.emit(rocdl.MbcntLo(every, rewriter.constant(0, ir.I32)))))


@_NVVM.on(gpu.LaneId)
def _nvvm_lane_id(op: Op, rewriter: LLVMRewriter) -> bool:
    return rewriter.replace(op, llvm.ZExt(_nvvm_lane(rewriter), ir.I64))


@_ROCDL.on(gpu.LaneId)
def _rocdl_lane_id(op: Op, rewriter: LLVMRewriter) -> bool:
    return rewriter.replace(op, llvm.ZExt(_rocdl_lane(rewriter), ir.I64))


@_NVVM.on(gpu.Shuffle)
def _nvvm_shuffle(op: gpu.Shuffle, rewriter: LLVMRewriter) -> bool:
    def fetch(lane: Value, word: Value) -> Value:
        idle = rewriter.emit(llvm.Sub(rewriter.constant(32, ir.I32), rewriter.converted(op.width)))
        mask = rewriter.emit(llvm.LShr(rewriter.constant(-1, ir.I32), idle))
        return rewriter.emit(nvvm.Shuffle(mask, word, lane, rewriter.constant(31, ir.I32), "idx"))

    return _shuffle(op, rewriter, _nvvm_lane, fetch)


@_ROCDL.on(gpu.Shuffle)
def _rocdl_shuffle(op: gpu.Shuffle, rewriter: LLVMRewriter) -> bool:
    def fetch(lane: Value, word: Value) -> Value:
        return rewriter.emit(rocdl.DsBpermute(rewriter.emit(llvm.Shl(lane, rewriter.constant(2, ir.I32))), word))

    return _shuffle(op, rewriter, _rocdl_lane, fetch)


_SOURCE_LANES = {"xor": llvm.XOr, "up": llvm.Sub, "down": llvm.Add}


def _shuffle(
    op: gpu.Shuffle,
    rewriter: LLVMRewriter,
    own_lane: Callable[[LLVMRewriter], Value],
    fetch: Callable[[Value, Value], Value],
) -> bool:
    """The hardware moves 32 bits at a time. A lane whose source is not valid keeps its own value."""
    emit, value, offset = rewriter.emit, rewriter.converted(op.value), rewriter.converted(op.offset)
    if op.value.type not in (ir.I32, ir.F32):
        return rewriter.fail(f"only i32 and f32 can be shuffled, not {op.value.type}")
    lane = own_lane(rewriter)
    source = offset if op.mode == "idx" else emit(_SOURCE_LANES[op.mode](lane, offset))
    valid = emit(llvm.ICmp("ult", source, rewriter.converted(op.width)))
    take = partial(fetch, emit(llvm.Select(valid, source, lane)))
    moved = take(value) if value.type is ir.I32 else emit(llvm.Bitcast(take(emit(llvm.Bitcast(value, ir.I32))), ir.F32))
    return rewriter.replace(op, [moved, valid])

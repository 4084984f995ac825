"""What differs between NVVM and ROCDL: ids, barriers, shuffles, and how a kernel states its block size."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from types import ModuleType
from typing import NamedTuple

from pyopt import ir
from pyopt.dialects import gpu, llvm, nvvm, rocdl
from pyopt.dialects.common.devices import DeviceTarget
from pyopt.ir import Op, Value
from pyopt.lowering.gpu.devices import Vendor
from pyopt.lowering.llvm import LLVMRewriter
from pyopt.rewrite import Patterns
from pyopt.rewrite.emit import compare, constant, emit, select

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
    value = emit(getattr(dialect, type(op).__name__ + op.dimension.upper())(result=register))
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


def _nvvm_lane() -> Value:
    return emit(nvvm.LaneId(result=ir.I32))


def _rocdl_lane() -> Value:
    every = constant(-1, ir.I32)
    return emit(rocdl.MbcntHi(every, emit(rocdl.MbcntLo(every, constant(0, ir.I32)))))


@_NVVM.on(gpu.LaneId)
def _nvvm_lane_id(op: Op, rewriter: LLVMRewriter) -> bool:
    return rewriter.replace(op, llvm.ZExt(_nvvm_lane(), ir.I64))


@_ROCDL.on(gpu.LaneId)
def _rocdl_lane_id(op: Op, rewriter: LLVMRewriter) -> bool:
    return rewriter.replace(op, llvm.ZExt(_rocdl_lane(), ir.I64))


@_NVVM.on(gpu.Shuffle)
def _nvvm_shuffle(op: gpu.Shuffle, rewriter: LLVMRewriter) -> bool:
    def fetch(lane: Value, word: Value) -> Value:
        idle = 32 - rewriter.converted(op.width)
        mask = emit(llvm.LShr(constant(-1, ir.I32), idle))
        return emit(nvvm.Shuffle(mask, word, lane, constant(31, ir.I32), "idx"))

    return _shuffle(op, rewriter, _nvvm_lane, fetch)


@_ROCDL.on(gpu.Shuffle)
def _rocdl_shuffle(op: gpu.Shuffle, rewriter: LLVMRewriter) -> bool:
    return _shuffle(op, rewriter, _rocdl_lane, lambda lane, word: emit(rocdl.DsBpermute(lane << 2, word)))


_SOURCE_LANES = {"xor": operator.xor, "up": operator.sub, "down": operator.add}


def _shuffle(
    op: gpu.Shuffle, rewriter: LLVMRewriter, own_lane: Callable[[], Value], fetch: Callable[[Value, Value], Value]
) -> bool:
    """The hardware moves 32 bits at a time. A lane whose source is not valid keeps its own value."""
    if op.value.type not in (ir.I32, ir.F32):
        return rewriter.fail(f"only i32 and f32 can be shuffled, not {op.value.type}")
    value, offset, width = map(rewriter.converted, (op.value, op.offset, op.width))
    lane = own_lane()
    source = offset if op.mode == "idx" else _SOURCE_LANES[op.mode](lane, offset)
    valid = compare("ult", source, width)
    take = partial(fetch, select(valid, source, lane))
    moved = take(value) if value.type is ir.I32 else emit(llvm.Bitcast(take(emit(llvm.Bitcast(value, ir.I32))), ir.F32))
    return rewriter.replace(op, [moved, valid])

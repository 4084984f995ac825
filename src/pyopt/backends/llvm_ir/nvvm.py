"""The intrinsic for each op of the NVVM dialect."""

from __future__ import annotations

from pyopt import ir
from pyopt.backends.llvm_ir.body import INSTRUCTIONS, BodyWriter
from pyopt.backends.llvm_ir.devices import call
from pyopt.dialects import nvvm


@INSTRUCTIONS.register(nvvm.Barrier)
def _barrier(body: BodyWriter, op: ir.Op) -> str:
    return call(body, op, "llvm.nvvm.barrier.cta.sync.aligned.all", 0)


@INSTRUCTIONS.register(nvvm.Shuffle)
def _shuffle(body: BodyWriter, op: nvvm.Shuffle) -> str:
    return call(body, op, f"llvm.{op.name}.{op.kind}.{op.value.type}{'p' if op.return_value_and_is_valid else ''}")


@INSTRUCTIONS.register(nvvm.CpAsync)
def _copy(body: BodyWriter, op: nvvm.CpAsync) -> str:
    return call(body, op, f"llvm.nvvm.cp.async.{op.modifier}.shared.global.{op.size}{'.s' if op.source_size else ''}")


@INSTRUCTIONS.register(nvvm.CpAsyncWaitGroup)
def _wait(body: BodyWriter, op: nvvm.CpAsyncWaitGroup) -> str:
    return call(body, op, f"llvm.{op.name}", op.pending)


@INSTRUCTIONS.register(nvvm.MmaSync)
def _multiply(body: BodyWriter, op: ir.Op) -> str:
    return call(body, op, "llvm.nvvm.mma.m16n8k16.row.col.f32.f32")


@INSTRUCTIONS.register(
    nvvm.ThreadIdX, nvvm.ThreadIdY, nvvm.ThreadIdZ, nvvm.BlockIdX, nvvm.BlockIdY, nvvm.BlockIdZ,
    nvvm.BlockDimX, nvvm.BlockDimY, nvvm.BlockDimZ, nvvm.GridDimX, nvvm.GridDimY, nvvm.GridDimZ,
    nvvm.LaneId, nvvm.CpAsyncCommitGroup,
)  # fmt: skip
def _namesake(body: BodyWriter, op: ir.Op) -> str:
    return call(body, op, f"llvm.{op.name}")

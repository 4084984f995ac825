"""The intrinsic for each op of the ROCDL dialect."""

from __future__ import annotations

from pyopt import ir
from pyopt.backends.llvm_ir.body import INSTRUCTIONS, BodyWriter
from pyopt.backends.llvm_ir.devices import call
from pyopt.dialects import rocdl


@INSTRUCTIONS.register(rocdl.Barrier)
def _barrier(body: BodyWriter, op: ir.Op) -> str:
    fence = 'fence syncscope("workgroup")'
    return f"{fence} release\n  {call(body, op, 'llvm.amdgcn.s.barrier')}\n  {fence} acquire"


@INSTRUCTIONS.register(
    rocdl.BlockDimX, rocdl.BlockDimY, rocdl.BlockDimZ, rocdl.GridDimX, rocdl.GridDimY, rocdl.GridDimZ
)
def _size(body: BodyWriter, op: ir.Op) -> str:
    """AMD's device library has these two functions, and so has `support/amdgpu.ll`."""
    if op.result_types != (ir.I64,):
        raise op.error(f"can be written as LLVM IR only with the type i64, not {op.result_types[0]}")
    name = "__ockl_get_num_groups" if ".grid." in op.name else "__ockl_get_local_size"
    return call(body, op, name, "xyz".index(op.name[-1]))


@INSTRUCTIONS.register(
    rocdl.ThreadIdX, rocdl.ThreadIdY, rocdl.ThreadIdZ, rocdl.BlockIdX, rocdl.BlockIdY, rocdl.BlockIdZ,
    rocdl.SBarrier, rocdl.MbcntLo, rocdl.MbcntHi, rocdl.DsBpermute, rocdl.Mfma,
)  # fmt: skip
def _namesake(body: BodyWriter, op: ir.Op) -> str:
    return call(body, op, op.name.replace("rocdl", "llvm.amdgcn").replace("_", "."))

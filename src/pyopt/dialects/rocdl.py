"""The `rocdl` dialect: what kernels for AMD's GPUs need beyond the LLVM dialect."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects.common.devices import DeviceTarget, Register, target_defaults
from pyopt.ir import Op, Operand, OptionalProperty, Result, kinds
from pyopt.ir.traits import Pure

__all__ = [
    "Barrier", "BlockDimX", "BlockDimY", "BlockDimZ", "BlockIdX", "BlockIdY", "BlockIdZ", "DsBpermute", "GridDimX",
    "GridDimY", "GridDimZ", "MbcntHi", "MbcntLo", "Mfma", "SBarrier", "Target", "ThreadIdX", "ThreadIdY", "ThreadIdZ",
]  # fmt: skip


class Target(DeviceTarget, mnemonic="#rocdl.target"):
    defaults = target_defaults(triple="amdgcn-amd-amdhsa", chip="gfx900", features="", abi="600")


# fmt: off
class ThreadIdX(Register, name="rocdl.workitem.id.x"): ...
class ThreadIdY(Register, name="rocdl.workitem.id.y"): ...
class ThreadIdZ(Register, name="rocdl.workitem.id.z"): ...
class BlockDimX(Register, name="rocdl.workgroup.dim.x"): ...
class BlockDimY(Register, name="rocdl.workgroup.dim.y"): ...
class BlockDimZ(Register, name="rocdl.workgroup.dim.z"): ...
class BlockIdX(Register, name="rocdl.workgroup.id.x"): ...
class BlockIdY(Register, name="rocdl.workgroup.id.y"): ...
class BlockIdZ(Register, name="rocdl.workgroup.id.z"): ...
class GridDimX(Register, name="rocdl.grid.dim.x"): ...
class GridDimY(Register, name="rocdl.grid.dim.y"): ...
class GridDimZ(Register, name="rocdl.grid.dim.z"): ...
# fmt: on


class Barrier(Op, name="rocdl.barrier"):
    """Waits for all threads of the block, and makes their writes visible."""

    format = "attr-dict"


class SBarrier(Op, name="rocdl.s.barrier"):
    """Only waits: it takes fences around it to order memory."""

    format = "attr-dict"


_AS_CALL = "attr-dict `:` functional-type(operands, results)"


class _MaskedCount(Op, traits=[Pure]):
    """`base` plus the number of set bits of `mask` that stand for lanes before this one."""

    mask = Operand(ir.I32)
    base = Operand(ir.I32)
    res_attrs = OptionalProperty(kinds.Attr("an array", ir.ArrayAttr))
    result = Result(ir.I32)
    format = f"$mask `,` $base {_AS_CALL}"


class MbcntLo(_MaskedCount, name="rocdl.mbcnt.lo"):
    """`mask` covers the lanes 0 to 31."""


class MbcntHi(_MaskedCount, name="rocdl.mbcnt.hi"):
    """`mask` covers the lanes 32 to 63."""


class DsBpermute(Op, name="rocdl.ds_bpermute"):
    """The `value` of the lane whose number is a quarter of `address`."""

    address = Operand(ir.I32)
    value = Operand(ir.I32)
    result = Result(ir.I32)
    format = f"$address `,` $value {_AS_CALL}"


class Mfma(Op, name="rocdl.mfma.f32.16x16x16f16"):
    """`a * b + c` on matrices that are spread over the 64 lanes of a wavefront. The rest are constant modifiers."""

    a = Operand(ir.VectorType((4,), ir.F16))
    b = Operand(ir.VectorType((4,), ir.F16))
    c = Operand(ir.VectorType((4,), ir.F32))
    cbsz = Operand(ir.I32)
    abid = Operand(ir.I32)
    blgp = Operand(ir.I32)
    result = Result(like="c")
    format = f"$a `,` $b `,` $c `,` $cbsz `,` $abid `,` $blgp {_AS_CALL}"

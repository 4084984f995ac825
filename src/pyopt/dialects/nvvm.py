"""The `nvvm` dialect: what kernels for NVIDIA's GPUs need beyond the LLVM dialect."""

from __future__ import annotations

from typing import Any

from pyopt import ir
from pyopt.dialects import llvm
from pyopt.dialects.common.devices import DeviceTarget, Register, target_defaults
from pyopt.ir import Flag, Op, Operand, Operands, OptionalOperand, Property, Result, kinds
from pyopt.ir.constraints import exactly
from pyopt.ir.diagnostics import listed
from pyopt.syntax import Directive, Draft, Printer

__all__ = [
    "Barrier", "BlockDimX", "BlockDimY", "BlockDimZ", "BlockIdX", "BlockIdY", "BlockIdZ", "CpAsync",
    "CpAsyncCommitGroup", "CpAsyncWaitGroup", "GridDimX", "GridDimY", "GridDimZ", "LaneId", "MmaShape", "MmaSync",
    "Shuffle", "Target", "ThreadIdX", "ThreadIdY", "ThreadIdZ",
]  # fmt: skip


class Target(DeviceTarget, mnemonic="#nvvm.target"):
    defaults = target_defaults(triple="nvptx64-nvidia-cuda", chip="sm_50", features="+ptx60") | {
        "verifyTarget": ir.TRUE
    }


# fmt: off
class ThreadIdX(Register, name="nvvm.read.ptx.sreg.tid.x"): ...
class ThreadIdY(Register, name="nvvm.read.ptx.sreg.tid.y"): ...
class ThreadIdZ(Register, name="nvvm.read.ptx.sreg.tid.z"): ...
class BlockDimX(Register, name="nvvm.read.ptx.sreg.ntid.x"): ...
class BlockDimY(Register, name="nvvm.read.ptx.sreg.ntid.y"): ...
class BlockDimZ(Register, name="nvvm.read.ptx.sreg.ntid.z"): ...
class BlockIdX(Register, name="nvvm.read.ptx.sreg.ctaid.x"): ...
class BlockIdY(Register, name="nvvm.read.ptx.sreg.ctaid.y"): ...
class BlockIdZ(Register, name="nvvm.read.ptx.sreg.ctaid.z"): ...
class GridDimX(Register, name="nvvm.read.ptx.sreg.nctaid.x"): ...
class GridDimY(Register, name="nvvm.read.ptx.sreg.nctaid.y"): ...
class GridDimZ(Register, name="nvvm.read.ptx.sreg.nctaid.z"): ...
class LaneId(Register, name="nvvm.read.ptx.sreg.laneid"): ...
# fmt: on


class Barrier(Op, name="nvvm.barrier0"):
    """Waits for all threads of the block, and makes their writes visible."""

    format = "attr-dict"


def _shuffled_type(op: Shuffle) -> ir.Type:
    return llvm.StructType((op.value.type, ir.I1)) if op.return_value_and_is_valid else op.value.type


class Shuffle(Op, name="nvvm.shfl.sync"):
    """PTX's `shfl.sync`: the `value` of another of the lanes in `thread_mask`."""

    thread_mask = Operand(ir.I32)
    value = Operand(exactly(ir.I32) | exactly(ir.F32))
    offset = Operand(ir.I32)
    mask_and_clamp = Operand(ir.I32)
    kind = Property(kinds.Enum("#nvvm.shfl_kind", "bfly up down idx", bare=True))
    return_value_and_is_valid = Flag()
    result = Result(like=_shuffled_type)
    format = """` ` $kind $thread_mask `,` $value `,` $offset `,` $mask_and_clamp attr-dict
        `:` type($value) `->` type($result)"""


class CpAsync(Op, name="nvvm.cp.async.shared.global"):
    """Starts to copy `size` bytes. If `source_size` is given, only so many are read, and zeros follow them."""

    dest = Operand(llvm.PointerType(3))
    source = Operand(llvm.PointerType(1))
    size = Property(kinds.Integer(ir.I32, "that is 4, 8 or 16", lambda size: size in (4, 8, 16)))
    modifier = Property(kinds.Enum("#nvvm.load_cache_modifier", "ca cg", bare=True))
    source_size = OptionalOperand(ir.I32)
    format = """$dest `,` $source `,` $size `,` `cache` `=` ` ` $modifier (`,` $source_size^)? attr-dict
        `:` type(operands)"""

    def verify(self) -> None:
        if self.modifier == "cg" and self.size != 16:
            raise self.error(f"can copy only 16 bytes with 'cg', not {self.size}")


class CpAsyncCommitGroup(Op, name="nvvm.cp.async.commit.group"):
    """Makes a group of the copies that this thread has started since the last one."""

    format = "attr-dict"


class CpAsyncWaitGroup(Op, name="nvvm.cp.async.wait.group"):
    """Waits until at most the newest `pending` groups of this thread are incomplete."""

    pending = Property(kinds.Integer(ir.I32, "from 0", lambda count: count >= 0), key="n")
    format = "$pending attr-dict"


class MmaShape(ir.DialectAttribute, mnemonic="#nvvm.shape"):
    m: int
    n: int
    k: int
    rule = '"<" "m" "=" INTEGER "," "n" "=" INTEGER "," "k" "=" INTEGER ">"'

    def print(self, spell: ir.Spell) -> str:
        return f"<m = {self.m}, n = {self.n}, k = {self.k}>"


_LAYOUT = kinds.Enum("#nvvm.mma_layout", "row col")
_PTX_TYPE = kinds.Enum("#nvvm.mma_type", "f16")
_HALF_PAIR = ir.VectorType((2,), ir.F16)
_SUMS = llvm.StructType((ir.F32,) * 4)


class _Fragments(Directive):
    """`A[%a, ...] B[%b, ...] C[%c, ...] {attributes} : (type of A, of B, of C)`."""

    rule = """
        "A" fragment "B" fragment "C" fragment [DICTIONARY] ":" "(" TYPE "," TYPE "," TYPE ")"
        fragment: "[" list{VALUE} "]"
    """

    def parse(self, draft: Draft, *children: Any) -> None:
        for field, names, type in zip("abc", children[:3], children[4:], strict=True):
            draft.fields[field] = draft.resolve(names, type)
        draft.attributes.update(children[3].items if children[3] else ())

    def print(self, printer: Printer, op: MmaSync) -> str:
        parts = {"A": op.a, "B": op.b, "C": op.c}
        fragments = " ".join(f"{name}[{printer.values(values)}] " for name, values in parts.items())
        shown = {key: op.properties[key] for key in ("layoutA", "layoutB", "shape")} | op.attributes
        return f"{fragments}{printer.dictionary(shown)} : ({printer.types([part[0].type for part in parts.values()])})"


class MmaSync(Op, name="nvvm.mma.sync"):
    """`a * b + c` on matrices that are spread over the 32 lanes of a warp. Only m16n8k16 from f16 to f32 is known."""

    a = Operands(_HALF_PAIR)
    b = Operands(_HALF_PAIR)
    c = Operands(ir.F32)
    shape = Property(kinds.Attr(MmaShape.mnemonic, MmaShape), default=MmaShape(16, 8, 16))
    layout_a = Property(_LAYOUT, key="layoutA", default="row")
    layout_b = Property(_LAYOUT, key="layoutB", default="col")
    type_a = Property(_PTX_TYPE, key="multiplicandAPtxType", default="f16")
    type_b = Property(_PTX_TYPE, key="multiplicandBPtxType", default="f16")
    result = Result(_SUMS)
    _fragments = _Fragments()
    format = "$_fragments `->` type($result)"

    def verify(self) -> None:
        if (self.shape, self.layout_a, self.layout_b) != (MmaShape(16, 8, 16), "row", "col"):
            raise self.error("is supported only with the shape m16n8k16, A by rows and B by columns")
        if (len(self.a), len(self.b), len(self.c)) != (4, 2, 4):
            raise self.error(f"needs 4 operands for A, 2 for B and 4 for C, but has {listed(self.operand_types)}")

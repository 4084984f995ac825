"""From the LLVM dialect to LLVM IR, assembly or an object file, for any CPU."""

from __future__ import annotations

import re
from typing import Literal, NamedTuple

from pyopt import ir
from pyopt.backends.arm import without_double_extrema
from pyopt.backends.llvm_ir.module import stated, write_module
from pyopt.backends.processors import TRIPLE, Processor, processor_for
from pyopt.backends.tools import run_llvm
from pyopt.backends.worker import Job
from pyopt.dialects import llvm
from pyopt.target import find_target, index_bits

SUPPORT_FUNCTIONS = {
    "memrefCopy": "memref_copy",
    **dict.fromkeys(["__extendhfsf2", "__truncsfhf2", "__truncdfhf2", "__truncsfbf2", "__truncdfbf2"], "narrow_floats"),
}
"""What a module may declare and leave to pyopt, and the file that defines it."""

_GPU_INTRINSICS = ("llvm.nvvm.", "llvm.amdgcn.")
_GPU_CONVENTIONS = ("ptx_kernelcc", "ptx_devicecc", "amdgpu_kernelcc")
_FRAME_REMARK = re.compile(r"(\d+) stack bytes in function '(.*)'")


def to_llvm_ir(module: ir.Op, *, target: str | None = None, cpu: str | None = None) -> str:
    """The text of LLVM IR for a verified module of the LLVM dialect. Any other op is refused."""
    triple = stated(module, TRIPLE)
    if target or cpu:
        processor = processor_for(module, target, cpu)
        check_for_cpu(module, processor)
        triple = processor.triple
    return write_module(module, triple, stated(module, "llvm.data_layout"))


def to_assembly(module: ir.Op, *, target: str | None = None, cpu: str | None = None) -> str:
    """Optimized assembly. `target` is a triple; the default is what the module is for, or else this machine."""
    return generate(module, processor_for(module, target, cpu), "asm").code.decode()


def to_object(module: ir.Op, *, target: str | None = None, cpu: str | None = None) -> bytes:
    """As `to_assembly`, but an object file. It is position-independent, unless it is for bare metal."""
    return generate(module, processor_for(module, target, cpu), "object").code


class Generated(NamedTuple):
    code: bytes
    frames: dict[str, int]
    """The bytes of stack that each function takes for itself, as LLVM laid it out."""


def generate(module: ir.Op, processor: Processor, form: Literal["asm", "object"]) -> Generated:
    text = write_module(without_double_extrema(module) if processor.is_arm32 else module, "", "")
    check_for_cpu(module, processor)
    job = Job(processor.triple, processor.cpu, processor.features, form, support_for(module), reports_frames=True)
    done = run_llvm(job, text, "this module", module.location)
    remarks = _FRAME_REMARK.findall(done.stderr.decode(errors="replace"))
    return Generated(done.stdout, {name: int(size) for size, name in remarks})


def check_for_cpu(module: ir.Op, processor: Processor) -> None:
    """LLVM would end the process on these, or quietly do something else."""
    bits = find_target(processor.target).index_bits
    for op in module.walk():
        if isinstance(op, llvm.Call | llvm.CallIntrinsic) and (op.callee or "").startswith(_GPU_INTRINSICS):
            raise op.error(f"calls {op.callee}, which only a GPU has")
        if isinstance(op, llvm.Func) and op.calling_convention in _GPU_CONVENTIONS:
            raise op.error(f"has the convention {op.calling_convention}, which only a GPU has")
        if isinstance(op, llvm.ConstrainedFPTrunc) and op.rounding not in ("tonearest", "dynamic"):
            raise op.error(f"only promises that the processor is set to round '{op.rounding}', which it is not")
    if bits != (lowered := index_bits(module)):
        advice = f"; lower it after --record-target=target={processor.target}"
        raise module.error(f"is for pointers of {lowered} bits, but those of {processor} have {bits}{advice}")


def support_for(module: ir.Op) -> list[str]:
    """The files that define the routines which the code may call, and the C library lacks."""
    ops = list(module.walk())
    declared = (op.sym_name for op in ops if isinstance(op, llvm.Func) and op.is_external)
    files = [SUPPORT_FUNCTIONS[name] for name in declared if name in SUPPORT_FUNCTIONS]
    if any(isinstance(op, llvm.PowI) for op in ops):
        files.append("integer_power")
    types = {value.type for op in ops for value in op.results + op.operands}
    if any(ir.element_of(type) in (ir.F16, ir.BF16) for type in types):
        files.append("narrow_floats")
    return list(dict.fromkeys(files))

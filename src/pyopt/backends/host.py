"""Optimizes for this machine and emits its code, through llvmlite."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from importlib import import_module, resources
from typing import Any

from pyopt import ir
from pyopt.backends.llvm_ir.module import write_module
from pyopt.dialects import llvm

SUPPORT_FUNCTIONS = {
    "memrefCopy": "memref_copy",
    **dict.fromkeys(["__extendhfsf2", "__truncsfhf2", "__truncdfhf2", "__truncsfbf2", "__truncdfbf2"], "narrow_floats"),
}
"""What a module may declare and leave to pyopt, and the file that defines it."""

_OTHER_TARGETS = ("llvm.nvvm.", "llvm.amdgcn.")
_DEVICE_CONVENTIONS = ("ptx_kernelcc", "ptx_devicecc", "amdgpu_kernelcc")


def to_assembly(module: ir.Op) -> str:
    """Optimized assembly for this machine, from a module of the LLVM dialect."""
    assembly: str = machine().emit_assembly(optimized(module))
    return assembly


def to_object(module: ir.Op) -> bytes:
    """As `to_assembly`, but a position-independent object file."""
    image: bytes = machine().emit_object(optimized(module))
    return image


@cache
def binding() -> Any:
    """`llvmlite.binding`, ready to generate code."""
    try:
        module = import_module("llvmlite.binding")
    except ImportError:
        raise ir.Error('native code needs llvmlite, the "native" extra: in a clone, pip install ".[native]"') from None
    module.initialize_native_target()
    module.initialize_native_asmprinter()
    return module


@cache
def machine() -> Any:
    target = binding().Target.from_triple(binding().get_process_triple())
    cpu, features = binding().get_host_cpu_name(), binding().get_host_cpu_features().flatten()
    return target.create_target_machine(cpu, features, opt=3, reloc="pic", codemodel="small")


def optimized(module: ir.Op) -> Any:
    """An llvmlite module after -O3, with the support routines that it may need."""
    context = binding().create_context()
    text = write_module(module, machine().triple, str(machine().target_data))
    ops = list(module.walk())
    for op in ops:
        _check_for_host(op)
    try:
        code = binding().parse_assembly(text, context)
        code.verify()
    except RuntimeError as failure:
        reason = str(failure).removeprefix("LLVM IR parsing error").strip()[:1000]
        raise ir.Error(f"LLVM refuses this module: {reason}", module.location) from None
    for name in dict.fromkeys(_support_for(ops)):
        code.link_in(read_support(name, context))
    tuning = binding().create_pipeline_tuning_options(speed_level=3)
    tuning.slp_vectorization = True
    tuning.loop_unrolling = False  # on nests of short loops it is most of the compile time, and gains little
    # llvmlite keeps 1.5 KB of each builder for good.
    passes = binding().create_pass_builder(machine(), tuning)
    manager = passes.getModulePassManager()
    manager.run(code, passes)
    # llvmlite 0.50 leaks the manager, since the empty `_dispose` of its other base class hides this one.
    binding().NewPassManager._dispose(manager)
    manager.detach()
    return code


def read_support(name: str, context: Any) -> Any:
    """The llvmlite module for `support/NAME.ll`."""
    text = (resources.files("pyopt.backends") / "support" / f"{name}.ll").read_text(encoding="utf-8")
    target = f'target datalayout = "{machine().target_data}"\ntarget triple = "{machine().triple}"\n'
    return binding().parse_assembly(target + text, context)


def _check_for_host(op: ir.Op) -> None:
    """LLVM would end the process on these, or quietly do something else."""
    if isinstance(op, llvm.Call | llvm.CallIntrinsic) and (op.callee or "").startswith(_OTHER_TARGETS):
        raise op.error(f"calls {op.callee}, which only a GPU has")
    if isinstance(op, llvm.Func) and op.calling_convention in _DEVICE_CONVENTIONS:
        raise op.error(f"has the convention {op.calling_convention}, which only a GPU has")
    if isinstance(op, llvm.ConstrainedFPTrunc) and op.rounding not in ("tonearest", "dynamic"):
        raise op.error(f"only promises that the processor is set to round '{op.rounding}', which it is not")


def _support_for(ops: list[ir.Op]) -> Iterator[str]:
    """Code generation calls some routines that the C library lacks."""
    for op in ops:
        if isinstance(op, llvm.Func) and op.is_external and op.sym_name in SUPPORT_FUNCTIONS:
            yield SUPPORT_FUNCTIONS[op.sym_name]
    if any(isinstance(op, llvm.PowI) for op in ops):
        yield "integer_power"
    types = {value.type for op in ops for value in op.results + op.operands}
    if any(ir.element_of(type) in (ir.F16, ir.BF16) for type in types):
        yield "narrow_floats"

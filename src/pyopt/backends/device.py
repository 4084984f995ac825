"""From lowered kernels to PTX or AMDGCN, as assembly or as an object file."""

from __future__ import annotations

import re
import shutil
import tempfile
from pathlib import Path
from typing import Literal, NamedTuple

from pyopt import ir
from pyopt.backends.llvm_ir.devices import kernel_convention
from pyopt.backends.llvm_ir.module import write_module
from pyopt.backends.tools import run_llvm, run_tool
from pyopt.backends.worker import Job
from pyopt.dialects import builtin, gpu, llvm, nvvm
from pyopt.dialects.common.devices import DeviceTarget
from pyopt.dialects.llvm.layout import scalar_types
from pyopt.lowering.gpu.devices import parameter_bytes

_PTX_VERSION = "+ptx78"
"""The first that knows every chip that the passes do."""
_SMALL_PARAMETERS, _PTX_FOR_LARGE_PARAMETERS = 4096, "+ptx81"

_RESERVED = re.compile(
    r"_|WARP_SZ|func_retval\d+|retval\d+|param\d+|\w*_param_\d+|__local_depot\d+|function_name|inlined_at"  # PTX
    r"|([vsam]|acc|ttmp)\d+|(exec|vcc|flat_scratch|xnack_mask|tba|tma)(_lo|_hi)?|scc|null|off|src_\w+"  # AMDGCN
)
"""The words of the assemblers, and the names that LLVM makes up for them."""


class Kernels(NamedTuple):
    """One module with a copy of all the device's code. `names` are those that the kernels have there."""

    module: ir.Op
    target: DeviceTarget
    names: dict[ir.SymbolRefAttr, str]


def has_kernels(module: ir.Op) -> bool:
    return any(isinstance(op, gpu.Module) for op in module.regions[0].entry)


def kernels_to_llvm_ir(module: ir.Op) -> str:
    """The LLVM IR of all the kernels in `module`."""
    kernels = gather_kernels(module)
    return write_module(kernels.module, kernels.target.text("triple"), "")


def kernels_to_assembly(module: ir.Op) -> str:
    """Optimized PTX or AMDGCN."""
    return compile_kernels(gather_kernels(module), "asm").decode()


def kernels_to_object(module: ir.Op) -> bytes:
    """A relocatable object for AMD. For NVIDIA it is a cubin, which only `ptxas` can make."""
    kernels = gather_kernels(module)
    if not isinstance(kernels.target, nvvm.Target):
        return compile_kernels(kernels, "object")
    if (ptxas := shutil.which("ptxas")) is None:
        raise ir.Error("an object file for NVIDIA needs ptxas on PATH; the package nvidia-cuda-nvcc has it")
    with tempfile.TemporaryDirectory() as folder:
        source, cubin = Path(folder, "kernels.ptx"), Path(folder, "kernels.cubin")
        source.write_bytes(compile_kernels(kernels, "asm"))
        command = [ptxas, f"-arch={kernels.target.text('chip')}", str(source), "-o", str(cubin)]
        run_tool(command, "", "ptxas cannot compile these kernels", module.location)
        return cubin.read_bytes()


def gather_kernels(module: ir.Op) -> Kernels:
    parts = [op for op in module.regions[0].entry if isinstance(op, gpu.Module)]
    target = _target(parts[0])
    for part in parts:
        if _target(part) is not target:
            raise part.error(f"is for {_target(part)}, so it cannot be in one file with code for {target}")
    merged = builtin.Module(body=ir.Block(), location=module.location)
    table, entries = ir.SymbolTable(merged), {}
    for part in parts:
        copy, names = part.clone(), {}
        ops = list(copy.walk())
        for op in list(copy.contents):
            if not isinstance(op, llvm.Func | llvm.Global):
                raise op.error("has not been lowered; run --convert-gpu-to-nvvm or --convert-gpu-to-rocdl")
            old = op.sym_name
            if not (op.is_external and table.get(old)):
                op.sym_name = old if op.is_external else _identifier(old)
                names[old] = table.insert(op.detach())
            if isinstance(op, llvm.Func) and kernel_convention(op):
                entries[ir.SymbolRefAttr(part.sym_name, (old,))] = op.sym_name
        for op in ops:
            if isinstance(op, llvm.Func | llvm.Call):
                # Any callee may hold a barrier, which LLVM must not copy into branches that threads take apart.
                op.convergent = True
            if isinstance(op, llvm.Func) and kernel_convention(op) and isinstance(target, nvvm.Target):
                _pass_odd_integers_in_memory(op)
            elif isinstance(op, llvm.AddressOf):
                op.global_name = names.get(op.global_name, op.global_name)
            elif isinstance(op, llvm.Call) and op.callee:
                op.callee = names.get(op.callee, op.callee)
    return Kernels(merged, target, entries)


def _identifier(name: str) -> str:
    """PTX has no way to quote a name."""
    name = re.sub(r"\W|^(?=\d|$)", "_", name, flags=re.ASCII)
    return f"_{name}_" if _RESERVED.fullmatch(name) else name


def _pass_odd_integers_in_memory(kernel: llvm.Func) -> None:
    """Makes a `byval` of each parameter that PTX has no type for, such as an `i4`. The host passes the same bytes."""
    if kernel.is_external:
        return
    entry, attributes = kernel.body.entry, [dict(each) for each in kernel.argument_attributes()]
    for argument in list(entry.arguments):
        at, type = argument.index, argument.type
        if type is not ir.I1 and _has_odd_integers(type):
            pointer = entry.add_argument(llvm.PTR, kernel.location, at)
            argument.replace_uses(ir.Builder(entry, entry.first, kernel.location).emit(llvm.Load(pointer, type)))
            entry.erase_argument(at + 1)
            attributes[at] = {"llvm.byval": type, "llvm.align": ir.IntegerAttr(llvm.alignment_of(type))}
    kernel.function_type = kernel.function_type.replace(inputs=entry.argument_types)
    kernel.set_argument_attributes(attributes)


def _has_odd_integers(type: ir.Type) -> bool:
    return any(isinstance(each, ir.IntegerType) and each.width not in (8, 16, 32, 64) for each in scalar_types(type))


def _target(module: gpu.Module) -> DeviceTarget:
    for target in module.targets or ():
        if isinstance(target, DeviceTarget):
            return target
    raise module.error("names no target; run --convert-gpu-to-nvvm or --convert-gpu-to-rocdl")


def compile_kernels(kernels: Kernels, form: Literal["asm", "object"]) -> bytes:
    module, target, _ = kernels
    features = target.text("features")
    if isinstance(target, nvvm.Target):
        if "features" not in dict(target.settings):
            features = _PTX_VERSION
        if any(parameter_bytes(op) > _SMALL_PARAMETERS for op in module.walk(llvm.Func) if kernel_convention(op)):
            features += f",{_PTX_FOR_LARGE_PARAMETERS}"  # LLVM takes the latest that is named
    triple, text = target.text("triple"), write_module(module, "", "")
    job = Job(triple, target.text("chip"), features, form, ["amdgpu"] if triple.startswith("amdgcn") else [])
    return run_llvm(job, text, "these kernels", module.location).stdout

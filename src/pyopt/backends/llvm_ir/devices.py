"""What LLVM IR has for GPUs: the attributes of a kernel, and calls of the vendors' intrinsics."""

from __future__ import annotations

from pyopt import ir
from pyopt.backends.llvm_ir.body import BodyWriter
from pyopt.backends.llvm_ir.spelling import quoted, spell_type
from pyopt.dialects import llvm

_CONVENTIONS = {"nvvm.kernel": "ptx_kernel", "rocdl.kernel": "amdgpu_kernel"}


def call(body: BodyWriter, op: ir.Op, name: str, *numbers: int) -> str:
    """Passes the operands of `op`, and then `numbers` as `i32`."""
    result = spell_type(op.results[0].type) if op.results else "void"
    callee = body.declare(name, result, [*map(spell_type, op.operand_types), *["i32"] * len(numbers)])
    arguments = [*map(body.typed, op.operands), *(f"i32 {number}" for number in numbers)]
    return f"call {result} {callee}({', '.join(arguments)})"


def kernel_convention(op: llvm.Func) -> str:
    """Empty if the function is not marked as a vendor's kernel."""
    return next((word for key, word in _CONVENTIONS.items() if key in op.attributes), "")


def kernel_attributes(op: llvm.Func) -> list[str]:
    parts = []
    if sizes := _sizes(op, "nvvm.maxntid"):
        parts.append(f'"nvvm.maxntid"="{",".join(map(str, sizes))}"')
    if "rocdl.kernel" in op.attributes:
        bounds = op.attributes.get("rocdl.flat_work_group_size", ir.StringAttr("1,1024"))
        if not isinstance(bounds, ir.StringAttr):
            raise op.error(f"needs 'rocdl.flat_work_group_size' to be a string, not {bounds}")
        parts += [f'"amdgpu-flat-work-group-size"={quoted(bounds.value)}', '"uniform-work-group-size"="true"']
    return parts


def kernel_metadata(op: llvm.Func) -> str:
    sizes = _sizes(op, "rocdl.reqd_work_group_size")
    return f"!reqd_work_group_size !{{{', '.join(f'i32 {size}' for size in sizes)}}}" if sizes else ""


def _sizes(op: llvm.Func, key: str) -> tuple[object, ...]:
    sizes = op.attributes.get(key)
    if sizes is not None and not (isinstance(sizes, ir.DenseArrayAttr) and sizes.element is ir.I32):
        raise op.error(f"needs '{key}' to be an array of i32, not {sizes}")
    return sizes.values if sizes else ()

"""What the passes need to know of a GPU, and the check that kernels stay within it."""

from __future__ import annotations

from typing import Literal, NamedTuple, TypeAlias

from pyopt import ir
from pyopt.dialects import gpu, llvm
from pyopt.dialects.arith import constant_integer
from pyopt.dialects.gpu import limits
from pyopt.ir.diagnostics import did_you_mean

Vendor: TypeAlias = Literal["nvptx", "amdgpu"]

_KIB = 1024
_MAX_PARAMETER_BYTES = 32764


class Device(NamedTuple):
    vendor: Vendor
    chip: str
    shared_bytes: int
    """For one block, static and dynamic together."""
    has_matrix_unit: bool

    @property
    def lanes(self) -> int:
        return 32 if self.vendor == "nvptx" else 64

    @property
    def static_shared_bytes(self) -> int:
        return 48 * _KIB if self.vendor == "nvptx" else self.shared_bytes

    @property
    def launch_limits(self) -> limits.LaunchLimits:
        return limits.NVIDIA if self.vendor == "nvptx" else limits.AMD


_DEVICES = (
    Device("nvptx", "sm_90", 227 * _KIB, True),
    Device("nvptx", "sm_89", 99 * _KIB, True),
    Device("nvptx", "sm_86", 99 * _KIB, True),
    Device("nvptx", "sm_80", 163 * _KIB, True),
    Device("nvptx", "sm_75", 64 * _KIB, False),
    Device("amdgpu", "gfx942", 64 * _KIB, True),
    Device("amdgpu", "gfx90a", 64 * _KIB, True),
    Device("amdgpu", "gfx908", 64 * _KIB, True),
    Device("amdgpu", "gfx906", 64 * _KIB, False),
)


def find_device(vendor: Vendor, chip: str | None) -> Device:
    """With no `chip`, the vendor's first in the table."""
    known = {device.chip: device for device in _DEVICES if device.vendor == vendor}
    if chip is not None and chip not in known:
        raise ir.Error(
            f"the chip '{chip}' is not one of those for {vendor}: {', '.join(known)}{did_you_mean(chip, known)}"
        )
    return known[chip or next(iter(known))]


def newest_nvidia_chip(capability: int) -> str:
    """The best whose PTX a GPU of that compute capability, such as 90, can run."""
    for device in _DEVICES:
        if device.vendor == "nvptx" and int(device.chip.removeprefix("sm_")) <= capability:
            return device.chip
    raise ir.Error(f"this GPU is an sm_{capability}, which is older than any that is supported")


def is_shared(type: ir.Type) -> bool:
    """Whether it is a memref in workgroup memory."""
    if not isinstance(type, ir.MEMREF_TYPES):
        return False
    return type.space is gpu.WORKGROUP_SPACE or (isinstance(type.space, ir.IntegerAttr) and type.space.value == 3)


def check_limits(launch: gpu.LaunchFunc, kernel: llvm.Func, device: Device, symbols: ir.SymbolTables) -> None:
    """Checks the sizes that are constants."""
    grid, block = ([_size_or_one(size) for size in sizes] for sizes in (launch.grid_size, launch.block_size))
    if violation := device.launch_limits.violation(grid, block, device.chip):
        raise launch.error(f"has {violation}")
    parameters = parameter_bytes(kernel)
    if device.vendor == "nvptx" and parameters > _MAX_PARAMETER_BYTES:
        raise launch.error(f"passes {parameters} bytes to its kernel, but {device.chip} takes {_MAX_PARAMETER_BYTES}")
    used = dict.fromkeys(symbols.lookup(op, op.global_name) for op in kernel.walk(llvm.AddressOf))
    static = sum(llvm.size_of(op.global_type) for op in used if isinstance(op, llvm.Global) and op.address_space == 3)
    dynamic = constant_integer(launch.dynamic_shared_memory_size or 0) or 0
    for needed, limit, words in (
        (static, device.static_shared_bytes, "static shared memory"),
        (static + dynamic, device.shared_bytes, "shared memory"),
    ):
        if needed > limit:
            raise launch.error(f"needs {needed} bytes of {words}, but {device.chip} has {limit} for a block")


def _size_or_one(size: ir.Value) -> int:
    number = constant_integer(size)
    return 1 if number is None else number


def parameter_types(kernel: llvm.Func) -> tuple[ir.Type, ...]:
    """What the host passes for each parameter of a lowered kernel, which for a `byval` is what it points to."""
    pointees = (attributes.get("llvm.byval") for attributes in kernel.argument_attributes())
    return tuple(
        it if isinstance(it, ir.Type) else own for it, own in zip(pointees, kernel.signature.inputs, strict=True)
    )


def parameter_bytes(kernel: llvm.Func) -> int:
    """The bytes that the parameters of a lowered kernel take, with their padding."""
    return llvm.size_of(llvm.StructType(parameter_types(kernel)))

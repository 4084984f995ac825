"""What the passes need to know of a GPU, and the check that kernels stay within it."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Literal, NamedTuple, TypeAlias

from pyopt import ir
from pyopt.dialects import gpu, llvm
from pyopt.dialects.arith import constant_integer
from pyopt.ir.diagnostics import did_you_mean

Vendor: TypeAlias = Literal["nvptx", "amdgpu"]

MAX_THREADS = 1024
_MAX_I32 = 2**31 - 1
_KIB = 1024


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
    def max_block(self) -> tuple[int, int, int]:
        return MAX_THREADS, MAX_THREADS, 64 if self.vendor == "nvptx" else MAX_THREADS

    @property
    def max_grid(self) -> tuple[int, int, int]:
        return (_MAX_I32, 65535, 65535) if self.vendor == "nvptx" else (_MAX_I32,) * 3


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


def check_limits(launch: gpu.LaunchFunc, kernel: ir.Op, device: Device, symbols: ir.SymbolTables) -> None:
    """Checks the sizes that are constants. `kernel` has been lowered."""
    _check_sizes(launch, "grid", launch.grid_size, device.max_grid, device)
    _check_sizes(launch, "block", launch.block_size, device.max_block, device)
    if (threads := prod(constant_integer(size) or 1 for size in launch.block_size)) > MAX_THREADS:
        raise launch.error(f"has blocks of {threads} threads, but {device.chip} allows at most {MAX_THREADS}")
    used = dict.fromkeys(symbols.lookup(op, op.global_name) for op in kernel.walk(llvm.AddressOf))
    static = sum(llvm.size_of(op.global_type) for op in used if isinstance(op, llvm.Global) and op.address_space == 3)
    dynamic = constant_integer(launch.dynamic_shared_memory_size or 0) or 0
    for needed, limit, words in (
        (static, device.static_shared_bytes, "static shared memory"),
        (static + dynamic, device.shared_bytes, "shared memory"),
    ):
        if needed > limit:
            raise launch.error(f"needs {needed} bytes of {words}, but {device.chip} has {limit} for a block")


def _check_sizes(launch: ir.Op, level: str, sizes: Sequence[ir.Value], limits: Sequence[int], device: Device) -> None:
    for axis, size, limit in zip("xyz", map(constant_integer, sizes), limits, strict=True):
        if size is not None and not 1 <= size <= limit:
            raise launch.error(f"has a {level} of size {size} along {axis}, but {device.chip} allows 1 to {limit}")

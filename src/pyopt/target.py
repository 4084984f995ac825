"""What the CPU passes need to know of a processor, and the attribute by which a module says which one it is for."""

from __future__ import annotations

import platform
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias, cast, get_args

from pyopt import ir

__all__ = ["Target", "TargetName", "find_target"]

TargetName: TypeAlias = Literal["host", "sse", "avx2", "avx512", "neon", "scalar64", "scalar32"]

TUNED_FOR = "pyopt.target"


class Target(NamedTuple):
    vector_bytes: int
    vector_registers: int
    has_fma: bool
    index_bits: int = 64
    """The width of an index and of a pointer."""


_TARGETS = {
    "sse": Target(16, 16, has_fma=False),
    "avx2": Target(32, 16, has_fma=True),
    "avx512": Target(64, 32, has_fma=True),
    "neon": Target(16, 32, has_fma=True),
    # LLVM spreads each vector over four of the 32 scalar registers.
    "scalar64": Target(16, 8, has_fma=False),
    "scalar32": Target(16, 8, has_fma=False, index_bits=32),
}


def find_target(name: TargetName) -> Target:
    return _TARGETS[resolved(name)]


def resolved(name: TargetName) -> TargetName:
    """The name that `host` stands for on this machine; any other is itself."""
    return _host() if name == "host" else name


def tuned_for(op: ir.Op) -> TargetName | None:
    """The target that the passes have shaped an op for, as it or an op around it says."""
    for holder in (op, *op.ancestors()):
        if (stated := holder.attributes.get(TUNED_FOR)) is not None:
            if not isinstance(stated, ir.StringAttr) or stated.value not in get_args(TargetName):
                raise holder.error(f"needs '{TUNED_FOR}' to be one of {', '.join(get_args(TargetName))}, not {stated}")
            return cast("TargetName", stated.value)
    return None


def index_bits(op: ir.Op) -> int:
    return _TARGETS.get(tuned_for(op) or "", _TARGETS["scalar64"]).index_bits


def record_target(op: ir.Op, name: TargetName) -> None:
    """Say that an op is shaped for a target. It is an error if it is already shaped for another."""
    if (earlier := tuned_for(op)) is None:
        op.attributes[TUNED_FOR] = ir.StringAttr(name)
    elif resolved(earlier) != resolved(name):
        raise op.error(f"has been tuned for the target '{earlier}', so it cannot be for '{name}' too")


@cache
def _host() -> TargetName:
    if platform.machine().lower() in ("aarch64", "arm64"):
        return "neon"
    try:
        features = set(Path("/proc/cpuinfo").read_text(encoding="utf-8").partition("\n\n")[0].split())
    except OSError:
        return "sse"
    return "avx512" if "avx512vl" in features else "avx2" if {"avx2", "fma"} <= features else "sse"

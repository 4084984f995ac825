"""What the CPU passes need to know of a processor. Code made for one target is correct on any other, only slower."""

from __future__ import annotations

import platform
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

__all__ = ["Target", "TargetName", "find_target"]

TargetName: TypeAlias = Literal["host", "sse", "avx2", "avx512", "neon"]


class Target(NamedTuple):
    vector_bytes: int
    vector_registers: int
    has_fma: bool


_TARGETS = {
    "sse": Target(16, 16, has_fma=False),
    "avx2": Target(32, 16, has_fma=True),
    "avx512": Target(64, 32, has_fma=True),
    "neon": Target(16, 32, has_fma=True),
}


def find_target(name: TargetName) -> Target:
    return _TARGETS[_host() if name == "host" else name]


@cache
def _host() -> str:
    if platform.machine().lower() in ("aarch64", "arm64"):
        return "neon"
    try:
        features = set(Path("/proc/cpuinfo").read_text(encoding="utf-8").partition("\n\n")[0].split())
    except OSError:
        return "sse"
    return "avx512" if "avx512vl" in features else "avx2" if {"avx2", "fma"} <= features else "sse"

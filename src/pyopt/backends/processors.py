"""Works out the processor that code is made for, from a triple, the name of a CPU, and what a module says."""

from __future__ import annotations

import re
from functools import cache
from typing import NamedTuple

from pyopt import ir
from pyopt.backends.llvm_ir.module import stated
from pyopt.backends.tools import binding, run_llvm
from pyopt.backends.worker import Job
from pyopt.target import TargetName, resolved, tuned_for

TRIPLE = "llvm.target_triple"


class Processor(NamedTuple):
    triple: str
    cpu: str
    features: str
    target: TargetName
    """What the passes must tune for."""

    @property
    def is_arm32(self) -> bool:
        return _is_arm32(self.triple)

    def __str__(self) -> str:
        return f"{self.triple} ({self.cpu})"


class _Baseline(NamedTuple):
    triples: str
    """A regular expression for the start of the triple."""
    target: TargetName
    cpu: str = "generic"
    features: str = ""


_BASELINES = (
    _Baseline("x86_64-", "sse", "x86-64"),
    _Baseline("x86_64-", "avx2", "x86-64-v3"),
    _Baseline("x86_64-", "avx512", "x86-64-v4"),
    _Baseline("(aarch64|arm64)-", "neon"),
    _Baseline("riscv64-.*-(none|elf)", "scalar64", "generic-rv64", "+m,+a,+c"),
    _Baseline("riscv64-", "scalar64", "generic-rv64", "+m,+a,+f,+d,+c"),
    _Baseline("riscv32-.*-(none|elf)", "scalar32", "generic-rv32", "+m,+a,+c"),
    _Baseline("riscv32-", "scalar32", "generic-rv32", "+m,+a,+f,+d,+c"),
    _Baseline("(arm|thumb)v7em-.*hf$", "scalar32", "cortex-m4"),
    _Baseline(r"(arm|thumb)v8m\.main-.*hf$", "scalar32", "cortex-m33"),
    _Baseline("(arm|thumb)v7a?-.*hf$", "scalar32", features="+vfp3d16,-d32"),
    _Baseline(r"(arm|thumb)(v[\w.]+)?(?<!eb)-", "scalar32"),
)
"""For each family, the first row is the least that its processors have. All are little-endian."""

_LEVELS: dict[str, TargetName] = {"x86-64": "sse", "x86-64-v2": "sse", "x86-64-v3": "avx2", "x86-64-v4": "avx512"}
_ARM_VECTORS = "-neon,-mve"
"""The vector units of 32-bit Arm flush subnormal floats to zero."""
_PROBE = """define <16 x float> @probe(<16 x float> %x, <16 x i32> %n) {
  %m = mul <16 x i32> %n, %n
  %f = sitofp <16 x i32> %m to <16 x float>
  %y = call <16 x float> @llvm.fmuladd.v16f32(<16 x float> %x, <16 x float> %x, <16 x float> %f)
  ret <16 x float> %y
}"""


@cache
def host_processor() -> Processor:
    llvm = binding()
    features = llvm.get_host_cpu_features().flatten()
    return Processor(llvm.get_process_triple(), llvm.get_host_cpu_name(), features, resolved("host"))


def processor_for(module: ir.Op, triple: str | None, cpu: str | None) -> Processor:
    """What is not given follows the module, and then this machine. It is an error if the module is for another."""
    own, tuned = stated(module, TRIPLE), tuned_for(module)
    if triple and own and _normalized(triple, cpu) != _normalized(own, cpu):
        raise module.error(f"is for the triple {own}, so it cannot be compiled for {triple}")
    processor = _find(triple or own or _implied_triple(module, tuned), cpu, tuned)
    if tuned and resolved(tuned) != processor.target:
        advice = f"run the passes with target={processor.target}"
        raise module.error(f"has been tuned for '{resolved(tuned)}', which {processor} is not; {advice}")
    return processor


def _implied_triple(module: ir.Op, tuned: TargetName | None) -> str | None:
    if tuned in ("host", None):
        return None
    if tuned in ("scalar64", "scalar32"):
        raise module.error(f"has been tuned for '{tuned}', which several processors are; choose one with --target")
    host, family = host_processor().triple, "aarch64" if tuned == "neon" else "x86_64"
    return host if any(row.target == tuned for row in _baselines(host)) else f"{family}-{host.partition('-')[2]}"


def _find(triple: str | None, cpu: str | None, tuned: TargetName | None) -> Processor:
    if triple is None and cpu in (None, "native"):
        return host_processor()
    triple = _normalized(triple or host_processor().triple, cpu)
    if not (rows := _baselines(triple)):
        families = "x86_64, aarch64, riscv64, riscv32, and little-endian arm and thumb"
        raise ir.Error(f"cannot make code for the target '{triple}': the architectures are {families}")
    row = next((row for row in rows if tuned and row.target == resolved(tuned)), rows[0])
    features = [] if cpu else [row.features]
    if _is_arm32(triple):
        features.append(_ARM_VECTORS)
    target = _x86_target(triple, cpu) if cpu and triple.startswith("x86_64") else row.target
    return Processor(triple, cpu or row.cpu, ",".join(filter(None, features)), target)


def _is_arm32(triple: str) -> bool:
    return triple.startswith(("arm", "thumb")) and not triple.startswith("arm64")


def _baselines(triple: str) -> list[_Baseline]:
    return [row for row in _BASELINES if re.match(row.triples, triple)]


def _normalized(triple: str, cpu: str | None) -> str:
    """Spells a triple as LLVM needs it. C compilers leave out the vendor, and the version of Arm."""
    if not re.fullmatch(r"[\w.]+(-[\w.]+){0,4}", triple, re.ASCII):
        raise ir.Error(f"{triple!r} is not a target triple, such as aarch64-linux-gnu")
    architecture, *rest = triple.split("-")
    is_arm32 = _is_arm32(triple)
    rest = rest or ["linux", "gnueabihf" if is_arm32 else "gnu"]
    if rest[0] in ("linux", "none"):
        rest.insert(0, "unknown")
    if is_arm32 and (cpu or "").startswith("cortex-m"):
        architecture = architecture.replace("arm", "thumb")  # these have no other instructions
    elif architecture == "arm" and rest[-1].endswith("hf"):
        architecture = "armv7"
    return "-".join([architecture, *rest])


def _x86_target(triple: str, cpu: str) -> TargetName:
    """LLVM does not list the features of a CPU, but shows them in the code that it makes."""
    if cpu in _LEVELS:
        return _LEVELS[cpu]
    code = run_llvm(Job(triple, cpu, "", "asm"), _PROBE, f"for {triple}", ir.UNKNOWN).stdout.decode()
    return "avx512" if "%zmm" in code else "avx2" if re.search(r"(?s)vpmulld\s+%ymm.*vfmadd", code) else "sse"

"""A program that compiles LLVM IR. It runs apart, since LLVM ends the process on what it cannot compile.

Its argument is a `Job` in JSON, and it reads the IR from standard input. It imports nothing of pyopt's.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple


class Job(NamedTuple):
    triple: str
    cpu: str
    features: str
    form: Literal["asm", "object"]
    support: Sequence[str] = ()
    """The files in `support/` to link in."""
    reports_frames: bool = False
    """Whether LLVM writes the size of each stack frame to standard error."""


def read_support(name: str) -> str:
    return (Path(__file__).with_name("support") / f"{name}.ll").read_text(encoding="utf-8")


def target_lines(machine: Any) -> str:
    return f'target datalayout = "{machine.target_data}"\ntarget triple = "{machine.triple}"\n'


def optimize(binding: Any, code: Any, machine: Any) -> None:
    """Runs -O3 on an llvmlite module."""
    tuning = binding.create_pipeline_tuning_options(speed_level=3)
    if machine.triple.startswith(("nvptx", "amdgcn")):
        tuning.loop_vectorization = False  # the threads are the lanes
    else:
        tuning.slp_vectorization = True
        tuning.loop_unrolling = False  # on nests of short loops it is most of the compile time, and gains little
    # llvmlite keeps 1.5 KB of each builder for good.
    passes = binding.create_pass_builder(machine, tuning)
    manager = passes.getModulePassManager()
    manager.run(code, passes)
    # llvmlite 0.50 leaks the manager, since the empty `_dispose` of its other base class hides this one.
    binding.NewPassManager._dispose(manager)
    manager.detach()


def main(job: Job) -> None:
    from llvmlite import binding

    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    if job.reports_frames:
        binding.set_option("pyopt", "-pass-remarks-analysis=prologepilog")
    relocation = "static" if "none" in job.triple.split("-") else "pic"  # bare metal has no loader to fill a GOT
    target = binding.Target.from_triple(job.triple)
    machine = target.create_target_machine(job.cpu, job.features, opt=3, reloc=relocation, codemodel="small")
    code = binding.parse_assembly(target_lines(machine) + sys.stdin.buffer.read().decode())
    code.verify()
    for name in job.support:
        code.link_in(binding.parse_assembly(target_lines(machine) + read_support(name)))
    optimize(binding, code, machine)
    output = machine.emit_object(code) if job.form == "object" else machine.emit_assembly(code).encode()
    sys.stdout.buffer.write(output)


if __name__ == "__main__":
    try:
        main(Job(*json.loads(sys.argv[1])))
    except RuntimeError as failure:
        sys.exit(str(failure).removeprefix("LLVM IR parsing error"))

"""A program that compiles LLVM IR for a GPU. It runs apart, since LLVM ends the process on what it cannot compile.

Its arguments are the triple, the chip, the features and `asm` or `object`. It imports nothing of pyopt's.
"""

from __future__ import annotations

import sys
from pathlib import Path


def main(triple: str, chip: str, features: str, form: str) -> None:
    from llvmlite import binding

    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    machine = binding.Target.from_triple(triple).create_target_machine(
        chip, features, opt=3, reloc="pic", codemodel="small"
    )
    header = f'target datalayout = "{machine.target_data}"\ntarget triple = "{triple}"\n'
    code = binding.parse_assembly(header + sys.stdin.buffer.read().decode())
    code.verify()
    if triple.startswith("amdgcn"):
        support = Path(__file__).with_name("support") / "amdgpu.ll"
        code.link_in(binding.parse_assembly(header + support.read_text(encoding="utf-8")))
    tuning = binding.create_pipeline_tuning_options(speed_level=3)
    tuning.loop_vectorization = False  # the threads are the lanes
    passes = binding.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(code, passes)
    sys.stdout.buffer.write(machine.emit_object(code) if form == "object" else machine.emit_assembly(code).encode())


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except RuntimeError as failure:
        sys.exit(str(failure))

"""`pyopt-translate`: from the LLVM dialect to LLVM IR, assembly or an object file."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial

import click

from pyopt import backends
from pyopt.backends import device
from pyopt.cli.command import Command, run_as_process
from pyopt.cli.flags import COMMON_PARAMETERS, OUTPUT_FLAG, PROCESSOR_FLAGS, CommandFlag
from pyopt.cli.overwriting import File, check_outputs
from pyopt.streams import open_output, read_input
from pyopt.syntax.parsing.files import parse_source

_Writer = Callable[..., str | bytes]
_WRITERS: dict[str, tuple[_Writer, _Writer]] = {
    "mlir_to_llvmir": (backends.to_llvm_ir, device.kernels_to_llvm_ir),
    "mlir_to_asm": (backends.to_assembly, device.kernels_to_assembly),
    "mlir_to_object": (backends.to_object, device.kernels_to_object),
}
"""By flag, the writers for a CPU's code and for kernels."""

_form = partial(CommandFlag, section="What to write", is_flag=True)
_PARAMETERS = (
    _form("--mlir-to-llvmir", help="LLVM IR."),
    _form("--mlir-to-asm", help="Optimized assembly for the CPU or the GPU."),
    _form("--mlir-to-object", help="An optimized object file for the CPU or the GPU."),
    *PROCESSOR_FLAGS,
    OUTPUT_FLAG,
    *COMMON_PARAMETERS,
)


@click.command("pyopt-translate", cls=Command, params=[*_PARAMETERS])
def command(
    input_path: str,
    output_path: str,
    allow_unregistered_dialect: bool,
    target: str | None,
    cpu: str | None,
    **forms: bool,
) -> None:
    """Translate MLIR that has been lowered to the LLVM dialect. If it has GPU kernels, only they are written."""
    if sum(forms.values()) != 1:
        raise click.UsageError("give one of --mlir-to-llvmir, --mlir-to-asm and --mlir-to-object")
    if forms["mlir_to_object"] and output_path == "-" and sys.stdout.isatty():
        raise click.UsageError("an object file is not for a terminal; give -o FILE")
    check_outputs(input_path, [], [File("the output", output_path, "translated code")])
    module = parse_source(read_input(input_path), allow_unregistered=allow_unregistered_dialect)
    for_cpu, for_kernels = _WRITERS[next(flag for flag, given in forms.items() if given)]
    if not device.has_kernels(module):
        output = for_cpu(module, target=target, cpu=cpu)
    elif target or cpu:
        raise click.UsageError("--target and --cpu are for a CPU; kernels are for the chip that --gpu-pipeline names")
    else:
        output = for_kernels(module)
    with open_output(output_path) as file:
        file.write(output.encode() if isinstance(output, str) else output)


def main() -> None:
    run_as_process(command)

"""`pyopt-translate`: from the LLVM dialect to LLVM IR, assembly or an object file."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial

import click

from pyopt import backends, ir
from pyopt.backends import device
from pyopt.cli.command import Command, run_as_process
from pyopt.cli.flags import COMMON_PARAMETERS, OUTPUT_FLAG, CommandFlag
from pyopt.cli.overwriting import File, check_outputs
from pyopt.cli.streams import open_output, read_input
from pyopt.syntax.parsing.files import parse_source

_Writer = Callable[[ir.Op], str | bytes]
_WRITERS: dict[str, tuple[_Writer, _Writer]] = {
    "mlir_to_llvmir": (backends.to_llvm_ir, device.kernels_to_llvm_ir),
    "mlir_to_asm": (backends.to_assembly, device.kernels_to_assembly),
    "mlir_to_object": (backends.to_object, device.kernels_to_object),
}
"""By flag, the writers for the host's code and for kernels."""

_target = partial(CommandFlag, section="What to write", is_flag=True)
_PARAMETERS = (
    _target("--mlir-to-llvmir", help="LLVM IR."),
    _target("--mlir-to-asm", help="Optimized assembly for this machine or the GPU."),
    _target("--mlir-to-object", help="An optimized object file for this machine or the GPU."),
    OUTPUT_FLAG,
    *COMMON_PARAMETERS,
)


@click.command("pyopt-translate", cls=Command, params=[*_PARAMETERS])
def command(input_path: str, output_path: str, allow_unregistered_dialect: bool, **targets: bool) -> None:
    """Translate MLIR that has been lowered to the LLVM dialect. If it has GPU kernels, only they are written."""
    if sum(targets.values()) != 1:
        raise click.UsageError("give one of --mlir-to-llvmir, --mlir-to-asm and --mlir-to-object")
    if targets["mlir_to_object"] and output_path == "-" and sys.stdout.isatty():
        raise click.UsageError("an object file is not for a terminal; give -o FILE")
    check_outputs(input_path, [], [File("the output", output_path, "translated code")])
    module = parse_source(read_input(input_path), allow_unregistered=allow_unregistered_dialect)
    for_host, for_kernels = _WRITERS[next(flag for flag, given in targets.items() if given)]
    output = (for_kernels if device.has_kernels(module) else for_host)(module)
    with open_output(output_path) as file:
        file.write(output.encode() if isinstance(output, str) else output)


def main() -> None:
    run_as_process(command)

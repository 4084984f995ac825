"""`pyopt-translate`: from the LLVM dialect to LLVM IR, assembly or an object file."""

from __future__ import annotations

import sys

import click

from pyopt import backends
from pyopt.cli.command import Command, common_options, run_as_process
from pyopt.cli.streams import open_output, read_input
from pyopt.syntax.files import parse_source


@click.command("pyopt-translate", cls=Command)
@common_options
@click.option("-o", "output_path", default="-", metavar="FILE", help="Write here, only on success.")
@click.option("--mlir-to-llvmir", is_flag=True, help="Write LLVM IR.")
@click.option("--mlir-to-asm", is_flag=True, help="Write optimized assembly for this machine.")
@click.option("--mlir-to-object", is_flag=True, help="Write an optimized object file for this machine.")
@click.option("--allow-unregistered-dialect", is_flag=True, help="Accept unknown attributes.")
def command(input_path: str, output_path: str, allow_unregistered_dialect: bool, **targets: bool) -> None:
    """Translate MLIR that has been lowered to the LLVM dialect."""
    if sum(targets.values()) != 1:
        raise click.UsageError("give one of --mlir-to-llvmir, --mlir-to-asm and --mlir-to-object")
    if targets["mlir_to_object"] and output_path == "-" and sys.stdout.isatty():
        raise click.UsageError("an object file is not for a terminal; give -o FILE")
    module = parse_source(read_input(input_path), allow_unregistered=allow_unregistered_dialect)
    if targets["mlir_to_object"]:
        output = backends.to_object(module)
    else:
        output = (backends.to_assembly if targets["mlir_to_asm"] else backends.to_llvm_ir)(module).encode()
    with open_output(output_path) as file:
        file.write(output)


def main() -> None:
    run_as_process(command)

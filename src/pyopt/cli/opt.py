"""`pyopt`: parse, run passes, print."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import click

from pyopt.cli.command import FAULT, Command, common_options, run_as_process
from pyopt.cli.streams import open_output, read_input
from pyopt.ir import Error, Source, emit
from pyopt.manager import PassManager
from pyopt.manager.pipeline_text import make_pass
from pyopt.syntax import PrintOptions
from pyopt.syntax.files import parse_source
from pyopt.syntax.printer import print_chunks

_SEPARATOR = "// -----"


class _OptCommand(Command):
    """Any long flag that is not an option names a pass."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        own = {flag.lstrip("-") for parameter in self.get_params(ctx) for flag in parameter.opts}
        flags = [(arg, arg.lstrip("-")) for arg in args]
        is_pass = [arg.startswith("-") and bool(flag) and flag.partition("=")[0] not in own for arg, flag in flags]
        return super().parse_args(
            ctx, [f"--pass={flag}" if p else arg for (arg, flag), p in zip(flags, is_pass, strict=True)]
        )


@click.command("pyopt", cls=_OptCommand)
@common_options
@click.option("-o", "output_path", default="-", metavar="FILE", help="Write here, only on success.")
@click.option("--pass", "passes", multiple=True, hidden=True)
@click.option("--pass-pipeline", help="The passes to run, as text.")
@click.option("--split-input-file", is_flag=True, help="Treat each part between '// -----' lines as a file.")
@click.option("--allow-unregistered-dialect", is_flag=True, help="Keep unknown ops, types and attributes.")
@click.option("--mlir-print-op-generic", is_flag=True, help="Print every op in generic form.")
def command(input_path: str, output_path: str, **flags: Any) -> int:
    """Read MLIR, run passes in the order given, and print the result."""
    try:
        manager = PassManager.parse(flags["pass_pipeline"] or "")
        manager.passes += [make_pass(*flag.split("=", 1)) for flag in flags["passes"]]
    except Error as error:
        raise click.UsageError(error.message) from None
    source = read_input(input_path)
    outputs: list[Iterator[str] | None] = []
    for part in _split(source) if flags["split_input_file"] else [source]:
        try:
            module = parse_source(part, allow_unregistered=flags["allow_unregistered_dialect"])
            manager.run(module)
            outputs.append(print_chunks(module, PrintOptions(generic=flags["mlir_print_op_generic"])))
        except Error as error:
            emit(error.diagnostic)
            outputs.append(None)
    if None not in outputs or output_path == "-":
        with open_output(output_path) as file:
            for number, chunks in enumerate(outputs):
                file.write(f"{_SEPARATOR}\n".encode() * bool(number))
                if chunks is not None:
                    file.writelines(chunk.encode(errors="surrogateescape") for chunk in chunks)
                    file.write(b"\n")
    return FAULT if None in outputs else 0


def _split(source: Source) -> Iterator[Source]:
    line = 1
    for text in re.split(rf"{_SEPARATOR}(?!-)", source.text):
        yield Source(text, source.name, line)
        line += text.count("\n")


def main() -> None:
    run_as_process(command)

"""`pyopt-export`: from a function to a header, an object and a program in C."""

from __future__ import annotations

import os
from functools import partial
from pathlib import Path
from typing import Any

import click

from pyopt import ir
from pyopt.cli.command import Command, run_as_process
from pyopt.cli.flags import COMMON_PARAMETERS, FILES, PROCESSOR_FLAGS, CommandFlag
from pyopt.cli.overwriting import File, check_outputs
from pyopt.ir.diagnostics import counted
from pyopt.streams import open_output, read_input
from pyopt.syntax.parsing.files import parse_source

_memory = partial(CommandFlag, section="Memory")
_PARAMETERS = (
    CommandFlag("-o", "folder", section=FILES, required=True, metavar="DIR", help="Write here, only on success."),
    CommandFlag("--name", section=FILES, default="model", show_default=True, help="The start of every name in C."),
    CommandFlag("--entry", "-e", section=FILES, metavar="NAME", help="By default main, or the only public function."),
    *PROCESSOR_FLAGS,
    _memory("--weights", metavar="FILE.safetensors", help="Leave the weights in this file, which is made if need be."),
    _memory("--embed-weights", is_flag=True, help="Put the arguments that --weights has into the object."),
    _memory("--capacity", type=click.IntRange(0), default=0, metavar="BYTES", help="The most workspace, or fail."),
    _memory("--time-limit", type=click.FloatRange(0), metavar="SECONDS", help="How long to search for offsets."),
    CommandFlag("--unchecked", is_flag=True, help="Leave out the run-time checks."),
    *COMMON_PARAMETERS,
)


@click.command("pyopt-export", cls=Command, params=[*_PARAMETERS])
def command(
    input_path: str, folder: str, name: str, allow_unregistered_dialect: bool, unchecked: bool, **options: Any
) -> None:
    """Write NAME.h, NAME.o and an example main.c. The caller owns all memory, and the object calls no allocator."""
    from pyopt.backends.export import export  # it needs numpy, and --help does not
    from pyopt.backends.export.c_source import is_unedited

    if options["embed_weights"] and not options["weights"]:
        raise click.UsageError("--embed-weights needs --weights FILE.safetensors")
    module = parse_source(read_input(input_path), allow_unregistered=allow_unregistered_dialect)
    files, new_weights, description = export(module, name, checked=not unchecked, **options)
    outputs = {os.path.join(folder, each): contents for each, contents in files.items()}
    weights = File("--weights", options["weights"], "weights")
    check_outputs(input_path, [weights], [File("an output", path, "an export") for path in outputs])
    if os.path.isfile(example := os.path.join(folder, "main.c")) and not is_unedited(Path(example).read_bytes()):
        del outputs[example]
        ir.emit(ir.Diagnostic("warning", f"'{example}' is left as it is, since it has been edited"))
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError as error:
        raise ir.Error(f"cannot make the folder '{folder}': {error.strerror}") from None
    for path, contents in [*([(options["weights"], new_weights)] if new_weights else []), *outputs.items()]:
        with open_output(path) as file:
            file.write(contents)
    workspace = description.entry.workspace
    needs = f"{'a dynamic' if workspace is None else f'{workspace} bytes of'} workspace"
    needs += f" and {description.stack_bytes} bytes of stack"
    if description.weights:
        needs += f", and reads {counted(len(description.weights), 'weight')} from a file"
    ir.emit(ir.Diagnostic("remark", f"{name}_run needs {needs}; in {folder}, build with: {description.build_command}"))


def main() -> None:
    run_as_process(command)

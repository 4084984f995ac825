"""Refuses a command line whose output would replace a file of another kind."""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Iterable
from typing import NamedTuple, TextIO

import click

from pyopt import plugins

MLIR = "MLIR"


class File(NamedTuple):
    """A file in its part in a command, such as `--inputs`. The path is None if the flag is not given."""

    role: str
    path: str | None
    kind: str


def check_outputs(input_path: str, inputs: Iterable[File], outputs: Iterable[File]) -> None:
    """Raise a usage error if an output is, by any name, an input or another output that holds something else.

    MLIR may replace MLIR, which is how a file is transformed in place.
    """
    plugin_files = [File("--load", path, "a plugin") for path in plugins.loaded_files()]
    read = [File("the input", input_path, MLIR), *inputs, *plugin_files]
    taken = [(file, _identity(file.path, sys.stdin)) for file in read]
    for output in outputs:
        identity = _identity(output.path, sys.stdout)
        if output.path is None or identity is None:
            continue
        name = "standard output" if output.path == "-" else f"'{output.path}'"
        for other, other_identity in taken:
            if other_identity == identity and other.kind != output.kind:
                problem = f"{output.role} and {other.role} are one file, {name}"
                raise click.UsageError(f"{problem}: {output.kind} would replace {other.kind}")
        # As in `pyopt --report model.mlir`, where the flag has taken the name that was meant as the input.
        holds_mlir = output.path.endswith(".mlir") and os.path.isfile(output.path)
        if input_path == "-" and holds_mlir and MLIR not in output.kind:
            raise click.UsageError(f"{output.role} would replace the MLIR in {name} with {output.kind}")
        taken.append((output, identity))


def _identity(path: str | None, standard: TextIO) -> object:
    """Returns a key that all names of a regular file share. A device or a pipe has nothing to lose, and no key."""
    if path is None:
        return None
    try:
        status = os.stat(standard.fileno() if path == "-" else path)
    except OSError:
        return None if path == "-" else os.path.realpath(path)
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None

"""The flags by which `pyopt-fuzz` and `pyopt-reduce` are told which compiler is on trial."""

from __future__ import annotations

from functools import partial

import click

from pyopt.checking.compilers import Compiler, ExternalCompiler, Passes, Script
from pyopt.cli.flags import CommandFlag
from pyopt.ir import Error
from pyopt.manager import PassManager

compiler_flag = partial(CommandFlag, section="The compiler")
COMPILER_FLAGS = (
    compiler_flag("--pipeline", metavar="TEXT", help="These passes, each of which is checked."),
    compiler_flag("--command", "line", metavar="TEXT", help="A shell command that reads MLIR and writes MLIR."),
)


def compiler_from(pipeline: str | None, line: str | None, test: str | None = None) -> Compiler | None:
    given = [
        kind(text) for kind, text in ((Passes, pipeline), (ExternalCompiler, line), (Script, test)) if text is not None
    ]
    if len(given) > 1:
        raise click.UsageError("name only one compiler")
    try:
        PassManager.parse(pipeline or "")
    except Error as error:
        raise click.UsageError(error.message) from None
    return given[0] if given else None

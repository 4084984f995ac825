"""`pyopt-reduce`: the smallest program that still fails in the same way."""

from __future__ import annotations

import sys

import click

from pyopt import ir
from pyopt.checking.behaviour import Options
from pyopt.checking.fuzz import fails_alike
from pyopt.checking.reduction import reductions
from pyopt.cli.command import Command, run_as_process
from pyopt.cli.compilers import COMPILER_FLAGS, compiler_flag, compiler_from
from pyopt.cli.flags import COMMON_PARAMETERS, OUTPUT_FLAG, CommandFlag
from pyopt.cli.overwriting import File, check_outputs
from pyopt.streams import open_output, read_input
from pyopt.syntax.parsing.files import parse_source

_TRIALS = (1, 4, 16, 64, 256)
"""The first of these that shows the failure is doubled, since a smaller program gets other arguments."""
_PARAMETERS = (
    *COMPILER_FLAGS,
    compiler_flag("--test", metavar="SCRIPT", help="Is given a file, and exits with 0 if that still shows the fault."),
    CommandFlag("--seed", type=click.IntRange(min=0), default=0, help="The seed for the arguments that are made up."),
    OUTPUT_FLAG,
    *COMMON_PARAMETERS,
)


@click.command("pyopt-reduce", cls=Command, params=[*_PARAMETERS])
def command(
    input_path: str,
    output_path: str,
    pipeline: str | None,
    line: str | None,
    test: str | None,
    seed: int,
    allow_unregistered_dialect: bool,
) -> None:
    """Shrink a program on which a compiler crashes, refuses or goes wrong. It stays valid, and free of faults."""
    if (compiler := compiler_from(pipeline, line, test)) is None:
        raise click.UsageError("give one of --pipeline, --command and --test")
    check_outputs(input_path, [], [File("the output", output_path, "a reduced program")])
    module = parse_source(read_input(input_path), allow_unregistered=allow_unregistered_dialect)
    for trials in _TRIALS[:1] if test else _TRIALS:
        if (verdict := compiler.judge(module, Options(seed=seed, trials=trials))).kind not in ("agreed", "skipped"):
            break
    else:
        raise ir.Error(f"there is nothing to reduce: {verdict.message or 'the program does not fail'}", module.location)
    fails, before = fails_alike(compiler, module, Options(seed=seed, trials=2 * trials), verdict), _count(module)
    try:
        for smaller in reductions(module, fails):
            module = smaller
            if sys.stderr.isatty():
                click.echo(f"\r\x1b[K{_count(module)} of {before} ops", nl=False, err=True)
    finally:  # after Ctrl-C too
        with open_output(output_path) as file:
            click.echo("\r\x1b[K" if sys.stderr.isatty() else "", nl=False, err=True)
            file.write(f"{module}\n".encode(errors="surrogateescape"))
    ir.emit(ir.Diagnostic("remark", f"from {before} ops to {_count(module)}; {verdict.kind}: {verdict.message}"))


def _count(module: ir.Op) -> int:
    return sum(1 for _ in module.walk())


def main() -> None:
    run_as_process(command)

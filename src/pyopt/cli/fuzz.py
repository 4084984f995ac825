"""`pyopt-fuzz`: random programs through passes, or through another compiler."""

from __future__ import annotations

import gc
import shlex
import sys
from collections import Counter
from pathlib import Path

import click

from pyopt.checking.fuzz import KINDS, Findings, Fuzzer, SeedVerdict
from pyopt.cli.command import Command, run_as_process
from pyopt.cli.compilers import COMPILER_FLAGS, compiler_from
from pyopt.cli.failures import FAULT, UNCHECKED
from pyopt.cli.flags import PROCESS_FLAGS, CommandFlag

_COUNT = click.IntRange(min=1)
_PARAMETERS = (
    *COMPILER_FLAGS,
    CommandFlag("--programs", type=_COUNT, default=1000, show_default=True, help="How many to check."),
    CommandFlag("--kind", "kinds", type=click.Choice(list(KINDS)), multiple=True, help="By default all, in turn."),
    CommandFlag("--seed", type=click.IntRange(min=0), default=0, help="The first program's; the others follow on."),
    CommandFlag("--size", type=_COUNT, default=6, show_default=True, help="About how many statements a function has."),
    CommandFlag("--trials", type=_COUNT, help="How many lists of arguments for each program."),
    CommandFlag("--jobs", type=_COUNT, default=1, help="How many processes to use."),
    CommandFlag(
        "-o", "--failures", "folder", metavar="DIR", default="build/fuzz", show_default=True, help="Save findings here."
    ),
    *PROCESS_FLAGS,
)


@click.command("pyopt-fuzz", cls=Command, params=[*_PARAMETERS])
def command(
    pipeline: str | None,
    line: str | None,
    programs: int,
    kinds: tuple[str, ...],
    seed: int,
    size: int,
    trials: int | None,
    jobs: int,
    folder: str,
) -> int:
    """Check random programs; by default through pyopt's own pipelines. Exits 1 if there is a finding."""
    gc.set_threshold(20_000)  # unlike in the other commands, IR dies all the time
    fuzzer = Fuzzer(compiler_from(pipeline, line), kinds or list(KINDS), size, trials)
    named = {"--pipeline": pipeline, "--command": line}
    findings = Findings(
        fuzzer, Path(folder), shlex.join(["pyopt-fuzz", *(f"{flag}={text}" for flag, text in named.items() if text)])
    )
    counts, said = Counter[str](), set[str]()

    def take(result: SeedVerdict) -> None:
        kind, message = result.verdict.kind, result.verdict.message
        counts[kind] += 1
        below_bar = "\n" if sys.stderr.isatty() else ""
        # A compiler may refuse what it likes, but pyopt's own pipelines must take all of these programs.
        if kind in ("wrong", "crashed") or (kind == "refused" and fuzzer.compiler is None):
            if new := findings.add(result):
                click.echo(f"{below_bar}{new.folder / 'reduced.mlir'}: {kind}: {new.verdict.message}")
        elif kind == "refused" and result.verdict.cause not in said:
            said.add(result.verdict.cause)
            click.echo(f"{below_bar}seed {result.seed} refused: {message}")

    try:
        with (
            fuzzer.results(range(seed, seed + programs), jobs) as results,
            click.progressbar(results, programs, show_pos=True, file=sys.stderr, hidden=not sys.stderr.isatty()) as bar,
        ):
            for result in bar:
                take(result)
    finally:
        for finding in findings.all:
            click.echo(f"{finding.count} like {finding.folder}: {finding.verdict.message}")
        click.echo(", ".join(f"{counts[kind]} {kind}" for kind in ("agreed", "skipped", "refused", "crashed", "wrong")))
    return FAULT if findings.all else 0 if counts["agreed"] else UNCHECKED


def main() -> None:
    run_as_process(command)

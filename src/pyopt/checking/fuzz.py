"""`python -m pyopt.checking.fuzz`: check many random programs, and save the failures, made small."""

from __future__ import annotations

import gc
import re
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing import Pool
from pathlib import Path
from random import Random
from typing import Literal, NamedTuple

import click

from pyopt import ir, plugins
from pyopt.checking.behaviour import Behaviour, Options
from pyopt.checking.findings import MismatchError, UncheckedError
from pyopt.checking.levels import check_copy, check_levels
from pyopt.checking.programs import random_network, random_program
from pyopt.checking.reduction import reduced
from pyopt.manager import PassManager
from pyopt.syntax import parse

_MAX_STEPS = 10**6
_MAX_SHRINKING_STEPS = 5000
_MOST_SAVED = 5
_CHUNK = 10
_WRITERS = (random_program, random_program, random_network)


class _Result(NamedTuple):
    seed: int
    verdict: Literal["agreed", "skipped", "failed"]
    message: str = ""


@dataclass(frozen=True)
class _Fuzzer:
    pipeline: str | None
    size: int

    def program(self, seed: int) -> ir.Op:
        write = _WRITERS[seed % len(_WRITERS)]
        return parse(write(Random(seed).randrange, self.size), name=f"<program {seed}>")

    def failure(self, module: ir.Op, seed: int) -> Exception | None:
        """Checks a program, and returns what went wrong. A pass that crashes or refuses it has failed too."""
        try:
            if self.pipeline is None:
                check_levels(module, seed=seed, trials=1, max_steps=_MAX_STEPS)
            else:
                check_copy(module, self.pipeline, Options(seed=seed, trials=1, max_steps=_MAX_STEPS))
        except Exception as failure:
            return failure
        return None

    def judge(self, seed: int) -> _Result:
        failure = self.failure(self.program(seed), seed)
        if failure is None:
            return _Result(seed, "agreed")
        return _Result(seed, "skipped" if isinstance(failure, UncheckedError) else "failed", _summary(failure))

    def save(self, seed: int, folder: Path) -> str:
        """Write the program as it was and as it shrinks, and return what is wrong with the small one."""
        module = self.program(seed)
        kind = _kind(self.failure(module, seed))
        small = reduced(module, lambda other: _ends_soon(other, seed) and _kind(self.failure(other, seed)) == kind)
        text = f"{small}\n"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "original.mlir").write_text(f"{module}\n")
        (folder / "shrunk.mlir").write_text(text)
        failure = self.failure(parse(text, name=str(folder / "shrunk.mlir")), seed)
        if isinstance(failure, MismatchError):
            failure.save(folder)
        return str(failure) if isinstance(failure, ir.Error) else f"{folder / 'shrunk.mlir'}: {_summary(failure)}"


def _ends_soon(module: ir.Op, seed: int) -> bool:
    """Whether the program still ends. Shrinking often takes the increment out of a loop."""
    try:
        Behaviour.observe(module, Options(seed=seed, trials=1, max_steps=_MAX_SHRINKING_STEPS))
    except UncheckedError:
        return False
    return True


def _summary(failure: Exception | None) -> str:
    if isinstance(failure, ir.Error):
        return failure.message
    return " ".join([f"{type(failure).__name__}: {failure}", *getattr(failure, "__notes__", ())])


def _kind(failure: Exception | None) -> tuple[type, str]:
    """Returns the words before the first number, which stay the same while a program shrinks."""
    return type(failure), re.split(r"\d", _summary(failure), maxsplit=1)[0]


def _load_plugins(paths: tuple[str, ...]) -> None:
    for path in paths:
        plugins.load_file(path)


@contextmanager
def _results(fuzzer: _Fuzzer, seeds: range, jobs: int, paths: tuple[str, ...]) -> Iterator[Iterator[_Result]]:
    if jobs == 1:
        yield map(fuzzer.judge, seeds)
    else:
        with Pool(jobs, _load_plugins, (paths,)) as pool:
            yield pool.imap(fuzzer.judge, seeds, _CHUNK)


_COUNT = click.IntRange(min=1)


@click.command(context_settings={"show_default": True, "help_option_names": ["-h", "--help"]})
@click.option("--programs", type=_COUNT, default=1000, help="How many to check.")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="The first program's; the others follow on.")
@click.option("--jobs", type=_COUNT, default=1, help="How many processes to use.")
@click.option("--size", type=_COUNT, default=6, help="The most statements at the top of a function.")
@click.option("--pipeline", help="Check each of these passes, in place of every level.")
@click.option("--load", type=click.Path(exists=True, dir_okay=False), multiple=True, help="Import a plugin first.")
@click.option("--failures", type=click.Path(file_okay=False, path_type=Path), default="build/fuzz", help="Save here.")
def command(
    programs: int, seed: int, jobs: int, size: int, pipeline: str | None, load: tuple[str, ...], failures: Path
) -> None:
    """Check random tensor programs. Exits 1 if one failed, and else 3 if one could not be checked."""
    try:
        _load_plugins(load)
        PassManager.parse(pipeline or "")
    except ir.Error as error:
        raise click.UsageError(error.message) from None
    fuzzer, counts = _Fuzzer(pipeline, size), Counter[str]()
    with (
        _results(fuzzer, range(seed, seed + programs), jobs, load) as results,
        click.progressbar(results, programs, show_pos=True, file=sys.stderr, hidden=not sys.stderr.isatty()) as bar,
    ):
        for result in bar:
            counts[result.verdict] += 1
            if result.verdict != "agreed":
                below_bar = "\n" if sys.stdout.isatty() else ""
                click.echo(f"{below_bar}seed {result.seed} {result.verdict}: {result.message}")
            if result.verdict == "failed" and counts["failed"] <= _MOST_SAVED:
                click.echo(fuzzer.save(result.seed, failures / str(result.seed)))
    click.echo(", ".join(f"{counts[verdict]} {verdict}" for verdict in ("agreed", "skipped", "failed")))
    sys.exit(1 if counts["failed"] else 3 if counts["skipped"] else 0)


if __name__ == "__main__":
    gc.set_threshold(20_000)  # IR is full of cycles, and frequent collections free few of them
    command()

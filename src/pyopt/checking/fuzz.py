"""Differential fuzzing: puts random programs through a compiler, and keeps a small one for each cause of failure."""

from __future__ import annotations

import signal
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from multiprocessing import Pool
from pathlib import Path
from random import Random
from typing import NamedTuple

from pyopt import __version__, ir, plugins
from pyopt.checking import programs
from pyopt.checking.behaviour import Behaviour, Options
from pyopt.checking.compilers import Compiler, Routes, Verdict
from pyopt.checking.coverage import control_blocks
from pyopt.checking.levels import ROUTES
from pyopt.checking.reduction import reduced
from pyopt.ir.late import resolve
from pyopt.ir.traits import ConstantLike, Terminator
from pyopt.syntax import parse

_MAX_STEPS = 10**6
_MAX_SHRINKING_STEPS = 5000
_SHRINKING_FACTOR = 6
"""A smaller program gets other arguments, so it gets so many times more of them."""
_MOST_REPEATS = 4
"""Failures with one message are reduced until so many in a row have shown no new cause."""
_CHUNK = 10


class ProgramKind(NamedTuple):
    write: Callable[[Callable[[int], int], int], str]
    trials: int
    routes: Sequence[Sequence[str]]
    """What a program goes through if no compiler is named."""


_TO_LLVM = (("canonicalize,cse,sccp,loop-invariant-code-motion,cpu-pipeline",),)
KINDS = {
    "tensors": ProgramKind(programs.random_program, 1, ROUTES),
    "networks": ProgramKind(programs.random_network, 1, ROUTES),
    "scalars": ProgramKind(programs.random_arithmetic, 8, (("canonicalize,cse,sccp,arith-expand,cpu-pipeline",),)),
    "memrefs": ProgramKind(programs.random_loops, 3, _TO_LLVM),
    "vectors": ProgramKind(programs.random_vectors, 3, _TO_LLVM),
    "mixed": ProgramKind(programs.random_mixture, 1, (("bufferize-pipeline", "cpu-pipeline"),)),
}


class SeedVerdict(NamedTuple):
    seed: int
    kind: str
    verdict: Verdict


@dataclass(frozen=True)
class Fuzzer:
    compiler: Compiler | None
    kinds: Sequence[str]
    size: int
    trials: int | None = None

    def kind(self, seed: int) -> str:
        return self.kinds[seed % len(self.kinds)]

    def program(self, seed: int) -> ir.Op:
        return parse(KINDS[self.kind(seed)].write(Random(seed).randrange, self.size), name=f"<program {seed}>")

    def compiler_for(self, seed: int) -> Compiler:
        return self.compiler or Routes("", KINDS[self.kind(seed)].routes)

    def options(self, seed: int) -> Options:
        return Options(seed=seed, trials=self.trials or KINDS[self.kind(seed)].trials, max_steps=_MAX_STEPS)

    def judge(self, seed: int) -> SeedVerdict:
        verdict = self.compiler_for(seed).judge(self.program(seed), self.options(seed))
        return SeedVerdict(seed, self.kind(seed), verdict._replace(error=None))

    @contextmanager
    def results(self, seeds: range, jobs: int) -> Iterator[Iterator[SeedVerdict]]:
        if jobs == 1:
            yield map(self.judge, seeds)
        else:
            with Pool(jobs, _start_worker, (plugins.loaded_files(),)) as pool:
                yield pool.imap(self.judge, seeds, _CHUNK)


def _start_worker(paths: Sequence[str]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends the pool
    for path in paths:
        plugins.load_file(path)


def fails_alike(compiler: Compiler, module: ir.Op, options: Options, verdict: Verdict) -> Callable[[ir.Op], bool]:
    """The test for a reduction. A program that had no fault must keep having none, and must still end soon."""

    def runs(program: ir.Op, steps: int) -> int | None:
        try:
            found = Behaviour.observe(program, replace(options, trials=1, max_steps=steps), 0)
        except ir.Error:
            return None
        return None if found.gap else max(run.steps for run in found.runs)

    steps = runs(module, options.max_steps)

    def fails(program: ir.Op) -> bool:
        if steps is not None and runs(program, _MAX_SHRINKING_STEPS + 4 * steps) is None:
            return False
        found = compiler.judge(program, options)
        return (found.kind, found.cause) == (verdict.kind, verdict.cause)

    return fails


class Finding:
    """Failures that seem to have one cause: the same message, and reduced programs with the same ops or more."""

    def __init__(self, verdict: Verdict, ops: frozenset[str], folder: Path) -> None:
        self.verdict, self.ops, self.folder, self.count = verdict, ops, folder, 1


class Findings:
    """Saves each finding as soon as it is made, so that an interruption loses none."""

    def __init__(self, fuzzer: Fuzzer, folder: Path, invocation: str) -> None:
        """`invocation` is the command with the flags that name the compiler."""
        self._fuzzer, self._folder, self._invocation = fuzzer, folder, invocation
        self.all: list[Finding] = []
        self._repeats = Counter[tuple[str, ...]]()
        self._latest: dict[tuple[str, ...], Finding] = {}

    def add(self, result: SeedVerdict) -> Finding | None:
        """Returns the finding if it is new."""
        seed, kind, verdict = result
        key = kind, verdict.kind, verdict.cause
        if self._repeats[key] >= _MOST_REPEATS:
            self._latest[key].count += 1
            return None
        compiler, module, options = (
            self._fuzzer.compiler_for(seed),
            self._fuzzer.program(seed),
            self._fuzzer.options(seed),
        )
        options = replace(options, trials=(options.trials or 1) * _SHRINKING_FACTOR)
        folder = self._folder / str(seed)
        if is_first := key not in self._latest:
            _write(folder / "original.mlir", f"{module}\n")
        small = reduced(module, fails_alike(compiler, module, options, verdict))
        ops = _telling_ops(small)
        same = (each for each in self.all if (each.verdict.kind, each.verdict.cause) == key[1:] and each.ops <= ops)
        if not is_first and (known := next(same, None)):
            known.count += 1
            self._latest[key], self._repeats[key] = known, self._repeats[key] + 1
            return None
        _write(folder / "original.mlir", f"{module}\n")
        _write(path := folder / "reduced.mlir", f"{small}\n")
        final = compiler.judge(parse(f"{small}\n", name=str(path)), options)
        self._report(folder, small, final, seed)
        self.all.append(finding := Finding(verdict._replace(message=final.message), ops, folder))
        self._latest[key], self._repeats[key] = finding, 0
        return finding

    def _report(self, folder: Path, small: ir.Op, verdict: Verdict, seed: int) -> None:
        notes = [note.message for note in verdict.error.notes] if verdict.error else []
        if verdict.error and verdict.error.reproducer:
            notes.append(f"to reproduce: `{verdict.error.reproducer.save(folder)}`")
        title = {"wrong": "A wrong result", "crashed": "A crash"}.get(verdict.kind, "A refusal")
        again = (
            f"{self._invocation} --kind {self._fuzzer.kind(seed)} --size {self._fuzzer.size} --seed {seed} --programs 1"
        )
        parts = [f"# {title}", verdict.message, f"```mlir\n{small}\n```", "\n".join(f"- {note}" for note in notes)]
        _write(folder / "report.md", "\n\n".join(filter(None, [*parts, f"Found by pyopt {__version__}: `{again}`\n"])))


def _telling_ops(module: ir.Op) -> frozenset[str]:
    """Where control flow is needed to show a failure, it is the cause, and any write to a destination would do."""
    ops = [op for op in module.walk() if op.successors or not (ConstantLike in op.traits or Terminator in op.traits)]
    has_control = len(control_blocks(module)) > 1
    return frozenset("write" if has_control and isinstance(op, ir.DestinationStyle) else op.name for op in ops)


def _write(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8", "surrogateescape")
    except OSError as error:
        raise ir.Error(f"cannot write '{path}': {error.strerror}") from None


if __name__ == "__main__":
    resolve("pyopt.cli.fuzz:main")()

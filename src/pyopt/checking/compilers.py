"""The compilers that can be put on trial, and the verdicts on one program."""

from __future__ import annotations

import re
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from pyopt import ir
from pyopt.checking.against import Pair
from pyopt.checking.behaviour import Options
from pyopt.checking.findings import MismatchError, UncheckedError
from pyopt.checking.levels import check_copy, check_routes
from pyopt.manager import InvalidOutputError
from pyopt.syntax import parse

_SECONDS = 60
_BUG_STATUS = 70
_CRASH_WORDS = re.compile(r"Assertion .*failed|LLVM ERROR.*|UNREACHABLE.*|^Traceback|Stack dump", re.M)


class Verdict(NamedTuple):
    kind: Literal["agreed", "skipped", "refused", "crashed", "wrong"]
    message: str = ""
    cause: str = ""
    """What stays the same while the program shrinks."""
    error: MismatchError | None = None


class Compiler(Protocol):
    def judge(self, module: ir.Op, options: Options) -> Verdict:
        """Leaves `module` as it is."""


@dataclass(frozen=True)
class Passes:
    pipeline: str

    def judge(self, module: ir.Op, options: Options) -> Verdict:
        try:
            self._check(module, options)
        except Exception as failure:
            return _verdict(failure)
        return Verdict("agreed")

    def _check(self, module: ir.Op, options: Options) -> None:
        check_copy(module, self.pipeline, options)


@dataclass(frozen=True)
class Routes(Passes):
    """Several lists of pipelines, each of which starts from the program."""

    routes: Sequence[Sequence[str]] = ()

    def _check(self, module: ir.Op, options: Options) -> None:
        check_routes(module, self.routes, options)


@dataclass(frozen=True)
class ExternalCompiler:
    """Another program, which reads MLIR on its standard input and writes MLIR. A shell runs it."""

    line: str

    def judge(self, module: ir.Op, options: Options) -> Verdict:
        done = _run(self.line, str(module))
        if done is None:
            return Verdict("crashed", f"it has not ended within {_SECONDS} seconds", "timeout")
        if done.returncode:
            said = _CRASH_WORDS.search(done.stderr)
            if said or not 0 < done.returncode < 126 or done.returncode == _BUG_STATUS:
                message = f"it ended with status {done.returncode}" + (f": {said[0]}" if said else "")
                return Verdict("crashed", message, _outline(message))
            message = re.sub(r".*?error: ", "", next(iter(re.findall(r".*error.*", done.stderr)), done.stderr.strip()))
            return Verdict("refused", message, _outline(message))
        try:
            other = parse(done.stdout, name="<output>", allow_unregistered=True)
        except ir.Error as error:
            return Verdict("skipped", f"its output cannot be read: {error.message}")
        try:
            with Pair(module, other, options).reporting() as pair:
                pair.check()
        except ir.Error as error:
            return _verdict(error)
        return Verdict("agreed")


@dataclass(frozen=True)
class Script:
    """A test of interestingness, as other reducers take: given a file, it exits with 0 if that shows the fault."""

    line: str

    def judge(self, module: ir.Op, options: Options) -> Verdict:
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "candidate.mlir")).write_text(f"{module}\n", "utf-8", "surrogateescape")
            done = _run(f"{self.line} {shlex.quote(str(path))}", "")
        return Verdict("wrong", "the test succeeds") if done and not done.returncode else Verdict("agreed")


def _run(line: str, text: str) -> subprocess.CompletedProcess[str] | None:
    try:
        done = subprocess.run(
            line,
            shell=True,
            input=text,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
            timeout=_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return None
    if done.returncode in (126, 127):  # the shell's words for a command that it cannot start
        raise ir.Error(f"cannot run '{line}': {done.stderr.strip()}")
    if done.returncode in (-2, 130):
        raise KeyboardInterrupt
    return done


def _verdict(failure: Exception) -> Verdict:
    if not isinstance(failure, ir.Error):
        message = " ".join([f"{type(failure).__name__}: {failure}", *getattr(failure, "__notes__", ())])
        return Verdict("crashed", message, _outline(message))
    message = failure.message
    if isinstance(failure, MismatchError):
        # Which result differs, and how, changes as the program shrinks.
        cause = re.sub(r"(result|argument|the global|line) .* was .*", "a value differs", message)
        return Verdict("wrong", message, _outline(cause), failure)
    if isinstance(failure, UncheckedError):
        return Verdict("skipped", message)
    return Verdict(
        "crashed" if isinstance(failure, InvalidOutputError | ir.MisuseError) else "refused", message, _outline(message)
    )


def _outline(message: str) -> str:
    """The message without its numbers, types and shapes."""
    return re.sub(r"\w+<.*>|\[.*\]|-?\b[if]?\d+\b|\bindex\b| at (?=\[)", "", message)

"""Reads the `// RUN:` lines of a test, and runs them in this process."""

from __future__ import annotations

import io
import re
import shlex
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from importlib import import_module
from typing import NamedTuple
from unittest import mock

from pyopt.cli.command import invoke
from pyopt.cli.failures import BUG, FAULT, USAGE

RUN = re.compile(r"^\s*//+\s*RUN:(.*)", re.MULTILINE)

_QUOTED = r""""[^"]*"|'[^']*'"""
_WORD = re.compile(rf"""\|+|(?:{_QUOTED}|[^\s|])+""")
_NEEDS_SHELL = re.compile(r"[|;&<>`$*]")
_MERGE = "2>&1"


class RunError(Exception):
    """A RUN line is not supported, or has failed. The message starts with its line number."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(f"{line}: {message}")


class _Input(io.BytesIO):
    was_read = False

    def read(self, size: int | None = -1, /) -> bytes:
        self.was_read = True
        return super().read(size)


class RunCommand(NamedTuple):
    name: str
    arguments: list[str]
    must_fail: bool
    merges_errors: bool

    def __str__(self) -> str:
        return shlex.join((["not"] if self.must_fail else []) + [self.name, *self.arguments])

    def accepts(self, status: int) -> bool:
        """Whether the command ended as the line expects.

        Wrong usage, or a check that could not be made, says nothing of the input. It satisfies `not` only if the
        message goes on to be compared.
        """
        if not self.must_fail:
            return status == 0
        return status == FAULT or (self.merges_errors and status not in (0, BUG))

    def run(self, given: io.BytesIO) -> tuple[int, bytes, bytes]:
        """Runs on the input `given`, and returns the exit status, the standard output and the standard error."""
        output = io.BytesIO()
        errors = output if self.merges_errors else io.BytesIO()
        stdin, stdout, stderr = (
            io.TextIOWrapper(stream, "utf-8", "backslashreplace", write_through=True)
            for stream in (given, output, errors)
        )
        with mock.patch.object(sys, "stdin", stdin), redirect_stdout(stdout), redirect_stderr(stderr):
            status = _COMMANDS[self.name](self.arguments)
        return status, output.getvalue(), errors.getvalue()


class RunLine(NamedTuple):
    number: int
    commands: list[RunCommand]

    def run(self) -> bytes:
        """Returns what the last command prints. Every command must end as expected; a crash never counts as failing."""
        data = b""
        for command in self.commands:
            status, output, errors = command.run(given := _Input(data))
            if given.was_read and command is self.commands[0]:
                raise RunError(self.number, f"`{command}` has no input; name this file with %s")
            if not command.accepts(status):
                seen = f"\nIts input was:\n{data.decode(errors='replace')}" if command.name in _FILECHECK else ""
                said = errors.decode(errors="replace")
                raise RunError(self.number, f"`{command}` ended with status {status}\n{said}{seen}")
            data = output
        return data

    @property
    def has_file_check(self) -> bool:
        return self.commands[-1].name in _FILECHECK


def read_run_lines(text: str, substitutions: Mapping[str, str]) -> Iterator[RunLine]:
    """Yields the RUN lines. One that ends in a backslash goes on in the next."""
    begun, number = "", 0
    for match in RUN.finditer(text):
        number = number if begun else text.count("\n", 0, match.start(1)) + 1
        begun += match[1].rstrip()
        if begun.endswith("\\"):
            begun = begun[:-1] + " "
            continue
        try:
            yield RunLine(number, read_pipe(begun, substitutions))
        except ValueError as error:
            raise RunError(number, f"unsupported RUN line: {error}") from None
        begun = ""
    if begun:
        raise RunError(number, "unsupported RUN line: it ends in a backslash, but no RUN line follows")


def read_pipe(text: str, substitutions: Mapping[str, str]) -> list[RunCommand]:
    """Reads the commands between the bars. Raises `ValueError` for what only a shell could run."""
    stages: list[list[str]] = [[]]
    for word in _WORD.findall(text):
        if word == "|":
            stages.append([])
        else:
            stages[-1].append(word)
    return [_command(words, substitutions) for words in stages]


def _command(words: list[str], substitutions: Mapping[str, str]) -> RunCommand:
    must_fail = words[:1] == ["not"]
    name, *arguments = [_argument(word, substitutions) for word in words[must_fail:] if word != _MERGE] or [""]
    if name not in _COMMANDS:
        raise ValueError(f"expected one of {', '.join(_COMMANDS)}, found {repr(name) if name else 'nothing'}")
    return RunCommand(name, arguments, must_fail, _MERGE in words)


def _argument(word: str, substitutions: Mapping[str, str]) -> str:
    def substitute(match: re.Match[str]) -> str:
        if match[0] not in substitutions:
            raise ValueError(f"'{match[0]}' is not one of the substitutions {', '.join(substitutions)}")
        return substitutions[match[0]]

    if _NEEDS_SHELL.search(re.sub(_QUOTED, "", word)):
        raise ValueError(f"'{word}' needs a shell; only '|' and '{_MERGE}' are understood")
    return re.sub(r"%[%a-zA-Z{]", substitute, "".join(shlex.split(word)))


def _pyopt(module: str, arguments: Sequence[str]) -> int:
    return invoke(import_module(f"pyopt.cli.{module}").command, arguments)


def _file_check(arguments: Sequence[str]) -> int:
    try:
        from filecheck.matcher import Matcher
        from filecheck.options import parse_argv_options
    except ImportError:
        print('FileCheck needs the "testing" extra: in a clone, pip install ".[testing]"', file=sys.stderr)
        return USAGE
    try:
        return int(Matcher.from_opts(parse_argv_options(["FileCheck", *arguments])).run())
    except (OSError, RuntimeError) as error:
        print(f"FileCheck: {error}", file=sys.stderr)
        return USAGE


_FILECHECK = ("FileCheck", "filecheck")
_COMMANDS: dict[str, Callable[[Sequence[str]], int]] = {
    "pyopt": partial(_pyopt, "opt"),
    "pyopt-run": partial(_pyopt, "run"),
    "pyopt-translate": partial(_pyopt, "translate"),
    "pyopt-export": partial(_pyopt, "export"),
    **dict.fromkeys(_FILECHECK, _file_check),
}

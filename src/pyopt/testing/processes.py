"""Runs a tool on given bytes and captures what it prints, within this process or as another."""

from __future__ import annotations

import io
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest import mock

from pyopt.cli.failures import USAGE

NO_INPUT = "it has no input; name this file with %s"


class Call(NamedTuple):
    arguments: Sequence[str]
    given: bytes | None
    """The standard input. Without one, a tool that reads it fails, since it would check nothing."""
    merges_errors: bool = False


class ProcessOutcome(NamedTuple):
    status: int
    output: bytes
    errors: bytes
    """The same as `output` if the call merges them."""


Tool = Callable[[Call], ProcessOutcome]


class _Input(io.BytesIO):
    was_read = False

    def read(self, size: int | None = -1, /) -> bytes:
        self.was_read = True
        return super().read(size)


def run_function(main: Callable[[Sequence[str]], int], call: Call) -> ProcessOutcome:
    given, output = _Input(call.given or b""), io.BytesIO()
    errors = output if call.merges_errors else io.BytesIO()
    stdin, stdout, stderr = (
        io.TextIOWrapper(stream, "utf-8", "backslashreplace", write_through=True) for stream in (given, output, errors)
    )
    with mock.patch.object(sys, "stdin", stdin), redirect_stdout(stdout), redirect_stderr(stderr):
        status = main(call.arguments)
    if given.was_read and call.given is None:
        return ProcessOutcome(USAGE, b"", NO_INPUT.encode())
    return ProcessOutcome(status, output.getvalue(), errors.getvalue())


def run_program(name: str, call: Call) -> ProcessOutcome:
    if not (path := shutil.which(name)):
        return ProcessOutcome(USAGE, b"", f"'{name}' is not installed".encode())
    with open(os.devnull, "wb") as unreadable:
        done = subprocess.run(
            [path, *call.arguments],
            input=call.given,
            stdin=unreadable if call.given is None else None,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT if call.merges_errors else subprocess.PIPE,
        )
    return ProcessOutcome(done.returncode, done.stdout, done.stdout if call.merges_errors else done.stderr)

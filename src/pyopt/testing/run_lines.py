"""Runs the `// RUN:` lines of a test, and judges how each command ends."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pyopt.cli.failures import FAULT, UNCHECKED, USAGE
from pyopt.testing import file_check
from pyopt.testing.behaviour import check_behaviour
from pyopt.testing.directives import CheckDirective, GoldenError
from pyopt.testing.processes import Call, ProcessOutcome, Tool
from pyopt.testing.shell import Pipe, Redirection, ShellCommand, Stream, read_pipes
from pyopt.testing.substitutions import Definitions
from pyopt.testing.tools import TOOLS

_MISSING_FILE = re.compile(rb"error: (cannot (read|write|load the library) '|the plugin .*failed to load)")
_MESSAGE = re.compile(rb"((?:error|warning|note): ).*")


class RunError(GoldenError):
    """A RUN line is well formed, and has failed."""


class BehaviourError(RunError):
    """A command has ended as expected, but its passes changed what the program does."""


class RunLine(NamedTuple):
    number: int
    pipes: list[Pipe]

    @property
    def commands(self) -> list[ShellCommand]:
        return [command for pipe in self.pipes for command in pipe]


def read_run_lines(directives: Iterable[CheckDirective], substitutions: Mapping[str, str]) -> Iterator[RunLine]:
    definitions = Definitions()
    for directive in directives:
        if directive.keyword in ("DEFINE", "REDEFINE"):
            definitions.add(directive)
        elif directive.keyword == "RUN":
            try:
                yield RunLine(directive.line, read_pipes(definitions.expand(directive), substitutions))
            except ValueError as error:
                raise directive.refusal(error) from None


@dataclass
class Runner:
    tools: Mapping[str, Tool] = field(default_factory=TOOLS.copy)
    checks_each: bool = False
    compares_output: bool = False
    """Whether the caller compares what the lines print."""
    checked: int = 0
    """How many commands have had the behaviour of their passes checked in full."""
    unchecked: list[tuple[int, str]] = field(default_factory=list)
    """By line, why the behaviour of its passes could not be checked."""

    def run(self, line: RunLine) -> bytes:
        """Returns what the line prints. Every command of every pipe must end as expected."""
        return b"".join(self._run_pipe(line.number, pipe) for pipe in line.pipes)

    def _run_pipe(self, line: int, pipe: Pipe) -> bytes:
        data = None
        for command, reader in zip(pipe, [*pipe[1:], None], strict=True):
            try:
                data = self._run_command(line, command, data, reader)
            except OSError as error:
                raise RunError(line, f"`{command}` cannot use '{error.filename}': {error.strerror}") from None
        return b"" if _verifies_diagnostics(pipe[-1]) else data or b""

    def _run_command(self, line: int, command: ShellCommand, given: bytes | None, reader: ShellCommand | None) -> bytes:
        given = Path(command.source).read_bytes() if command.source else given
        # First, since the command may replace its input.
        verdict = check_behaviour(command, given) if self.checks_each else None
        outcome = self.tools[command.name](Call(command.arguments, given, command.output == command.errors))
        if objection := self._objection(command, outcome, reader):
            said = outcome.errors.decode(errors="replace")
            if command.name in file_check.NAMES and given and "Input was:" not in said:
                said += f"\nIts input was:\n{given.decode(errors='replace')}"
            raise RunError(line, f"`{command}` {objection}\n{said}")
        if verdict and verdict.fault:
            raise BehaviourError(line, f"`{command}` fails under --check-each\n{verdict.fault}")
        if verdict and verdict.doubt:
            self.unchecked.append((line, verdict.doubt))
        elif verdict:
            self.checked += 1
        return _deliver(command, outcome)

    def _objection(self, command: ShellCommand, outcome: ProcessOutcome, reader: ShellCommand | None) -> str:
        """How the command did not end as the line expects, or nothing."""
        ending = f"ended with status {outcome.status}"
        if not command.must_fail:
            return ending if outcome.status else ""
        if outcome.status not in (FAULT, USAGE, UNCHECKED):
            return ending
        lacks_file = command.name not in file_check.NAMES and _MISSING_FILE.search(outcome.errors)
        if outcome.status == FAULT and not lacks_file:
            return ""
        if command.errors is Stream.OUTPUT and self._checks_message(command, outcome.errors, reader):
            return ""
        return f"{ending}, which says nothing of its input; `not` accepts that only if the test checks the message"

    def _checks_message(self, command: ShellCommand, message: bytes, reader: ShellCommand | None) -> bool:
        """Whether the test is about this very message: it would fail on another."""
        if reader is None:
            return self.compares_output and not _verifies_diagnostics(command)
        if reader.name not in file_check.NAMES or reader.must_fail or reader.source:
            return False
        return self.tools[reader.name](Call(reader.arguments, _MESSAGE.sub(rb"\1?", message))).status == FAULT


def _verifies_diagnostics(command: ShellCommand) -> bool:
    """Such a command has made its own check, so its output is not compared."""
    return "verify-diagnostics" in (argument.lstrip("-") for argument in command.arguments)


def _deliver(command: ShellCommand, outcome: ProcessOutcome) -> bytes:
    """Writes the files that the command is redirected to, and returns what goes down the pipe."""
    streams = {command.errors: outcome.errors, command.output: outcome.output}
    for target, data in streams.items():
        if isinstance(target, Redirection):
            with open(target.path, "ab" if target.appends else "wb") as file:
                file.write(data)
    return streams.get(Stream.OUTPUT, b"")

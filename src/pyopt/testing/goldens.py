"""A pytest plugin that makes a test of each `.mlir` file with `// RUN:` lines: `pytest -p pyopt.testing.goldens`."""

from __future__ import annotations

import os
import shutil
import warnings
from collections.abc import Iterable, Iterator
from contextlib import chdir
from difflib import unified_diff
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NoReturn

import pytest

from pyopt.testing import file_check
from pyopt.testing.directives import CheckDirective, GoldenError, has_run_line, read_directives
from pyopt.testing.features import conditions, host_features
from pyopt.testing.run_lines import BehaviourError, RunError, RunLine, Runner, read_run_lines
from pyopt.testing.spelling import Misspelling, misspelt_directives, unread_checks
from pyopt.testing.substitutions import built_in_substitutions
from pyopt.testing.tools import TOOLS

_FILE_CHECK = pytest.StashKey[str]()


class GoldenWarning(UserWarning):
    """A golden file may check less than it seems to."""


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("pyopt").addoption
    add("--update-goldens", action="store_true", help="Write each .expected file from what its RUN lines print.")
    add("--check-each", action="store_true", help="Give each golden file a second test: its passes under --check-each.")
    add("--filecheck", metavar="PROGRAM", help="The FileCheck to use, or 'filecheck' for the Python package.")
    parser.addini("lit_features", "More features for REQUIRES, UNSUPPORTED and XFAIL lines.", type="args")


def pytest_configure(config: pytest.Config) -> None:
    program = config.getoption("filecheck") or file_check.find_file_check()
    if program != file_check.PACKAGE:
        if not (path := shutil.which(program)):
            raise pytest.UsageError(f"--filecheck: there is no program '{program}'")
        program = os.path.abspath(path)
    config.stash[_FILE_CHECK] = program


def pytest_report_header(config: pytest.Config) -> str:
    return f"FileCheck: {config.stash[_FILE_CHECK]}"


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.File | None:
    is_golden = file_path.suffix == ".mlir" and _is_meant_as_test(file_path)
    return _GoldenFile.from_parent(parent, path=file_path) if is_golden else None


def _is_meant_as_test(path: Path) -> bool:
    text = _read(path)
    if has_run_line(text):
        return True
    # By lit's custom, `Inputs` holds the files that tests read, which may have their checks.
    findings = (*misspelt_directives(text), *unread_checks(text, ()))
    return path.parent.name != "Inputs" and any(finding.is_certain for finding in findings)


class _GoldenFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        yield _GoldenTest.from_parent(self, name=self.path.stem)
        if self.config.getoption("check_each"):
            yield _BehaviourTest.from_parent(self, name=f"{self.path.stem}[check-each]")


class _FileTest(pytest.Item):
    def _apply_conditions(self, directives: list[CheckDirective]) -> CheckDirective | None:
        """Skips the test if it is not for this machine. Returns the XFAIL line that applies, if any."""
        features, expected_failure = host_features() | set(self.config.getini("lit_features")), None
        for directive in directives:
            if directive.keyword in ("REQUIRES", "UNSUPPORTED", "XFAIL"):
                for condition, holds in conditions(directive, features).items():
                    if (directive.keyword, holds) in (("REQUIRES", False), ("UNSUPPORTED", True)):
                        _skip(f"{directive.keyword}: {condition}")
                    if (directive.keyword, holds) == ("XFAIL", True):
                        expected_failure = directive
        return expected_failure

    def _runner(self, *, compares_output: bool, checks_each: bool = False) -> Runner:
        tools = TOOLS | {"FileCheck": partial(file_check.run_file_check, self.config.stash[_FILE_CHECK])}
        return Runner(tools, checks_each=checks_each, compares_output=compares_output)

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, GoldenError):
            return f"{self.location[0]}:{excinfo.value}"
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.path.name


class _GoldenTest(_FileTest):
    def runtest(self) -> None:
        text = _read(self.path)
        directives = read_directives(text)
        expected_failure = self._apply_conditions(directives)
        with TemporaryDirectory() as scratch, chdir(self.path.parent):
            lines = self._read_lines(text, directives, Path(scratch))
            try:
                self._run(lines)
            except RunError as error:
                if expected_failure:
                    pytest.xfail(f"XFAIL: {expected_failure.text}, at line {str(error).splitlines()[0]}")
                raise
        if expected_failure:
            raise GoldenError(expected_failure.line, "the test passes, but XFAIL expects it to fail")

    def _read_lines(self, text: str, directives: list[CheckDirective], scratch: Path) -> list[RunLine]:
        """Reads the RUN lines, and reports the comments that look like a part of the test but are not."""
        try:
            lines = list(read_run_lines(directives, built_in_substitutions(self.path, scratch)))
        except GoldenError:
            self._report(misspelt_directives(text))  # half of a command may be on a misspelt line
            raise
        checks = (command for line in lines for command in line.commands if command.name in file_check.NAMES)
        readers = (check for check in checks if self.path.resolve() in (Path(a).resolve() for a in check.arguments))
        prefixes = {prefix for reader in readers for prefix in file_check.check_prefixes(reader.arguments)}
        self._report(misspelt_directives(text, prefixes))
        self._report(unread_checks(text, prefixes))
        if not lines:
            raise GoldenError(1, "there is no RUN line before 'END.'")
        return lines

    def _report(self, findings: Iterable[Misspelling]) -> None:
        findings = list(findings)
        if faults := [finding for finding in findings if finding.is_certain]:
            more = (f"{self.location[0]}:{fault.line}: {fault.message}" for fault in faults[1:])
            raise GoldenError(faults[0].line, "\n".join([faults[0].message, *more]))
        for finding in findings:
            self._warn(finding.line, finding.message)

    def _warn(self, line: int, message: str) -> None:
        try:
            warnings.warn_explicit(message, GoldenWarning, str(self.path), line)
        except GoldenWarning:  # warnings are errors
            raise GoldenError(line, message) from None

    def _run(self, lines: list[RunLine]) -> None:
        golden = self.path.with_suffix(".expected")
        is_from_lit = any(command.name.startswith("mlir-") for line in lines for command in line.commands)
        runner = self._runner(compares_output=golden.exists() or not is_from_lit)
        printed = b"".join(map(runner.run, lines))
        if runner.compares_output:
            self._compare(printed.decode(errors="backslashreplace"), golden, lines[0].number)

    def _compare(self, printed: str, golden: Path, line: int) -> None:
        expected = _read(golden) if golden.exists() else ""
        if printed == expected:
            return
        if self.config.getoption("update_goldens"):
            golden.write_text(printed, "utf-8")
            return
        fault = f"the output differs from {golden.name}" if golden.exists() else f"there is no {golden.name}"
        diff = unified_diff(expected.split("\n"), printed.split("\n"), golden.name, "output", lineterm="")
        raise RunError(line, "\n".join([f"{fault}; --update-goldens writes it", *diff]))


class _BehaviourTest(_FileTest):
    """Passes only if every pass of the file was checked. What cannot be checked is a skip, with the reason."""

    def runtest(self) -> None:
        directives = read_directives(_read(self.path))
        expected_failure = self._apply_conditions(directives)
        runner = self._runner(checks_each=True, compares_output=True)
        with TemporaryDirectory() as scratch, chdir(self.path.parent):
            try:
                for line in read_run_lines(directives, built_in_substitutions(self.path, Path(scratch))):
                    runner.run(line)
            except BehaviourError:
                if expected_failure:
                    pytest.xfail(f"XFAIL: {expected_failure.text}")
                raise
            except GoldenError as error:  # the file's own test reports it
                _skip(f"--check-each stopped at line {str(error).splitlines()[0]}")
        for number, doubt in runner.unchecked:
            said = (line for line in doubt.splitlines() if "warning: " in line or "error: " in line)
            _skip(f"--check-each could not check all of line {number}: {next(said, doubt)}")
        if not runner.checked:
            _skip("--check-each has nothing to check: no command that must succeed runs a pass")


def _skip(reason: str) -> NoReturn:
    raise pytest.skip.Exception(reason, _use_item_location=True)


def _read(path: Path) -> str:
    return path.read_text("utf-8-sig", "replace")

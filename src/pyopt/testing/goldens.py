"""A pytest plugin that makes a test of each `.mlir` file with `// RUN:` lines: `pytest -p pyopt.testing.goldens`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import chdir
from difflib import unified_diff
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pytest

from pyopt.testing.run_lines import RUN, RunError, RunLine, read_run_lines

_CHECK = re.compile(r"^\s*//+\s*CHECK[-\w]*:", re.MULTILINE)


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("pyopt").addoption(
        "--update-goldens", action="store_true", help="Write each .expected file from what its RUN lines print."
    )


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.File | None:
    is_golden = file_path.suffix == ".mlir" and RUN.search(_read(file_path))
    return _GoldenFile.from_parent(parent, path=file_path) if is_golden else None


class _GoldenFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        yield _GoldenTest.from_parent(self, name=self.path.stem)


class _GoldenTest(pytest.Item):
    def runtest(self) -> None:
        text = _read(self.path)
        # From the test's own folder, so that diagnostics name it alike on every machine.
        with TemporaryDirectory() as scratch, chdir(self.path.parent):
            substitutions = {"%s": self.path.name, "%S": ".", "%t": str(Path(scratch, "t")), "%%": "%"}
            lines = list(read_run_lines(text, substitutions))
            if _CHECK.search(text) and not any(line.has_file_check for line in lines):
                raise RunError(lines[0].number, "there are CHECK lines, but no RUN line ends in `| FileCheck %s`")
            printed = b"".join(map(_unchecked_output, lines))
        self._compare(printed.decode(errors="backslashreplace"), lines[0].number)

    def _compare(self, printed: str, line: int) -> None:
        golden = self.path.with_suffix(".expected")
        expected = _read(golden) if golden.exists() else ""
        if printed == expected:
            return
        if self.config.getoption("update_goldens"):
            golden.write_text(printed, "utf-8")
            return
        fault = f"the output differs from {golden.name}" if golden.exists() else f"there is no {golden.name}"
        diff = unified_diff(expected.split("\n"), printed.split("\n"), golden.name, "output", lineterm="")
        raise RunError(line, "\n".join([f"{fault}; --update-goldens writes it", *diff]))

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, RunError):
            return f"{self.location[0]}:{excinfo.value}"
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.path.name


def _unchecked_output(line: RunLine) -> bytes:
    """Runs a line, and returns the output to compare. A line that verifies diagnostics has made its own check."""
    output = line.run()
    flags = (argument.lstrip("-") for argument in line.commands[-1].arguments)
    return b"" if "verify-diagnostics" in flags else output


def _read(path: Path) -> str:
    return path.read_text("utf-8", "replace")

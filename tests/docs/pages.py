"""Runs the examples of pages of the manual: `python -m tests.docs.pages docs/tutorial.md`.

The blocks of a page run in order, in one temporary folder that has `examples/`, and share Python's names.

| Block | Must |
|---|---|
| `python` | Run, with its `test_` functions, and print what a `text` block directly after it shows |
| `sh` | Have commands that succeed |
| `console` | Print what follows each `$ `, where `...` stands for any text. Only one that shows an error may fail |
| `mlir` | Pass its RUN lines, or else give just the diagnostics that it expects |
| `toml` | Parse |
| `c`, `text` | Nothing |

A block whose first line is a comment with only a file's name, such as `# count.py`, is also saved as that file.
"""

import io
import re
import sys
import tomllib
import traceback
from contextlib import chdir, redirect_stderr, redirect_stdout
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from markdown_it import MarkdownIt

from pyopt.testing.directives import has_run_line, read_directives
from pyopt.testing.run_lines import Runner, read_run_lines
from pyopt.testing.substitutions import built_in_substitutions
from tests.docs.shell import copy_inputs, run_command

NOT_RUN = ("git clone ", "cd ", "pip install ", "make ", "python -m benchmarks")
"""Commands that set up or time the project itself."""

FRAMEWORKS = ("jax", "onnx", "torch", "torch_mlir", "transformers")
"""A page that imports one skips unless all are there, even in CI. `make test-frontends` installs them, and runs it."""

SKIPPED = 77
"""The exit status if a tool is missing."""


class ExampleError(Exception):
    """An example does not do what its page says."""


def read_tokens(path):
    return MarkdownIt().enable("table").parse(path.read_text("utf-8"))


def failures(path):
    """Runs the page's blocks, and gives a message for each that fails."""
    tokens, names = read_tokens(path), {"__name__": "__main__"}
    imported = re.findall(rf"^import ({'|'.join(FRAMEWORKS)})$", path.read_text("utf-8"), re.MULTILINE)
    if imported and not all(map(find_spec, FRAMEWORKS)):
        pytest.skip(f"{path} needs {', '.join(FRAMEWORKS)}")
    with TemporaryDirectory() as folder, chdir(folder):
        copy_inputs(Path(folder))
        for block, following in pairwise([*tokens, None]):
            if block.type in ("fence", "code_block"):
                try:
                    _run_block(block, following.content if following and following.info == "text" else None, names)
                except Exception as failure:
                    yield f"{path}:{block.map[0] + 1}: {''.join(traceback.format_exception_only(failure))}"


def _run_block(block, output, names):
    named = re.match(r"(?:#|//) (\w+\.\w+)\n", block.content)
    if named:
        Path(named[1]).write_text(block.content, "utf-8")
    match block.info:
        case "python":
            _run_python(block.content, output, names)
        case "sh":
            for line in block.content.replace("\\\n", "").splitlines():
                _run_shell(line, None)
        case "console":
            for entry in re.split(r"^\$ ", block.content.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
                _run_shell(*entry.split("\n", 1))
        case "mlir":
            _run_mlir(block.content)
        case "toml":
            tomllib.loads(block.content)
        case "c" | "text":
            pass
        case _:
            raise ExampleError("a block needs fences, and one of the languages in tests/docs/pages.py")


def _run_python(code, expected, names):
    with redirect_stdout(io.StringIO()) as printed, redirect_stderr(printed):
        if "hypothesis" in code:
            from hypothesis import settings

            settings.register_profile("brief", max_examples=3, derandomize=True, database=None)
            settings.load_profile("brief")
        exec(code, names)
        for name in re.findall(r"^def (test_\w+)", code, re.MULTILINE):
            names[name]()
    if expected is not None:
        _compare("the code", printed.getvalue(), expected)


def _run_shell(line, expected):
    if not line.strip() or line.startswith(("#", *NOT_RUN)):
        return
    status, shown = run_command(line)
    if bool(status) != ("error: " in (expected or "")):
        raise ExampleError(f"`{line}` ended with status {status}:\n{shown[-2000:]}")
    if expected is not None:
        _compare(f"`{line}`", shown, expected)


def _run_mlir(text):
    Path("block.mlir").write_text(text, "utf-8")
    for line in read_run_lines(read_directives(text), built_in_substitutions(Path("block.mlir"), Path.cwd())):
        Runner().run(line)
    if not has_run_line(text):
        _run_shell("pyopt block.mlir --verify-diagnostics", None)


def _compare(what, shown, expected):
    """A line of only `...` stands for any number of lines, and `...` within a line for a part of that line."""
    pattern = "".join(
        r"(?:.*\n)*?" if line.strip() == "..." else ".*".join(map(re.escape, line.split("..."))) + "\n"
        for line in _trimmed(expected).splitlines()
    )
    if not re.fullmatch(pattern, _trimmed(shown)):
        raise ExampleError(f"{what} printed:\n{shown[:6000]}")


def _trimmed(text):
    return "".join(f"{line.rstrip()}\n" for line in text.strip("\n").splitlines())


if __name__ == "__main__":
    try:
        sys.exit("\n".join(failure for page in sys.argv[1:] for failure in failures(Path(page))) or 0)
    except pytest.skip.Exception as reason:
        print(reason, file=sys.stderr)
        sys.exit(SKIPPED)

"""Helpers that tests share."""

import os
import shutil
import subprocess
import warnings
from importlib import import_module
from pathlib import Path

import pytest

import pyopt
from pyopt.syntax import PrintOptions, print_op

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"


def tool(name):
    """The path of a program. If it is not installed the test skips, or in CI fails."""
    absent = pytest.fail if os.environ.get("PYOPT_REQUIRE_TOOLS") else pytest.skip
    return shutil.which(name) or absent(f"{name} is not installed")


def upstream_tool(name):
    return tool(f"{name}-22")


def mlir_opt(text, *flags):
    done = subprocess.run(
        [upstream_tool("mlir-opt"), "--allow-unregistered-dialect", *flags], input=text, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def parse(text):
    return pyopt.parse(text, allow_unregistered=True)


def transformed(text, pipeline):
    """The module after a pipeline, given as text."""
    module = parse(text)
    pyopt.PassManager.parse(pipeline).run(module)
    return module


def count(module, name):
    """How many ops have this name."""
    return sum(op.name == name for op in module.walk())


def assert_prints_as_upstream(text):
    """Both forms read back to the same IR, and both are what mlir-opt prints."""
    module = parse(text)
    custom, generic = str(module), print_op(module, PrintOptions(generic=True))
    assert str(parse(custom)) == custom
    assert str(parse(generic)) == custom
    assert custom.strip() == mlir_opt(text)
    assert generic.strip() == mlir_opt(text, "--mlir-print-op-generic")


def assert_rejected(text, words, parse=parse):
    """The error holds `words`, and is on the line marked `// here` if there is one."""
    with pytest.raises(pyopt.Error) as caught:
        parse(text)
    assert words in caught.value.message
    if "// here" in text:
        assert caught.value.location.line == text[: text.index("// here")].count("\n") + 1


def framework(name):
    """A module of PyTorch or JAX. Without it the tests skip, unless they are told that it must be there."""
    with warnings.catch_warnings(action="ignore"):
        return import_module(name) if os.environ.get("PYOPT_REQUIRE_TOOLS") else pytest.importorskip(name)

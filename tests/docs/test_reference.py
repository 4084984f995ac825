"""The manual agrees with the code on passes, ops, flags and public names."""

import ast
from importlib import import_module

import pytest

import pyopt
from docs.generate import PUBLIC_MODULES, exports, pages
from pyopt.cli import export, fuzz, opt, reduce, run, translate
from pyopt.dialects import NAMES as BUILTIN_DIALECTS
from tests.docs.pages import read_tokens
from tests.support import EXAMPLES, ROOT

MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_generated_pages_are_current():
    assert [path.name for path, text in pages().items() if path.read_text("utf-8") != text] == [], "run `make docs`"


@pytest.mark.parametrize(
    ("command", "page"),
    [
        (opt.command, "checking.md"),
        (run.command, "running.md"),
        (translate.command, "back-ends.md"),
        (export.command, "exporting.md"),
        (fuzz.command, "fuzzing.md"),
        (reduce.command, "fuzzing.md"),
    ],
)
def test_every_flag_is_documented(command, page):
    words = "".join((ROOT / "docs" / name).read_text("utf-8") for name in ("commands.md", "proving.md", page))
    flags = [max(option.opts, key=len) for option in command.params if not getattr(option, "hidden", True)]
    assert [flag for flag in flags if flag not in words] == []


def test_examples_import_only_public_names():
    public = {name: import_module(name).__all__ for name in (*PUBLIC_MODULES, "pyopt.passes")}
    dialects = [import_module(f"pyopt.dialects.{name}") for name in BUILTIN_DIALECTS]
    public |= {dialect.__name__: exports(dialect) for dialect in dialects}
    programs = [token.content for page in MANUAL for token in read_tokens(page) if token.info == "python"]
    programs += [path.read_text("utf-8") for path in EXAMPLES.glob("*.py")]
    imports = [node for text in programs for node in ast.walk(ast.parse(text)) if isinstance(node, ast.ImportFrom)]
    used = {(node.module, alias.name) for node in imports if node.module.startswith("pyopt") for alias in node.names}
    assert {
        (home, name) for home, name in used if name not in public.get(home, ()) and f"{home}.{name}" not in public
    } == set()


def test_the_lazy_names_of_the_package_are_all_there():
    assert [getattr(pyopt, name).__name__ for name in pyopt.__all__] == pyopt.__all__
    assert set(pyopt.__all__) <= set(dir(pyopt))

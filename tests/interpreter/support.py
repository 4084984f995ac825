"""Helpers for the interpreter's tests."""

import pytest

import pyopt
from pyopt.interpreter import run
from tests.support import parse

CONSTANTS = (
    "".join(f"%c{n} = arith.constant {n} : index " for n in range(5))
    + "%true = arith.constant true %false = arith.constant false %one = arith.constant 1.0 : f32"
)


def main(body, parameters="", returns="", before=""):
    """A module whose function has the constants %c0 to %c4, %true, %false and %one."""
    end = "" if "return" in body.split() else "return"
    return f"{before}\nfunc.func @main({parameters}) -> ({returns}) {{ {CONSTANTS}\n{body}\n{end}\n}}"


def evaluate(text, *arguments, **options):
    return run(parse(text), *arguments, check_leaks=True, **options)


def line_of(text, mark):
    return text[: text.index(mark)].count("\n") + 1


def assert_faults(text, words, *arguments, **options):
    """The run ends with an error that holds `words`, on the line marked `// here`. Returns the error."""
    module = parse(text)
    with pytest.raises(pyopt.Error) as caught:
        run(module, *arguments, check_leaks=True, **options)
    assert words in caught.value.message
    assert caught.value.location.line == line_of(text, "// here")
    return caught.value

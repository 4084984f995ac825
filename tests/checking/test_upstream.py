"""Programs that MLIR 22 miscompiles, as pyopt-fuzz found them. The first line of each has the command."""

import shlex
from pathlib import Path

import pytest

import pyopt
from pyopt.checking import MismatchError, check_against
from tests.support import ROOT, mlir_opt

each_program = pytest.mark.parametrize(
    "path", sorted(Path(__file__).with_name("upstream").glob("*.mlir")), ids=lambda path: path.stem
)


@each_program
def test_the_check_sees_it_and_the_manual_lists_it(path):
    text = path.read_text()
    theirs = mlir_opt(text, *shlex.split(text.partition("\n")[0])[2:])
    with pytest.raises(MismatchError):
        check_against(pyopt.parse(text), pyopt.parse(theirs))
    assert f"/{path.name})" in (ROOT / "docs" / "differences.md").read_text()


@each_program
def test_pyopt_compiles_it_right(path):
    module = pyopt.parse_file(path)
    pyopt.check(module, "arith-expand,loop-invariant-code-motion,lower-to-llvm-pipeline", trials=20)
    assert {op.name.partition(".")[0] for op in module.walk()} == {"builtin", "llvm"}

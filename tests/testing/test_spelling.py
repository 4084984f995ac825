import pytest

from pyopt.testing.spelling import misspelt_directives, unread_checks

PREFIXES = {"CHECK", "LLVM", "R", "CHECK-A"}


def findings(line):
    text = f"// RUN: pyopt %s\n{line}\n"
    return [*misspelt_directives(text, PREFIXES), *unread_checks(text, PREFIXES)]


@pytest.mark.parametrize(
    ("meant", "typed"),
    [
        ("RUN", ["RUN :", "RUNN:", "RNU:", "UN:", "RUN", "RUN;", "run:", "Run:"]),
        ("REDEFINE", ["REDEFIN:", "REDEFINE", "REDEFINE :"]),
        ("CHECK", ["CHEK:", "CHECk:", "CHCEK:", "CHECKK:", "CHECK", "CHECK :", "CHECK;", "check:", "CHECK-:"]),
        ("CHECK-NEXT", ["CHECK-NXT:", "CHECK_NEXT:", "CHECK NEXT:", "CHECKNEXT:", "CHECK-NEXT", "CHEK-NEXT:", "CHECK-next:", "CHECK--NEXT:", "CHECK -NEXT:"]),
        ("CHECK-LABEL", ["CHECK-LABLE:", "CHECK-LABEL"]),
        ("CHECK-COUNT-2", ["CHECK-COUNT2:", "CHECK-CONT-2:", "CHECK-COUNT-2"]),
        ("CHECK-COUNT-N", ["CHECK-COUNT:"]),
        ("LLVM-SAME", ["LLVM-SMAE:", "LLVM-SAME"]),
        ("LLVM", ["LVLM:", "LLVM :"]),
    ],
)  # fmt: skip
def test_a_slip_is_named(meant, typed):
    for word in typed:
        assert findings(f"  // {word} pyopt %s") == [(2, f"'{word}' is not read; did you mean '{meant}:'?", True)]


@pytest.mark.parametrize("line", ["# RUN: pyopt %s", "/ RUN: pyopt %s", "RUN: pyopt %s", "return // RUN: pyopt %s"])
def test_a_run_line_out_of_place(line):
    assert findings(line) == [(2, "a RUN line must be a '//' comment on a line of its own", True)]


@pytest.mark.parametrize(
    "line", ["// CHECK-GPU: x", "// GPU-NEXT: x", "// CHECK2: x", "// Check: it folds", "// XFAILS: *"]
)
def test_what_may_be_meant_is_only_a_doubt(line):
    assert [finding.is_certain for finding in findings(line)] == [False]


@pytest.mark.parametrize(
    "line",
    [
        "// CHECK-NEXT{LITERAL}: [[1]]",
        "return // CHECK-COUNT-12: x",
        "/// CHECK-A-DAG: x",
        "// COM: CHEK: turned off",
        "// TODO: check this",
        "// NB: a note",
        "// CHECK lines follow",
        "// Check that it folds",
        "// Checks: none",
        "// Run the pass on %s",
        "// Run: twice",
        "// Run: pyopt model.mlir --cse",
        "// Runs with -O3",
        "// LLVM folds this",
        "// Requires: a static shape",
        "run: %sum = test.op",
    ],
)
def test_directives_and_prose_are_left_alone(line):
    assert findings(line) == []

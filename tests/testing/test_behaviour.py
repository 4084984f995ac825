"""pytest's `--check-each`."""

import pytest

WRONG_PLUGIN = """
from pyopt.manager import Pass

class Swap(Pass, name="swap-operands"):
    '''Takes subtraction to be commutative.'''

    def run(self, op):
        for each in op.walk():
            if each.name == "arith.subi":
                each.lhs, each.rhs = each.rhs, each.lhs
"""
DIFFERENCE = """
func.func @f(%a: i32, %b: i32) -> i32 {
  %d = arith.subi %a, %b : i32
  return %d : i32
}
"""
UNRUNNABLE = """
func.func @g(%a: i32) -> i32 {
  %unused = arith.constant 1 : i32
  %r = "other.op"(%a) : (i32) -> i32
  return %r : i32
}
"""


def test_a_wrong_pass_with_matching_text_is_caught(run, pytester, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(pytester.path))
    pytester.makepyfile(swap=WRONG_PLUGIN)
    comments = ["RUN: pyopt %s --load swap.py --swap-operands | FileCheck %s", "CHECK: arith.subi"]
    run(*comments, program=DIFFERENCE, apart=True).assert_outcomes(passed=1)
    result = run(*comments, program=DIFFERENCE, apart=True, flags=["--check-each"])
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(
        ["case.mlir:1: `pyopt *` fails under --check-each", "*'swap-operands' changed the behaviour*"]
    )


@pytest.mark.parametrize(
    "line",
    [
        "mlir-opt %s | mlir-opt -pass-pipeline='builtin.module(cse)'",
        "mlir-opt %s -cse -verify-diagnostics",
        "mlir-opt %s -cse -split-input-file -allow-unregistered-dialect",
    ],
)
def test_every_way_to_run_a_pass_is_checked(run, pytester, monkeypatch, line):
    def swap(self, op):
        for each in op.walk():
            if each.name == "arith.subi":
                each.lhs, each.rhs = each.rhs, each.lhs

    monkeypatch.setattr("tempfile.tempdir", str(pytester.path))
    monkeypatch.setattr("pyopt.passes.CSE.run", swap)
    program = DIFFERENCE + (f"// -----{UNRUNNABLE}" if "split" in line else "")
    result = run(f"RUN: {line}", program=program, flags=["--check-each"])
    result.stdout.fnmatch_lines(["*fails under --check-each", "*'cse' changed the behaviour*"])


def test_the_checker_changes_nothing_that_the_test_sees(run):
    comments = [
        "RUN: pyopt %s -o %t",
        "RUN: pyopt %t --canonicalize -o %t 2>&1 | count 0",
        "RUN: FileCheck %s < %t",
        "CHECK: constant 4",
    ]
    run(*comments, flags=["--check-each"]).assert_outcomes(passed=2, warnings=0)


@pytest.mark.parametrize(
    ("line", "outcomes", "reason"),
    [
        ("mlir-opt %s -allow-unregistered-dialect -cse", {"passed": 1}, "could not check all of line 1: *other.op*"),
        ("mlir-opt %s -allow-unregistered-dialect", {"passed": 1}, "has nothing to check*"),
        ("not mlir-opt %s -cse", {"passed": 1}, "has nothing to check*"),
        ("mlir-opt %s -cse", {"failed": 1}, "stopped at line 1: *ended with status 1"),
    ],
)
def test_what_was_not_checked_is_skipped_with_the_reason(run, line, outcomes, reason):
    result = run(f"RUN: {line}", program=UNRUNNABLE, flags=["--check-each"])
    result.assert_outcomes(skipped=1, **outcomes)
    result.stdout.fnmatch_lines([f"SKIPPED * case.mlir*: --check-each {reason}"])


def test_a_command_that_checks_itself_counts(run):
    run("RUN: mlir-opt %s --canonicalize --check-each", flags=["--check-each"]).assert_outcomes(passed=2)

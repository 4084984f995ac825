import pytest

PROGRAM = """
func.func @main() -> i32 {
  %two = arith.constant 2 : i32
  %four = arith.addi %two, %two : i32
  return %four : i32
}
"""


@pytest.fixture
def run(monkeypatch, pytester):
    """Runs pytest on a file that holds these comments and the program."""
    # Pytester forgets the modules that are imported during a run, and they would register their ops twice.
    monkeypatch.setattr("_pytest.pytester.SysModulesSnapshot.restore", lambda self: None)

    def run(*comments, flags=()):
        pytester.makefile(".mlir", case="".join(f"// {comment}\n" for comment in comments) + PROGRAM)
        return pytester.runpytest_inprocess("-p", "pyopt.testing.goldens", "-p", "no:hypothesispytest", *flags)

    return run


@pytest.mark.parametrize(
    "comments",
    [
        ["RUN: pyopt %s --canonicalize | FileCheck %s", "CHECK: %[[X:.*]] = arith.constant 4", "CHECK-NEXT: return %[[X]]"],
        ["RUN: pyopt %s --pass-pipeline='func.func(cse)' \\", "RUN: |pyopt-run|FileCheck %s --check-prefix=R", "R: i32 = 4"],
        ["RUN: pyopt %S/%s --convert-to-llvm -o %t", "RUN: pyopt-translate --mlir-to-llvmir %t | FileCheck %s", "CHECK: define"],
        ["RUN: not pyopt-run %s -e 'a|b' 2>&1 | FileCheck %s", "CHECK: case.mlir:{{.*}} no function @a|b"],
        ["RUN: not pyopt %s --nonsense 2>&1 | FileCheck %s", "CHECK: no flag or pass"],
        ["RUN: pyopt %s --verify-diagnostics"],
    ],
)  # fmt: skip
def test_passes(run, comments):
    run(*comments).assert_outcomes(passed=1)


@pytest.mark.parametrize(
    ("comments", "said"),
    [
        (["RUN: pyopt %s | FileCheck %s", "CHECK: arith.muli"], ["case.mlir:1: `FileCheck*", "*arith.muli*", "Its input was:", "*arith.addi*"]),
        (["RUN: pyopt %s --nonsense | FileCheck %s"], ["*status 2", "*no flag or pass '--nonsense'*"]),
        (["RUN: pyopt --cse"], ["*has no input; name this file with %s"]),
        (["RUN: not pyopt %s --nonsense"], ["*`not pyopt case.mlir --nonsense` ended with status 2"]),
        (["RUN: not pyopt %s --cse --check-each --max-steps 1"], ["*ended with status 3"]),
        (["RUN: pyopt %s | not FileCheck %s --nonsense", "CHECK: x"], ["*ended with status 2"]),
        (["RUN: not pyopt %s"], ["*`not pyopt case.mlir` ended with status 0"]),
        (["RUN: pyopt %s | FileCheck %s"], ["*No check strings*"]),
        (["RUN: pyopt %s | FileCheck %s --nonsense"], ["FileCheck: *--nonsense*"]),
        (["RUN: pyopt %s", "CHECK: x"], ["*no RUN line ends in*"]),
        (["", "RUN: mlir-opt %s"], ["case.mlir:2: unsupported RUN line: expected one of pyopt, *found 'mlir-opt'"]),
        (["RUN: pyopt %s |"], ["*unsupported RUN line*found nothing"]),
        (["RUN: pyopt %s > out"], ["*unsupported RUN line: '>' needs a shell*"]),
        (["RUN: pyopt %s || pyopt %s"], ["*unsupported RUN line: '||' needs a shell*"]),
        (["RUN: pyopt %q"], ["*unsupported RUN line: '%q' is not one of*"]),
        (["RUN: pyopt '%s"], ["*unsupported RUN line: No closing quotation"]),
        (["RUN: pyopt %s \\"], ["*unsupported RUN line: it ends in a backslash*"]),
    ],
)  # fmt: skip
def test_fails(run, comments, said):
    result = run(*comments)
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(said)


def test_a_crash_does_not_satisfy_not(run, monkeypatch):
    monkeypatch.setattr("pyopt.passes.CSE.run", lambda self, op: 1 / 0)
    run("RUN: not pyopt %s --cse").stdout.fnmatch_lines(["*ended with status 70"])


def test_the_expected_file_is_written_and_then_compared(run, pytester):
    run("RUN: pyopt %s").stdout.fnmatch_lines(["*there is no case.expected; --update-goldens writes it"])
    run("RUN: pyopt %s", flags=["--update-goldens"]).assert_outcomes(passed=1)
    run("RUN: pyopt %s").assert_outcomes(passed=1)
    result = run("RUN: pyopt %s --canonicalize")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["--- case.expected", "+++ output", "-*arith.addi*", "+*arith.constant 4*"])
    assert "arith.addi" in (pytester.path / "case.expected").read_text()


def test_only_files_with_run_lines_are_collected_and_only_on_request(run, pytester):
    assert run("No test").ret == pytest.ExitCode.NO_TESTS_COLLECTED
    pytester.makefile(".mlir", case="// RUN: pyopt %s")
    assert pytester.runpytest_inprocess().ret == pytest.ExitCode.NO_TESTS_COLLECTED


def test_the_plugin_does_not_need_hypothesis(pytester):
    assert pytester.runpython_c("import sys; sys.modules['hypothesis'] = None; import pyopt.testing.goldens").ret == 0

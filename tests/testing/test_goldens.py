import pytest

from tests.support import upstream_tool

CHECKED = "RUN: pyopt %s | FileCheck %s"


@pytest.mark.parametrize(
    "comments",
    [
        ["RUN: pyopt %s --canonicalize | FileCheck %s", "CHECK: %[[X:.*]] = arith.constant 4", "CHECK-NEXT: return %[[X]]"],
        ["RUN: pyopt %s --pass-pipeline='func.func(cse)' \\", "RUN: |pyopt-run|FileCheck %s --check-prefix=R", "R: i32 = 4"],
        ["RUN: pyopt %S/%s --convert-to-llvm -o %t", "RUN: pyopt-translate --mlir-to-llvmir %t | FileCheck %s", "CHECK: define"],
        ["RUN: not pyopt-run %s -e 'a|b' 2>&1 | FileCheck %s", "CHECK: case.mlir:{{.*}} no function @a|b"],
        ["RUN: not pyopt-run %s -e absent"],
        ["RUN: not pyopt %s --nonsense 2>&1 | FileCheck %s", "CHECK: no flag or pass"],
        ["RUN: not pyopt absent.mlir 2>&1 >/dev/null | FileCheck %s", "CHECK: cannot read 'absent.mlir'"],
        ["RUN: pyopt %s --verify-diagnostics"],
        ["RUN: mlir-opt %s"],
        ["RUN: mlir-opt %s -convert-to-llvm | mlir-translate -mlir-to-llvmir | FileCheck %s", "CHECK: define"],
        ["RUN: mlir-runner %s -entry-point-result=i32 -shared-libs=%mlir_runner_utils,%mlir_c_runner_utils | FileCheck %s", "CHECK: {{^}}4"],
        ["RUN: rm -f %t && mlir-opt <%s >%t.a && mlir-opt %t.a > %t2 && diff %t.a %t2 && FileCheck %s --input-file %t2", "CHECK: addi"],
        ["RUN: mkdir -p %T/d && echo 100%% > %T/d/f && echo %(line+1) %basename_t >> %T/d/f", "RUN: cat %T/d/f | FileCheck %p/%s", "CHECK: 100%", "CHECK-NEXT: 2 case.mlir"],
        ["RUN: not pyopt-run %s -e absent 2> %t | count 0", "RUN: FileCheck %s < %t", "CHECK: no function"],
        ["RUN: pyopt %s --canonicalize | not grep addi"],
        ["DEFINE: %{pass} =", "DEFINE: %{check} = mlir-opt %s %{pass} \\", "DEFINE: | FileCheck %s", "RUN: %{check}",
         "REDEFINE: %{pass} = -canonicalize", "RUN: %{check} -check-prefix FOLDED", "CHECK: addi", "FOLDED: constant 4"],
        ["RUN: mlir-opt %s", "END.", "RUN: mlir-opt --nonsense"],
        ["REQUIRES: pyopt && !asan, target={{.*}}", "UNSUPPORTED: system-plan9", "XFAIL: asan || (msan && true)", "RUN: mlir-opt %s"],
    ],
)  # fmt: skip
def test_passes(run, comments):
    run(*comments).assert_outcomes(passed=1, warnings=0)


@pytest.mark.parametrize(
    ("comments", "said"),
    [
        (["RUN: pyopt %s --nonsense | FileCheck %s"], ["*status 2", "*no flag or pass '--nonsense'*"]),
        (["RUN: pyopt --cse"], ["*has no input; name this file with %s"]),
        (["RUN: mlir-opt %s && mlir-opt absent.mlir && mlir-opt %s"], ["*`mlir-opt absent.mlir` ended with status 1"]),
        (["RUN: mlir-opt < absent.mlir"], ["*cannot use 'absent.mlir'*"]),
        (["RUN: mlir-opt %s | count 1"], ["expected 1 lines, found *"]),
        (["RUN: not pyopt %s"], ["*`not pyopt case.mlir` ended with status 0"]),
        (["RUN: not pyopt %s --nonsense"], ["*`not pyopt case.mlir --nonsense` ended with status 2, which says nothing*"]),
        (["RUN: not mlir-opt %s --nonsense 2>&1"], ["*status 2, which says nothing*"]),
        (["RUN: not pyopt %s --nonsense 2>&1 > /dev/null | count 2"], ["*status 2, which says nothing*"]),
        (["RUN: not pyopt %s --nonsense 2>&1 | FileCheck %s", "CHECK: error: {{.*}}"], ["*status 2, which says nothing*"]),
        (["RUN: not pyopt %s --cse --check-each --max-steps 1"], ["*status 3, which says nothing*"]),
        (["RUN: not pyopt absent.mlir"], ["*status 1, which says nothing*"]),
        (["RUN: not pyopt absent.mlir --verify-diagnostics 2>&1"], ["*status 1, which says nothing*"]),
        (["RUN: not pyopt absent.mlir 2>&1 | FileCheck %s", "CHECK: error"], ["*status 1, which says nothing*"]),
        (["RUN: not pyopt %s --check-against absent.mlir"], ["*status 1, which says nothing*"]),
        (["RUN: not pyopt %s -o absent/out.mlir"], ["*status 1, which says nothing*"]),
        (["RUN: not pyopt-run %s --inputs absent.npz"], ["*status 1, which says nothing*"]),
        (["RUN: not grep x absent"], ["*status 2, which says nothing*"]),
        (["RUN: not grep x"], ["*status 2, which says nothing*"]),
        (["RUN: pyopt %s", "CHECK: x"], ["case.mlir:2: *no RUN line ends in*"]),
        (["RUN: pyopt %s | FileCheck %s --check-prefix=A", "A: func", "CHECK: x"], ["case.mlir:3: *no RUN line ends in*"]),
        (["RUN: pyopt %s | FileCheck other.txt", "CHECK: x"], ["case.mlir:2: *no RUN line ends in*"]),
        (["CHECK: x"], ["case.mlir:1: *no RUN line ends in*"]),
        (["RUNN: pyopt %s"], ["case.mlir:1: 'RUNN:' is not read; did you mean 'RUN:'?"]),
        (["RUN: pyopt %s | \\", "RUN : FileCheck %s", "RUN: -v |"], ["case.mlir:2: 'RUN :' is not read*"]),
        ([CHECKED, "CHECK: func", "CHEK: x", "CHECK-NXT: y"], ["case.mlir:3: 'CHEK:' is not read*", "case.mlir:4: *'CHECK-NEXT:'?"]),
        (["XFAIL: *", "RUN: mlir-opt %s"], ["case.mlir:1: the test passes, but XFAIL expects it to fail"]),
        (["XFAIL: *", "RUN: clang %s"], ["case.mlir:2: unsupported RUN line*"]),
    ],
)  # fmt: skip
def test_fails(run, comments, said):
    result = run(*comments)
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(said)


@pytest.mark.parametrize(
    ("comments", "said"),
    [
        (["RUN: llc %s"], "expected one of pyopt, *found 'llc'"),
        (["RUN: env A=1 pyopt %s"], "*found 'env'"),
        (["RUN: pyopt %s |"], "*found nothing"),
        (["RUN: pyopt %s >"], "'>' needs a file"),
        (["RUN: pyopt %s || pyopt %s"], "'||' needs a shell*"),
        (["RUN: pyopt %s; pyopt %s"], "';' needs a shell*"),
        (["RUN: pyopt %s &"], "'&' needs a shell*"),
        (["RUN: pyopt $FILE"], "'$FILE' needs a shell*"),
        (["RUN: diff %s <(pyopt %s)"], "'<(' needs a shell*"),
        (["RUN: not --crash pyopt %s"], "'not --crash' expects a crash*"),
        (["RUN: not cat absent"], "'not cat' would pass on*"),
        (["RUN: pyopt %q"], "'%q' is not one of*"),
        (["RUN: %python x"], "'%python' is not one of*"),
        (["RUN: %if asserts %{ pyopt %s %}"], "'%if' is not one of*"),
        (["RUN: pyopt %{flags}"], "'%{flags}' is not one of*has no DEFINE"),
        (["RUN: pyopt '%s"], "No closing quotation"),
        (["RUN: pyopt %s \\"], "it ends in a backslash*"),
        (["DEFINE: %{a} = \\", "RUN: pyopt %s"], "it ends in a backslash, but no DEFINE line follows"),
        (["DEFINE: a = 1", "RUN: pyopt %s"], "expected '%{name} = text'"),
        (["DEFINE: %{a} = 1", "DEFINE: %{a} = 2", "RUN: pyopt %s"], "*already defined; use REDEFINE"),
        (["REDEFINE: %{a} = 1", "RUN: pyopt %s"], "*not defined; use DEFINE"),
        (["DEFINE: %{a} = %{a}", "RUN: pyopt %{a}"], "'%{a}' is defined by itself"),
        (["REQUIRES: a &&", "RUN: pyopt %s"], "expected a feature, found nothing"),
        (["REQUIRES: (a b)", "RUN: pyopt %s"], "expected ')', found 'b'"),
        (["ALLOW_RETRIES: 2", "RUN: pyopt %s"], "a test runs once"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(run, comments, said):
    result = run(*comments)
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines([f"case.mlir:?: unsupported * line: {said}"])


@pytest.mark.parametrize("program", ["filecheck", "FileCheck"])
@pytest.mark.parametrize(
    ("comments", "said"),
    [
        (["RUN: pyopt %s | not FileCheck %s", "CHECK: arith.muli"], None),
        ([CHECKED, "CHECK: arith.muli"], ["case.mlir:1: `FileCheck*", "*arith.muli*", "*nput was:", "*arith.addi*"]),
        ([CHECKED], ["*o check strings*"]),
        (["RUN: FileCheck %s", "CHECK: x"], ["*status 2"]),
        (["RUN: pyopt %s | not FileCheck %s --nonsense", "CHECK: x"], ["*status 2, which says nothing*", "FileCheck*--nonsense*"]),
        (["RUN: pyopt %s | not FileCheck absent"], ["*status 2, which says nothing*"]),
        (["RUN: pyopt %s | not FileCheck %s", "CHECK:"], ["*status 2, which says nothing*"]),
        (["RUN: pyopt %s -o %t | not FileCheck %s", "CHECK: x"], ["*status 2, which says nothing*"]),
    ],
)  # fmt: skip
def test_either_file_check(run, program, comments, said):
    result = run(*comments, flags=[f"--filecheck={program if program == 'filecheck' else upstream_tool(program)}"])
    result.assert_outcomes(failed=bool(said), passed=not said)
    result.stdout.fnmatch_lines(said or [])


def test_the_file_check_of_llvm_is_preferred(run):
    upstream_tool("FileCheck")
    comments = [f"{CHECKED} --implicit-check-not=muli", "CHECK: addi"]
    run(*comments).assert_outcomes(passed=1)
    run(*comments, flags=["--filecheck=filecheck"]).assert_outcomes(failed=1)
    run(*comments, flags=["--filecheck=absent"]).stderr.fnmatch_lines(["*there is no program 'absent'"])


def test_conditions(run):
    failing = "RUN: mlir-opt %s | count 0"
    run("REQUIRES: pyopt, my-chip", failing).stdout.fnmatch_lines(["SKIPPED * case.mlir*: REQUIRES: my-chip"])
    run("REQUIRES: my-chip", failing, flags=["-o", "lit_features=my-chip"]).assert_outcomes(failed=1)
    run("UNSUPPORTED: asan, system-{{.*}}", "RUN: clang").assert_outcomes(skipped=1)
    run("XFAIL: *", failing).assert_outcomes(xfailed=1)
    run("XFAIL: asan", failing).assert_outcomes(failed=1)


def test_checks_of_another_prefix_are_a_warning(run):
    comments = [CHECKED, "CHECK: func", "CHECK-GPU-LABEL: x", "CHECK-GPU: y"]
    result = run(*comments)
    result.assert_outcomes(passed=1, warnings=1)
    result.stdout.fnmatch_lines(["*case.mlir:3: GoldenWarning: *no FileCheck has the prefix CHECK-GPU"])
    run(*comments, flags=["-W", "error"]).assert_outcomes(failed=1)


def test_a_file_for_lit_is_compared_only_if_it_has_an_expected_file(run, pytester):
    run("RUN: mlir-opt %s", flags=["--update-goldens"]).assert_outcomes(passed=1)
    assert not (pytester.path / "case.expected").exists()
    pytester.makefile(".expected", case="other")
    run("RUN: mlir-opt %s").assert_outcomes(failed=1)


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

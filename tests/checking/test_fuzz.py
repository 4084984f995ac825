import shlex
from pathlib import Path
from random import Random

import pytest

import pyopt
from pyopt.checking import random_program
from pyopt.checking.fuzz import KINDS, Fuzzer
from pyopt.cli import fuzz, reduce
from pyopt.cli.command import invoke
from pyopt.runtime.calling import random_arguments
from tests.support import count, mlir_opt, upstream_tool

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)

    def run(module, *flags):
        status = invoke(module.command, flags)
        out, err = capfd.readouterr()
        return status, out + err

    return run


@pytest.mark.parametrize("kind", KINDS)
def test_upstream_reads_every_kind_of_program(kind):
    mlir_opt(
        "\n// -----\n".join(KINDS[kind].write(Random(seed).randrange, 6) for seed in range(30)), "--split-input-file"
    )


@pytest.mark.parametrize(
    ("flags", "status", "summary"),
    [
        ("--programs 6 --size 3", 0, "6 agreed, 0 skipped, 0 refused, 0 crashed, 0 wrong"),
        ("--programs 3 --jobs 2 --pipeline cse", 0, "3 agreed, 0 skipped"),
        ("--programs 2 --pipeline planted-obscure", 3, "0 agreed, 2 skipped"),
        ("--programs 2 --command cat", 0, "2 agreed"),
        ("--programs 2 --command 'echo error: no >&2; exit 1'", 3, "0 agreed, 0 skipped, 2 refused"),
        ("--programs 1 --command no-such-compiler", 1, "cannot run 'no-such-compiler'"),
        ("--pipeline nonsense", 2, "there is no pass 'nonsense'"),
        ("--pipeline cse --command cat", 2, "only one compiler"),
    ],
)
def test_counts(run, flags, status, summary):
    found, said = run(fuzz, *shlex.split(flags))
    assert (found, summary in said) == (status, True)
    assert not Path("build").exists()


def test_failures_of_one_cause_are_one_finding(run):
    status, said = run(
        fuzz, "--programs=8", "--kind=tensors", "--size=2", "--pipeline=cse,planted-subtract", "-o", "found"
    )
    (folder,) = Path("found").iterdir()
    assert (status, f" like {folder}: the pass 'planted-subtract' changed" in said) == (1, True)
    assert (folder / "reduced.mlir").read_text().count(" = ") == 1
    assert "arith.addi" in (folder / "report.md").read_text() and (folder / "command.sh").exists()


def test_another_compilers_crashes_and_wrong_results(run):
    command = (
        'text=$(cat); case $text in *linalg.fill*) kill -SEGV $$;; esac; echo "$text" | sed s/arith.addi/arith.subi/'
    )
    status, said = run(fuzz, "--programs=10", "--kind=tensors", "--size=2", "--command", command, "-o", "found")
    reports = [path.read_text() for path in Path("found").glob("*/report.md")]
    assert status == 1 and {report.partition("\n")[0] for report in reports} == {"# A crash", "# A wrong result"}, said
    assert all(report.count(" = ") <= 3 for report in reports)


def test_ctrl_c_keeps_what_was_found(run, monkeypatch):
    judge = Fuzzer.judge
    monkeypatch.setattr(
        Fuzzer, "judge", lambda self, seed: judge(self, seed) if seed < 3 else (_ for _ in ()).throw(KeyboardInterrupt)
    )
    status, said = run(fuzz, "--kind=tensors", "--size=2", "--pipeline=planted-subtract")
    assert (status, " wrong\n" in said, len(list(Path("build/fuzz").glob("*/reduced.mlir")))) == (130, True, 1)


def reduced(run, *flags):
    Path("in.mlir").write_text(
        next(
            text
            for seed in range(99)
            if "scf.for " in (text := random_program(Random(seed).randrange, 8)) and "linalg.matmul" in text
        )
    )
    status, said = run(reduce, "in.mlir", "-o", "out.mlir", *flags)
    assert status == 0, said
    return pyopt.parse_file("out.mlir")


def test_reduce_a_wrong_pass(run):
    module = reduced(run, "--pipeline", "planted-subtract")
    assert [op.name for op in module.walk()] == ["builtin.module", "func.func", "arith.addi", "func.return"]


def test_reduce_by_a_test_keeps_the_program_free_of_faults(run):
    module = reduced(run, "--test", "grep -q linalg.matmul")
    assert count(module, "linalg.matmul") == 1 and sum(1 for _ in module.walk()) <= 9
    for function in module.walk(pyopt.ir.FunctionLike):
        pyopt.run(module, *random_arguments(function, function.signature), entry=function.sym_name)


def test_reduce_a_refusal_of_upstream(run):
    module = reduced(
        run, "--command", f"{upstream_tool('mlir-opt')} --one-shot-bufferize=bufferize-function-boundaries"
    )
    assert sum(1 for _ in module.walk()) <= 14


def test_nothing_to_reduce(run):
    Path("in.mlir").write_text("func.func @main() { return }")
    assert run(reduce, "in.mlir", "--pipeline", "cse", "-o", "out.mlir")[0] == 1
    assert run(reduce, "in.mlir", "--test", "true", "-o", "in.mlir")[0] == 2
    assert not Path("out.mlir").exists()

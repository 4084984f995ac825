import shlex
from pathlib import Path

import numpy as np
import pytest

from pyopt.cli import opt
from pyopt.cli.command import invoke
from tests.checking.test_each import CONFLICT, LEAK_FREE, ON_BUFFERS, ONE_SHOT
from tests.support import mlir_opt, transformed


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Gives the exit status of `pyopt` and what it said. Each keyword is a file."""
    monkeypatch.chdir(tmp_path)
    Path("in.mlir").write_text(CONFLICT)

    def run(command, **files):
        for name, text in files.items():
            Path(f"{name}.mlir").write_text(str(text))
        return invoke(opt.command, shlex.split(command)), capsys.readouterr().err

    return run


def assert_reproduces(run, said):
    command = said.partition("to reproduce: pyopt ")[2]
    saved = Path(shlex.split(command)[0]).with_name("command.sh")
    assert saved.read_text() == f"pyopt {command}"
    # Other tests have loaded plugins into this process.
    status, again = run(shlex.join(word for word in shlex.split(command) if not word.startswith("--load")))
    assert status == 1
    assert again.partition("error: ")[2].partition("\n")[0] == said.partition("error: ")[2].partition("\n")[0]


def test_agreement_says_what_was_covered(run):
    status, said = run("in.mlir --check-each --trials 3 --lower-to-llvm-pipeline -o out.mlir")
    assert (status, said) == (0, "remark: 5 changes of the IR checked: 1 function on 3 inputs, reaching 1 of 1 block\n")
    assert "llvm.func" in Path("out.mlir").read_text()


@pytest.mark.parametrize(
    "passes",
    [
        f"{ONE_SHOT},planted-drop-copies",
        f"{ONE_SHOT},buffer-deallocation-pipeline,planted-forget-frees",
        f"{ONE_SHOT},convert-func-to-llvm,planted-subtract",
        "planted-obscure,func.func(planted-subtract),planted-reveal",
    ],
)
def test_a_difference_comes_with_a_reproducer(run, passes):
    status, said = run(f"in.mlir --check-each --seed 3 --entry main --pass-pipeline='{passes}' -o out.mlir")
    assert (status, Path("out.mlir").exists()) == (1, False)
    assert_reproduces(run, said)


def test_given_inputs_are_used(run):
    np.savez("x.npz", arg0=[5, 6, 7, 8], arg1=1)
    assert "result 1 was 7, and is now 5" in run("in.mlir --check-each --inputs x.npz --planted-subtract")[1]


def test_unchecked_has_its_own_status(run):
    status, said = run("in.mlir --check-each --planted-obscure")
    assert (status, "warning: could not check the pass 'planted-obscure'" in said) == (3, True)
    assert run("in.mlir --check-against other.mlir", other="func.func @main() { return }")[0] == 3


def test_unchecked_leaves_the_output_file(run, tmp_path):
    (tmp_path / "out.mlir").write_text("as it was")
    assert run("in.mlir --check-each --planted-obscure -o out.mlir")[0] == 3
    assert (tmp_path / "out.mlir").read_text() == "as it was"


@pytest.mark.parametrize("flags", ["--seed 0", "--check-each --rtol -1", "--check-each --rtol nan"])
def test_wrong_usage(run, flags):
    assert run(f"in.mlir {flags}")[0] == 2


def test_against_upstreams_lowering_in_either_order(run):
    lowered = mlir_opt(
        CONFLICT,
        "--one-shot-bufferize=bufferize-function-boundaries",
        "--buffer-deallocation-pipeline",
        "--convert-to-llvm",
        "--reconcile-unrealized-casts",
    )
    assert run("in.mlir --check-against other.mlir", other=lowered)[0] == 0
    assert run("other.mlir --check-against in.mlir")[0] == 0


def test_against_a_wrong_program(run):
    status, said = run(
        "in.mlir --check-against b.mlir", b=transformed(CONFLICT, "planted-subtract,lower-to-llvm-pipeline")
    )
    assert (status, "the other program behaves differently: result 1 was" in said) == (1, True)
    assert_reproduces(run, said)


def test_rtol(run):
    a, b = (f"func.func @f() -> f32 {{ %x = arith.constant {x} : f32 return %x : f32 }}" for x in (1.0, 1.01))
    assert run("a.mlir --check-against b.mlir", a=a, b=b)[0] == 1
    assert run("a.mlir --check-against b.mlir --rtol 0.1")[0] == 0


def test_leaks_against_another_program(run):
    assert run("in.mlir --check-against b.mlir", b=transformed(CONFLICT, ONE_SHOT))[0] == 0
    assert run("a.mlir --check-against b.mlir", a=ON_BUFFERS, b=ON_BUFFERS)[0] == 0
    status, said = run("a.mlir --check-against b.mlir", a=LEAK_FREE)
    assert (status, "leak of 4 bytes" in said) == (1, True)


def test_an_op_that_cannot_be_read_in_the_other_file_is_no_difference(run):
    status, said = run("in.mlir --check-against b.mlir", b="func.func @main() { other.op return }")
    assert (status, "could not compare" in said) == (3, True)


def test_inputs_that_hold_no_argument_are_refused(run):
    np.savez("x.npz", weights=[1])
    assert run("in.mlir --check-each --cse --inputs x.npz")[0] == 1


@pytest.mark.parametrize("name", ["alias-forward-store", "store-to-public-global", "second-public-function"])
def test_a_reproducer_holds_all_that_was_arranged(run, name):
    pair = Path(__file__).with_name("pairs") / name
    status, said = run(f"{pair}.mlir --check-against {pair}.other.mlir")
    assert status == 1
    assert_reproduces(run, said)


def test_proofs(run):
    assert run("in.mlir --prove-each --bufferize-pipeline --trials 2") == (
        0,
        "remark: each pass proved for all inputs\n",
    )
    status, said = run("in.mlir --prove-each --lower-to-llvm-pipeline --trials 2")
    assert (status, "could not prove the pass 'convert-to-llvm'" in said) == (3, True)
    status, said = run("in.mlir --prove-each --cse --planted-subtract")
    assert (status, "the pass 'planted-subtract' changed" in said) == (1, True)
    assert_reproduces(run, said)

"""`pyopt-run`."""

from decimal import Decimal

import numpy as np
import pytest

from pyopt.cli.command import invoke
from pyopt.cli.run import command

PROGRAM = """
func.func @main(%x: tensor<2xbf16>, %n: index) -> (tensor<2xbf16>, index) {
  %lost = memref.alloc(%n) : memref<?xi8>
  %y = arith.addf %x, %x : tensor<2xbf16>
  return %y, %n : tensor<2xbf16>, index
}
"""
GIVEN = ("--input", "[1.5, -inf]", "--input", "2048")


@pytest.fixture
def pyopt_run(tmp_path, monkeypatch, capsys):
    """Gives the exit status, the output and the errors."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "p.mlir").write_text(PROGRAM)
    return lambda *flags: (invoke(command, ["p.mlir", *flags]), *capsys.readouterr())


def test_results_are_printed_and_a_leak_is_a_warning(pyopt_run):
    status, output, errors = pyopt_run(*GIVEN, "--stats", "--benchmark", "2")
    assert (status, output) == (0, "result0: tensor<2xbf16> = [3, -inf]\nresult1: index = 2048\n")
    for words in ("p.mlir:3:11: warning: leak of 2048 bytes", "peak bytes: 2048", "2 calls: least"):
        assert words in errors


def test_outputs_can_be_read_back_as_inputs(pyopt_run):
    assert pyopt_run(*GIVEN, "--outputs", "out.npz")[:2] == (0, "")
    with np.load("out.npz") as results:
        np.savez("in.npz", arg0=results["result0"], arg1=results["result1"], other=0)
        np.save("x.npy", results["result0"])
    assert "[6, -inf]" in pyopt_run("--inputs", "in.npz")[1]
    assert "[6, -inf]" in pyopt_run("--input", "x.npy", "--random-inputs")[1]


def test_random_inputs_follow_the_seed(pyopt_run):
    first, again, other = (pyopt_run("--random-inputs", "--seed", seed)[1] for seed in "112")
    assert first == again != other
    assert pyopt_run("--random-inputs")[1] == pyopt_run("--random-inputs", "--seed", "0")[1]


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        ((*GIVEN, "--check-leaks"), 1, "error: leak"),
        ((*GIVEN, "--max-memory", "1K"), 1, "memory limit of 1024 bytes"),
        ((*GIVEN, "--max-steps", "2"), 1, "limit of 2 steps"),
        ((*GIVEN, "--input", "1"), 1, "takes 2 arguments, but is given 3"),
        (GIVEN[:2], 1, "argument 1, of type index, is not given"),
        (("-e", "mian"), 1, "did you mean 'main'"),
        (("--inputs", "none.npz"), 1, "cannot read 'none.npz'"),
        (("--inputs", "p.mlir"), 1, "not a .npz file"),
        (("--input", "[1,"), 2, "--input takes"),
        (("--max-memory", "lots"), 2, "not a size"),
        (("--signature", "f32"), 2, "not a function type"),
        (("--engine", "native", "--stats"), 2, "--stats needs --engine interp"),
        ((*GIVEN, "--seed", "0"), 2, "--seed needs --random-inputs"),
        (("--threads", "2"), 2, "--threads needs --engine native"),
    ],
)
def test_a_failure_leaves_no_output(pyopt_run, tmp_path, flags, status, words):
    done = pyopt_run(*flags, "--outputs", "out.npz")
    assert done[0] == status
    assert words in done[2]
    assert not (tmp_path / "out.npz").exists()


def test_a_result_of_thousands_of_digits_is_printed(pyopt_run, tmp_path):
    (tmp_path / "p.mlir").write_text("""func.func @main(%x: i20000) -> i20000 {
      %one = arith.constant 1 : i20000  %half = arith.shrui %x, %one : i20000  return %half : i20000
    }""")
    assert pyopt_run("--input=-1")[:2] == (0, f"result0: i20000 = {Decimal(2**19999 - 1)}\n")

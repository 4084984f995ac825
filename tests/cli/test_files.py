"""What the commands do to files and to their standard streams."""

import io
import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from pyopt.cli.command import invoke
from pyopt.runtime.numbers import dtype_of
from pyopt.syntax import parse_type

PROGRAM = 'func.func @main(%x: i32) -> i32 {\n  vector.print str "π → 漢\\n"\n  return %x : i32\n}\n'
NARROW_FLOATS = ["bf16", "f8E5M2", "f8E4M3", "f8E3M4", "f8E4M3FN", "f8E5M2FNUZ", "f8E8M0FNU", "f6E2M3FN", "f4E2M1FN"]
needs_dev_full = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("x.mlir").write_text(PROGRAM, "utf-8")
    Path("other.mlir").write_text(PROGRAM, "utf-8")
    Path("plugin.py").write_text("# no passes\n")
    np.savez("in.npz", arg0=1)
    np.save("in.npy", 1)
    os.symlink("x.mlir", "soft")
    os.link("x.mlir", "hard")
    os.symlink(".", "here")
    os.symlink("new", "dangling")


def call(line):
    name, *arguments = line.split()
    return invoke(import_module(f"pyopt.cli.{name}").command, arguments)


def shell(line, **environment):
    """Runs a line that starts with `opt` or `run`, with its redirections, as a process."""
    name, _, rest = line.partition(" ")
    start = f"'{sys.executable}' -c 'from pyopt.cli.{name} import main; main()'"
    return subprocess.run(f"{start} {rest}", shell=True, capture_output=True, env=os.environ | environment)


def contents():
    return {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def write_identity(element, size):
    type = f"tensor<{size}x{element}>"
    Path("f.mlir").write_text(f"func.func @main(%x: {type}) -> {type} {{ return %x : {type} }}")


@pytest.mark.parametrize(
    "line",
    [
        *(f"opt x.mlir --report {name}" for name in ("x.mlir", "./x.mlir", "soft", "hard", "here/x.mlir")),
        "opt soft --report x.mlir",
        "opt x.mlir --report new -o new",
        "opt x.mlir --report dangling -o here/new",
        "opt x.mlir --check-against other.mlir --report other.mlir",
        "opt x.mlir --check-each --inputs in.npz -o in.npz",
        "opt x.mlir --load plugin.py -o plugin.py",
        "opt x.mlir --verify-diagnostics -o x.mlir",
        "opt x.mlir --mlir-elide-elementsattrs-if-larger=4 -o x.mlir",
        "opt --report x.mlir",
        "run x.mlir --input 1 --outputs soft",
        "run x.mlir --inputs in.npz -o in.npz",
        "run x.mlir --input in.npy -o in.npy",
        "translate x.mlir --mlir-to-llvmir -o x.mlir",
    ],
)
def test_an_output_never_replaces_a_file_of_another_kind(line, capsys):
    before = contents()
    assert call(line) == 2
    assert "would replace" in capsys.readouterr().err
    assert contents() == before


@pytest.mark.parametrize("line", ["opt --report hard < x.mlir", "opt x.mlir --report other.mlir >> other.mlir"])
def test_a_redirection_is_a_name_for_its_file(line):
    before = contents()
    done = shell(line)
    assert (done.returncode, b"would replace" in done.stderr) == (2, True)
    assert contents() == before


def test_ir_is_transformed_in_place_and_a_device_takes_any_output():
    assert call("opt x.mlir --convert-func-to-llvm -o soft") == 0
    assert "llvm.func" in Path("x.mlir").read_text("utf-8")
    assert call(f"opt x.mlir -o {os.devnull} --report {os.devnull}") == 0


def test_a_log_behind_dev_stdout_is_not_replaced():
    Path("log").write_text("earlier\n")
    assert shell("opt x.mlir -o /dev/stdout >> log").returncode == 0
    assert Path("log").read_text("utf-8").startswith("earlier\nmodule")


@needs_dev_full
@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize("line", ["run x.mlir --input 1", "opt x.mlir", "opt --help"])
def test_a_full_standard_output_is_one_plain_error(line, unbuffered):
    done = shell(f"{line} > /dev/full", PYTHONUNBUFFERED=unbuffered)
    assert (done.returncode, done.stderr) == (1, b"error: cannot write standard output: No space left on device\n")


@needs_dev_full
def test_a_full_standard_error_is_a_fault():
    assert shell("opt x.mlir --mlir-timing 2> /dev/full").returncode == 1


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_a_program_prints_utf_8_in_any_locale(encoding):
    done = shell("run x.mlir --input 1", PYTHONIOENCODING=encoding)
    assert (done.returncode, done.stdout.decode()) == (0, "π → 漢\nresult0: i32 = 1\n")


@pytest.mark.parametrize("element", NARROW_FLOATS)
def test_narrow_floats_go_through_numpy_files_unchanged(element):
    dtype = dtype_of(parse_type(element))
    every = np.arange(1 << ml_dtypes.finfo(dtype).bits, dtype=f"u{dtype.itemsize}").view(dtype)
    write_identity(element, len(every))
    np.savez("raw.npz", arg0=every)  # as pyopt 0.1 stored them
    assert call("run f.mlir --inputs raw.npz --outputs first.npz") == 0
    assert call("run f.mlir --inputs first.npz --outputs second.npz") == 0
    with np.load("second.npz") as results:
        found, wanted = results["result0"], every.astype(np.float32)
    assert found.dtype == np.float32
    assert np.array_equal(found, wanted, equal_nan=True)
    assert np.array_equal(np.signbit(found[wanted == 0]), np.signbit(wanted[wanted == 0]))


def test_a_file_of_float8_e5m2_is_read_by_value(capsys):
    np.save("x.npy", np.array([1.5, -2], ml_dtypes.float8_e5m2))
    write_identity("f8E4M3FN", 2)
    assert call("run f.mlir --input x.npy") == 0
    assert "[1.5, -2]" in capsys.readouterr().out


@pytest.mark.parametrize("line", ["run x.mlir --random-inputs", "opt x.mlir --cse --check-each"])
def test_an_archive_that_gives_no_argument_is_refused(line, capsys):
    np.savez("unnamed.npz", 1)
    assert call(f"{line} --inputs unnamed.npz") == 1
    assert "it has arr_0" in capsys.readouterr().err


def test_an_array_of_objects_is_never_unpickled(capsys):
    np.save(file := io.BytesIO(), np.array([{}]))
    Path("x.npy").write_bytes(file.getvalue())
    assert call("run x.mlir --input x.npy") == 1
    assert "not a .npy file of numbers" in capsys.readouterr().err

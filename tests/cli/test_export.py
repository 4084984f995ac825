import subprocess

import pytest

from pyopt.cli.command import invoke
from pyopt.cli.export import command
from tests.backends.export.test_weights import CONSTANT
from tests.support import EXAMPLES

MLP = str(EXAMPLES / "mlp.mlir")


def test_the_line_that_it_prints_builds_the_example(tmp_path, capfd):
    (source := tmp_path / "in.mlir").write_text(CONSTANT)
    out = tmp_path / "new" / "folder"
    assert invoke(command, [str(source), "-o", str(out), "--name", "net", "--weights", str(out / "w.safetensors")]) == 0
    line = capfd.readouterr().err.partition("build with: ")[2].strip()
    printed = subprocess.check_output(f"{line} && ./net w.safetensors", shell=True, cwd=out, text=True)
    assert printed == "result0:" + " 0" * 8 + "\n"


def test_an_edited_example_is_not_replaced(tmp_path, capfd):
    for name in ("first", "second"):
        assert invoke(command, [MLP, "-o", str(tmp_path), "--name", name]) == 0
    (example := tmp_path / "main.c").write_text(edited := "/* mine */" + example.read_text())
    assert "second_run" in edited
    assert invoke(command, [MLP, "-o", str(tmp_path)]) == 0
    assert example.read_text() == edited and "has been edited" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--name", "my-net"], "C identifier"),
        (["--target", "sparc-linux-gnu"], "the architectures are"),
        (["--cpu", "pentium9"], "'pentium9' is not a recognized processor"),
        (["--weights", "absent.safetensors"], "cannot read"),
        (["--capacity", "1"], "is too small"),
    ],
)
def test_a_failure_writes_nothing(flags, words, tmp_path, capfd):
    assert invoke(command, [MLP, "-o", str(tmp_path / "out"), *flags]) == 1
    assert words in capfd.readouterr().err and not list(tmp_path.iterdir())

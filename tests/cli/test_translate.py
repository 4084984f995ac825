import shutil
import subprocess
import sys

import pytest

from pyopt.backends import tools
from pyopt.cli.command import invoke
from pyopt.cli.translate import command

PROGRAM = """
llvm.func @scale(%x: f32, %n: i32) -> f32 {
  %power = llvm.intr.powi(%x, %n) : (f32, i32) -> f32
  %narrow = llvm.fptrunc %power : f32 to bf16
  %wide = llvm.fpext %narrow : bf16 to f32
  llvm.return %wide : f32
}"""


@pytest.fixture
def program(tmp_path):
    path = tmp_path / "program.mlir"
    path.write_text(PROGRAM)
    return str(path)


@pytest.fixture
def no_llvmlite(monkeypatch):
    monkeypatch.setitem(sys.modules, "llvmlite.binding", None)
    tools.binding.cache_clear()


def test_llvm_ir_needs_no_llvm(program, no_llvmlite, capfd):
    assert invoke(command, [program, "-mlir-to-llvmir"]) == 0
    assert capfd.readouterr().out.startswith("define float @scale(float %v0, i32 %v1) {")


def test_machine_code_says_how_to_get_llvm(program, no_llvmlite, capfd):
    assert invoke(command, [program, "--mlir-to-asm"]) == 1
    (line,) = capfd.readouterr().err.splitlines()
    assert 'pip install ".[native]"' in line


def test_assembly(program, capfd):
    pytest.importorskip("llvmlite")
    assert invoke(command, [program, "--mlir-to-asm"]) == 0
    assert "scale:" in capfd.readouterr().out


def test_a_c_program_links_the_object(program, tmp_path):
    pytest.importorskip("llvmlite")
    compiler = shutil.which("cc") or pytest.skip("there is no C compiler")
    assert invoke(command, [program, "--mlir-to-object", "-o", str(tmp_path / "scale.o")]) == 0
    (tmp_path / "main.c").write_text("float scale(float, int); int main(void) { return scale(7, 3) - 300; }")
    subprocess.run([compiler, "main.c", "scale.o", "-o", "main"], cwd=tmp_path, check=True)
    assert subprocess.run(tmp_path / "main").returncode == 44  # 343 is 344 in bf16


@pytest.mark.parametrize("flags", [[], ["--mlir-to-llvmir", "--mlir-to-asm"]])
def test_exactly_one_target_is_needed(program, flags, capfd):
    assert invoke(command, [program, *flags]) == 2
    assert "give one of" in capfd.readouterr().err


def test_a_failure_leaves_the_output_alone(tmp_path, capfd):
    source, output = tmp_path / "high.mlir", tmp_path / "out.ll"
    source.write_text("func.func private @f()")
    output.write_text("old")
    assert invoke(command, [str(source), "--mlir-to-llvmir", "-o", str(output)]) == 1
    assert "high.mlir:1:1: error: 'func.func' is not in the LLVM dialect" in capfd.readouterr().err
    assert output.read_text() == "old"

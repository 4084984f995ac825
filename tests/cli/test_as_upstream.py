"""MLIR's command lines work as they are."""

import subprocess
from pathlib import Path

import pytest

import pyopt
from pyopt.cli import opt, run
from pyopt.cli.command import invoke
from tests.support import mlir_opt, parse, transformed, upstream_tool

BUFFERS = """
func.func private @first(%m: memref<4xf32>) -> f32 {
  %c0 = arith.constant 0 : index
  %v = vector.load %m[%c0] : memref<4xf32>, vector<4xf32>
  %r = vector.reduction <add>, %v : vector<4xf32> into f32
  return %r : f32
}
func.func @main() -> f32 {
  %x = arith.constant 1.5 : f32
  %m = memref.alloc() {alignment = 64} : memref<4xf32>
  linalg.fill ins(%x : f32) outs(%m : memref<4xf32>)
  %r = call @first(%m) : (memref<4xf32>) -> f32
  memref.dealloc %m : memref<4xf32>
  return %r : f32
}"""


@pytest.fixture
def command(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)

    def command(module, text, *flags):
        Path("in.mlir").write_text(text)
        return invoke(module.command, ["in.mlir", *flags]), *capfd.readouterr()

    return command


@pytest.mark.parametrize(("type", "number"), [("f32", "-420.5"), ("i32", "-7"), ("i64", "9000000000")])
def test_a_result_is_printed_as_by_the_runner(command, type, number):
    text = f"llvm.func @f() -> {type} {{ %r = llvm.mlir.constant({number} : {type}) : {type} llvm.return %r : {type} }}"
    flags = "-e", "f", f"-entry-point-result={type}", "-O3"
    theirs = subprocess.run([upstream_tool("mlir-runner"), *flags], input=text, capture_output=True, text=True)
    assert command(run, text, *flags) == (0, theirs.stdout, "")


def test_runner_libraries_need_not_exist(command):
    assert command(run, BUFFERS, "-shared-libs=/x/libmlir_runner_utils.so,libmlir_c_runner_utils.so.22") == (
        0,
        "6.000000e+00\n",
        "",
    )
    assert "--entry-point-result is void" in command(run, BUFFERS, "-entry-point-result=void")[2]
    assert "cannot load the library" in command(run, BUFFERS, "-shared-libs=absent.so")[2]


def test_another_library_is_loaded(command):
    pytest.importorskip("llvmlite")
    Path("f.c").write_text("int answer_of_library(void) { return 42; }")
    subprocess.run([upstream_tool("clang"), "-shared", "-fPIC", "f.c", "-o", "libf.so"], check=True)
    text = """func.func private @answer_of_library() -> i32
      func.func @main() -> i32 { %r = call @answer_of_library() : () -> i32 return %r : i32 }"""
    assert command(run, text, "-shared-libs=libf.so", "-entry-point-result=i32")[:2] == (0, "42\n")


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ("finalize-memref-to-llvm{use-aligned-alloc}", "llvm.call @aligned_alloc"),
        ("convert-func-to-llvm{use-bare-ptr-memref-call-conv}", "@first(%arg0: !llvm.ptr) -> f32"),
        ("convert-vector-to-llvm{reassociate-fp-reductions}", "reassoc"),
    ],
)
def test_options_of_the_lowerings(step, words):
    module = transformed(BUFFERS, f"convert-linalg-to-loops,convert-scf-to-cf,{step},test-lower-to-llvm")
    assert words in str(module) and {op.name.partition(".")[0] for op in module.walk()} == {"builtin", "llvm"}
    assert pyopt.run(module) == 6


def test_a_bare_pointer_into_a_larger_block_is_refused():
    text = "func.func @f() -> memref<4xf32> { %m = memref.alloc() {alignment = 64} : memref<4xf32> return %m : memref<4xf32> }"
    with pytest.raises(pyopt.Error, match="use-aligned-alloc"):
        transformed(text, "finalize-memref-to-llvm,convert-func-to-llvm{use-bare-ptr-memref-call-conv}")


@pytest.mark.parametrize("flags", ["--symbol-privatize=exclude=first", "--symbol-privatize --symbol-dce"])
def test_privatizing(command, flags):
    assert str(parse(command(opt, BUFFERS, *flags.split())[1])) == str(parse(mlir_opt(BUFFERS, *flags.split())))


def test_locations_and_statistics(command):
    assert "in.mlir" not in command(opt, BUFFERS, "--strip-debuginfo", "--mlir-print-debuginfo")[1]
    for flag in "--print-op-stats", "--print-op-stats=json":
        theirs = subprocess.run([upstream_tool("mlir-opt"), flag], input=BUFFERS, capture_output=True, text=True)
        assert command(opt, BUFFERS, flag)[2].split() == theirs.stderr.split()

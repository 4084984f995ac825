"""The native engine within its process: output, memory, cores and platforms."""

import contextlib
import gc
import io
import os
import subprocess
import sys

import pytest

import pyopt
from pyopt.backends.native.cores import available_cores

pytest.importorskip("llvmlite")

IDENTITY = "func.func @main(%a: f32) -> f32 { return %a : f32 }"
PRINTING = """
llvm.mlir.global internal constant @number("%d %.1f\\0A\\00")
llvm.mlir.global internal constant @line("line\\0A\\00")
llvm.mlir.global external @stdout() : !llvm.ptr
llvm.func @printf(!llvm.ptr, ...) -> i32
llvm.func @putchar(i32) -> i32
llvm.func @fputs(!llvm.ptr, !llvm.ptr) -> i32
func.func @main(%a: i32, %b: i32, %x: f64) -> i32 {
  %number = llvm.mlir.addressof @number : !llvm.ptr
  %line = llvm.mlir.addressof @line : !llvm.ptr
  %n = llvm.call @printf(%number, %a, %x) vararg(!llvm.func<i32 (ptr, ...)>) : (!llvm.ptr, i32, f64) -> i32
  llvm.call @printf(%line) vararg(!llvm.func<i32 (ptr, ...)>) : (!llvm.ptr) -> i32
  llvm.call @putchar(%a) : (i32) -> i32
  llvm.call @putchar(%b) : (i32) -> i32
  // more
  return %n : i32
}"""
BY_THE_C_LIBRARY = """
  %address = llvm.mlir.addressof @stdout : !llvm.ptr
  %stream = llvm.load %address : !llvm.ptr -> !llvm.ptr
  llvm.call @fputs(%line, %stream) : (!llvm.ptr, !llvm.ptr) -> i32
  vector.print %b : i32
  llvm.call @fputs(%line, %stream) : (!llvm.ptr, !llvm.ptr) -> i32"""


def test_printf_and_putchar_write_to_sys_stdout():
    function = pyopt.compile(pyopt.parse(PRINTING))
    with contextlib.redirect_stdout(io.StringIO()) as stream:
        assert function(*"é".encode(), 0.5) == len("195 0.5\n")
    assert stream.getvalue() == "195 0.5\nline\né"


@pytest.mark.skipif(sys.platform != "linux", reason="other C libraries name their streams otherwise")
@pytest.mark.parametrize(
    ("more", "printed"), [("vector.print %b : i32", b"0\n"), (BY_THE_C_LIBRARY, b"line\n0\nline\n")], ids=["own", "C"]
)
def test_output_through_a_pipe_keeps_its_order_and_its_bytes(more, printed):
    script = "import pyopt; f = pyopt.compile(pyopt.parse(open(0).read())); print('a'); f(255, 0, 2.0); print('z')"
    text, environment = PRINTING.replace("// more", more), {**os.environ, "PYTHONUTF8": "1", "PYTHONUNBUFFERED": ""}
    done = subprocess.run([sys.executable, "-c", script], input=text.encode(), capture_output=True, env=environment)
    assert done.stdout == b"a\n255 2.0\nline\n\xff\x00" + printed + b"z\n", done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_compiling_again_and_again_holds_no_memory():
    script = f"""if True:
        import gc, pyopt
        module = pyopt.parse({IDENTITY!r})
        for _ in range(2):
            for _ in range(100):
                pyopt.compile(module)
            gc.collect()
            print(open("/proc/self/statm").read().split()[1])"""
    before, after = map(int, subprocess.check_output([sys.executable, "-c", script]).split())
    assert (after - before) * os.sysconf("SC_PAGE_SIZE") < 100 * 6000


def test_code_outlives_other_functions_and_is_collected_in_a_cycle():
    kept, dropped = (pyopt.compile(pyopt.parse(IDENTITY)) for _ in range(2))
    dropped.cycle = dropped
    del dropped
    gc.collect()
    assert kept(2.0) == 2.0


def version_1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": "100000"}


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/", {"cpu.max": "200000 100000"}, 2),
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "1000 100000"}, 1),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/", {"cpu.max": "9900000 100000"}, 64),
        ("0::/pod/a:b", {"pod/cpu.max": "400000 100000", "pod/a:b/cpu.max": "800000 100000"}, 4),
        ("3:cpuset:/\n2:cpu,cpuacct:/docker/f00\n0::/", version_1("cpu,cpuacct", "300000"), 3),
        ("1:cpu:/job", version_1("cpu", "-1") | version_1("cpu/job", "500000"), 5),
        ("1:cpu:/", version_1("cpu", "-1"), 64),
        (None, {}, 64),
    ],
)
def test_the_default_number_of_threads_respects_the_cpu_quota(tmp_path, monkeypatch, groups, files, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    tree = {f"sys/fs/cgroup/{name}": text for name, text in files.items()} | {"proc/self/cgroup": groups}
    for name, text in tree.items():
        if text is not None:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text + "\n")
    assert available_cores(tmp_path) == cores


@pytest.mark.parametrize(("name", "value"), [("platform", "win32"), ("maxsize", 2**31 - 1), ("byteorder", "big")])
def test_an_unsuitable_system_is_refused(monkeypatch, name, value):
    module = pyopt.parse(IDENTITY)
    with monkeypatch.context() as patch, pytest.raises(pyopt.Error, match="the native engine needs"):
        patch.setattr(sys, name, value)
        pyopt.compile(module)

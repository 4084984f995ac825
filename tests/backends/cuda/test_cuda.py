"""The CUDA engine, against a stand-in for the driver. No test needs a GPU."""

import sys
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from click.testing import CliRunner

import pyopt
from pyopt.backends import cuda
from pyopt.cli.run import command
from pyopt.interpreter import execute
from tests.backends.cuda.fake_cuda import Code, FakeDriver
from tests.support import EXAMPLES, parse, transformed

pytest.importorskip("llvmlite")

SCALING = """func.func @main(%m: memref<?xf32>, %factor: f32) -> f32 {
  %c0 = arith.constant 0 : index
  %n = memref.dim %m, %c0 : memref<?xf32>
  scf.forall (%i) in (%n) {
    %x = memref.load %m[%i] : memref<?xf32>
    %y = arith.mulf %x, %factor : f32
    memref.store %y, %m[%i] : memref<?xf32>
  }
  %c2 = arith.constant 2 : index
  %third = memref.load %m[%c2] : memref<?xf32>
  return %third : f32
}"""


ARGUMENTS = [np.arange(300, dtype=np.float32), 1.5]


def on_gpu(module, arguments=ARGUMENTS):
    with cuda.load(module) as run:
        return run(arguments)


@pytest.mark.parametrize("pipeline", ["canonicalize", "gpu-pipeline{chip=sm_86}"])
def test_a_kernel_is_loaded_launched_and_unloaded(monkeypatch, pipeline):
    driver = FakeDriver(monkeypatch)
    with cuda.load(transformed(SCALING, pipeline)) as run:
        outcome = run(ARGUMENTS)
        assert b".target sm_86" in driver.modules[0]
    np.testing.assert_array_equal(outcome.buffers[0], np.arange(300) * 1.5)
    assert outcome.results == [3.0]
    assert [launch.shape for launch in driver.launches] == [[2, 1, 1, 256, 1, 1]]
    assert driver.holds_nothing
    with pytest.raises(pyopt.Error, match="has been unloaded"):
        run(ARGUMENTS)


def test_any_thread_may_call_and_keeps_its_context(monkeypatch):
    driver = FakeDriver(monkeypatch)

    def call(factor):
        driver.cuCtxSetCurrent(factor)
        return run([ARGUMENTS[0], factor]).results[0], driver.thread.context

    driver.cuCtxSetCurrent("the caller's")
    with cuda.load(parse(SCALING)) as run, ThreadPoolExecutor(3) as pool:
        assert driver.thread.context == "the caller's"
        assert list(pool.map(call, [1.0, 2.0, 3.0])) == [(2, 1), (4, 2), (6, 3)]
    assert driver.thread.context == "the caller's"


def test_a_failed_call_frees_its_buffers(monkeypatch):
    driver = FakeDriver(monkeypatch)
    with cuda.load(parse(SCALING)) as run:
        with pytest.raises(pyopt.Error, match="out of bounds"):
            run([np.ones(2, np.float32), 1.5])
        assert driver.launches and not driver.machine.memory.unfreed() and driver.thread.context is None
        assert run(ARGUMENTS).results == [3.0]


def test_a_failed_launch_is_located_and_not_hidden_by_the_clean_up(monkeypatch):
    failing = ["cuCtxSynchronize", "cuMemFree", "cuModuleUnload"]
    driver = FakeDriver(monkeypatch, **dict.fromkeys(failing, Code.CUDA_ERROR_LAUNCH_FAILED))
    with pytest.raises(pyopt.Error, match="cuCtxSynchronize failed with CUDA_ERROR_LAUNCH_FAILED") as caught:
        on_gpu(parse(SCALING))
    assert caught.value.location.line == 4 and not driver.references


def test_code_that_the_driver_refuses_comes_with_its_log(monkeypatch):
    driver = FakeDriver(monkeypatch, cuModuleLoadData=Code.CUDA_ERROR_INVALID_PTX)
    with pytest.raises(pyopt.Error, match=r"(?s)CUDA_ERROR_INVALID_PTX.*line 5; fatal: too new"):
        on_gpu(parse(SCALING))
    assert driver.holds_nothing


@pytest.mark.parametrize(
    ("type", "value", "encoded"),
    [
        ("i1", np.True_, "01"),
        ("i4", np.int8(-3), "0d"),
        ("ui4", np.uint8(13), "0d"),
        ("ui8", np.uint8(200), "c8"),
        ("si16", np.int16(-2), "feff"),
        ("i24", np.int32(-2), "feffff00"),
        ("ui64", np.uint64(2**64 - 2), "fe" + "ff" * 7),
        ("i128", np.array(-(2**100), object), "00" * 12 + "f0ffffff"),
        ("f16", np.float16(1.5), "003e"),
        ("bf16", ml_dtypes.bfloat16(1.5), "c03f"),
        ("tf32", np.float32(1.5), "00fe0100"),
        ("f8E5M2", ml_dtypes.float8_e5m2(1.5), "3e"),
        ("complex<f32>", np.complex64(1 + 2j), "0000803f00000040"),
        ("vector<8xi1>", np.arange(8) < 3, "07"),
        ("vector<4xi4>", np.array([1, -1, 2, -2], np.int8), "f1e2"),
        ("vector<2x2xi8>", np.array([[1, 2], [3, 4]], np.int8), "01020304"),
    ],
)
def test_values_cross_with_the_bytes_that_llvm_gives_them(monkeypatch, type, value, encoded):
    text = f"""func.func @main(%x: {type}, %in: memref<2x{type}>, %out: memref<2x2x{type}>) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      scf.forall (%i) in (2) {{
        %y = memref.load %in[%i] : memref<2x{type}>
        memref.store %x, %out[%c0, %i] : memref<2x2x{type}>
        memref.store %y, %out[%c1, %i] : memref<2x2x{type}>
      }}
      return
    }}"""
    driver, wanted = FakeDriver(monkeypatch), np.array([[value[()]] * 2] * 2, value.dtype)
    arguments = [value, wanted[0], np.zeros_like(wanted)]
    np.testing.assert_array_equal(on_gpu(parse(text), arguments).buffers[2], wanted)
    assert bytes.fromhex(encoded) in driver.launches[0].parameters and bytes.fromhex(encoded * 2) in driver.uploads
    np.testing.assert_array_equal(execute(transformed(text, "gpu-pipeline"), arguments).buffers[2], wanted)


BARE = """module attributes {gpu.container_module} {
  gpu.module @m [#nvvm.target<chip = "sm_80">] {
    llvm.func @put(%to: !llvm.ptr, %x: f32) attributes {gpu.kernel, nvvm.kernel} {
      llvm.store %x, %to : f32, !llvm.ptr
      llvm.return
    }
  }
  func.func @main(%host: memref<4xf32>, %x: f32) {
    %c1 = arith.constant 1 : index
    %all = gpu.alloc () : memref<4xf32>
    gpu.memcpy %all, %host : memref<4xf32>, memref<4xf32>
    %part = memref.subview %all[2] [1] [1] : memref<4xf32> to memref<1xf32, strided<[1], offset: 2>>
    gpu.launch_func @m::@put blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1) args(%part : memref<1xf32, strided<[1], offset: 2>>, %x : f32)
    gpu.memcpy %host, %all : memref<4xf32>, memref<4xf32>
    return
  }
}"""


def test_a_kernel_that_takes_bare_pointers(monkeypatch):
    driver = FakeDriver(monkeypatch)
    assert on_gpu(parse(BARE), [np.zeros(4, np.float32), 7.0]).buffers[0].tolist() == [0, 0, 7, 0]
    assert driver.holds_nothing  # though the program leaks


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (", %x : f32)", ")", "takes 2 arguments, but the launch passes 5"),
        (", %x : f32)", ", %x : f32, %x : f32)", "takes 2 arguments, but the launch passes 7"),
        ("%part : memref<1xf32, strided<[1], offset: 2>>,", "%x : f32,", "f32 cannot be passed for a parameter"),
        (
            "%part : memref<1xf32, strided<[1], offset: 2>>,",
            "%host : memref<4xf32>,",
            "only the buffers of 'gpu.alloc'",
        ),
    ],
)
def test_a_launch_that_does_not_fit_its_kernel_never_reaches_the_driver(monkeypatch, old, new, words):
    driver = FakeDriver(monkeypatch)
    with pytest.raises(pyopt.Error, match=words):
        on_gpu(parse(BARE.replace(old, new)), [np.zeros(4, np.float32), 7.0])
    assert not driver.launches


def test_kernels_for_amd_are_refused(monkeypatch):
    FakeDriver(monkeypatch)
    with pytest.raises(pyopt.Error, match="which CUDA cannot run"):
        on_gpu(transformed(SCALING, "gpu-pipeline{target=amdgpu}"))


@pytest.mark.parametrize(("installed", "words"), [(True, "there is no NVIDIA GPU"), (False, '"cuda" extra')])
def test_with_no_gpu_one_line_says_so(monkeypatch, installed, words):
    FakeDriver(monkeypatch, cuInit=Code.CUDA_ERROR_NO_DEVICE)
    if not installed:
        monkeypatch.setitem(sys.modules, "cuda.bindings.driver", None)
    error = CliRunner().invoke(command, [str(EXAMPLES / "mlp.mlir"), "--engine", "cuda", "--random-inputs"]).exception
    assert isinstance(error, pyopt.Error) and words in str(error) and "\n" not in str(error)

"""The CUDA engine, against a stand-in for the driver whose memory is this process's. No test needs a GPU."""

import ctypes
import enum
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner

import pyopt
from pyopt.backends import cuda
from pyopt.cli.run import command
from tests.support import EXAMPLES, parse, transformed

pytest.importorskip("llvmlite")

Code = enum.IntEnum("Code", {"CUDA_SUCCESS": 0, "CUDA_ERROR_NO_DEVICE": 100, "CUDA_ERROR_LAUNCH_FAILED": 719})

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


class FakeDriver:
    """Does what the kernel of `SCALING` does. The function called `failing` gives `code`."""

    CUdevice_attribute = SimpleNamespace(
        CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR=8, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR=7
    )

    def __init__(self, failing=None, code=Code.CUDA_ERROR_LAUNCH_FAILED):
        self.failing, self.code, self.calls, self.buffers = failing, code, {}, {}

    def __getattr__(self, name):
        if not name.startswith("cu"):
            raise AttributeError(name)

        def call(*arguments):
            self.calls[name] = arguments
            return (self.code,) if name == self.failing else (Code.CUDA_SUCCESS, self._result(name, *arguments))

        return call

    def _result(self, name, *arguments):
        if name == "cuMemAlloc":
            buffer = np.zeros(arguments[0], np.uint8)
            self.buffers[buffer.ctypes.data] = buffer
            return buffer.ctypes.data
        if name == "cuMemFree":
            del self.buffers[arguments[0]]
        elif name.startswith("cuMemcpy"):
            ctypes.memmove(*arguments)
        elif name == "cuLaunchKernel":
            _count, *words, factor = (ctypes.c_void_p * 7).from_address(arguments[-2])
            _, aligned, offset, size, stride = (ctypes.c_int64.from_address(word).value for word in words)
            self.buffers[aligned].view(np.float32)[offset : offset + size : stride] *= ctypes.c_float.from_address(
                factor
            ).value
        return arguments[0] if arguments else None


def install(monkeypatch, *arguments):
    monkeypatch.setitem(sys.modules, "cuda.bindings.driver", driver := FakeDriver(*arguments))
    return driver


def scale(module):
    with cuda.load(module) as run:
        return run([np.arange(300, dtype=np.float32), 1.5])


@pytest.mark.parametrize("pipeline", ["canonicalize", "gpu-pipeline{chip=sm_86}"])
def test_a_kernel_is_loaded_and_launched(monkeypatch, pipeline):
    driver = install(monkeypatch)
    outcome = scale(transformed(SCALING, pipeline))
    np.testing.assert_array_equal(outcome.buffers[0], np.arange(300) * 1.5)
    assert outcome.results == [3.0]
    assert b".target sm_86" in driver.calls["cuModuleLoadData"][0]
    assert driver.calls["cuModuleGetFunction"][1] == b"main_kernel"
    assert driver.calls["cuLaunchKernel"][1:8] == (2, 1, 1, 256, 1, 1, 0)
    assert not driver.buffers and "cuDevicePrimaryCtxRelease" in driver.calls


def test_a_failed_launch_is_located(monkeypatch):
    driver = install(monkeypatch, "cuCtxSynchronize")
    with pytest.raises(pyopt.Error, match="cuCtxSynchronize failed with CUDA_ERROR_LAUNCH_FAILED") as caught:
        scale(parse(SCALING))
    assert caught.value.location.line == 4 and "cuDevicePrimaryCtxRelease" in driver.calls


def test_kernels_for_amd_are_refused(monkeypatch):
    install(monkeypatch)
    with pytest.raises(pyopt.Error, match="which CUDA cannot run"):
        scale(transformed(SCALING, "gpu-pipeline{target=amdgpu}"))


@pytest.mark.parametrize(("installed", "words"), [(True, "there is no NVIDIA GPU"), (False, '"cuda" extra')])
def test_with_no_gpu_one_line_says_so(monkeypatch, installed, words):
    driver = FakeDriver("cuInit", Code.CUDA_ERROR_NO_DEVICE) if installed else None
    monkeypatch.setitem(sys.modules, "cuda.bindings.driver", driver)
    error = CliRunner().invoke(command, [str(EXAMPLES / "mlp.mlir"), "--engine", "cuda", "--random-inputs"]).exception
    assert isinstance(error, pyopt.Error) and words in str(error) and "\n" not in str(error)

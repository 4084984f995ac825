"""What `make check-gpu` runs, against a stand-in for the driver."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner

from benchmarks import gpu
from tests.backends.cuda.fake_cuda import Code, FakeDriver
from tests.lowering.gpu.support import assemble, assembly, for_gpu

pytest.importorskip("llvmlite")


class IdleDriver(FakeDriver):
    def cuLaunchKernel(self, *arguments):  # noqa: N802
        return (Code.CUDA_SUCCESS,)


class Tensor(np.ndarray):
    cuda = cpu = numpy = np.ndarray.view


def invoke(*arguments):
    return CliRunner().invoke(gpu.main, arguments, catch_exceptions=False)


def install_torch(monkeypatch, has_gpu=True):
    device = SimpleNamespace(is_available=lambda: has_gpu, synchronize=lambda: None)
    torch = SimpleNamespace(cuda=device, from_numpy=lambda array: array.view(Tensor), mm=np.matmul)
    monkeypatch.setitem(sys.modules, "torch", torch)
    monkeypatch.setattr(gpu, "ROUNDS", 1)


@pytest.mark.parametrize("command", ["check", "race"])
def test_with_no_gpu_it_says_so_and_fails(monkeypatch, command):
    FakeDriver(monkeypatch, cuInit=Code.CUDA_ERROR_NO_DEVICE)
    done = invoke(command)
    assert done.exit_code == 1 and "there is no NVIDIA GPU" in done.output


@pytest.mark.parametrize(("driver", "status", "agreeing"), [(FakeDriver, 0, len(gpu.HAZARDS)), (IdleDriver, 1, 0)])
def test_each_hazard_tells_whether_its_kernels_ran(monkeypatch, driver, status, agreeing):
    driver(monkeypatch)
    monkeypatch.setattr(gpu, "LAYERS", ())  # they are too large to simulate
    done = invoke("check")
    assert done.exit_code == status and f"\n{agreeing} of {len(gpu.HAZARDS)} programs agree" in done.output


@pytest.mark.parametrize("path", gpu.HAZARDS, ids=lambda path: path.stem)
def test_each_hazard_assembles(path, tmp_path):
    assemble(assembly(for_gpu(path.read_text())), "nvptx", tmp_path)


def test_a_program_that_launches_nothing_has_not_been_checked(monkeypatch):
    FakeDriver(monkeypatch)
    assert gpu.faults("idle", "func.func @main() { return }") == ["idle launched no kernel"]


def test_the_race_gives_a_ratio(monkeypatch):
    FakeDriver(monkeypatch)
    install_torch(monkeypatch)
    done = invoke("race", "--side", "32")
    assert done.exit_code == 0 and done.output.count("PyTorch's time") == 2


@pytest.mark.parametrize(("has_gpu", "words"), [(True, "differs from PyTorch's"), (False, "cannot use the GPU")])
def test_a_race_with_a_wrong_product_or_no_peer_fails(monkeypatch, has_gpu, words):
    IdleDriver(monkeypatch)
    install_torch(monkeypatch, has_gpu)
    done = invoke("race", "--side", "32")
    assert done.exit_code == 1 and words in done.output and "PyTorch's time" not in done.output

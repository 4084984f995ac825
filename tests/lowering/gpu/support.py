"""What the tests of the GPU passes share."""

import shutil
import subprocess

import numpy as np
import pytest

from pyopt.backends.device import kernels_to_assembly
from pyopt.interpreter import run
from tests.support import parse, transformed, upstream_tool

TARGETS = ["nvptx", "amdgpu"]
on_both_targets = pytest.mark.parametrize("target", TARGETS)


def for_gpu(text, target="nvptx", options=""):
    return transformed(text, f"gpu-pipeline{{target={target} remarks=false {options}}}")


def randoms(*shapes, dtype=np.float32):
    generator = np.random.default_rng(0)
    return [generator.uniform(-1, 1, shape).astype(dtype) for shape in shapes]


def outcome(module, arguments):
    """The results, and then the arguments as the function left them."""
    arguments = [np.copy(each) if isinstance(each, np.ndarray) else each for each in arguments]
    results = run(module, *arguments, mutate=True, check_leaks=True)
    return [*(() if results is None else results if isinstance(results, tuple) else [results]), *arguments]


def assert_alike(module, text, *arguments):
    """`module` does what `text` does. Of a function on tensors, only the results count."""
    original = parse(text)
    if "tensor<" in text.partition("{")[0]:
        wanted = run(original, *arguments)
        wanted = list(wanted) if isinstance(wanted, tuple) else [wanted]
    else:
        wanted = outcome(original, arguments)
    for got, expected in zip(outcome(module, arguments), wanted, strict=False):
        np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-5)


def assembly(module):
    pytest.importorskip("llvmlite")
    return kernels_to_assembly(module)


def assemble(text, target, folder):
    """The vendor's assembler must take the text."""
    if target == "nvptx":
        command = [shutil.which("ptxas") or pytest.skip("ptxas (nvidia-cuda-nvcc) is not on PATH"), "-arch=sm_90"]
    else:
        command = [upstream_tool("llvm-mc"), "-triple=amdgcn-amd-amdhsa", "-mcpu=gfx942", "-filetype=obj"]
    (folder / "kernels.s").write_text(text)
    done = subprocess.run([*command, folder / "kernels.s", "-o", folder / "kernels.o"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

"""How the peers are run."""

import shutil
import subprocess
from importlib.util import find_spec

HAS_IREE, HAS_TORCH, HAS_MLIR = find_spec("iree"), find_spec("torch"), shutil.which("mlir-opt-22")
MODEL_PACKAGES = "torch", "torch_mlir", "transformers", "onnxruntime", "onnxscript"

IREE_HOST = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
]

MLIR_OPT = ["mlir-opt-22", "--mlir-disable-threading"]
ONE_SHOT = "--one-shot-bufferize=bufferize-function-boundaries allow-return-allocs-from-loops"
_FREE = ["--canonicalize", "--cse", "--canonicalize", "--buffer-deallocation-pipeline"]
USUAL_BUFFERIZATION = [ONE_SHOT, *_FREE]
# The lowest peak that we found with MLIR's passes, short of fusing ops.
BEST_BUFFERIZATION = [
    "--eliminate-empty-tensors",
    f"{ONE_SHOT} function-boundary-type-conversion=identity-layout-map",
    *_FREE,
    "--optimize-allocation-liveness",
]
PLAIN_LOOPS = [
    "--convert-bufferization-to-memref",
    "--convert-linalg-to-loops",
    "--expand-strided-metadata",
    "--lower-affine",
    "--convert-scf-to-cf",
    "--convert-math-to-llvm",
    "--convert-math-to-libm",
    "--convert-to-llvm",
    "--reconcile-unrealized-casts",
]


def has(*modules):
    return all(map(find_spec, modules))


def mlir_opt(text, flags):
    return subprocess.run([*MLIR_OPT, *flags], input=text, stdout=subprocess.PIPE, text=True, check=True).stdout

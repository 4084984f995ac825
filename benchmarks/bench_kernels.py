"""The native engine beside numpy, IREE, PyTorch and upstream's plain loops. A peer that is not installed is left out.

    python benchmarks/bench_kernels.py [WORKLOAD ...]

Results are compared first. Then the contenders take turns, each on one thread, and the least CPU time of each counts.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ.pop("OPENBLAS_CORETYPE", None)  # it would hold OpenBLAS to an older processor's kernel

import shutil
import subprocess
import sys
import time
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import pyopt
from pyopt.interpreter.calling import entry_function

MODELS = ("mlp3", "bert_layer", "resnet_stage", "elementwise_chain")
PRODUCTS = ("1024x1024x1024", "1000x777x333")
ROUNDS, SLOW_SECONDS = 20, 0.5

IREE = "--iree-hal-target-device=local --iree-hal-local-target-device-backends=llvm-cpu --iree-llvmcpu-target-cpu=host"
UPSTREAM = [
    "--one-shot-bufferize=bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map",
    "--buffer-deallocation-pipeline",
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


def source(name):
    if name in MODELS:
        return Path(__file__).with_name(f"{name}.mlir").read_text()
    m, k, n = name.split("x")
    a, b, c = (f"tensor<{rows}x{columns}xf32>" for rows, columns in [(m, k), (k, n), (m, n)])
    return f"""
    func.func @main(%a: {a}, %b: {b}) -> {c} {{
      %zero = arith.constant 0.0 : f32
      %empty = tensor.empty() : {c}
      %zeros = linalg.fill ins(%zero : f32) outs(%empty : {c}) -> {c}
      %c = linalg.matmul ins(%a, %b : {a}, {b}) outs(%zeros : {c}) -> {c}
      return %c : {c}
    }}"""


def random_arguments(signature):
    """Vectors are positive, since some are variances."""
    generator = np.random.default_rng(0)
    ranges = [(0.5, 1) if type.rank == 1 else (-0.1, 0.1) for type in signature.inputs]
    pairs = zip(ranges, signature.inputs, strict=True)
    return [generator.uniform(*bounds, type.shape).astype(np.float32) for bounds, type in pairs]


def with_iree(text, arguments, *flags):
    from iree import compiler, runtime

    config = runtime.Config("local-sync")
    binary = compiler.compile_str(text, extra_args=[*IREE.split(), *flags])
    main = runtime.load_vm_module(runtime.VmModule.copy_buffer(config.vm_instance, binary), config).main
    return partial(main, *(runtime.asdevicearray(config.device, argument) for argument in arguments))


def with_torch(name, arguments):
    import torch
    import torch_models

    torch.set_num_threads(1)
    return partial(getattr(torch_models, name, torch.matmul), *map(torch.from_numpy, arguments))


def with_upstream(text, arguments, signature):
    lowered = subprocess.run(["mlir-opt-22", *UPSTREAM], input=text, capture_output=True, text=True, check=True).stdout
    return partial(pyopt.compile(pyopt.parse(lowered), signature=signature), *arguments)


def contenders(name, text, arguments):
    """For each, what builds its call. For a model, numpy is the interpreter, which makes a call or two for each op."""
    module = pyopt.parse(text)
    yield "pyopt", lambda: partial(pyopt.compile(module, threads=1), *arguments)
    yield "numpy", lambda: partial(pyopt.run, module, *arguments) if name in MODELS else partial(np.matmul, *arguments)
    if find_spec("iree"):
        yield "IREE", partial(with_iree, text, arguments)
        yield "IREE, data tiling", partial(with_iree, text, arguments, "--iree-opt-data-tiling")
    if find_spec("torch"):
        yield "PyTorch", partial(with_torch, name, arguments)
    if shutil.which("mlir-opt-22"):
        yield "plain loops", partial(with_upstream, text, arguments, entry_function(module).signature)


def cpu_seconds():
    """With that of child processes, since IREE compiles in one."""
    return time.process_time() + sum(os.times()[2:4])


def timed(call, clock=time.process_time):
    start = clock()
    result = call()
    return result, clock() - start


def race(name):
    text = source(name)
    module = pyopt.parse(text)
    arguments = random_arguments(entry_function(module).signature)
    calls, building, best, wanted = {}, {}, {}, None
    for who, build in contenders(name, text, arguments):
        calls[who], building[who] = timed(build, cpu_seconds)
        result, best[who] = timed(calls[who])
        result = np.asarray(result).copy()  # IREE maps its own buffer
        wanted = result if wanted is None else wanted
        np.testing.assert_allclose(result, wanted, atol=1e-4 * abs(wanted).max(), err_msg=who)
    for _ in range(ROUNDS):
        for who, call in calls.items():
            if best[who] < SLOW_SECONDS:
                best[who] = min(best[who], *(timed(call)[1] for _ in range(2)))  # the first warms the cache
    print(name)
    for who, seconds in best.items():
        print(f"  {who:18} {seconds * 1e3:8.1f} ms {seconds / best['pyopt']:7.2f} x   built in {building[who]:.1f} s")

    threaded = [partial(pyopt.compile(module, threads=threads), *arguments) for threads in (1, 2)]
    one, two = np.min([[timed(call, time.perf_counter)[1] for call in threaded] for _ in range(2 * ROUNDS)], axis=0)
    print(f"  two threads are {one / two:.2f} times as fast as one, by the wall clock", flush=True)


if __name__ == "__main__":
    for workload in sys.argv[1:] or MODELS + PRODUCTS:
        race(workload)

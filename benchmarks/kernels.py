"""The native engine beside numpy, IREE, PyTorch and upstream's plain loops.

Results are compared first. Then the contenders take turns, each on one thread, and the least CPU time of each counts.
"""

import gc
import time
from functools import partial

import numpy as np

import pyopt
from benchmarks import peers
from benchmarks.measuring import figure, least_in_turns, timed, times
from benchmarks.programs import LAYERS, read_model
from pyopt.runtime.calling import entry_function

PRODUCTS = ("1024x1024x1024", "1000x777x333")
ROUNDS, SLOW_SECONDS = 20, 0.5


def source(name):
    if name in LAYERS:
        return read_model(name)
    m, k, n = name.split("x")
    return one_op("matmul", f"{m}x{k}xf32", f"{k}x{n}xf32", f"{m}x{n}xf32")


def one_op(name, *shapes):
    """A function that runs an op of linalg on two arguments and an output of zeros."""
    (a, b, c), element = (f"tensor<{shape}>" for shape in shapes), shapes[-1].rpartition("x")[2]
    return f"""
    func.func @main(%a: {a}, %b: {b}) -> {c} {{
      %zero = arith.constant {"0" if element.startswith("i") else "0.0"} : {element}
      %empty = tensor.empty() : {c}
      %zeros = linalg.fill ins(%zero : {element}) outs(%empty : {c}) -> {c}
      %c = linalg.{name} ins(%a, %b : {a}, {b}) outs(%zeros : {c}) -> {c}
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
    binary = compiler.compile_str(text, extra_args=[*peers.IREE_HOST, *flags])
    main = runtime.load_vm_module(runtime.VmModule.copy_buffer(config.vm_instance, binary), config).main
    return partial(main, *(runtime.asdevicearray(config.device, argument) for argument in arguments))


def with_torch(name, arguments):
    import torch

    from benchmarks import torch_models

    torch.set_num_threads(1)
    return partial(getattr(torch_models, name, torch.matmul), *map(torch.from_numpy, arguments))


def with_upstream(text, arguments, signature):
    lowered = peers.mlir_opt(text, peers.BEST_BUFFERIZATION + peers.PLAIN_LOOPS)
    return partial(pyopt.compile(pyopt.parse(lowered), signature=signature), *arguments)


def contenders(name, text, arguments):
    """For each, what builds its call. For a model, numpy is the interpreter, which makes a call or two for each op."""
    module = pyopt.parse(text)
    yield "pyopt", lambda: partial(pyopt.compile(module, threads=1), *arguments)
    yield "numpy", lambda: partial(pyopt.run, module, *arguments) if name in LAYERS else partial(np.matmul, *arguments)
    if peers.HAS_IREE:
        yield "IREE", partial(with_iree, text, arguments)
        yield "IREE, data tiling", partial(with_iree, text, arguments, "--iree-opt-data-tiling")
    if peers.HAS_TORCH:
        yield "PyTorch", partial(with_torch, name, arguments)
    if peers.HAS_MLIR:
        yield "Plain loops", partial(with_upstream, text, arguments, entry_function(module).signature)


def race(name):
    text = source(name)
    module = pyopt.parse(text)
    arguments = random_arguments(entry_function(module).signature)
    calls, building, best, wanted = {}, {}, {}, None
    for who, build in contenders(name, text, arguments):
        gc.collect()  # so that nobody is charged for the garbage of the peers and of earlier tables
        calls[who], building[who] = timed(build)
        result, best[who] = timed(calls[who])
        result = np.asarray(result).copy()  # IREE maps its own buffer
        wanted = result if wanted is None else wanted
        np.testing.assert_allclose(result, wanted, atol=1e-4 * abs(wanted).max(), err_msg=who)
    for _ in range(ROUNDS):
        for who, call in calls.items():
            if best[who] < SLOW_SECONDS:
                best[who] = min(best[who], *(timed(call)[1] for _ in range(2)))  # the first warms the cache
    if peers.HAS_IREE:
        best["IREE"] = min(best["IREE"], best["IREE, data tiling"])

    threaded = [partial(pyopt.compile(module, threads=threads), *arguments) for threads in (1, 2)]
    one, two = least_in_turns(threaded, 2 * ROUNDS, time.perf_counter)
    ours = best["pyopt"]
    return {
        "Workload": f"`{name}`",
        "pyopt": figure(ours * 1e3, " ms"),
        **{who: best.get(who) and times(best[who] / ours) for who in ("IREE", "PyTorch", "numpy", "Plain loops")},
        "Gain from two threads": times(one / two),
        "Compiling": figure(building["pyopt"], " s"),
        "Compiling, IREE": building.get("IREE") and times(building["IREE"] / building["pyopt"]),
    }


def races():
    return map(race, LAYERS + PRODUCTS)

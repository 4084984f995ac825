"""Whole models with bound weights, beside ONNX Runtime and eager PyTorch. Every result is compared with PyTorch's."""

import sys
import tempfile
import time
import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np

import pyopt
from benchmarks import peers
from benchmarks.measuring import figure, least_in_turns, measure, measure_file, ratio, timed, times
from pyopt.frontends import from_torch

ROUNDS, PROCESS_ROUNDS = 10, 3
TOLERANCE = 1e-3
"""Of the largest magnitude in a result."""

# Each loads the model in a folder, runs it once, and saves the first result.
_INPUTS = """
import sys, numpy
folder = sys.argv[1]
inputs = list(numpy.load(f"{folder}/inputs.npz").values())
"""
_PROCESSES = {
    "pyopt": f"""{_INPUTS}
import pyopt
results = pyopt.load(f"{{folder}}/model.pyopt")(*inputs)
numpy.save(f"{{folder}}/result.npy", results if isinstance(results, numpy.ndarray) else results[0])
""",
    "ONNX Runtime": f"""{_INPUTS}
import onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = options.inter_op_num_threads = 1
session = onnxruntime.InferenceSession(f"{{folder}}/model.onnx", options)
results = session.run(None, dict(zip([each.name for each in session.get_inputs()], inputs)))
numpy.save(f"{{folder}}/result.npy", results[0])
""",
}


def speeds():
    return (_measure(name)[0] for name in _names())


def processes():
    yield from (_measure(name)[1] for name in _names())
    if _names():
        scripts = {
            "pyopt": "import llvmlite.binding, pyopt.backends.native",
            "ONNX Runtime": "import numpy, onnxruntime",
        }
        costs = {who: measure([sys.executable, "-c", each], "", PROCESS_ROUNDS) for who, each in scripts.items()}
        yield _process_row("Python and the imports alone", costs)


def _process_row(name, costs):
    return {
        "Model": name,
        "Start to result": figure(costs["pyopt"].seconds, " s"),
        "ONNX Runtime": ratio(costs["ONNX Runtime"], costs["pyopt"]),
        **{f"Peak, {who}": figure(cost.bytes / 1e6, " MB") for who, cost in costs.items()},
    }


def agreement():
    """How far `torch.compile` with pyopt is from eager PyTorch. A break in the graph would be an error."""
    if not peers.has("torch", "torch_mlir", "transformers"):
        return
    import torch

    from benchmarks import whole_models

    for name in ("minilm", "resnet50"):
        module, inputs = whole_models.load(name)
        (got,), (wanted,) = torch.compile(module, backend="pyopt", fullgraph=True)(*inputs), module(*inputs)
        _compare(name, [got], [wanted])
        yield {
            "Model": f"`{name}`",
            "Largest difference": f"{(got - wanted).abs().max():.1e}",
            "Largest magnitude": figure(wanted.abs().max().item()),
        }


def _names():
    if not peers.has(*peers.MODEL_PACKAGES):
        return []
    from benchmarks import whole_models

    return list(whole_models.MODELS)


def _compare(who, results, expected):
    for got, wanted in zip([results] if isinstance(results, np.ndarray) else results, expected, strict=True):
        np.testing.assert_allclose(got, wanted, atol=TOLERANCE * float(abs(wanted).max()), equal_nan=False, err_msg=who)


@cache
def _measure(name):
    """The rows of both tables, which share the exports."""
    import torch

    from benchmarks import whole_models

    torch.set_num_threads(1)
    module, inputs = whole_models.load(name)
    arrays, expected = [each.numpy() for each in inputs], module(*inputs)
    model, exporting = timed(partial(from_torch, module, inputs))
    build = partial(pyopt.compile, model.module, constants=dict(enumerate(model.weights.values())))
    (single, compiling), double = timed(partial(build, threads=1)), build(threads=2)
    with tempfile.TemporaryDirectory() as folder:
        single.save(Path(folder, "model.pyopt"))
        np.savez(Path(folder, "inputs.npz"), *arrays)
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(module, inputs, Path(folder, "model.onnx"), verbose=False)
        calls = {
            "pyopt": partial(single, *arrays),
            "ONNX Runtime": _with_onnx_runtime(Path(folder, "model.onnx"), arrays),
            "PyTorch": partial(module, *inputs),
        }
        costs = _race_processes(folder, expected[0])
    for who, call in {**calls, "two threads": partial(double, *arrays)}.items():
        _compare(f"{name}, {who}", call(), expected)
    ours, onnx, eager = least_in_turns(calls.values(), ROUNDS)
    one, two = least_in_turns([calls["pyopt"], partial(double, *arrays)], ROUNDS, time.perf_counter)
    speed = {
        "Model": f"`{name}`",
        "pyopt": figure(ours * 1e3, " ms"),
        "ONNX Runtime": times(onnx / ours),
        "PyTorch": times(eager / ours),
        "Gain from two threads": times(one / two),
        "Exporting": figure(exporting, " s"),
        "Compiling": figure(compiling, " s"),
    }
    return speed, _process_row(f"`{name}`", costs)


def _with_onnx_runtime(path, arrays):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    return partial(
        session.run, None, {each.name: array for each, array in zip(session.get_inputs(), arrays, strict=True)}
    )


def _race_processes(folder, expected):
    costs, result = {who: [] for who in _PROCESSES}, Path(folder, "result.npy")
    for _ in range(PROCESS_ROUNDS):
        for who, script in _PROCESSES.items():
            costs[who].append(measure_file([sys.executable, "-c", script], folder))
            _compare(who, np.load(result), [expected])
            result.unlink()
    return {who: min(each) for who, each in costs.items()}

"""The executable of `examples/minilm_to_c.py` beside ONNX Runtime, each as a whole process that embeds one sentence."""

import contextlib
import importlib.metadata
import io
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import peers
from benchmarks.measuring import figure, measure_file

_ROUNDS = 5

_IMPORTS = "import sys, numpy, onnxruntime"
_SESSION = f"""{_IMPORTS}
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = options.inter_op_num_threads = 1
session = onnxruntime.InferenceSession(sys.argv[1] + "/model.onnx", options)
inputs = [numpy.fromfile(f"{{sys.argv[1]}}/{{name}}.bin", "i8")[None] for name in ("tokens", "mask")]
session.run(None, dict(zip([each.name for each in session.get_inputs()], inputs)))[0].tofile(sys.argv[2])
"""


def races():
    if not peers.has(*peers.MODEL_PACKAGES):
        return
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with contextlib.redirect_stdout(io.StringIO()):
            weights = _export_both(folder)
        library = next(each for each in importlib.metadata.files("onnxruntime") if "libonnxruntime.so" in each.name)
        ours = [str(folder / "minilm"), weights, str(folder / "tokens.bin"), str(folder / "mask.bin")]
        yield _row("pyopt", folder / "minilm", ours, folder)
        yield _row("ONNX Runtime", library.locate(), [sys.executable, "-c", _SESSION, name], folder)
        yield _row("Of that, Python and its imports", None, [sys.executable, "-c", _IMPORTS], folder)


def _export_both(folder):
    import torch

    example = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "minilm_to_c.py"))
    weights = example["main"](folder)
    subprocess.run("cc -O2 -s *.c minilm.o -lm -o minilm", shell=True, cwd=folder, check=True)
    network, arguments = example["load"]()

    class Bound(torch.nn.Module):
        def forward(self, tokens, mask):
            return network(tokens, mask, *arguments[2:])

    torch.onnx.export(Bound().eval(), arguments[:2], folder / "model.onnx", verbose=False)
    return weights


def _row(name, code, command, folder):
    result = folder / f"{name}.bin"
    cost = min(measure_file(command, str(result)) for _ in range(_ROUNDS))
    if code:
        np.testing.assert_allclose(np.fromfile(result, "f4"), np.fromfile(folder / "expected.bin", "f4"), atol=1e-4)
    return {
        "Runs on": name,
        "Code": code and figure(Path(code).stat().st_size / 1e3, " KB"),
        "Peak memory": figure(cost.bytes / 1e6, " MB"),
        "Start to result": figure(cost.seconds * 1e3, " ms"),
    }

"""The interpreter, with every check on, beside xDSL's and plain numpy."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import pyopt
from benchmarks.measuring import figure, least_seconds, times
from benchmarks.programs import read_model
from pyopt.interpreter import run
from pyopt.runtime.calling import entry_function, random_arguments

LOOPS = """
func.func @main() -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = arith.constant 16 : index
  %rounds = arith.constant ROUNDS : index
  %half = arith.constant 0.5 : f32
  %a = memref.alloc() : memref<16x16xf32>
  %c = memref.alloc() : memref<16x16xf32>
  scf.for %i = %c0 to %n step %c1 {
    scf.for %j = %c0 to %n step %c1 {
      memref.store %half, %a[%i, %j] : memref<16x16xf32>
      memref.store %half, %c[%i, %j] : memref<16x16xf32>
    }
  }
  scf.for %round = %c0 to %rounds step %c1 {
    scf.for %i = %c0 to %n step %c1 {
      scf.for %j = %c0 to %n step %c1 {
        scf.for %k = %c0 to %n step %c1 {
          %x = memref.load %a[%i, %k] : memref<16x16xf32>
          %y = memref.load %a[%k, %j] : memref<16x16xf32>
          %z = memref.load %c[%i, %j] : memref<16x16xf32>
          %product = arith.mulf %x, %y : f32
          %sum = arith.addf %z, %product : f32
          memref.store %sum, %c[%i, %j] : memref<16x16xf32>
        }
      }
    }
  }
  %result = memref.load %c[%c1, %c1] : memref<16x16xf32>
  memref.dealloc %a : memref<16x16xf32>
  memref.dealloc %c : memref<16x16xf32>
  func.return %result : f32
}
"""
OPS_PER_ROUND = 7 * 16**3


def op_seconds(execute, rounds):
    """For one op, less the cost of a run with no rounds."""

    def seconds(count):
        return least_seconds(lambda: execute(LOOPS.replace("ROUNDS", str(count)), 0.5 + 4 * count), 2)

    return (seconds(rounds) - seconds(0)) / (rounds * OPS_PER_ROUND)


def in_pyopt(text, expected):
    assert run(pyopt.parse(text), check_leaks=True) == expected


def in_xdsl(text, expected):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "loops.mlir").write_text(text)
        done = subprocess.run(["xdsl-run", "--verbose", f"{folder}/loops.mlir"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert float(done.stdout.split()[1]) == expected  # "result: 0.5 : f32"


def erf(x):
    """Abramowitz and Stegun 7.1.26, since numpy has none."""
    t = 1 / (1 + 0.3275911 * np.abs(x))
    series = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))))
    return np.copysign(1 - series * np.exp(-x * x), x)


def bert_in_numpy(x, wq, bq, wk, bk, wv, bv, wo, bo, scale1, shift1, w1, b1, w2, b2, scale2, shift2):
    def normalized(y, scale, shift):
        return (y - y.mean(-1, keepdims=True)) / np.sqrt(y.var(-1, keepdims=True) + 1e-12) * scale + shift

    x = x[0]
    q, k, v = ((x @ w.T + b).reshape(-1, 12, 64).swapaxes(0, 1) for w, b in ((wq, bq), (wk, bk), (wv, bv)))
    scores = q @ k.swapaxes(1, 2) * 0.125
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    attended = (weights / weights.sum(-1, keepdims=True) @ v).swapaxes(0, 1).reshape(x.shape)
    x = normalized(attended @ wo.T + bo + x, scale1, shift1)
    hidden = x @ w1.T + b1
    hidden = hidden * (0.5 * (1 + erf(hidden * 0.5**0.5)))
    return normalized(hidden @ w2.T + b2 + x, scale2, shift2)[None]


def races():
    ours = op_seconds(in_pyopt, 200)
    peer = shutil.which("xdsl-run") and f"`xdsl-run`: {times(op_seconds(in_xdsl, 3) / ours)}"
    yield {"Workload": "Scalar loops on memrefs", "pyopt": figure(1e-6 / ours, " million ops a second"), "Peer": peer}

    module = pyopt.parse(read_model("bert_layer"))
    function = entry_function(module)
    arguments = random_arguments(function, function.signature)
    calls = lambda: run(module, *arguments), lambda: bert_in_numpy(*arguments)
    np.testing.assert_allclose(*(call() for call in calls), atol=1e-3)
    ours, theirs = (least_seconds(call, 10) for call in calls)
    peer = f"The layer in numpy: {times(theirs / ours)}"
    yield {"Workload": "`bert_layer` on tensors", "pyopt": figure(ours * 1e3, " ms"), "Peer": peer}

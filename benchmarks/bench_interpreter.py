"""The interpreter's speed beside two peers, as ratios of CPU time in one run.

    python benchmarks/bench_interpreter.py

The comparison with xDSL needs `xdsl-run` on PATH (pip install xdsl). Exits 1 if a ratio misses its target.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # idle BLAS threads spin, and would count as CPU time

import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import pyopt
from pyopt.interpreter import run
from pyopt.interpreter.calling import entry_function, random_arguments

TIMES_XDSL = 50
TIMES_NUMPY = 3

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


def seconds(function, repeats):
    """The least CPU time of a call, with that of any process it starts."""

    def clock():
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    times = []
    for _ in range(repeats):
        start = clock()
        function()
        times.append(clock() - start)
    return min(times)


def loop_rate(execute, rounds):
    """Ops a second, less the cost of a run with no rounds."""
    idle, busy = (seconds(lambda n=n: execute(LOOPS.replace("ROUNDS", str(n)), 0.5 + 4 * n), 2) for n in (0, rounds))
    return rounds * OPS_PER_ROUND / (busy - idle)


def in_pyopt(text, expected):
    assert run(pyopt.parse(text), check_leaks=True) == expected


def in_xdsl(text, expected):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "loops.mlir").write_text(text)
        done = subprocess.run(["xdsl-run", "--verbose", f"{folder}/loops.mlir"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert float(done.stdout.split()[1]) == expected  # "result: 0.5 : f32"


def scalar_loops():
    ours = loop_rate(in_pyopt, 200)
    print(f"scalar loops: pyopt {ours / 1e6:.2f} million ops a second")
    if not shutil.which("xdsl-run"):
        print("scalar loops: xdsl-run is not on PATH, so there is no ratio")
        return True
    theirs = loop_rate(in_xdsl, 3)
    print(f"scalar loops: xdsl-run {theirs / 1e6:.3f} million; pyopt is {ours / theirs:.0f} times as fast")
    return ours >= TIMES_XDSL * theirs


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


def bert_layer():
    module = pyopt.parse_file(Path(__file__).with_name("bert_layer.mlir"))
    function = entry_function(module)
    arguments = random_arguments(function, function.signature)
    np.testing.assert_allclose(run(module, *arguments), bert_in_numpy(*arguments), atol=1e-3)
    ours, theirs = seconds(lambda: run(module, *arguments), 10), seconds(lambda: bert_in_numpy(*arguments), 10)
    print(f"BERT layer: pyopt {ours * 1e3:.1f} ms, numpy {theirs * 1e3:.1f} ms; {ours / theirs:.2f} times as long")
    return ours <= TIMES_NUMPY * theirs


if __name__ == "__main__":
    sys.exit(not all([scalar_loops(), bert_layer()]))

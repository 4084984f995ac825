"""How canonicalize grows, and its speed beside xDSL's, as ratios of CPU time in one run.

    python benchmarks/bench_canonicalize.py

The comparison with xDSL needs `xdsl-opt` on PATH (pip install xdsl). Exits 1 if a ratio misses its target.
"""

import gc
import itertools
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pyopt
from pyopt.passes import Canonicalize

MOST_GROWTH = 13
TIMES_XDSL = 5
SMALL, LARGE = 4_000, 40_000
ROUNDS = 3

_STARTS = itertools.count(1)  # other numbers each time, or later rounds would find their constants interned


def chain(length):
    """Each op combines the last result with a constant of its own, so all of it folds."""
    lines = [f"%v0 = arith.constant {next(_STARTS)} : i32"]
    for n in range(1, length + 1):
        name = ("addi", "muli", "subi")[n % 3]
        lines += [f"%c{n} = arith.constant {2 * n + 1} : i32", f"%v{n} = arith.{name} %v{n - 1}, %c{n} : i32"]
    return "\n".join(["func.func @main() -> i32 {", *lines, f"func.return %v{length} : i32", "}"])


def buffers(length):
    """What bufferization leaves: casts, sizes, copies and flags to clean up, around ops that stay."""
    step = """
      %bN = memref.alloc(%four) : memref<?xf32>
      %castN = memref.cast %bN : memref<?xf32> to memref<?xf32, strided<[?], offset: ?>>
      %sizeN = memref.dim %castN, %zero : memref<?xf32, strided<[?], offset: ?>>
      %ownedN = arith.cmpi eq, %sizeN, %four : index
      memref.copy %m, %castN : memref<4xf32> to memref<?xf32, strided<[?], offset: ?>>
      linalg.add ins(%bN, %bN : memref<?xf32>, memref<?xf32>) outs(%m : memref<4xf32>)
      scf.if %ownedN { memref.dealloc %bN : memref<?xf32> }"""
    head = "func.func @main(%m: memref<4xf32>) { %zero = arith.constant 0 : index %four = arith.constant 4 : index"
    return "\n".join([head, *(step.replace("N", str(n)) for n in range(length // 5)), "return }"])


def pyopt_seconds(text):
    module = pyopt.parse(text)
    gc.collect()
    start = time.process_time()
    Canonicalize().run(module)
    return time.process_time() - start


# xDSL's own timer reads the wall clock, so the pass is timed within the Python that runs `xdsl-opt`.
XDSL_TIMER = """
import gc, sys, time
from xdsl.context import Context
from xdsl.dialects import arith, builtin, func
from xdsl.parser import Parser
from xdsl.transforms.canonicalize import CanonicalizePass

gc.disable()
context = Context()
for dialect in arith.Arith, builtin.Builtin, func.Func:
    context.load_dialect(dialect)
text = sys.stdin.read()
for _ in range(2):  # the first run pays for imports
    module = Parser(context, text).parse_module()
    start = time.process_time()
    CanonicalizePass().apply(context, module)
    seconds = time.process_time() - start
assert "arith.addi" not in str(module)
print(seconds)
"""


def xdsl_seconds(tool, text):
    python = Path(tool).resolve().with_name("python3")
    return float(
        subprocess.run([python, "-c", XDSL_TIMER], input=text, stdout=subprocess.PIPE, text=True, check=True).stdout
    )


def best(program, length):
    return min(pyopt_seconds(program(length)) for _ in range(ROUNDS))


def main():
    gc.disable()  # as the `pyopt` command nearly does: collections grow with the heap, not with the pass
    missed = False
    for program in (chain, buffers):
        small, large = (best(program, length) for length in (SMALL, LARGE))
        print(f"{program.__name__}: {small:.3f} s, and {large:.3f} s for ten times the ops: {large / small:.1f} times")
        missed |= large / small > MOST_GROWTH
    if tool := shutil.which("xdsl-opt"):
        ours, theirs = best(chain, SMALL), xdsl_seconds(tool, chain(SMALL))
        print(f"chain: xDSL takes {theirs:.3f} s, which is {theirs / ours:.1f} times as long")
        missed |= theirs / ours < TIMES_XDSL
    else:
        print("xdsl-opt is not on PATH, so there is no comparison")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())

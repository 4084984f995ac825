"""Canonicalization alone, without reading and printing."""

import gc
import itertools
import shutil
import subprocess
from pathlib import Path

import pyopt
from benchmarks.measuring import figure, timed, times
from pyopt.passes import Canonicalize

OPS, ROUNDS = 4_000, 3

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


def pyopt_seconds(program, length):
    def once():
        module = pyopt.parse(program(length))
        gc.collect()
        gc.disable()  # as the `pyopt` command nearly does: collections grow with the heap, not with the pass
        try:
            return timed(lambda: Canonicalize().run(module))[1]
        finally:
            gc.enable()

    return min(once() for _ in range(ROUNDS))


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


def races():
    tool = shutil.which("xdsl-opt")
    for program in (chain, buffers):
        small, large = (pyopt_seconds(program, length) for length in (OPS, 10 * OPS))
        yield {
            "Program": f"`{program.__name__}`",
            "pyopt": figure(small, " s"),
            "Ten times the ops": times(large / small),
            "xDSL": times(xdsl_seconds(tool, chain(OPS)) / small) if tool and program is chain else None,
        }

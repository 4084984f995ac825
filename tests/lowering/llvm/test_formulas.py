"""The folding builder within a pattern for the LLVM dialect."""

import numpy as np

import pyopt
from pyopt.dialects import arith
from pyopt.lowering.llvm import lower_to_llvm
from pyopt.rewrite import Pattern
from pyopt.rewrite.emit import compare, minimum, select

PROGRAM = """
func.func @main(%a: i64, %b: i64) -> i64 {
  %c = arith.subi %a, %b : i64
  return %c : i64
}"""


def formula(op, rewriter):
    a, b = rewriter.adapt(op).operands
    return rewriter.replace(op, select(compare("slt", a, b), minimum(a * 4 + 1, b), a // b))


def test_operators_emit_the_llvm_dialect_and_wrap_around():
    module = pyopt.parse(PROGRAM)
    lower_to_llvm(module, patterns=[Pattern("formula", (arith.SubI,), formula, benefit=2)], full=True)
    for a, b, expected in (2, 20, 9), (2, 5, 5), (7, -2, -4), (1 << 62, (1 << 62) + 1, 1):
        assert pyopt.run(module, np.int64(a), np.int64(b)) == expected

"""Structured ops on tensors or memrefs, and a check that a transform keeps what they compute."""

import re
import shutil

import numpy as np

import pyopt
from pyopt.dialects import linalg
from tests.lowering.behaviour import observed
from tests.lowering.cpu.cases import MULTIPLY_ADD, generic
from tests.lowering.cpu.products import test_contractions
from tests.lowering.cpu.test_vectorize import POSITION
from tests.support import mlir_opt, parse

CONVOLUTION = ("fxcj", [("c, 2 * x + j + 1", (3, 16)), ("f, c, j", (4, 3, 3)), ("f, x", (4, 7))], MULTIPLY_ADD)
MATMUL = test_contractions.CASES["plain"]
INDICES = ("ij", [("i, j", (5, 11), "i64")], POSITION)
ROW_MAXIMUM = ("ij", [("i, j", (5, 7)), ("i", (5,))], "%m = arith.maximumf %a, %b : f32\nlinalg.yield %m : f32")
HORNER = (
    "ij",
    [("j, i", (6, 5), "i32"), ("i", (5,), "i32")],
    "%k = arith.constant 3 : i32\n%p = arith.muli %b, %k : i32\n%s = arith.addi %p, %a : i32\nlinalg.yield %s : i32",
)
TWO_OUTPUTS = (
    "ijk",
    [("k, j", (4, 5)), ("i", (3,)), ("i, j", (3, 5)), ("j, 0, i", (5, 2, 3))],
    "%p = arith.subf %a, %b : f32\n%s = arith.addf %c, %p : f32\n%m = arith.minimumf %d, %a : f32\n"
    "linalg.yield %s, %m : f32, f32",
    2,
)
DOT = ("k", [("k", (9,)), ("k", (9,)), ("", ())], MULTIPLY_ADD)
SMALL = [
    *(CONVOLUTION, INDICES, ROW_MAXIMUM, HORNER, TWO_OUTPUTS, DOT),
    *(test_contractions.CASES[name] for name in ("widening", "nhwc", "output transposed")),
]


def program(case, kind, dynamic=False):
    """As `generic`, on values of that kind. On tensors, the function returns the op's results."""
    text, arguments = generic(*case, dynamic=dynamic)
    if kind == "memref":
        return text, arguments
    text = text.replace("memref<", "tensor<")
    types = re.search(r"outs\(.* : (.*)\)", text)[1]
    count = types.count("tensor<")
    results = ", ".join(f"%r#{at}" for at in range(count))
    text = text.replace(") {", f") -> ({types}) {{", 1).replace("linalg.generic", f"%r:{count} = linalg.generic")
    return text.replace("}\n      return", f"}} -> ({types})\n      return {results} : {types}"), arguments


def the(module, kind=linalg.Structured):
    (op,) = module.walk(kind)
    return op


def assert_agrees(module, text, *calls):
    """The module differs from the text, is valid here and for MLIR, and computes the same."""
    before = parse(text)
    assert str(module) != str(before)
    pyopt.verify(module)
    for arguments in calls:
        np.testing.assert_equal(observed(module, arguments), observed(before, arguments))
    if shutil.which("mlir-opt-22"):
        mlir_opt(str(module))

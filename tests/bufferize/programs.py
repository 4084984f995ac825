"""Running a tensor program before and after One-Shot Bufferize."""

import re
from pathlib import Path

import numpy as np

import pyopt
from pyopt.interpreter import execute
from pyopt.runtime.calling import entry_function, random_arguments, signature_of
from tests.support import parse, transformed

WHOLE_MODULE = "bufferize-function-boundaries allow-return-allocs-from-loops"
RULES = {path.stem: path.read_text() for path in sorted(Path(__file__).parent.glob("one_shot/rules/*.mlir"))}


def expand(text):
    """`T` stands for a tensor of four integers, and the index constants need no definition."""
    constants = "".join(f" %c{n} = arith.constant {n} : index" for n in range(5))
    text = re.sub(r"(func\.func .*\{)$", rf"\1{constants}", text, flags=re.M)
    return re.sub(r"\bT\b", "tensor<4xi32>", text)


def bufferized(text, options="", base=WHOLE_MODULE):
    return transformed(text, f"one-shot-bufferize{{{base} {options}}}")


def assert_same_results(text, module, seeds=(0, 1, 2)):
    before = parse(text)
    function = entry_function(before)
    for seed in seeds:
        arguments = random_arguments(function, signature_of(function), seed)
        arguments = [np.bool_(seed % 2) if each.dtype == bool and not each.ndim else each for each in arguments]
        np.testing.assert_equal(execute(module, arguments).results, execute(before, arguments).results)


def checked(text, options=""):
    """The bufferized module, once it is seen to hold no tensor and to give the same results."""
    module = bufferized(text, options)
    assert not [value for op in module.walk() for value in op.results if isinstance(value.type, pyopt.ir.TensorType)]
    assert_same_results(text, module)
    return module

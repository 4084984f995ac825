"""Runs a program before and after some passes, and says what it cost after."""

from collections import namedtuple
from dataclasses import asdict

import numpy as np

from pyopt import PassManager
from pyopt.interpreter import execute
from pyopt.passes import BufferizePipeline
from tests.support import parse, transformed

T = "tensor<4x4xi32>"
Cost = namedtuple("Cost", "allocations copies bytes_copied peak_bytes")


def numbers(*shape):
    return np.random.default_rng(sum(shape)).integers(-9, 9, shape).astype(np.int32)


def new(name, op, *inputs, type=T, ending=None):
    """Text for `%name = linalg.op`, with an empty destination of its own. The inputs have the same type."""
    operands = f"{', '.join(inputs)} : {', '.join([type] * len(inputs))}"
    return f"""%{name}_empty = tensor.empty() : {type}
    %{name} = linalg.{op} ins({operands}) outs(%{name}_empty : {type}) {ending or f"-> {type}"}"""


def transposed(name, source):
    return new(name, "transpose", source, ending="permutation = [1, 0]")


def product(name, lhs, rhs):
    return f"""%{name}_zero = arith.constant dense<0> : {T}
    %{name} = linalg.matmul ins({lhs}, {rhs} : {T}, {T}) outs(%{name}_zero : {T}) -> {T}"""


def agreeing(text, pipeline, *arguments):
    """The module after the passes, once it is seen to give the same results."""
    module = transformed(text, pipeline)
    np.testing.assert_equal(execute(module, arguments).results, execute(parse(text), arguments).results)
    return module


def cost(text, *arguments, saved_by, writes=()):
    """The statistics of a run after the pipeline, which must write to no argument but those listed, if there is a list.

    `saved_by` names the step that the test is about: without it the run must cost more. It is None where the test is
    about what must not be saved, or about no one step.
    """
    found = _cost_after(agreeing(text, "bufferize-pipeline", *arguments), arguments, writes)
    if saved_by:
        module = parse(text)
        steps = list(BufferizePipeline().passes(module))
        assert saved_by in [step.name for step in steps]
        PassManager([step for step in steps if step.name != saved_by]).run(module)
        without = _cost_after(module, arguments, None)
        assert any(ours < theirs for ours, theirs in zip(found, without, strict=True)), f"{saved_by} saves nothing"
    return found


def _cost_after(module, arguments, writes):
    for op in module.walk():
        op.attributes.pop("pyopt.signature", None)  # so that the outcome shows the buffers of the arguments
    outcome = execute(module, arguments)
    assert not outcome.leaks
    changed = [index for index, after in outcome.buffers.items() if not np.array_equal(after, arguments[index])]
    assert writes is None or changed == list(writes)
    return Cost(**asdict(outcome.statistics))

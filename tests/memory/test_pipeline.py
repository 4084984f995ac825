"""The saving passes on random programs, and on a real layer."""

from pathlib import Path
from random import Random

import numpy as np
import pytest

import pyopt
from pyopt.checking.programs import random_program
from pyopt.interpreter import execute
from pyopt.ir.diagnostics import handling_diagnostics
from pyopt.passes import BufferizePipeline, PlanMemory
from pyopt.runtime.calling import random_arguments
from tests.support import count, parse, transformed

LAYER = Path(__file__).parents[2] / "benchmarks" / "models" / "bert_layer.mlir"


def outcome(module, seed):
    main = list(module.walk(pyopt.ir.FunctionLike))[-1]
    return execute(module, random_arguments(main, main.signature, seed))


@pytest.mark.parametrize("seed", range(40))
def test_random_programs_keep_their_results(seed):
    module = parse(random_program(Random(seed).randrange, 4))
    wanted = outcome(module, seed).results
    with handling_diagnostics(lambda remark: None):
        pyopt.PassManager([BufferizePipeline(), *[PlanMemory()] * (seed % 2)]).run(module)
    got = outcome(module, seed)
    np.testing.assert_equal(got.results, wanted)
    assert not got.leaks


@pytest.mark.parametrize(
    "name", ["fold-rearrangements", "fuse-for-memory", "rematerialize-destinations", "schedule-for-memory",
             "recycle-loop-buffers", "reuse-dead-inputs", "assemble-in-place"]
)  # fmt: skip
def test_each_pass_alone_changes_random_programs_but_not_their_results(name):
    changed = 0
    for seed in range(100, 120):
        text = random_program(Random(seed).randrange, 4)
        before, after = parse(text), transformed(text, name)
        if str(before) != str(after):
            changed += 1
            np.testing.assert_equal(outcome(after, seed).results, outcome(before, seed).results)
    assert changed


def test_a_transformer_layer_needs_no_copy_and_packs_tightly():
    module, planner = transformed(LAYER.read_text(), "bufferize-pipeline"), PlanMemory()
    assert count(module, "memref.copy") == 0
    with handling_diagnostics(lambda remark: None):
        planner.run(module)
    assert planner.statistics["bytes"] <= 1.05 * planner.statistics["bound"]


def test_arithmetic_on_tensors_leaves_the_arguments_alone():
    text = """func.func @main(%a: tensor<4xi32>) -> tensor<4xi32> {
      %square = arith.muli %a, %a : tensor<4xi32>
      %sum = arith.addi %square, %square : tensor<4xi32>
      return %sum : tensor<4xi32>
    }"""
    module, argument = transformed(text, "bufferize-pipeline"), np.arange(4, dtype=np.int32)
    assert list(pyopt.run(module, argument, mutate=True)) == [0, 2, 8, 18]
    assert list(argument) == [0, 1, 2, 3]
    assert (count(module, "memref.alloc"), count(module, "memref.copy")) == (1, 0)


def test_a_private_function_hands_back_what_its_loop_updated():
    text = """func.func private @number(%t: tensor<4xindex>) -> tensor<4xindex> {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c4 = arith.constant 4 : index
      %r = scf.for %i = %c0 to %c4 step %c1 iter_args(%old = %t) -> tensor<4xindex> {
        %new = tensor.insert %i into %old[%i] : tensor<4xindex>
        scf.yield %new : tensor<4xindex>
      }
      return %r : tensor<4xindex>
    }
    func.func @main(%t: tensor<4xindex>, %i: index) -> index {
      %r = call @number(%t) : (tensor<4xindex>) -> tensor<4xindex>
      %x = tensor.extract %r[%i] : tensor<4xindex>
      return %x : index
    }"""
    result = execute(transformed(text, "bufferize-pipeline"), [np.zeros(4, np.int64), 3])
    assert (list(result.results), result.statistics.allocations) == ([3], 0)

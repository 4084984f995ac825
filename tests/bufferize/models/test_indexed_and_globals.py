"""`tensor.gather`, `tensor.scatter` and the globals of `ml_program`, at every level."""

import numpy as np
import pytest

import pyopt
from pyopt.checking import check_levels
from pyopt.manager import Pass
from tests.support import assert_prints_as_upstream, assert_rejected, count, parse, transformed

INDEXED = """
func.func @main(%t: tensor<4x3x5xi32>, %at: tensor<2x2xi32>) -> (tensor<2x3xi32>, tensor<4x3x5xi32>) {
  %rows = tensor.gather %t[%at] gather_dims([0, 2]) : (tensor<4x3x5xi32>, tensor<2x2xi32>) -> tensor<2x3xi32>
  %kept = tensor.gather %t[%at] gather_dims([0, 2]) unique : (tensor<4x3x5xi32>, tensor<2x2xi32>) -> tensor<2x1x3x1xi32>
  %twice = arith.addi %kept, %kept : tensor<2x1x3x1xi32>
  %new = tensor.scatter %twice into %t[%at] scatter_dims([0, 2]) unique
    : (tensor<2x1x3x1xi32>, tensor<4x3x5xi32>, tensor<2x2xi32>) -> tensor<4x3x5xi32>
  return %rows, %new : tensor<2x3xi32>, tensor<4x3x5xi32>
}"""
WHOLE, AT = np.arange(60).reshape(4, 3, 5), np.array([[3, 1], [0, 4]])

GLOBALS = """
ml_program.global private mutable @state(dense<[1, 2]> : tensor<2xi32>) : tensor<2xi32>
ml_program.global private @step(dense<10> : tensor<2xi32>) : tensor<2xi32>
ml_program.global public mutable @count(0 : i32) : i32
func.func private @advance() {
  %old = ml_program.global_load @state : tensor<2xi32>
  %step = ml_program.global_load_const @step : tensor<2xi32>
  %new = linalg.add ins(%old, %step : tensor<2xi32>, tensor<2xi32>) outs(%old : tensor<2xi32>) -> tensor<2xi32>
  ml_program.global_store @state = %new : tensor<2xi32>
  return
}
func.func @main(%n: i32) -> (tensor<2xi32>, tensor<2xi32>) {
  %before = ml_program.global_load @state : tensor<2xi32>
  call @advance() : () -> ()
  %after = ml_program.global_load @state : tensor<2xi32>
  ml_program.global_store @count = %n : i32
  return %before, %after : tensor<2xi32>, tensor<2xi32>
}"""


@pytest.mark.parametrize("pipeline", ["cse", "bufferize-pipeline", "lower-to-llvm-pipeline"])
def test_slices_are_gathered_and_scattered(pipeline):
    expected = WHOLE.copy()
    expected[AT[:, 0], :, AT[:, 1]] *= 2
    np.testing.assert_equal(
        pyopt.run(transformed(INDEXED, pipeline), WHOLE, AT), (WHOLE[AT[:, 0], :, AT[:, 1]], expected)
    )


def test_a_coordinate_out_of_bounds_is_an_error():
    pytest.importorskip("llvmlite")
    module = parse(INDEXED)
    for run in (lambda *inputs: pyopt.run(module, *inputs)), pyopt.compile(module):
        with pytest.raises(pyopt.Error, match="out of bounds"):
            run(WHOLE, AT + 1)


@pytest.mark.parametrize("pipeline", ["cse", "one-shot-bufferize{bufferize-function-boundaries}", "cpu-pipeline"])
def test_a_loaded_value_does_not_change_with_its_global(pipeline):
    np.testing.assert_equal(pyopt.run(transformed(GLOBALS, pipeline), 3), ([1, 2], [11, 12]))


def test_checks_compare_globals():
    class DropCount(Pass):
        def run(self, op):
            [each for each in op.walk() if each.name == "ml_program.global_store"][-1].erase()

    check_levels(parse(GLOBALS))
    with pytest.raises(pyopt.Error, match="@count"):
        pyopt.check(parse(GLOBALS), [DropCount()])
    assert count(transformed(GLOBALS, "bufferize-pipeline"), "memref.global") == 3


def test_syntax_and_verifiers():
    assert_prints_as_upstream(INDEXED)
    assert_prints_as_upstream(GLOBALS)
    assert_rejected(INDEXED.replace("scatter_dims([0, 2]) unique", "scatter_dims([0, 2])"), "'unique'")
    assert_rejected(INDEXED.replace("gather_dims([0, 2]) :", "gather_dims([0, 1]) :"), "shape [2, 5]")
    assert_rejected(GLOBALS.replace("store @state", "store @step"), "not mutable")

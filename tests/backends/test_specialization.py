"""Binding weights keeps what a function computes."""

import numpy as np
import pytest

import pyopt
from tests.support import parse

pytest.importorskip("llvmlite")

NORMALIZED = """!Y = tensor<2x3xf32>
#all = affine_map<(i, j) -> (i, j)>
func.func @main(%x: tensor<2x4xf32>, %w: tensor<4x3xf32>, %b: tensor<3xf32>) -> !Y {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : !Y
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !Y) -> !Y
  %y = linalg.matmul ins(%x, %w : tensor<2x4xf32>, tensor<4x3xf32>) outs(%zeros : !Y) -> !Y
  %r = linalg.generic {indexing_maps = [#all, affine_map<(i, j) -> (j)>, #all], iterator_types = ["parallel", "parallel"]}
      ins(%y, %b : !Y, tensor<3xf32>) outs(%empty : !Y) {
  ^bb0(%a: f32, %c: f32, %out: f32):
    PAYLOAD
    linalg.yield %s : f32
  } -> !Y
  return %r : !Y
}"""
POISON_LANE = """func.func @main(%c: tensor<4xi1>, %w: tensor<4xi32>) -> tensor<4xi32> {
  %one = arith.constant dense<1> : tensor<4xi32>
  %s = arith.shli %one, %w : tensor<4xi32>
  %r = arith.select %c, %s, %w : tensor<4xi1>, tensor<4xi32>
  return %r : tensor<4xi32>
}"""
HALF_FILLED = """func.func @main(%x: tensor<2xf32>, %w: tensor<2xf32>) -> tensor<4xf32> {
  %empty = tensor.empty() : tensor<4xf32>
  %half = affine.for %i = 0 to 2 iter_args(%t = %empty) -> tensor<4xf32> {
    %v = tensor.extract %w[%i] : tensor<2xf32>
    %next = tensor.insert %v into %t[%i] : tensor<4xf32>
    affine.yield %next : tensor<4xf32>
  }
  %r = tensor.insert_slice %x into %half[2] [2] [1] : tensor<2xf32> into tensor<4xf32>
  return %r : tensor<4xf32>
}"""
WITH_A_MEMREF = """memref.global "private" constant @table : memref<2xf32> = dense<[5.0, 6.0]>
func.func @main(%x: tensor<2xf32>, %w: tensor<2xf32>) -> tensor<2xf32> {
  %twice, %table = scf.execute_region -> (tensor<2xf32>, memref<2xf32>) no_inline {
    %sum = arith.addf %w, %w : tensor<2xf32>
    %global = memref.get_global @table : memref<2xf32>
    scf.yield %sum, %global : tensor<2xf32>, memref<2xf32>
  }
  %c0 = arith.constant 0 : index
  %first = memref.load %table[%c0] : memref<2xf32>
  %r = tensor.insert %first into %twice[%c0] : tensor<2xf32>
  return %r : tensor<2xf32>
}"""
LAYER = np.ones((2, 4), np.float32), np.ones((4, 3), np.float32), np.array([0, np.inf, 2], np.float32)
CASES = {
    "a sum that doubles": (
        NORMALIZED.replace("PAYLOAD", "%d = arith.addf %a, %a : f32\n%s = arith.addf %d, %c : f32"),
        [*LAYER[:2], np.ones(3, np.float32)],
    ),
    "an infinite scale": (NORMALIZED.replace("PAYLOAD", "%s = arith.divf %a, %c : f32"), LAYER),
    "poison that is not selected": (POISON_LANE, [np.array([1, 1, 0, 1], bool), np.array([1, 2, 40, 3], np.int32)]),
    "an op that gives a memref too": (WITH_A_MEMREF, [np.ones(2, np.float32)] * 2),
    "a tensor that the weights fill in part": (HALF_FILLED, [np.ones(2, np.float32), np.full(2, 3, np.float32)]),
}


@pytest.mark.parametrize(("text", "arguments"), CASES.values(), ids=CASES)
def test_bound_weights_give_the_interpreters_result(text, arguments):
    first, *weights = arguments
    bound = pyopt.compile(module := parse(text), constants=dict(enumerate(weights, 1)))
    np.testing.assert_array_equal(bound(first), pyopt.run(module, *arguments))


def test_what_has_one_meaning_is_accepted_and_a_list_of_constants_is_not():
    module, x = parse(HALF_FILLED), np.ones(2, np.float32)
    assert pyopt.compile(module.contents.first, donate=0)(x.copy(), 2 * x).tolist() == [2, 2, 1, 1]
    assert pyopt.compile(module, entry="@main")(x, x).tolist() == [1] * 4
    with pytest.raises(TypeError, match="a dictionary from the positions"):
        pyopt.compile(module, constants=[x])


def test_a_sum_of_squared_weights_is_scaled_once():
    product = "linalg.matmul ins(%x, %w : tensor<2x4xf32>, tensor<4x3xf32>) outs(%zeros : !Y) -> !Y"
    squares = """linalg.generic {
        indexing_maps = [affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>],
        iterator_types = ["parallel", "parallel", "reduction"]} ins(%w : tensor<4x3xf32>) outs(%zeros : !Y) {
      ^bb0(%a: f32, %sum: f32):
        %square = arith.mulf %a, %a : f32
        %next = arith.addf %sum, %square : f32
        linalg.yield %next : f32
      } -> !Y"""
    module = parse(NORMALIZED.replace(product, squares).replace("PAYLOAD", "%s = arith.mulf %a, %c : f32"))
    bound = pyopt.compile(module, constants={1: np.full((4, 3), 2), 2: [1, 2, 3]})
    assert bound(LAYER[0]).tolist() == [[16, 32, 48]] * 2


@pytest.mark.parametrize(
    ("update", "expected"),
    [("tensor.concat dim(0) %t, %t : (!T, !T) -> !T", [3, 3]), ("arith.negf %t : !T", [-3])],
    ids=["grows", "keeps its size"],
)
def test_a_loop_updates_a_donated_tensor_only_if_it_keeps_its_size(update, expected):
    module = parse(f"""!T = tensor<?xf32>
    func.func @main(%x: !T, %trips: index, %changes: i1) -> !T {{
      %r = affine.for %i = 0 to %trips iter_args(%t = %x) -> !T {{
        %next = scf.if %changes -> !T {{
          %new = {update}
          scf.yield %new : !T
        }} else {{
          scf.yield %t : !T
        }}
        affine.yield %next : !T
      }}
      return %r : !T
    }}""")
    x = np.full(1, 3, np.float32)
    result = pyopt.compile(module, donate=[0])(x, 1, True)
    assert (result.tolist(), result is x) == (expected, len(expected) == 1)

import numpy as np
import pytest

from tests.lowering.behaviour import floats, lowered_alike
from tests.support import count, parse, transformed

PASSES = ["convert-linalg-to-loops", "convert-linalg-to-affine-loops", "convert-linalg-to-parallel-loops"]
MATMUL = """
func.func @main(%a: memref<?x3xf32>, %b: memref<3x?xf32>, %c: memref<?x?xf32>) {
  linalg.matmul ins(%a, %b : memref<?x3xf32>, memref<3x?xf32>) outs(%c : memref<?x?xf32>)
  return
}"""
CONVOLUTION = """
func.func @main(%x: memref<1x9x2xf32>, %w: memref<2x2x3xf32>, %y: memref<1x3x3xf32>) {
  linalg.conv_1d_nwc_wcf {strides = dense<3> : tensor<1xi64>, dilations = dense<2> : tensor<1xi64>}
    ins(%x, %w : memref<1x9x2xf32>, memref<2x2x3xf32>) outs(%y : memref<1x3x3xf32>)
  return
}"""
GENERIC = """
func.func @main(%x: memref<4xf32>, %s: f32, %y: memref<4x2xf32>, %z: memref<4x2xindex>) {
  linalg.generic {iterator_types = ["parallel", "parallel"], indexing_maps = [affine_map<(i, j) -> (3 - i)>,
      affine_map<(i, j) -> ()>, affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>]}
      ins(%x, %s : memref<4xf32>, f32) outs(%y, %z : memref<4x2xf32>, memref<4x2xindex>) {
  ^bb0(%a: f32, %b: f32, %unused: f32, %ignored: index):
    %j = linalg.index 1 : index
    %p = arith.mulf %a, %b : f32
    linalg.yield %p, %j : f32, index
  }
  return
}"""
RANK_ZERO = """
func.func @main(%s: f32, %y: memref<f32>) {
  linalg.fill ins(%s : f32) outs(%y : memref<f32>)
  return
}"""
SOFTMAX = """
func.func @main(%x: memref<2x?x3xf32>, %y: memref<2x?x3xf32>) {
  linalg.softmax dimension(1) ins(%x : memref<2x?x3xf32>) outs(%y : memref<2x?x3xf32>)
  return
}"""
PROGRAMS = {
    "matmul": (MATMUL, [floats(2, 3), floats(3, 4), floats(2, 4)]),
    "convolution": (CONVOLUTION, [floats(1, 9, 2), floats(2, 2, 3), floats(1, 3, 3)]),
    "generic": (GENERIC, [floats(4), np.float32(3), floats(4, 2), np.full((4, 2), 7)]),
    "rank zero": (RANK_ZERO, [np.float32(3), floats()]),
    "softmax": (SOFTMAX, [floats(2, 4, 3) + 200, floats(2, 4, 3)]),
}


@pytest.mark.parametrize("pipeline", PASSES)
@pytest.mark.parametrize("name", PROGRAMS)
def test_results_are_kept(name, pipeline):
    text, arguments = PROGRAMS[name]
    lowered_alike(text, pipeline, arguments, gone="linalg.", tolerance=1e-5)


def test_each_pass_makes_its_kind_of_loop():
    kinds = "scf.for", "affine.for", "scf.parallel"
    counts = [[count(transformed(MATMUL, pipeline), kind) for kind in kinds] for pipeline in PASSES]
    assert counts == [[3, 0, 0], [0, 3, 0], [1, 0, 1]]


def test_only_what_the_payload_uses_is_loaded():
    assert count(transformed(GENERIC, PASSES[0]), "memref.load") == 1


def test_a_long_softmax_of_halves_is_summed_in_single_precision():
    text = SOFTMAX.replace("2x?x3xf32", "1x?xf16")
    row = np.zeros((1, 4096), np.float16)
    lowered_alike(text, PASSES[0], [row, row], gone="linalg.")


def test_a_size_that_is_no_affine_symbol_gets_a_plain_loop():
    text = """
    func.func @main(%y: memref<4xf32>, %s: f32) {
      affine.for %i = 1 to 3 {
        %part = memref.subview %y[0] [%i] [1] : memref<4xf32> to memref<?xf32, strided<[1]>>
        linalg.fill ins(%s : f32) outs(%part : memref<?xf32, strided<[1]>>)
      }
      return
    }"""
    assert count(lowered_alike(text, PASSES[1], [floats(4), np.float32(3)], gone="linalg."), "scf.for") == 1


def test_an_op_on_tensors_is_left_alone():
    text = """
    func.func @main(%s: f32, %t: tensor<4xf32>) -> tensor<4xf32> {
      %r = linalg.fill ins(%s : f32) outs(%t : tensor<4xf32>) -> tensor<4xf32>
      return %r : tensor<4xf32>
    }"""
    assert str(transformed(text, PASSES[0])) == str(parse(text))

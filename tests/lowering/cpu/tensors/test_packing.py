"""Which factors are packed, and which count as packed already."""

import numpy as np
import pytest

import pyopt
from tests.support import parse

CONVOLUTIONS = """
!X = tensor<1x4x16x16xf32>
!Y = tensor<1x32x14x14xf32>
!Z = tensor<1x16x12x12xf32>
func.func @main(%x: !X, %v: tensor<32x4x3x3xf32>, %w: tensor<16x32x3x3xf32>, %y: !Y, %z: !Z) -> !Z {
  %0 = linalg.conv_2d_nchw_fchw ins(%x, %v : !X, tensor<32x4x3x3xf32>) outs(%y : !Y) -> !Y
  %1 = linalg.conv_2d_nchw_fchw ins(IMAGE, %w : !Y, tensor<16x32x3x3xf32>) outs(%z : !Z) -> !Z
  return %1 : !Z
}"""
PACK = "linalg-pack-factors{target=avx2}"


def packed(image):
    text = CONVOLUTIONS.replace("IMAGE", image)
    pyopt.check(parse(text), PACK, trials=1)
    (manager := pyopt.PassManager.parse(PACK)).run(parse(text))
    (step,) = manager.passes
    return step.statistics["packed"]


def test_a_deep_filter_is_packed_only_if_its_image_has_had_its_channels_put_last():
    assert (packed("%y"), packed("%0")) == (1, 2)


def product(*accesses):
    """Each access is a shape and its subscripts."""
    x, w, y = (f"tensor<{shape}xf32>" for shape, _ in accesses)
    maps = ", ".join(f"affine_map<(m, n, k) -> ({subscripts})>" for _, subscripts in accesses)
    return parse(f"""
    func.func @main(%x: {x}, %w: {w} {{pyopt.constant}}, %y: {y}) -> {y} {{
      %r = linalg.generic {{indexing_maps = [{maps}], iterator_types = ["parallel", "parallel", "reduction"]}}
          ins(%x, %w : {x}, {w}) outs(%y : {y}) {{
      ^bb0(%a: f32, %b: f32, %sum: f32):
        %term = arith.mulf %a, %b : f32
        %next = arith.addf %sum, %term : f32
        linalg.yield %next : f32
      }} -> {y}
      return %r : {y}
    }}""")


PRODUCTS = {
    "a diagonal of the weights": [("2x3", "m, k"), ("8x3x8", "n, k, n"), ("2x8", "m, n")],
    "a diagonal of the output": [("2x32", "m, k"), ("32x8", "k, n"), ("8x2x8", "n, m, n")],
    "a filter that moves with its taps": [("4x8", "m + k, n"), ("4x3x8", "m + k, k, n"), ("2x8", "m, n")],
    "a window that moves with the channel": [("54x48", "m + n + k, n"), ("6x48", "k, n"), ("2x48", "m, n")],
    "an output of dynamic size": [("2x8", "m, k"), ("8x36", "k, n"), ("?x?", "m, n")],
}


@pytest.mark.parametrize("accesses", PRODUCTS.values(), ids=PRODUCTS)
def test_unusual_products_keep_their_results(accesses):
    generator = np.random.default_rng(0)
    shapes = [shape.replace("?x?", "2x36").split("x") for shape, _ in accesses]
    arguments = [generator.integers(-9, 9, list(map(int, shape))).astype("f4") for shape in shapes]
    pipeline = f"{PACK},bufferize-pipeline,linalg-lower-packed-contractions{{target=avx2 assume-disjoint}}"
    pyopt.PassManager.parse(pipeline).run(module := product(*accesses))
    np.testing.assert_array_equal(pyopt.run(module, *arguments), pyopt.run(product(*accesses), *arguments))

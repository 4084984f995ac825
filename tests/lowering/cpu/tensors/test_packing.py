"""Which factors are packed in each call."""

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

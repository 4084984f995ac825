import numpy as np
import pytest

from tests.lowering.behaviour import floats, lowered_alike
from tests.support import count

VIEWS = "memref.subview", "memref.expand_shape", "memref.collapse_shape"


def lowered(body, type, *calls):
    """`body` makes `%view` from `%m` and `%n`. The function returns a copy of it, and so all that it sees."""
    shape = type.removeprefix("memref<").split("xf32")[0]
    text = f"""
    func.func @main(%m: memref<6x8xf32>, %n: index) -> tensor<{shape}xf32> {{
      {body} {type}
      %seen = bufferization.to_tensor %view : {type} to tensor<{shape}xf32>
      return %seen : tensor<{shape}xf32>
    }}"""
    return lowered_alike(text, "expand-strided-metadata", *([floats(6, 8), n] for n in calls), gone=VIEWS)


def test_a_chain_of_subviews_becomes_one_cast():
    outer = "memref<3x4xf32, strided<[16, ?], offset: ?>>"
    body = f"""
      %outer = memref.subview %m[1, %n] [3, 4] [2, %n] : memref<6x8xf32> to {outer}
      %view = memref.subview %outer[%n, 1] [1, 2] [1, 2] : {outer} to"""
    module = lowered(body, "memref<2xf32, strided<[?], offset: ?>>", 1)
    assert count(module, "memref.extract_strided_metadata") == count(module, "memref.reinterpret_cast") == 1


def test_an_expansion_with_two_dynamic_sizes():
    rows = "memref<?xf32, strided<[8], offset: 3>>"
    body = f"""
      %six = arith.constant 6 : index
      %other = arith.divui %six, %n : index
      %column = memref.subview %m[0, 3] [%six, 1] [1, 1] : memref<6x8xf32> to {rows}
      %view = memref.expand_shape %column [[0, 1]] output_shape [%n, %other] : {rows} into"""
    lowered(body, "memref<?x?xf32, strided<[?, 8], offset: 3>>", 1, 2, 3, 6)


@pytest.mark.parametrize(("width", "size", "stride", "widths"), [("%n", "?", "?", (1, 8)), ("1", "1", "8", (1,))])
def test_a_collapse_ignores_the_stride_of_a_unit_dimension(width, size, stride, widths):
    part = f"memref<6x{size}xf32, strided<[8, 1]>>"
    body = f"""
      %part = memref.subview %m[0, 0] [6, {width}] [1, 1] : memref<6x8xf32> to {part}
      %view = memref.collapse_shape %part [[0, 1]] : {part} into"""
    lowered(body, f"memref<{'?' if size == '?' else 6}xf32, strided<[{stride}]>>", *widths)


@pytest.mark.parametrize("number", ["index", "i32"])
def test_a_reshape_becomes_a_cast(number):
    text = f"""func.func @main(%m: memref<6x8xf32>, %shape: memref<3x{number}>) -> tensor<?x2x?xf32> {{
      %view = memref.reshape %m(%shape) : (memref<6x8xf32>, memref<3x{number}>) -> memref<?x2x?xf32>
      %seen = bufferization.to_tensor %view : memref<?x2x?xf32> to tensor<?x2x?xf32>
      return %seen : tensor<?x2x?xf32>
    }}"""
    shape = np.array([8, 2, 3], np.int32 if number == "i32" else np.int64)
    lowered_alike(text, "memref-expand", [floats(6, 8), shape], gone=("memref.reshape",))

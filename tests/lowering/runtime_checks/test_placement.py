"""Where `--generate-runtime-verification` puts checks, and where it needs none. What they catch is tested natively."""

import numpy as np
import pytest

import pyopt
from tests.support import count, mlir_opt, transformed

TILED = """
func.func @main(%m: memref<?xf32>, %x: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %n = memref.dim %m, %c0 : memref<?xf32>
  scf.for %i = %c0 to %n step %c8 {
    %size = affine.min affine_map<(i)[n] -> (8, n - i + SLACK)>(%i)[%n]
    %tile = memref.subview %m[%i] [%size] [1] : memref<?xf32> to memref<?xf32, strided<[1], offset: ?>>
    scf.for %j = %c0 to %size step %c1 {
      memref.store %x, %tile[%j] : memref<?xf32, strided<[1], offset: ?>>
    }
  }
  return
}"""

CHAIN = """
func.func @main(%a: tensor<?xf32>, %b: tensor<?xf32>, %c: tensor<?xf32>) -> tensor<?xf32> {
  %0 = arith.addf %a, %b : tensor<?xf32>
  %1 = arith.mulf %0, %b : tensor<?xf32>
  PRINT
  %2 = arith.subf %1, %c : tensor<?xf32>
  return %2 : tensor<?xf32>
}"""


def checked(text):
    return transformed(text, "generate-runtime-verification")


def order_of(module):
    return [op.name for op in module.walk() if op.name in ("cf.assert", "arith.addf", "arith.subf", "vector.print")]


def test_what_is_proved_leaves_no_trace():
    text = TILED.replace("SLACK", "0")
    assert str(checked(text)) == str(pyopt.parse(text))


def test_a_tile_that_is_one_too_long_is_checked_once():
    module = checked(TILED.replace("SLACK", "1"))
    assert count(module, "cf.assert") == 1
    with pytest.raises(pyopt.Error, match=r"assertion failed: .*:9:13: out of bounds: indices \? to \?"):
        pyopt.run(module, np.zeros(3, np.float32), 1.0)
    assert "cf.assert" in mlir_opt(str(module))


def test_checks_of_shapes_gather_at_the_top_and_are_not_repeated():
    assert order_of(checked(CHAIN.replace("PRINT", ""))) == ["cf.assert", "cf.assert", "arith.addf", "arith.subf"]


def test_a_check_stays_after_output():
    module = checked(CHAIN.replace("PRINT", 'vector.print str "x"'))
    assert order_of(module) == ["cf.assert", "arith.addf", "vector.print", "cf.assert", "arith.subf"]


def test_a_check_in_one_branch_does_not_cover_the_other():
    load = "%x = memref.load %m[%i] : memref<4xf32>"
    text = f"func.func @f(%m: memref<4xf32>, %i: index, %c: i1) {{ scf.if %c {{ {load} }} else {{ {load} }}\n return }}"
    assert count(checked(text), "cf.assert") == 2

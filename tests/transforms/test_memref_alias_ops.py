"""Accesses through views go to the same elements of the buffer."""

from random import Random

import pytest

import pyopt
from pyopt.checking import random_loops
from pyopt.dialects import memref
from tests.support import parse, transformed


@pytest.mark.parametrize(
    ("whole", "view", "type", "indices"),
    [
        ("6x8", "subview %m[1, %j] [2, 2] [3, 2] : WHOLE to", "memref<2x2xi32, strided<[24, 2], offset: ?>>", "%i, %j"),
        ("6x8", "subview %m[%j, 1] [1, 3] [1, 1] : WHOLE to", "memref<3xi32, strided<[1], offset: ?>>", "%i"),
        ("?x3x2", "collapse_shape %m [[0, 1], [2]] : WHOLE into", "memref<?x2xi32>", "%i, %j"),
        ("1x1", "collapse_shape %m [] : WHOLE into", "memref<i32>", ""),
        ("12", "expand_shape %m [[0, 1, 2]] output_shape [2, 3, 2] : WHOLE into", "memref<2x3x2xi32>", "%j, %i, %j"),
    ],
)
def test_a_view(whole, view, type, indices):
    text = f"""func.func @main(%m: WHOLE, %i: index, %j: index, %x: i32) -> i32 {{
      %v = memref.{view} {type}
      %old = memref.load %v[{indices}] : {type}
      memref.store %x, %v[{indices}] : {type}
      return %old : i32
    }}"""
    pyopt.check(module := parse(text.replace("WHOLE", f"memref<{whole}xi32>")), "fold-memref-alias-ops", trials=25)
    assert not list(module.walk(pyopt.ir.ViewLike))


def test_random_programs():
    for seed in range(20):
        module = transformed(random_loops(Random(seed).randrange, 6), "lower-affine,canonicalize")
        pyopt.check(module, "fold-memref-alias-ops", trials=3)
        assert not any(isinstance(op.memref.op, memref.SubView) for op in module.walk(memref.Load))

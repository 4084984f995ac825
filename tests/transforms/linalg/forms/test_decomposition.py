"""Pads and packs in simpler ops give the same tensors."""

import numpy as np
import pytest

import pyopt
from tests.support import count, parse


@pytest.mark.parametrize(
    ("plain", "packed", "tiling"),
    [
        ("10x3", "3x3x4", "inner_dims_pos = [0] inner_tiles = [4]"),
        ("10x3", "2x3x2x4", "outer_dims_perm = [1, 0] inner_dims_pos = [1, 0] inner_tiles = [2, 4]"),
        ("?x3", "?x3x4", "inner_dims_pos = [0] inner_tiles = [4]"),
        ("10x?", "?x3x4", "inner_dims_pos = [0] inner_tiles = [4]"),
    ],
)
def test_packs(plain, packed, tiling):
    a, b = f"tensor<{plain}xi32>", f"tensor<{packed}xi32>"
    module = parse(f"""func.func @main(%a: {a}, %b: {b}, %x: i32) -> ({b}, {a}) {{
      %p = linalg.pack %a padding_value(%x : i32) {tiling} into %b : {a} -> {b}
      %u = linalg.unpack %b {tiling} into %a : {b} -> {a}
      return %p, %u : {b}, {a}
    }}""")
    shape = [int(size) for size in packed.replace("?", "3").split("x")]
    inputs = [np.arange(30, dtype="i4").reshape(10, 3), -np.arange(np.prod(shape), dtype="i4").reshape(shape), 77]
    pyopt.check(module, "linalg-decompose-packs,convert-tensor-to-linalg", inputs=inputs)
    assert [count(module, name) for name in ("linalg.pack", "linalg.unpack", "tensor.pad")] == [0, 0, 0]


@pytest.mark.parametrize(
    ("body", "pads"), [("%b = arith.constant 7 : index", 0), ("%b = arith.addi %i, %i : index", 1)]
)
def test_only_a_uniform_border_becomes_a_fill(body, pads):
    module = parse(f"""func.func @main(%a: tensor<?xindex>) -> tensor<?xindex> {{
      %p = tensor.pad %a low[2] high[1] {{ ^bb0(%i: index): {body} tensor.yield %b : index }} : tensor<?xindex> to tensor<?xindex>
      return %p : tensor<?xindex>
    }}""")
    pyopt.check(module, "convert-tensor-to-linalg", trials=6)
    assert count(module, "tensor.pad") == pads

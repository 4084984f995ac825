"""A loop carries a subset only if nothing else could tell."""

import pytest

import pyopt
from pyopt.checking import check_against
from pyopt.dialects import scf
from pyopt.transforms.scf.subsets import hoist_transfers
from tests.support import parse

START = "%c0 = arith.constant 0 : index %c1 = arith.constant 1 : index %c3 = arith.constant 3 : index %p = arith.constant 5 : i32"
TENSORS = f"""func.func @main(%init: tensor<8xi32>, %n: index) -> tensor<8xi32> {{ {START}
  %r = scf.for %i = %c0 to %c3 step %c1 iter_args(%t = %init) -> tensor<8xi32> {{
    %s = tensor.extract_slice %t[2] [4] [1] : tensor<8xi32> to tensor<4xi32>
    %old = vector.transfer_read %s[%c1], %p {{in_bounds = [true]}} : tensor<4xi32>, vector<2xi32>
    %new = arith.addi %old, %old : vector<2xi32>
    %u = vector.transfer_write %new, %s[%c1] {{in_bounds = [true]}} : vector<2xi32>, tensor<4xi32>
    %v = tensor.insert_slice %u into %t[2] [4] [1] : tensor<4xi32> into tensor<8xi32>
    scf.yield %v : tensor<8xi32>
  }}
  return %r : tensor<8xi32>
}}"""
MEMREFS = f"""func.func @main(%m: memref<8xi32>, %other: memref<i32>) {{ {START}
  scf.for %i = %c0 to %c3 step %c1 {{
    %old = vector.transfer_read %m[%c1], %p {{in_bounds = [true]}} : memref<8xi32>, vector<2xi32>
    %new = arith.addi %old, %old : vector<2xi32>
    vector.transfer_write %new, %m[%c1] {{in_bounds = [true]}} : vector<2xi32>, memref<8xi32>
  }}
  return
}}"""


def carried(module):
    return [str(type) for loop in module.walk(scf.For) for type in loop.result_types]


@pytest.mark.parametrize(
    ("old", "new", "type"),
    [
        ("", "", "vector<2xi32>"),
        ("%s[%c1]", "%s[%i]", "tensor<4xi32>"),
        ("%s[%c1], %p {in_bounds = [true]}", "%s[%c0], %p", "tensor<4xi32>"),
        ("into %t[2]", "into %t[1]", "tensor<8xi32>"),
        ("to %c3", "to %n", "tensor<8xi32>"),
    ],
)
def test_tensors(old, new, type):
    pyopt.check(module := parse(TENSORS.replace(old, new)), "loop-invariant-subset-hoisting", trials=4)
    assert carried(module) == [type]


@pytest.mark.parametrize(
    ("old", "new", "types"),
    [("", "", ["vector<2xi32>"]), ("%new =", "memref.store %p, %other[] : memref<i32> %new =", []), ("%m[%c1]", "%m[%i]", [])],
)  # fmt: skip
def test_memrefs(old, new, types):
    hoist_transfers(module := parse(text := MEMREFS.replace(old, new)))
    pyopt.verify(module)
    check_against(parse(text), module, trials=6)
    assert carried(module) == types

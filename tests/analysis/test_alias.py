import numpy as np
import pytest

import pyopt
from pyopt.analysis import AliasAnalysis, AliasResult, may_alias
from pyopt.analysis.copies import redundant_phis
from pyopt.dialects import func
from tests.support import count, parse, transformed

PROGRAM = """
memref.global @g : memref<4xf32>
func.func private @opaque() -> memref<4xf32>
func.func @f(%arg: memref<4xf32>, %other: memref<4xf32>, %c: i1, %n: index) {
  %global = memref.get_global @g : memref<4xf32>
  %a = memref.alloc() : memref<4xf32>
  %b = memref.alloc() : memref<4xf32>
  %stack = memref.alloca() : memref<4xf32>
  %unknown = call @opaque() : () -> memref<4xf32>
  %either = arith.select %c, %a, %b : memref<4xf32>
  %view = memref.subview %either[0] [2] [1] : memref<4xf32> to memref<2xf32, strided<[1]>>
  %kept, %last = scf.for %i = %n to %n step %n iter_args(%same = %a, %old = %b) -> (memref<4xf32>, memref<4xf32>) {
    %new = memref.alloc() : memref<4xf32>
    %still = arith.select %c, %same, %a : memref<4xf32>
    scf.yield %still, %new : memref<4xf32>, memref<4xf32>
  }
  cf.cond_br %c, ^join(%a : memref<4xf32>), ^join(%arg : memref<4xf32>)
^join(%joined: memref<4xf32>):
  return
}
"""


def analyse():
    *_, function = parse(PROGRAM).walk(func.Func)
    aliases = AliasAnalysis(function)
    return aliases, {value.name[1:]: value for value in aliases.inputs}


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ("a", "b", "NO"),
        ("view", "either", "MUST"),
        ("view", "a", "MAY"),
        ("view", "arg", "NO"),
        ("view", "stack", "NO"),
        ("arg", "other", "MAY"),
        ("arg", "global", "MAY"),
        ("unknown", "a", "MAY"),
        ("unknown", "new", "NO"),
        ("kept", "a", "MUST"),
        ("old", "new", "NO"),
        ("last", "b", "MAY"),
        ("last", "kept", "NO"),
        ("joined", "other", "MAY"),
        ("joined", "b", "NO"),
    ],
)
def test_the_graph_and_the_local_query_agree(a, b, expected):
    aliases, values = analyse()
    for x, y in ((values[a], values[b]), (values[b], values[a])):
        assert aliases.alias(x, y) is AliasResult[f"{expected}_ALIAS"]
        assert may_alias(x, y, at_once=True) == (expected != "NO")


def test_a_new_buffer_is_the_loop_carried_one_of_the_next_iteration():
    _, values = analyse()
    assert may_alias(values["old"], values["new"])


def test_disjoint_arguments():
    _, values = analyse()
    assert not may_alias(values["joined"], values["other"], disjoint_arguments=True)
    assert may_alias(values["joined"], values["arg"], disjoint_arguments=True)


def test_origins_beyond_the_reach_of_a_query_count_as_unknown():
    selects = "\n".join(f"%s{n + 1} = arith.select %c, %s{n}, %s{n} : memref<f32>" for n in range(100))
    text = f"func.func @f(%s0: memref<f32>, %c: i1) {{\n{selects}\nreturn\n}}"
    (function,) = parse(text).walk(func.Func)
    assert may_alias(function.body.entry.last.previous.result, function.body.entry.arguments[0])


def test_an_inner_loop_is_redundant_within_an_outer_one_that_is_not():
    sources = {"outer": ["a", "next"], "inner": ["outer", "inner"], "next": ["inner", "b"]}
    assert redundant_phis(sources, lambda value, phi: True) == {"inner": "outer"}


SELECTED = """
func.func @f(%x: memref<4x4xf32>, %c: i1) -> memref<4x4xf32> {
  %a = memref.alloc() : memref<4x4xf32>
  %b = memref.alloc() : memref<4x4xf32>
  %out = arith.select %c, %a, OTHER : memref<4x4xf32>
  linalg.transpose ins(%x : memref<4x4xf32>) outs(%out : memref<4x4xf32>) permutation = [1, 0]
  return %out : memref<4x4xf32>
}
"""


def test_an_op_on_a_select_of_two_allocations_is_tiled():
    module = transformed(SELECTED.replace("OTHER", "%b"), "linalg-tile{tile-sizes=2,2}")
    assert count(module, "scf.for") == 2
    x = np.arange(16, dtype=np.float32).reshape(4, 4)
    np.testing.assert_array_equal(pyopt.run(module, x, False, entry="f"), x.T)


def test_an_op_on_a_select_that_may_be_its_input_is_not_tiled():
    module = transformed(SELECTED.replace("OTHER", "%x"), "linalg-tile{tile-sizes=2,2}")
    assert count(module, "scf.for") == 0


@pytest.mark.parametrize("view", ["memref.cast {} : !M to !M", "memref.subview {}[%n, 0] [%n, %n] [1, 1] : !M to !M"])
@pytest.mark.parametrize(
    ("passes", "made"),
    [
        ("linalg-vectorize{assume-disjoint}", "vector.transfer_write"),
        ("linalg-tile{tile-sizes=2}", "scf.for"),
        ("linalg-tile-and-fuse", "scf.parallel"),
        ("linalg-guard-overlaps", "scf.if"),
        ("affine-parallelize", "affine.parallel"),
    ],
)
def test_views_of_each_other_in_dead_code_hang_no_pass(view, passes, made):
    text = f"""
    !M = memref<?x?xf32, strided<[?, 1], offset: ?>>
    func.func @main(%n: index, %x: f32) {{
      return
    ^dead:
      %v = {view.format("%w")}
      %w = {view.format("%v")}
      linalg.fill ins(%x : f32) outs(%v : !M)
      %own = memref.alloca() : memref<4xf32>
      affine.for %i = 0 to 4 {{
        %0 = affine.load %v[%i, 0] : !M
        affine.store %0, %own[%i] : memref<4xf32>
      }}
      return
    }}"""
    assert count(transformed(text, passes), made)

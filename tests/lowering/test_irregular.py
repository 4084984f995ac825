"""Gathers, scans, interleaving and generic atomics, against numpy, upstream and their own lowerings."""

import numpy as np
import pytest

import pyopt
from pyopt.checking import check_against
from tests.support import assert_prints_as_upstream, assert_rejected, mlir_opt, parse

MEMORY = """
func.func @main(%m: memref<2x6xf32>, %t: tensor<6xf32>, %at: vector<4xi32>, %mask: vector<4xi1>, %v: vector<4xf32>) -> (memref<2x6xf32>, vector<4xf32>, vector<4xf32>, tensor<6xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %g = vector.gather %t[%c1] [%at], %mask, %v : tensor<6xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  %s = vector.scatter %t[%c1] [%at], %mask, %v : tensor<6xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32> -> tensor<6xf32>
  %e = vector.expandload %m[%c1, %c1], %mask, %v : memref<2x6xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  vector.compressstore %m[%c0, %c1], %mask, %v : memref<2x6xf32>, vector<4xi1>, vector<4xf32>
  return %m, %g, %e, %s : memref<2x6xf32>, vector<4xf32>, vector<4xf32>, tensor<6xf32>
}"""
LANES = """
func.func @main(%a: vector<2x4xi32>) -> (vector<2x2xi32>, vector<2x4xi32>) {
  %even, %odd = vector.deinterleave %a : vector<2x4xi32> -> vector<2x2xi32>
  %swapped = vector.interleave %odd, %even : vector<2x2xi32> -> vector<2x4xi32>
  return %even, %swapped : vector<2x2xi32>, vector<2x4xi32>
}"""
ATOMIC = """
func.func @main(%m: memref<3xf32>, %i: index) -> (f32, memref<3xf32>) {
  %old = memref.generic_atomic_rmw %m[%i] : memref<3xf32> {
  ^bb0(%now: f32):
    %n = arith.index_cast %i : index to i32
    %x = arith.sitofp %n : i32 to f32
    %new = arith.subf %x, %now : f32
    memref.atomic_yield %new : f32
  }
  return %old, %m : f32, memref<3xf32>
}"""


def scan(shape, rest, dim, inclusive):
    a, b = f"vector<{shape}xi32>", f"vector<{rest}i32>"
    return f"""func.func @main(%a: {a}, %b: {b}) -> ({a}, {b}) {{
      %all, %last = vector.scan <add>, %a, %b {{inclusive = {inclusive}, reduction_dim = {dim} : i64}} : {a}, {b}
      return %all, %last : {a}, {b}
    }}"""


SCANS = [scan(*each, inclusive) for each in [("2x3x2", "2x2x", 1), ("5", "", 0)] for inclusive in ("true", "false")]


@pytest.mark.parametrize("text", [MEMORY, LANES, ATOMIC, *SCANS])
def test_they_print_and_lower(text):
    assert_prints_as_upstream(text)
    pyopt.check(module := parse(text), "lower-to-llvm-pipeline", trials=12)
    assert {op.name.partition(".")[0] for op in module.walk()} == {"builtin", "llvm"}


@pytest.fixture(params=["interp", "native"])
def engine(request):
    if request.param == "interp":
        return lambda text, *arguments: pyopt.run(parse(text), *arguments)
    pytest.importorskip("llvmlite")
    return lambda text, *arguments: pyopt.compile(parse(text))(*arguments)


def test_memory(engine):
    m, t, v = np.arange(12, dtype="f4").reshape(2, 6), np.arange(20, 26, dtype="f4"), -np.arange(1, 5, dtype="f4")
    at, mask = np.int32([3, -1, 1 << 30, 0]), np.array([1, 1, 0, 1], bool)
    updated, *results = engine(MEMORY, m, t, at, mask, v)
    assert [each.tolist() for each in results] == [[24, 20, -3, 21], [7, 8, -3, 9], [-2, -4, 22, 23, -1, 25]]
    assert updated[0].tolist() == [0, -1, -2, -4, 4, 5]
    with pytest.raises(pyopt.Error, match="out of bounds"):
        engine(MEMORY, m, t, at, ~mask, v)


def test_lanes(engine):
    even, swapped = engine(LANES, a := np.arange(8, dtype="i4").reshape(2, 4))
    assert (even == a[:, ::2]).all() and (swapped == a[:, [1, 0, 3, 2]]).all()


def test_an_atomic_update(engine):
    old, m = engine(ATOMIC, np.float32([1, 2, 7]), 2)
    assert (old, m.tolist()) == (7, [1, 2, -5])
    with pytest.raises(pyopt.Error, match="out of bounds"):
        engine(ATOMIC, m, 3)


@pytest.mark.parametrize("text", SCANS[:2])
def test_a_scan_means_what_upstream_lowers_it_to(text):
    schedule = """module attributes {transform.with_named_sequence} {
      transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
        %f = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
        transform.apply_patterns to %f { transform.apply_patterns.vector.lower_scan } : !transform.any_op
        transform.yield
      }
    }"""
    theirs = mlir_opt(text + schedule, "--transform-interpreter", "--test-transform-dialect-erase-schedule")
    assert "vector.scan" not in theirs
    check_against(parse(text), parse(theirs), trials=4)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (MEMORY.replace("vector<4xi32>", "vector<3xi32>"), "one index for each lane"),
        (scan("2x3", "3x", 1, "true"), "needs an initial value of type vector<2xi32>"),
        (ATOMIC.replace("%n =", "memref.store %now, %m[%i] : memref<3xf32> %n ="), "side effects"),
    ],
)
def test_mistakes(text, words):
    assert_rejected(text, words)

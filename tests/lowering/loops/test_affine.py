import numpy as np
import pytest

import pyopt
from pyopt.dialects import arith, scf
from tests.lowering.behaviour import GREATEST, LEAST, floats, lowered_alike
from tests.support import count, mlir_opt, parse, transformed

DIVIDENDS = [LEAST, LEAST + 1, -9, -8, -1, 0, 1, 6, 8, GREATEST]


def lowered(text, *calls):
    return lowered_alike(text, "lower-affine", *calls, gone="affine.")


@pytest.mark.parametrize("operator", ["floordiv", "ceildiv", "mod"])
@pytest.mark.parametrize("divisor", ["3", "8", "s0"])
def test_divisions_round_rightly_at_the_extremes(operator, divisor):
    text = f"""
    func.func @main(%x: index, %n: index) -> index {{
      %r = affine.apply affine_map<(d0)[s0] -> (d0 {operator} {divisor})>(%x)[%n]
      return %r : index
    }}"""
    lowered(text, *([x, n] for x in DIVIDENDS for n in (1, GREATEST)))


def test_indices_and_extrema():
    text = """
    func.func @main(%x: index, %n: index) -> (index, index, index, index, index, index) {
      %least = affine.min affine_map<(d0)[s0] -> (d0 - s0, 4, d0 * s0)>(%x)[%n]
      %most = affine.max affine_map<(d0)[s0] -> (d0 - s0, 4, d0 * s0)>(%x)[%n]
      %i:3 = affine.delinearize_index %x into (%n, 4) : index, index, index
      %back = affine.linearize_index [%i#2, %i#1, %i#0] by (9, 5, %n) : index
      return %least, %most, %i#0, %i#1, %i#2, %back : index, index, index, index, index, index
    }"""
    lowered(text, *([x, 3] for x in (-29, -1, 0, 5, 100)))


def test_loops_and_conditions():
    text = """
    func.func @main(%m: memref<16xf32>, %n: index) -> f32 {
      %zero = arith.constant 0.0 : f32
      %sum = affine.for %i = max affine_map<()[s0] -> (1, s0 - 9)>()[%n] to min affine_map<()[s0] -> (s0, 15)>()[%n]
          step 2 iter_args(%so_far = %zero) -> f32 {
        %x = affine.if affine_set<(d0) : (d0 mod 3 == 0, 10 - d0 >= 0)>(%i) -> f32 {
          %next = affine.load %m[%i + 1] : memref<16xf32>
          affine.yield %next : f32
        } else {
          affine.yield %so_far : f32
        }
        affine.if affine_set<(d0) : (d0 - 4 >= 0)>(%i) {
          affine.store %x, %m[15 - %i] : memref<16xf32>
        }
        %more = arith.addf %so_far, %x : f32
        affine.yield %more : f32
      }
      return %sum : f32
    }"""
    lowered(text, *([floats(16), n] for n in (-1, 4, 12, 20)))


@pytest.mark.parametrize(
    ("kind", "type", "dtype"),
    [
        *((kind, "f32", np.float32) for kind in ("addf", "mulf", "maximumf", "minimumf")),
        *((kind, "i8", np.int8) for kind in ("addi", "muli", "andi", "ori")),
    ],
)
def test_parallel_reductions_start_from_their_identity(kind, type, dtype):
    text = f"""
    func.func @main(%m: memref<2x3x{type}>, %n: index) -> {type} {{
      %r = affine.parallel (%i, %j) = (0, 0) to (2, min(symbol(%n), 3)) reduce ("{kind}") -> {type} {{
        %x = affine.load %m[%i, %j] : memref<2x3x{type}>
        affine.yield %x : {type}
      }}
      return %r : {type}
    }}"""
    data = np.array([[3, -7, 5], [-1, 9, 2]]).astype(dtype)
    lowered(text, [data, 0], [data, 5])


def reduction(kind, type):
    return f"""
    func.func @main(%x: {type}) -> {type} {{
      %r = affine.parallel (%i) = (0) to (2) reduce ("{kind}") -> {type} {{ affine.yield %x : {type} }}
      return %r : {type}
    }}"""


@pytest.mark.parametrize(
    ("kind", "type", "identity"), [("maxs", "si8", -128), ("mins", "si8", 127), ("maxu", "ui8", 0), ("minu", "ui8", -1)]
)
def test_extrema_of_types_with_a_sign_are_computed_without_it(kind, type, identity):
    module = lowered(reduction(kind, type))
    assert arith.constant_integer(next(module.walk(scf.Parallel)).inits[0]) == identity
    assert count(module, f"arith.{kind}i") == 1


def test_a_reduction_with_no_identity_is_refused():
    with pytest.raises(pyopt.Error, match="the reduction 'assign'"):
        transformed(reduction("assign", "f32"), "lower-affine")


def test_vector_accesses_hints_and_transfers_are_those_of_mlir():
    text = """
    func.func @main(%a: memref<64xf32>, %b: memref<64xf32, 1>, %tag: memref<4xi32>, %i: index, %n: index) {
      %v = affine.vector_load %a[%i] : memref<64xf32>, vector<4xf32>
      affine.vector_store %v, %b[%n] : memref<64xf32, 1>, vector<4xf32>
      affine.prefetch %a[%i], write, locality<2>, data : memref<64xf32>
      affine.dma_start %a[%i], %b[%n], %tag[%i], %n, %i, %n : memref<64xf32>, memref<64xf32, 1>, memref<4xi32>
      affine.dma_wait %tag[%i], %n : memref<4xi32>
      return
    }"""
    assert str(transformed(text, "lower-affine")) == str(parse(mlir_opt(text, "--lower-affine")))


def test_constants_are_shared():
    loops = "affine.for %i = 0 to 8 { affine.store %x, %m[%i] : memref<8xf32> }\n" * 3
    module = lowered(f"func.func @main(%m: memref<8xf32>, %x: f32) {{ {loops} return }}", [floats(8), np.float32(1)])
    assert count(module, "arith.constant") == 3

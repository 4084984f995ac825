"""Casts between the two halves of a lowering."""

import numpy as np
import pytest

from pyopt.syntax import parse_type
from tests.interpreter.support import assert_faults, evaluate, main
from tests.support import mlir_opt

PROGRAM = """
func.func private @corner(%u: memref<*xf32>) -> f32 {
  %c1 = arith.constant 1 : index
  %m = memref.cast %u : memref<*xf32> to memref<?x2xf32>
  %x = memref.load %m[%c1, %c1] : memref<?x2xf32>
  return %x : f32
}
func.func @main(%m: memref<?x2xf32>, %v: vector<2x2xf32>) -> (memref<f32>, vector<2x2xf32>) {
  %u = memref.cast %m : memref<?x2xf32> to memref<*xf32>
  %x = call @corner(%u) : (memref<*xf32>) -> f32
  %r = memref.alloc() {alignment = 64} : memref<f32>
  memref.store %x, %r[] : memref<f32>
  %w = arith.addf %v, %v : vector<2x2xf32>
  return %r, %w : memref<f32>, vector<2x2xf32>
}
"""


@pytest.mark.parametrize("flag", ["--finalize-memref-to-llvm", "--convert-arith-to-llvm", "--convert-func-to-llvm"])
def test_half_lowered_programs_run(flag):
    signature = parse_type("(memref<?x2xf32>, vector<2x2xf32>) -> (memref<f32>, vector<2x2xf32>)")
    x = np.float32([[1, 2], [3, 4]])
    corner, doubled = evaluate(mlir_opt(PROGRAM, flag), x, x, signature=signature)
    assert (corner, doubled.tolist()) == (4, [[2, 4], [6, 8]])


def test_a_change_of_signedness_keeps_the_bits():
    body = """%u = builtin.unrealized_conversion_cast %x : i8 to ui8
      %least = affine.parallel (%i) = (0) to (2) reduce ("minu") -> ui8 { affine.yield %u : ui8 }
      return %least : ui8"""
    assert evaluate(main(body, "%x: i8", "ui8"), -2) == 254
    body = "%u = builtin.unrealized_conversion_cast %x : tensor<?xi8> to tensor<?xui8>\n return %u : tensor<?xui8>"
    assert evaluate(main(body, "%x: tensor<?xi8>", "tensor<?xui8>"), [-2]).tolist() == [254]


def test_any_other_cast_can_only_be_undone():
    there = "%a = builtin.unrealized_conversion_cast %one : f32 to i1\n %b = builtin.unrealized_conversion_cast %a : i1 to i8 // here\n"
    assert (
        evaluate(
            main(f"{there} %r = builtin.unrealized_conversion_cast %b : i8 to f32\n return %r : f32", returns="f32")
        )
        == 1
    )
    assert_faults(main(f"{there} return %b : i8", returns="i8"), "cannot be run from (f32) to (i8)")


ROWS = "memref<2xvector<2x3xi8>>"
PADDED_ROWS = f"""
func.func @main(%bytes: memref<16xi8>) -> vector<2x3xi8> {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = memref.view %bytes[%c0][] : memref<16xi8> to {ROWS}
  %last = memref.load %rows[%c1] : {ROWS}
  return %last : vector<2x3xi8>
}}"""


@pytest.mark.parametrize(
    "flags", [[], ["--convert-func-to-llvm"], ["--convert-to-llvm", "--reconcile-unrealized-casts"]]
)
def test_the_rows_of_a_vector_are_padded_at_every_level(flags):
    signature = parse_type("(memref<16xi8>) -> vector<2x3xi8>")
    last = evaluate(mlir_opt(PADDED_ROWS, *flags), np.arange(16), signature=signature)
    assert last.tolist() == [[8, 9, 10], [12, 13, 14]]

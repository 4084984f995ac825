"""MLIR's cleaning and loop passes: each does its work on a small case, and keeps what random programs compute."""

import os
from contextlib import suppress
from itertools import islice
from random import Random

import ml_dtypes
import numpy as np
import pytest

import pyopt
from pyopt.checking.findings import UncheckedError
from pyopt.checking.programs import random_arithmetic, random_loops, random_network, random_program
from tests.support import count, parse, transformed

TWO_NESTS = """func.func @main(%x: memref<8xi32>) -> memref<8xi32> {
  %t = memref.alloc() : memref<8xi32>
  %r = memref.alloc() : memref<8xi32>
  affine.for %i = 0 to 8 {
    %a = affine.load %x[%i] : memref<8xi32>
    affine.store %a, %t[%i] : memref<8xi32>
  }
  affine.for %i = 0 to 8 {
    %a = affine.load %t[7 - %i] : memref<8xi32>
    affine.store %a, %r[%i] : memref<8xi32>
  }
  return %r : memref<8xi32>
}"""
NEST = """func.func @main(%x: memref<4x6xi32>) -> i32 {
  %zero = arith.constant 0 : i32
  affine.for %i = 0 to 4 {
    affine.for %j = 1 to 6 step 2 {
      affine.store %zero, %x[%i, %j] : memref<4x6xi32>
    }
  }
  %sum = affine.for %i = 0 to 4 iter_args(%s = %zero) -> i32 {
    %a = affine.load %x[%i, 0] : memref<4x6xi32>
    %t = arith.addi %s, %a : i32
    affine.yield %t : i32
  }
  return %sum : i32
}"""
PARALLEL = """func.func @main(%x: i32) -> memref<8xi32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %t = memref.alloc() : memref<8xi32>
  scf.parallel (%i) = (%c0) to (%c8) step (%c1) {
    memref.store %x, %t[%i] : memref<8xi32>
  }
  scf.parallel (%i) = (%c0) to (%c8) step (%c1) {
    %a = memref.load %t[%i] : memref<8xi32>
    %inside = arith.cmpi slt, %i, %c8 : index
    %b = arith.select %inside, %a, %x : i32
    memref.store %b, %t[%i] : memref<8xi32>
  }
  return %t : memref<8xi32>
}"""
TENSORS = """#same = affine_map<(i, j) -> (i, j)>
func.func private @first(%x: tensor<1x?xf32>, %unused: index) -> tensor<1x?xf32> {
  return %x : tensor<1x?xf32>
}
func.func @main(%x: tensor<1x?xf32>, %y: tensor<8xf32>) -> (tensor<1x?xf32>, index, vector<2xf32>) {
  %c1 = arith.constant 1 : index
  %pad = arith.constant 0.0 : f32
  %r = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel", "parallel"]}
      ins(%x : tensor<1x?xf32>) outs(%x : tensor<1x?xf32>) {
  ^bb0(%a: f32, %b: f32):
    %e = math.exp %a : f32
    linalg.yield %e : f32
  } -> tensor<1x?xf32>
  %n = tensor.dim %r, %c1 : tensor<1x?xf32>
  %s = call @first(%r, %n) : (tensor<1x?xf32>, index) -> tensor<1x?xf32>
  %part = tensor.extract_slice %y[2] [4] [1] : tensor<8xf32> to tensor<4xf32>
  %v = vector.transfer_read %part[%c1], %pad {in_bounds = [true]} : tensor<4xf32>, vector<2xf32>
  return %s, %n, %v : tensor<1x?xf32>, index, vector<2xf32>
}"""


@pytest.mark.parametrize(
    ("text", "pipeline", "shown", "times"),
    [
        (TWO_NESTS, "affine-loop-fusion", "affine.for", 1),
        (TWO_NESTS, "affine-loop-fusion,affine-scalrep", "affine.load", 1),
        (NEST, "affine-loop-coalescing", "affine.for", 2),
        (NEST, "affine-parallelize{max-nested=1}", "affine.parallel", 1),
        (NEST, "affine-parallelize{parallel-reductions}", "affine.for", 0),
        (PARALLEL, "scf-parallel-loop-fusion", "scf.parallel", 1),
        (PARALLEL, "int-range-optimizations", "arith.cmpi", 0),
        (TENSORS, "remove-dead-values", "@first(%arg0: tensor<1x?xf32>)", 1),
        (TENSORS, "fold-tensor-subset-ops", "tensor.extract_slice", 0),
        (TENSORS, "resolve-shaped-type-result-dims", "tensor.dim %arg0", 1),
        (TENSORS, "linalg-fold-unit-extent-dims", 'iterator_types = ["parallel"]', 1),
        (TENSORS, "linalg-specialize-generic-ops", "linalg.exp", 1),
        (TENSORS, "inline{default-pipeline=cse}", "call", 0),
    ],
)
def test_a_pass_does_its_work(text, pipeline, shown, times):
    module = parse(text)
    assert str(module).count(shown) != times
    pyopt.check(module, pipeline, trials=3)
    assert str(module).count(shown) == times


def test_nests_on_memrefs_that_may_overlap_stay_apart():
    text = TWO_NESTS.replace("%x: memref<8xi32>", "%x: memref<8xi32>, %r: memref<8xi32>")
    assert count(transformed(text.replace("%r = ", "%unused = "), "affine-loop-fusion"), "affine.for") == 2


def test_the_op_graph_quotes_what_the_ir_says(capsys):
    transformed('"a.b"() {note = "\\22]; evil"} : () -> ()', "view-op-graph")
    graph = capsys.readouterr().err
    assert graph.startswith("digraph") and "a.b" in graph and ' "]; evil' not in graph


@pytest.mark.parametrize(
    ("type", "dtype", "option"),
    [("bf16", "bfloat16", "bf16"), ("f4E2M1FN", "float4_e2m1fn", "f4e2m1"), ("f8E8M0FNU", "float8_e8m0fnu", "f8e8m0")],
)
def test_narrow_floats_are_converted_in_integers(type, dtype, option):
    text = f"""func.func @main(%x: vector<64xf32>) -> vector<64xf32> {{
      %narrow = arith.truncf %x : vector<64xf32> to vector<64x{type}>
      %wide = arith.extf %narrow : vector<64x{type}> to vector<64xf32>
      return %wide : vector<64xf32>
    }}"""
    module = transformed(text, f"arith-expand{{include-{option}}}")
    x = np.linspace(0.125, 8, 64, dtype=np.float32) * np.float32(1 + 2**-8 * (option == "bf16"))
    assert count(module, "arith.truncf") + count(module, "arith.extf") == 0
    np.testing.assert_array_equal(pyopt.run(module, x), x.astype(getattr(ml_dtypes, dtype)).astype(np.float32))


def random_tiles(choose, size):
    """Loops over the terms of products, each of which updates one slice."""
    return str(
        transformed(
            random_network(choose, size), "linalg-tile{tile-sizes=2,0,2 ops=linalg.matmul},loop-invariant-code-motion"
        )
    )


@pytest.mark.filterwarnings("ignore:.*changed nothing")
@pytest.mark.parametrize(
    ("write", "pipeline"),
    [
        (random_loops, "affine-loop-fusion{maximal},affine-scalrep,affine-loop-coalescing"),
        (random_loops, "affine-parallelize{parallel-reductions},lower-affine,scf-parallel-loop-fusion,int-range-optimizations"),
        (random_arithmetic, "int-range-optimizations,remove-dead-values"),
        (random_program, "scf-for-loop-canonicalization,fold-tensor-subset-ops,resolve-shaped-type-result-dims,remove-dead-values,int-range-optimizations"),
        (random_network, "linalg-generalize-named-ops,linalg-fold-unit-extent-dims,linalg-specialize-generic-ops"),
        (random_tiles, "loop-invariant-subset-hoisting"),
        (random_program, "convert-tensor-to-linalg"),
        (random_program, "generate-runtime-verification"),
        (random_loops, "lower-affine,scf-for-loop-range-folding,symbol-privatize{exclude=main},strip-debuginfo,test-lower-to-llvm"),
    ],
)  # fmt: skip
def test_random_programs(write, pipeline):
    def is_changed(text):
        return str(transformed(text, pipeline)) != str(parse(text))

    wanted = int(os.environ.get("PYOPT_SEEDS", 5))
    programs = (write(Random(seed).randrange, 6) for seed in range(50 * wanted))
    changed = list(islice(filter(is_changed, programs), wanted))
    for text in changed:
        with suppress(UncheckedError):  # the program itself may fault
            pyopt.check(parse(text), pipeline, trials=2)
    assert changed

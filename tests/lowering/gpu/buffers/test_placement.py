"""Buffers stay on the device, and the host computes no floats."""

import re
from random import Random

import numpy as np
import pytest

import pyopt
from pyopt.checking.programs import random_program
from pyopt.interpreter import execute, run
from pyopt.runtime.calling import entry_function, random_arguments
from tests.lowering.gpu.support import assert_alike, for_gpu, randoms
from tests.support import EXAMPLES, count, parse

HALVING = """func.func @main(%x: tensor<5xf32>, %limit: f32) -> (tensor<5xf32>, f32) {
  %c0 = arith.constant 0 : index
  %halves = arith.constant dense<0.5> : tensor<5xf32>
  %y, %size = scf.while (%now = %x) : (tensor<5xf32>) -> (tensor<5xf32>, f32) {
    %first = tensor.extract %now[%c0] : tensor<5xf32>
    %square = arith.mulf %first, %first : f32
    %large = arith.cmpf ogt, %square, %limit : f32
    scf.condition(%large) %now, %square : tensor<5xf32>, f32
  } do {
  ^bb0(%now: tensor<5xf32>, %square: f32):
    %next = arith.mulf %now, %halves : tensor<5xf32>
    %marked = tensor.insert %square into %next[%c0] : tensor<5xf32>
    scf.yield %marked : tensor<5xf32>
  }
  return %y, %size : tensor<5xf32>, f32
}"""


@pytest.mark.parametrize("limit", [1e-4, 10.0])
def test_a_while_loop_keeps_its_state_and_its_arithmetic_on_the_device(limit):
    module = for_gpu(HALVING)
    assert not re.search(r"linalg\.|math\.|arith\.(add|sub|mul|div)f", str(module))
    assert_alike(module, HALVING, *randoms(5), np.float32(limit))


def test_work_on_a_buffer_follows_it_to_the_device():
    text = """func.func @main(%m: memref<4xf32>, %n: index) {
      %c0 = arith.constant 0 : index
      %v = vector.load %m[%c0] : memref<4xf32>, vector<4xf32>
      %other = memref.alloc(%n) : memref<?xf32>
      vector.store %v, %other[%c0] : memref<?xf32>, vector<4xf32>
      %x = memref.load %other[%c0] : memref<?xf32>
      %y = arith.mulf %x, %x : f32
      memref.store %y, %m[%c0] : memref<4xf32>
      memref.dealloc %other : memref<?xf32>
      return
    }"""
    assert_alike(for_gpu(text), text, *randoms(4), 4)


def test_a_vector_comes_back_whatever_its_shape():
    text = """func.func @main(%v: vector<2x3xf32>) -> vector<2x3xf32> {
      %w = arith.mulf %v, %v : vector<2x3xf32>
      return %w : vector<2x3xf32>
    }"""
    assert_alike(for_gpu(text), text, *randoms((2, 3)))


def test_a_buffer_of_vectors_that_a_kernel_would_pad_is_refused():
    text = """func.func @main(%m: memref<2xvector<3xf32>>, %v: vector<3xf32>) {
      scf.forall (%i) in (2) { memref.store %v, %m[%i] : memref<2xvector<3xf32>> }
      return
    }"""
    with pytest.raises(pyopt.Error, match="would pad the rows of vector<3xf32>"):
        for_gpu(text)


def test_the_example_of_the_manual_runs():
    text = (EXAMPLES / "mlp.mlir").read_text()
    function = entry_function(parse(text), None)
    arguments = random_arguments(function, function.signature, 0)
    np.testing.assert_allclose(run(for_gpu(text), *arguments), run(parse(text), *arguments), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_random_programs_keep_their_results(seed):
    text = random_program(Random(seed).randrange, 6)
    original = parse(text)
    function = entry_function(original, None)
    arguments = random_arguments(function, function.signature, seed)
    for got, wanted in zip(run(for_gpu(text), *arguments, check_leaks=True), run(original, *arguments), strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-5)


def test_intermediates_are_never_copied():
    text = """func.func @main(%a: tensor<4x4xf32>) -> tensor<4x4xf32> {
      %e = tensor.empty() : tensor<4x4xf32>
      %t = linalg.transpose ins(%a : tensor<4x4xf32>) outs(%e : tensor<4x4xf32>) permutation = [1, 0]
      %f = tensor.empty() : tensor<4x4xf32>
      %s = linalg.softmax dimension(1) ins(%t : tensor<4x4xf32>) outs(%f : tensor<4x4xf32>) -> tensor<4x4xf32>
      return %s : tensor<4x4xf32>
    }"""
    module = for_gpu(text)
    assert (count(module, "gpu.launch_func"), count(module, "gpu.memcpy")) == (2, 2)
    assert_alike(module, text, *randoms((4, 4)))


def test_globals_strided_arguments_and_calls():
    text = """memref.global "private" @total : memref<4xf32> = dense<1.0>
    func.func private @printMemrefF32(memref<*xf32>)
    func.func @main(%a: memref<4xf32, strided<[?], offset: ?>>) -> f32 {
      %c1 = arith.constant 1 : index
      %total = memref.get_global @total : memref<4xf32>
      linalg.add ins(%a, %total : memref<4xf32, strided<[?], offset: ?>>, memref<4xf32>) outs(%total : memref<4xf32>)
      memref.copy %total, %a : memref<4xf32> to memref<4xf32, strided<[?], offset: ?>>
      %any = memref.cast %total : memref<4xf32> to memref<*xf32>
      func.call @printMemrefF32(%any) : (memref<*xf32>) -> ()
      %x = memref.load %total[%c1] : memref<4xf32>
      return %x : f32
    }"""
    module, arguments = for_gpu(text), randoms(4)
    assert_alike(module, text, *arguments)
    printed = [execute(each, arguments).output.partition("data")[2] for each in (module, parse(text))]
    assert printed[0] == printed[1] != ""


def test_a_failed_assertion_stops_the_kernel():
    text = """func.func @main(%m: memref<4xi1>) {
      scf.forall (%i) in (4) {
        %ok = memref.load %m[%i] : memref<4xi1>
        cf.assert %ok, "bad"
      }
      return
    }"""
    module = for_gpu(text)
    run(module, np.ones(4, bool))
    with pytest.raises(pyopt.Error, match="trap"):
        run(module, np.array([True, True, False, True]))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("%m = func.call @make() : () -> memref<4xf32>", "cannot be moved to the device"),
        ("%m = memref.alloc() : memref<4xf32, 3>", "must be within a loop over blocks"),
    ],
)
def test_what_cannot_be_placed_is_refused(line, words):
    type = line.rpartition(" memref<")[2]
    text = f"""func.func private @make() -> memref<4xf32>
    func.func @main(%x: f32) -> memref<{type} {{
      {line}
      linalg.fill ins(%x : f32) outs(%m : memref<{type})
      return %m : memref<{type}
    }}"""
    with pytest.raises(pyopt.Error, match=words) as caught:
        for_gpu(text)
    assert caught.value.location.line == 3

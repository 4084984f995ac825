"""The dialects that frameworks export, with no framework at hand: against each other's levels, and against MLIR."""

import re
from pathlib import Path

import numpy as np
import pytest

import pyopt
from pyopt import parse
from pyopt.dialects import scf
from pyopt.runtime.calling import entry_function, random_arguments
from tests.support import assert_prints_as_upstream, assert_rejected, count, mlir_opt, transformed


def cases(name):
    texts = Path(__file__).with_name(name).read_text().split("// -----\n")
    return {re.search(r"func @(\w+)", text)[1]: text for text in texts}


TOSA, OTHERS = cases("tosa.mlir"), cases("others.mlir")
ALL = TOSA | OTHERS
UPSTREAM = (
    "builtin.module(tosa-to-mlprogram,func.func(tosa-optional-decompositions,tosa-to-scf,tosa-to-linalg-named,"
    "tosa-to-linalg,tosa-to-tensor,tosa-to-arith{include-apply-rescale=true}),cse)"
)


def arguments_for(module):
    function, generator = entry_function(module), np.random.default_rng(0)
    made = random_arguments(function, function.signature)
    return [
        generator.integers(-100, 100, each.shape).astype(each.dtype) if each.dtype.kind in "iu" else each
        for each in made
    ]


def assert_same(given, expected):
    given, expected = (each if isinstance(each, tuple) else (each,) for each in (given, expected))
    for got, want in zip(given, expected, strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5, strict=True)


@pytest.mark.parametrize("name", ALL)
def test_every_level_agrees(name):
    module = parse(ALL[name])
    assert str(parse(str(module))) == str(module)
    arguments = arguments_for(module)
    expected = pyopt.run(module, *arguments)
    assert_same(pyopt.compile(module)(*arguments), expected)
    pyopt.check(module, "bufferize-pipeline", trials=2)
    assert_same(pyopt.run(module, *arguments, check_leaks=True), expected)
    mlir_opt(str(module))


@pytest.mark.parametrize("name", TOSA)
def test_tosa_is_as_in_mlir(name):
    assert_prints_as_upstream(TOSA[name])
    module, theirs = parse(TOSA[name]), parse(mlir_opt(TOSA[name], f"--pass-pipeline={UPSTREAM}"))
    arguments = arguments_for(module)
    assert_same(pyopt.run(module, *arguments), pyopt.run(theirs, *arguments))


def test_the_passes_of_tosa_run_in_mlirs_order():
    steps = "tosa-to-scf,tosa-to-linalg-named,tosa-to-linalg,tosa-to-tensor,tosa-to-arith"
    for name in "quantized", "moves":
        pyopt.check(module := parse(TOSA[name]), f"func.func({steps})", trials=1)
        assert "tosa" not in str(module)


COUNTED = """
func.func @main(%cache: tensor<64x8xf32>, %n: tensor<i32>) -> tensor<64x8xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %0:2 = stablehlo.while(%i = %zero, %rows = %cache) : tensor<i32>, tensor<64x8xf32> cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %one = stablehlo.constant dense<1> : tensor<i32>
    %next = stablehlo.add %i, %one : tensor<i32>
    %row = stablehlo.dynamic_slice %rows, %i, %zero, sizes = [1, 8] : (tensor<64x8xf32>, tensor<i32>, tensor<i32>) -> tensor<1x8xf32>
    %twice = stablehlo.add %row, %row : tensor<1x8xf32>
    %new = stablehlo.dynamic_update_slice %rows, %twice, %next, %zero : (tensor<64x8xf32>, tensor<1x8xf32>, tensor<i32>, tensor<i32>) -> tensor<64x8xf32>
    stablehlo.return %next, %new : tensor<i32>, tensor<64x8xf32>
  }
  return %0#1 : tensor<64x8xf32>
}"""


def test_a_counted_loop_updates_its_state_in_place():
    module = transformed(COUNTED, "bufferize-pipeline")
    (loop,) = module.walk(scf.For)
    assert not [op for op in loop.walk() if op.name == "memref.alloc" and op.result.type.size > 8]
    assert pyopt.run(module, np.ones((64, 8)), 3)[:5, 0].tolist() == [1, 2, 4, 8, 1]


def test_a_cumulative_sum_is_one_pass():
    text = """
    func.func @main(%x: tensor<100000xi32>) -> tensor<100000xi32> {
      %zero = stablehlo.constant dense<0> : tensor<i32>
      %0 = "stablehlo.reduce_window"(%x, %zero) <{padding = dense<[[99999, 0]]> : tensor<1x2xi64>, window_dimensions = array<i64: 100000>}> ({
      ^bb0(%a: tensor<i32>, %b: tensor<i32>):
        %c = stablehlo.add %a, %b : tensor<i32>
        stablehlo.return %c : tensor<i32>
      }) : (tensor<100000xi32>, tensor<i32>) -> tensor<100000xi32>
      return %0 : tensor<100000xi32>
    }"""
    module = transformed(text, "stablehlo-legalize-to-linalg")
    assert (count(module, "scf.for"), count(module, "tensor.pad")) == (1, 0)
    assert pyopt.compile(module)(np.ones(100000, "i4"))[-1] == 100000


@pytest.mark.parametrize(
    ("op", "words"),
    [
        ("stablehlo.add %x, %v : (!M, !V) -> !M", "to be equal"),
        ("stablehlo.and %x, %x : !M", "needs a ranked tensor of i1 or"),
        ("stablehlo.transpose %x, dims = [0, 0] : (!M) -> !M", "distinct dimensions"),
        ("stablehlo.slice %x [0:2, 1:4] : (!M) -> !M", "out of bounds"),
        ("stablehlo.dot_general %x, %x, contracting_dims = [1] x [1] : (!M, !M) -> !M", "gives the shape"),
        ("stablehlo.broadcast_in_dim %v, dims = [0] : (!V) -> !M", "one size for dimension 0"),
        ("stablehlo.reduce(%x init: %v) applies func.call across dimensions = [] : (!M, !V) -> !M", "binary op of stablehlo"),
        ('"stablehlo.gather"(%x, %x) {dimension_numbers = #stablehlo.gather<offset_dim = [0]>} : (!M, !M) -> !M', "offset_dims"),
        ("tosa.add %x, %v : (!M, !V) -> !M", "one rank"),
        ("tosa.add %x : (!M) -> !M", "needs 2 operands"),
        ("stablehlo.all_reduce %x : !M", "runs on one device"),
        ("stablehlo.rng %x, %x, %x, distribution = UNIFORM : (!M, !M, !M) -> !M", "jax.random"),
        ("torch.aten.relu %x : !M -> !M", "linalg-on-tensors"),
    ],
)  # fmt: skip
def test_rejected(op, words):
    assert_rejected(
        f"!M = tensor<2x3xf32>\n!V = tensor<3xf32>\nfunc.func @f(%x: !M, %v: !V) {{\n%0 = {op}\nreturn }}", words, parse
    )


def test_an_unknown_custom_call_is_refused_by_name():
    module = parse("func.func @main(%x: tensor<f32>) { stablehlo.custom_call @mine(%x) : (tensor<f32>) -> () return }")
    for attempt in (lambda: pyopt.run(module, 1.0), lambda: pyopt.compile(module)):
        with pytest.raises(pyopt.Error, match="calls 'mine'"):
            attempt()

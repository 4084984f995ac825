"""Arrays pass into and out of functions that upstream has lowered."""

import numpy as np
import pytest

import pyopt
from pyopt.interpreter import execute
from pyopt.runtime.calling import entry_function, random_arguments
from tests.interpreter.lowered import run_lowered
from tests.support import parse

TYPES = [
    "f32", "bf16", "f8E5M2", "i1", "ui8", "index", "complex<f64>", "vector<f32>", "vector<2x3xui4>", "memref<f32>",
    "memref<?x4xi1>", "memref<0x2xf32>", "memref<2x?xf64, strided<[?, 3], offset: 5>>", "memref<3xui8, 1>",
    "memref<4xi8, strided<[-1], offset: 3>>", "memref<2xvector<2x3xf32>>", "memref<2xcomplex<f32>>", "memref<*xi16>",
]  # fmt: skip


def test_each_type_comes_back_as_it_went_in():
    names, types = ", ".join(f"%a{n}" for n in range(len(TYPES))), ", ".join(TYPES)
    parameters = ", ".join(f"%a{n}: {type}" for n, type in enumerate(TYPES))
    text = f"func.func @main({parameters}) -> ({types}) {{ return {names} : {types} }}"
    function = entry_function(parse(text))
    arguments = random_arguments(function, function.signature)
    arguments[TYPES.index("ui8")][...] = 200
    outcome = run_lowered(text, *arguments)
    assert not outcome.leaks
    for result, argument in zip(outcome.results, arguments, strict=True):
        np.testing.assert_array_equal(result, argument, strict=True)


def test_a_returned_buffer_is_no_leak_and_arguments_show_what_was_written():
    text = """func.func @main(%a: memref<2x3xf32>) -> memref<2xf32> {
      %column = memref.subview %a[0, 1] [2, 1] [1, 1] : memref<2x3xf32> to memref<2xf32, strided<[3], offset: 1>>
      %r = memref.alloc() {alignment = 64} : memref<2xf32>
      memref.copy %column, %r : memref<2xf32, strided<[3], offset: 1>> to memref<2xf32>
      %zero = arith.constant 0.0 : f32
      linalg.fill ins(%zero : f32) outs(%column : memref<2xf32, strided<[3], offset: 1>>)
      return %r : memref<2xf32>
    }"""
    outcome = run_lowered(text, [[1, 2, 3], [4, 5, 6]])
    assert (outcome.results[0].tolist(), outcome.leaks) == ([2, 5], [])
    assert outcome.buffers[0].tolist() == [[1, 0, 3], [4, 0, 6]]


@pytest.mark.parametrize(
    ("words", "body"),
    [
        ("use after free", "%r = memref.alloc() : memref<2xf32> memref.dealloc %r : memref<2xf32>"),
        ("use after return", "%r = memref.alloca() : memref<2xf32>"),
        ("uninitialized", "%r = memref.alloc() : memref<2xf32>"),
        ("uninitialized", "%r = memref.get_global @blank : memref<2xf32>"),
        ("invalid free", "%r = memref.get_global @g : memref<2xf32> memref.dealloc %r : memref<2xf32>"),
        ("assertion failed: it's 100%", '%r = memref.get_global @g : memref<2xf32> cf.assert %no, "it\'s 100%"'),
    ],
)
def test_faults_are_the_same_before_and_after_lowering(words, body):
    text = f"""memref.global "private" @g : memref<2xf32> = dense<1.0>
        memref.global "private" @blank : memref<2xf32> = uninitialized
        func.func @main(%no: i1) -> memref<2xf32> {{ {body} return %r : memref<2xf32> }}"""
    with pytest.raises(pyopt.Error, match=words):
        execute(parse(text), [False])
    with pytest.raises(pyopt.Error, match=words):
        run_lowered(text, False)


FIRST = """llvm.func @main(%base: !llvm.ptr, %data: !llvm.ptr, %offset: i64) -> f32 {} {{
  %r = llvm.load %data : !llvm.ptr -> f32
  llvm.return %r : f32
}}"""


def test_the_signature_may_be_an_attribute():
    assert pyopt.run(parse(FIRST.format("attributes {pyopt.signature = (tensor<f32>) -> f32}")), 2.5) == 2.5


def test_a_signature_that_does_not_fit_is_refused():
    with pytest.raises(pyopt.Error, match=r"lowers to \(!llvm.ptr, !llvm.ptr, i64, i64, i64\) -> f32"):
        execute(parse(FIRST.format("attributes {pyopt.signature = (tensor<1xf32>) -> f32}")), [[2.5]])
    with pytest.raises(pyopt.Error, match="needs its signature"):
        execute(parse(FIRST.format("")), [0, 0, 0])

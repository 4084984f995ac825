"""The passes that take memrefs out of the results of functions."""

import pytest

import pyopt
from pyopt.bufferize.explain.explanations import explain_copies
from tests.bufferize.memref_programs import PIPELINE, checked, function
from tests.support import count, transformed

OUT_PARAMS = "buffer-results-to-out-params"


def calls(callee, name="@main"):
    return function(f"%r = call {callee}(%a, %p, %q) : (T, i1, i1) -> T\nreturn %r : T", name)


def result_counts(module):
    return [len(op.signature.results) for op in module.walk(pyopt.ir.FunctionLike)]


def test_equivalent_results_are_dropped_through_a_chain_of_calls():
    inner = function("%r = memref.cast %a : T to T\nreturn %r : T", "private @inner")
    text = calls("@outer") + calls("@inner", "private @outer") + inner
    assert result_counts(checked(text, "drop-equivalent-buffer-results")) == [1, 0, 0]


def test_a_result_stays_if_one_return_differs():
    callee = function("cf.cond_br %p, ^a, ^b\n^a: return %a : T\n^b: %x = NEW\nreturn %x : T", "private @f")
    assert result_counts(checked(callee + calls("@f"), "drop-equivalent-buffer-results")) == [1, 1]


@pytest.mark.parametrize("name", ["drop-equivalent-buffer-results", OUT_PARAMS])
def test_a_function_whose_address_is_taken_keeps_its_signature(name):
    text = function("return %a : T", "private @f") + function("%f = func.constant @f : (T, i1, i1) -> T\nreturn %a : T")
    assert result_counts(transformed(text, name)) == [1, 1]


@pytest.mark.parametrize(("options", "copies"), [("", 2), ("hoist-static-allocs", 1)])
def test_out_parameters_for_a_buffer_that_is_returned_twice(options, copies):
    callee = function("%x = NEW\nreturn %x, %p, %x : T, i1, T", "private @f", "(T, i1, T)")
    caller = function("%r:3 = call @f(%a, %p, %q) : (T, i1, i1) -> (T, i1, T)\nreturn %r#2 : T")
    with explain_copies() as found:
        module = checked(callee + caller, f"{OUT_PARAMS}{{{options}}},{PIPELINE}")
    assert result_counts(module) == [1, 1]
    assert count(module, "memref.copy") == sum(each.copies for each in found) == copies


def test_two_buffers_that_are_alive_together_do_not_share_an_out_parameter():
    callee = function("%x = NEW\n%y = NEW\ncf.cond_br %p, ^a, ^b\n^a: return %x : T\n^b: return %y : T", "private @f")
    checked(callee + calls("@f"), f"{OUT_PARAMS}{{hoist-static-allocs}},{PIPELINE}")


def test_a_dynamic_result_needs_its_sizes_from_the_arguments():
    text = """
        func.func private @f(%n: index) -> memref<?xi32> {
          %x = memref.alloc(%n) : memref<?xi32>
          %k = arith.constant 7 : i32
          linalg.fill ins(%k : i32) outs(%x : memref<?xi32>)
          return %x : memref<?xi32>
        }""" + function(
        "%r = call @f(%n) : (index) -> memref<?xi32>\nreturn %r : memref<?xi32>", results="memref<?xi32>"
    )
    assert count(checked(text, f"{OUT_PARAMS}{{hoist-dynamic-allocs}}"), "memref.copy") == 0
    with pytest.raises(pyopt.Error, match="not known before the call"):
        transformed(text, OUT_PARAMS)


def test_public_functions_change_only_on_request():
    text = function("return %a : T")
    assert result_counts(transformed(text, OUT_PARAMS)) == [1]
    module = transformed(text, f"{OUT_PARAMS}{{modify-public-functions add-result-attr}}")
    assert result_counts(module) == [0]
    assert "bufferize.result" in next(module.walk(pyopt.ir.FunctionLike)).argument_attributes()[-1]

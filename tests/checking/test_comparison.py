"""What a check takes for the same, and what it tells apart with no inputs given."""

from pathlib import Path

import numpy as np
import pytest

import pyopt
from pyopt.checking import MismatchError, UncheckedError, check_against
from pyopt.dialects import arith
from pyopt.manager import Pass
from tests.support import parse, transformed

PAIRS = sorted(Path(__file__).with_name("pairs").glob("*.other.mlir"))


def read_pair(other):
    return pyopt.parse_file(str(other).replace(".other", "")), pyopt.parse_file(other)


def agree(first, second, **options):
    try:
        check_against(
            *(parse(each) if isinstance(each, str) else each for each in (first, second)), **{"trials": 60, **options}
        )
    except MismatchError:
        return False
    return True


def function(body, arguments="%x: f32, %y: f32", result="f32"):
    return f"func.func @main({arguments}) -> {result} {{ {body} return %r : {result} }}"


@pytest.mark.parametrize("other", PAIRS, ids=lambda path: path.name.partition(".")[0])
def test_pairs_are_told_apart(other):
    assert not agree(*read_pair(other), trials=None)


@pytest.mark.parametrize(("cast", "types"), [("sitofp", "i64 f64 f32"), ("truncf", "f64 f32 f16")])
def test_rounding_twice_is_not_rounding_once(cast, types):
    source, middle, end = types.split()
    twice = f"%y = arith.{cast} %x : {source} to {middle} %r = arith.truncf %y : {middle} to {end}"
    once = f"%r = arith.{cast} %x : {source} to {end}"
    assert not agree(*(function(each, f"%x: {source}", end) for each in (twice, once)), trials=None)


def test_an_approximate_result_beside_one_has_leeway():
    text = function("%r = math.exp %x : f32", "%x: f32")
    assert agree(text, function("%r = arith.constant 1.0 : f32", "%x: f32"), inputs=[np.float32(1.2e-7)])


def test_a_wrong_main_vector_loop():
    text = function("%r = arith.negf %x : tensor<?xf32>", "%x: tensor<?xf32>", "tensor<?xf32>")
    vectorized = transformed(text, "bufferize-pipeline,linalg-vectorize{target=avx512}")
    assert agree(text, vectorized)
    (main := next(vectorized.walk(arith.NegF))).replace_with([main.operands[0]])
    assert not agree(text, vectorized, trials=None)


@pytest.mark.parametrize(
    ("flags", "old", "new", "is_allowed"),
    [
        ("", "%r = arith.subf %x, %x FLAGS : f32", "%r = arith.constant 0.0 : f32", False),
        ("nnan", "%r = arith.subf %x, %x FLAGS : f32", "%r = arith.constant 0.0 : f32", True),
        ("nnan", "%r = arith.addf %x, %y : f32", "%r = arith.addf %x, %y FLAGS : f32", False),
        ("nsz", "%z = arith.constant 0.0 : f32 %r = arith.addf %x, %z FLAGS : f32", "%r = arith.maximumf %x, %x : f32", True),
        ("", "%p = arith.mulf %x, %y FLAGS : f32 %r = arith.addf %p, %x FLAGS : f32", "%r = math.fma %x, %y, %x : f32", False),
        ("contract", "%p = arith.mulf %x, %y FLAGS : f32 %r = arith.addf %p, %x FLAGS : f32", "%r = math.fma %x, %y, %x : f32", True),
        ("fast", "%p = arith.mulf %x, %y FLAGS : f32 %r = arith.addf %p, %x FLAGS : f32", "%r = math.fma %x, %y, %y : f32", False),
    ],
)  # fmt: skip
def test_fast_math_flags(flags, old, new, is_allowed):
    old, new = (function(each.replace("FLAGS", f"fastmath<{flags or 'none'}>")) for each in (old, new))
    assert agree(old, new, trials=200) == is_allowed


def test_inputs_that_overflow_flags_exclude_do_not_count():
    old = "%one = arith.constant 1 : i8 %s = arith.addi %x, %one FLAGS : i8 %r = arith.cmpi sgt, %s, %x : i8"
    new = function("%r = arith.constant true", "%x: i8", "i1")
    assert agree(function(old.replace("FLAGS", "overflow<nsw>"), "%x: i8", "i1"), new)
    assert not agree(function(old.replace("FLAGS", ""), "%x: i8", "i1"), new)


SUM = """func.func @main(%a: tensor<2x64xf32>, %x: f32) -> (tensor<2xf32>, f32) {
  %zero = arith.constant dense<0.0> : tensor<2xf32>
  %sums = linalg.reduce { arith.addf } ins(%a : tensor<2x64xf32>) outs(%zero : tensor<2xf32>) dimensions = [1]
  %k = arith.constant dense<[1.0, 1.0]> : tensor<2xf32>
  %scaled = arith.mulf %sums, %k : tensor<2xf32>
  %c = arith.constant 3.0 : f32
  %y = arith.mulf %x, %c : f32
  return %scaled, %y : tensor<2xf32>, f32
}"""


def regrouped(text):
    return transformed(text, "bufferize-pipeline,linalg-vectorize{target=avx2}")


def test_a_regrouped_sum_gets_a_tolerance_for_each_element():
    row = np.random.default_rng(0).uniform(1, 2, 32).astype(np.float32)
    inputs = [np.stack([np.concatenate([row, -row]) * 1e6, np.tile(row, 2) * 1e-6]), 1.1]
    assert not agree(SUM, regrouped(SUM), inputs=inputs, rtol=0)
    assert agree(SUM, regrouped(SUM), inputs=inputs) and agree(SUM, regrouped(SUM))
    assert not agree(SUM, regrouped(SUM.replace("[1.0, 1.0]", "[1.0, 1.0001]")), inputs=inputs)
    assert agree(SUM, regrouped(SUM.replace("[1.0, 1.0]", "[1.0, 1.0001]")), inputs=inputs, rtol=1e-3)


def test_what_does_not_depend_on_the_sum_stays_exact():
    assert not agree(SUM, regrouped(SUM.replace("3.0", "3.0000002")))


class Reciprocals(Pass):
    def run(self, op):
        for division in op.walk(arith.DivF):
            with pyopt.ir.Builder.before(division):
                division.replace_with([division.lhs * (1.0 / division.rhs)])


def test_a_pass_may_declare_that_it_changes_rounding(monkeypatch):
    text = function("%c = arith.constant 3.0 : f32 %r = arith.divf %x, %c : f32")
    with pytest.raises(MismatchError):
        pyopt.check(parse(text), [Reciprocals()])
    monkeypatch.setattr(Reciprocals, "changes_rounding", True)
    assert pyopt.check(parse(text), [Reciprocals()], trials=100).passes == 1


CALLS = """func.func private @get(i32) -> i32
func.func private @fill(memref<2xi32>)
func.func @main(%x: i32, %m: memref<2xi32>) -> i32 {
  %a = call @get(%x) : (i32) -> i32
  %old = affine.load %m[0] : memref<2xi32>
  call @fill(%m) : (memref<2xi32>) -> ()
  %new = affine.load %m[0] : memref<2xi32>
  %b = call @get(%new) : (i32) -> i32
  %r = arith.subi %a, %b : i32
  return %r : i32
}"""


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("@get(%new)", "@get(%old)", "argument 0 of call 3, to @get, was"),
        ("call @fill(%m) : (memref<2xi32>) -> ()", "", "external call 2 was to @fill, and is now to @get"),
        ("%a, %b", "%a, %a", "result 0 was"),
    ],
)
def test_external_calls_must_match_at_any_level(old, new, words):
    assert agree(CALLS, transformed(CALLS, "lower-to-llvm-pipeline"), trials=4)
    with pytest.raises(MismatchError, match=words):
        check_against(parse(CALLS), transformed(CALLS.replace(old, new), "lower-to-llvm-pipeline"))


def test_a_global_may_hold_anything_at_the_start():
    text = "memref.global @g : memref<i32> = dense<7>" + function("BODY", "", "i32")
    loading = text.replace("BODY", "%m = memref.get_global @g : memref<i32> %r = memref.load %m[] : memref<i32>")
    assert agree(loading, transformed(loading, "lower-to-llvm-pipeline"))
    assert not agree(loading, text.replace("BODY", "%r = arith.constant 7 : i32"))


def test_strided_arguments():
    type = "memref<4xi32, strided<[?], offset: ?>>"
    dense = f"%d = memref.cast %m : {type} to memref<4xi32> %r = affine.load %d[1] : memref<4xi32>"
    assert not agree(
        function(f"%r = affine.load %m[1] : {type}", f"%m: {type}", "i32"), function(dense, f"%m: {type}", "i32")
    )


def guarded(test, value):
    body = f"""%k = arith.constant 77777 : i32 %p = arith.muli %x, {test} : i32 %c = arith.cmpi eq, %p, %k : i32
      %r = scf.if %c -> i32 {{ %v = arith.{value} %x, %k : i32 scf.yield %v : i32 }} else {{ scf.yield %x : i32 }}"""
    return function("%one = arith.constant 1 : i32 %odd = arith.constant 12345 : i32" + body, "%x: i32", "i32")


def test_the_programs_own_constants_reach_its_branches():
    assert not agree(guarded("%one", "addi"), guarded("%one", "subi"))


def test_a_change_that_no_input_reaches_is_not_agreement():
    with pytest.raises(UncheckedError, match="only in code that no input has reached"):
        agree(guarded("%odd", "addi"), guarded("%odd", "subi"))
    with pytest.raises(UncheckedError, match="only code that no input has reached"):
        pyopt.check(parse(guarded("%odd", "addi")), "planted-subtract", trials=20)


def test_anything_may_stand_for_an_undefined_element_but_not_the_reverse():
    partial = "%e = tensor.empty() : tensor<2xf32> %c = arith.constant 0 : index %r = tensor.insert %x into %e[%c] : tensor<2xf32>"
    partial, whole = (
        function(each, result="tensor<2xf32>") for each in (partial, "%r = tensor.splat %x : tensor<2xf32>")
    )
    assert agree(partial, whole)
    with pytest.raises(MismatchError, match=r"result 0 at \[1\] is an uninitialized value"):
        check_against(parse(whole), parse(partial))


def test_the_bits_of_a_nan_and_the_zero_of_maxnumf_are_open():
    bits = "%z = arith.constant 0.0 : f32 %i = arith.constant 0x7F800000 : f32 %n = arith.mulf %z, %i : f32 %r = arith.bitcast %n : f32 to i32"
    for nan in ("0x7FC00000", "0xFFC00000"):
        assert agree(function(bits, result="i32"), function(f"%r = arith.constant {nan} : i32", result="i32"))
    largest = function("%r = arith.maxnumf %x, %y : f32")
    assert agree(largest, transformed(largest, "arith-expand"), inputs=[0.0, -0.0])


@pytest.mark.parametrize(("printed", "is_same"), [("%x", True), ("%y", False)])
def test_printed_numbers(printed, is_same):
    text = "func.func @main(%x: f32) { %k = arith.constant 1.0001 : f32 %y = arith.mulf %x, %k : f32 vector.print %s : f32 return }"
    assert (
        agree(text.replace("%s", "%x"), transformed(text.replace("%s", printed), "lower-to-llvm-pipeline")) == is_same
    )


def test_a_transfer_far_before_its_buffer_touches_nothing():
    text = """func.func @main(%m: memref<3xi32>, %v: vector<4xi32>, %i: index) {
      vector.transfer_write %v, %m[%i] : vector<4xi32>, memref<3xi32>
      return
    }"""
    assert agree(text, transformed(text, "convert-vector-to-scf"), inputs=[[1, 2, 3], [4, 5, 6, 7], 1 - 2**63])

"""The least integer modulo -1 is 0 in `arith` and `index`, and a fault in the LLVM dialect."""

import numpy as np
import pytest

import pyopt
from tests.interpreter.support import assert_faults, evaluate, main
from tests.support import count, parse, transformed

CASES = [
    ("arith.remsi %a, %b : {}", type, least)
    for type, least in [("i1", -1), ("i4", -8), ("i8", -128), ("i32", -(2**31)), ("index", -(2**63))]
] + [
    ("index.rems %a, %b", "index", -(2**63)),
    ("arith.remsi %a, %b : {}", "vector<2x2xi64>", [[-(2**63), 5]] * 2),
    ("arith.remsi %a, %b : {}", "tensor<2xi32>", [-(2**31), 5]),
]


@pytest.mark.parametrize(("op", "type", "least"), CASES)
@pytest.mark.parametrize("constant_divisor", [False, True])
def test_the_remainder_is_zero_at_every_level(op, type, least, constant_divisor):
    pytest.importorskip("llvmlite")
    divisor = f"%b = arith.constant {'dense<-1>' if '<' in type else -1} : {type}" if constant_divisor else ""
    parameters = f"%a: {type}, {'%unused' if constant_divisor else '%b'}: {type}"
    text = main(f"{divisor}  %r = {op.format(type)}  return %r : {type}", parameters, type)
    arguments = least, np.full(np.shape(least), -1)
    assert not np.any(evaluate(text, *arguments))
    assert not np.any(pyopt.run(transformed(text, "lower-to-llvm-pipeline"), *arguments))
    assert not np.any(pyopt.compile(parse(text))(*arguments))


def test_a_dividend_of_thousands_of_digits_is_reported():
    text = main("%r = llvm.srem %a, %b : i20000 // here\nreturn %r : i20000", "%a: i20000, %b: i20000", "i20000")
    assert_faults(text, "signed division overflows", -(2**19999), -1)


def test_it_folds():
    body = "%a = arith.constant -128 : i8  %b = arith.constant -1 : i8  %r = arith.remsi %a, %b : i8  return %r : i8"
    module = transformed(main(body, "", "i8"), "canonicalize")
    assert (count(module, "arith.remsi"), pyopt.run(module)) == (0, 0)


def test_another_constant_divisor_needs_no_guard():
    text = main("%r = arith.remsi %a, %c3 : index  return %r : index", "%a: index", "index")
    module = transformed(text, "lower-to-llvm-pipeline")
    assert (count(module, "llvm.select"), pyopt.run(module, -7)) == (0, -1)


@pytest.mark.parametrize(("type", "least"), [("i8", -128), ("i64", -(2**63)), ("vector<2xi32>", [1, -(2**31)])])
def test_llvm_overflows(type, least):
    text = main(f"%r = llvm.srem %a, %b : {type} // here\nreturn %r : {type}", f"%a: {type}, %b: {type}", type)
    divisor = np.full(np.shape(least), -1)
    assert_faults(text, "signed division overflows", least, divisor)
    assert not np.any(evaluate(text, np.add(least, 1), divisor))

"""An op that is copied from an earlier one is just what parsing it would give."""

import lzma

import pytest

import pyopt
from pyopt.syntax import PrintOptions, print_op
from pyopt.syntax.parsing.repeats import Repeats
from tests.support import ROOT, parse


def outcome(text):
    try:
        module = parse(text)
    except pyopt.Error as error:
        return str(error)
    names = [value.name for op in module.walk() for value in op.results + op.operands]
    return print_op(module, PrintOptions(generic=True, debug_info=True)), names


def assert_same_without_copies(text, monkeypatch):
    copied = outcome(text)
    monkeypatch.setattr(Repeats, "peek", lambda self, place: None)
    assert outcome(text) == copied


def test_most_of_a_model_is_copied(monkeypatch):
    text = lzma.decompress((ROOT / "benchmarks/models/bert_base.mlir.xz").read_bytes()).decode()
    copies, copy = [], Repeats.copy
    monkeypatch.setattr(Repeats, "copy", lambda self, text: copies.append(copy(self, text)) or copies[-1])
    assert_same_without_copies(text, monkeypatch)
    assert copies.count(None) < len(copies) / 2


@pytest.mark.parametrize(
    "body",
    [
        'cf.assert %a, "not %a"\ncf.assert %b, "not %b"',
        '"x.y"(%a) {z = #x.z<%a>} : (i1) -> ()\n"x.y"(%b) {z = #x.z<%b>} : (i1) -> ()',
        "%0 = arith.andi %a, %a : i1\n%1 = arith.andi %a, %b : i1\n%2 = arith.andi %b, %b : i1",
        "%0 = arith.andi %a, %a : i1\n%1 = arith.andi %n, %n : i1",
        "%0 = arith.andi %a, %b : i1\n%1 = arith.andi %a, %z : i1",
        "%0:2 = arith.addui_extended %a, %b : i1, i1\n%1:2 = arith.addui_extended %b, %a : i1, i1\n"
        "%2 = arith.ori %0#1, %a : i1\n%3 = arith.ori %1#1, %a : i1\n%4 = arith.ori %0#0, %a : i1\n%5 = arith.ori %1#0, %a : i1",
        "scf.if %a {\n}\nscf.if %b {\n}\nscf.if %a {\n}\nelse {\n}",
        "scf.if %a { %t = arith.ori %a, %b : i1 }\n%t = arith.ori %a, %a : i1\nscf.if %a { %t = arith.ori %a, %b : i1 }\n%u = arith.ori %a, %a : i1",
        "scf.if %a { %t = arith.ori %a, %b : i1 }\nscf.if %long { %t = arith.ori %long, %b : i1 }\nscf.if %b { %t = arith.ori %b, %a : i1 }\nscf.if %a {\n}",
        '%0 = arith.ori %a, %b : i1 loc("x")\n%1 = arith.ori %a, %b : i1 loc("x")\n%2 = arith.ori %a, %b : i1\nloc("y")\n%3 = arith.ori %a, %b : i1\nloc("z")',
        "cf.br ^next\n^next:\ncf.br ^next\n^last:",
    ],
)  # fmt: skip
def test_near_misses(body, monkeypatch):
    text = f"func.func @f(%a: i1, %b: i1, %long: i1, %n: i8) {{\n{body}\n%end = arith.constant 0 : i1\nreturn\n}}"
    assert_same_without_copies(text, monkeypatch)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("affine.for %k = 0 to 4 {\n%j = memref.load %m[%k] : !M\n%0 = affine.load %m[%k] : !M\n%1 = affine.load %m[%j] : !M\n%2 = affine.load %m[%k] : !M\n}", "dimension"),
        ("cf.cond_br %a, ^x, ^y\n^x:\n%v = arith.ori %a, %a : i1\ncf.br ^y\n^y:\n%0 = arith.ori %a, %a : i1\n%1 = arith.ori %v, %v : i1", "not always defined"),
        ("affine.for %k = 0 to 4 {\naffine.yield\n}\nscf.if %a {\naffine.yield\n}", "affine.yield"),
    ],
)  # fmt: skip
def test_a_copy_may_be_invalid_where_its_original_is_not(body, words, monkeypatch):
    text = f"!M = memref<4xindex>\nfunc.func @f(%a: i1, %m: !M) {{\n{body}\n%end = arith.constant 0 : i1\nreturn\n}}"
    assert words in outcome(text)
    assert_same_without_copies(text, monkeypatch)

"""Passes on loops move only what the dependences allow."""

from contextlib import suppress
from random import Random

import pytest

import pyopt
from pyopt.checking import UncheckedError, random_loops
from tests.support import count, parse

LICM = "affine-loop-invariant-code-motion"


def checked(body, pipeline, arguments="%m: memref<8x8xi32>, %x: i32"):
    pyopt.check(module := parse(f"func.func @main({arguments}) {{ {body} return }}"), pipeline, trials=6)
    return module


def load(name, place):
    return f"%{name} = affine.load %m[{place}] : memref<8x8xi32> "


def store(name, place):
    return f"affine.store %{name}, %m[{place}] : memref<8x8xi32> "


@pytest.mark.parametrize(
    ("bounds", "body", "staying"),
    [
        ("0 to 8", load("a", "0, 0") + store("a", "1, %i"), ["affine.store"]),
        ("0 to 8", load("a", "0, 3") + "%b = arith.addi %a, %a : i32 " + store("b", "0, %i"), ["affine.load", "arith.addi", "affine.store"]),
        ("0 to 8", store("x", "0, 0"), []),
        ("4 to 4", store("x", "0, 0"), ["affine.store"]),
        ("0 to 8", load("a", "0, %i") + store("x", "0, 0") + store("a", "1, %i"), ["affine.load", "affine.store", "affine.store"]),
    ],
)  # fmt: skip
def test_invariant_accesses(bounds, body, staying):
    (loop,) = checked(f"affine.for %i = {bounds} {{ {body} }}", LICM).walk(pyopt.ir.LoopLike)
    assert [op.name for op in loop.body_block][:-1] == staying


@pytest.mark.parametrize(("source", "loops"), [("%i - 1, %j", 4), ("%i - 1, %j - 1", 4), ("%i - 1, %j + 1", 2)])
def test_tiling_needs_a_permutable_band(source, loops):
    nest = f"affine.for %i = 1 to 7 {{ affine.for %j = 1 to 6 {{ {load('a', source)} {store('a', '%i, %j')} }} }}"
    assert count(checked(nest, "affine-loop-tile{tile-size=2}"), "affine.for") == loops


@pytest.mark.parametrize(
    "pipeline",
    [
        LICM,
        "affine-loop-tile{tile-sizes=2,3}",
        "affine-loop-unroll{unroll-factor=2}",
        "affine-loop-unroll{unroll-factor=-1 unroll-num-reps=2}",
    ],
)
def test_random_programs(pipeline):
    changed = 0
    for seed in range(25):
        before = str(module := parse(random_loops(Random(seed).randrange, 5)))
        with suppress(UncheckedError):  # the only loop that changed has no trips
            pyopt.check(module, pipeline, trials=3)
        changed += str(module) != before
    assert changed >= 3


@pytest.mark.parametrize(("op", "number", "folds"), [("muli", 3, True), ("addi", -9, True), ("muli", -1, False), ("muli", 0, False), ("addi", 125, False)])  # fmt: skip
def test_range_folding(op, number, folds):
    body = f"""%c1 = arith.constant 1 : i8 %c5 = arith.constant 5 : i8 %k = arith.constant {number} : i8
      scf.for %i = %c1 to %c5 step %c1 : i8 {{
        %j = arith.{op} %i, %k : i8
        %old = memref.load %m[] : memref<i8>
        %new = arith.subi %j, %old : i8
        memref.store %new, %m[] : memref<i8>
      }}"""
    assert count(checked(body, "scf-for-loop-range-folding", "%m: memref<i8>"), f"arith.{op}") == (not folds)

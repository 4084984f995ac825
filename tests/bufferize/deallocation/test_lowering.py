"""Lowering and simplifying `bufferization.dealloc`, `bufferization.clone` and `memref.realloc`."""

from itertools import islice

import numpy as np
import pytest

import pyopt
from tests.bufferize.memref_programs import (
    assert_keeps_behaviour,
    checked,
    function,
    random_program,
    random_program_inputs,
)
from tests.support import count, mlir_opt, transformed

SIMPLIFY, CONVERT = "buffer-deallocation-simplification", "convert-bufferization-to-memref"


@pytest.mark.parametrize("pipeline", ["bufferization-lower-deallocations", CONVERT, f"{SIMPLIFY},{CONVERT}"])
def test_a_dealloc_with_repeats_and_retained_buffers(pipeline):
    text = function(
        """
        %x = NEW
        %y = NEW
        %z = NEW
        %true = arith.constant true
        %s = arith.select %p, %x, %y : T
        %kept = arith.select %q, %y, %a : T
        %r:3 = bufferization.dealloc (%s, %x, %y, %z, %x : T, T, T, T, T) if (%q, %true, %true, %true, %p)
            retain (%kept, %z, %a : T, T, T)
        return %kept, %z, %r#0, %r#1, %r#2 : T, T, i1, i1, i1""",
        results="(T, T, i1, i1, i1)",
    )
    assert count(checked(text, pipeline), "bufferization.dealloc") == 0


def test_simplification_leaves_nothing_to_compare_between_distinct_allocations():
    text = function("""
        %x = NEW
        %y = NEW
        %z = NEW
        %true = arith.constant true
        %false = arith.constant false
        %view = memref.cast %z : T to T
        %r = bufferization.dealloc (%a, %x, %y, %z : T, T, T, T) if (%false, %true, %true, %true) retain (%view : T)
        return %view : T""")
    module = checked(text, f"{SIMPLIFY},{CONVERT}")
    assert (count(module, "memref.dealloc"), count(module, "arith.cmpi"), count(module, "scf.if")) == (2, 0, 0)


def test_simplification_knows_that_arguments_may_be_one_buffer():
    text = """
        func.func @f(%a: memref<2xi32>, %b: memref<2xi32>, %p: i1) {
          bufferization.dealloc (%a, %b : memref<2xi32>, memref<2xi32>) if (%p, %p)
          return
        }"""
    assert count(transformed(text, SIMPLIFY), "bufferization.dealloc") == 1


def test_the_deallocs_that_upstream_inserts():
    programs = (text for text in map(random_program, range(100)) if "affine" not in text and "cf.cond_br" not in text)
    for text in islice(programs, 4):  # upstream handles neither affine loops nor cycles of blocks
        text = mlir_opt(text, "--ownership-based-buffer-deallocation")
        assert_keeps_behaviour(text, f"{SIMPLIFY},{CONVERT}", random_program_inputs())


@pytest.mark.parametrize(
    ("view", "type"),
    [
        ("cast %a", "memref<?x?xi32>"),
        ("cast %a", "memref<4x?xi32, strided<[?, ?], offset: ?>>"),
        ("cast %a", "memref<?x?xi32, strided<[6, 1]>>"),
        ("cast %a", "memref<*xi32>"),
        ("subview %a[1, 1] [2, 2] [1, 2]", "memref<2x2xi32, strided<[6, 2], offset: 7>>"),
        ("subview %a[1, 1] [%two, %two] [%two, 2]", "memref<?x?xi32, strided<[?, 2], offset: 7>>"),
        ("subview %a[%two, 1] [%zero, 2] [1, 1]", "memref<?x2xi32, strided<[6, 1], offset: ?>>"),
        ("subview %a[%two, 5] [2, 3] [-1, -2]", "memref<2x3xi32, strided<[-6, -2], offset: ?>>"),
        ("transpose %a (i, j) -> (j, i)", "memref<6x4xi32, strided<[1, 6]>>"),
    ],
)
def test_a_clone_keeps_its_layout(view, type):
    ranked = "memref<4x6xi32>" if "*" in type else type
    text = f"""
        func.func @main(%a: memref<4x6xi32>) -> {ranked} {{
          %zero = arith.constant 0 : index
          %two = arith.constant 2 : index
          %view = memref.{view} : memref<4x6xi32> to {type}
          %copy = bufferization.clone %view : {type} to {type}
          %r = memref.cast %copy : {type} to {ranked}
          return %r : {ranked}
        }}"""
    module, array = transformed(text, CONVERT), np.arange(24, dtype=np.int32).reshape(4, 6)
    viewed = pyopt.parse(text.replace("memref.cast %copy", "memref.cast %view"))
    assert count(module, "bufferization.clone") == 0
    np.testing.assert_equal(pyopt.run(module, array, check_leaks=True), pyopt.run(viewed, array))


def test_a_clone_with_unknown_layout_symbols_is_refused():
    type = "memref<4xi32, affine_map<(i)[s] -> (i floordiv 2 + s)>>"
    with pytest.raises(pyopt.Error, match="symbols of its layout"):
        transformed(f"func.func @f(%a: {type}) {{ %c = bufferization.clone %a : {type} to {type}\nreturn }}", CONVERT)


@pytest.mark.parametrize("size", [1, 2, 5])
def test_expand_realloc(size):
    text = function(f"""
        %x = NEW
        %y = memref.realloc %x : T to memref<{size}xi32>
        %first = memref.load %y[%c0] : memref<{size}xi32>
        memref.store %first, %a[%c1] : T
        memref.dealloc %y : memref<{size}xi32>
        return %a : T""")
    assert count(checked(text, "expand-realloc"), "memref.realloc") == 0
    assert count(transformed(text, "expand-realloc{emit-deallocs=false}"), "memref.dealloc") == 1

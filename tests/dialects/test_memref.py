import itertools

import numpy as np
import pytest

from pyopt import ir
from pyopt.dialects import memref
from pyopt.syntax import parse_type
from tests.support import assert_prints_as_upstream, assert_rejected, parse

M, ROW, GAPS = "memref<4x6xf32>", "memref<?xi8>", "memref<2x3xf32, strided<[6, 1]>>"
ARGUMENTS = f"%i: index, %f: f32, %m: {M}, %r: {ROW}, %g: {GAPS}, %u: memref<*xf32>, %s: memref<2xi32>"


def function(body):
    return f"func.func @f({ARGUMENTS}) {{\n{body}\nreturn\n}}"


def test_every_op_prints_as_upstream():
    body = f"""
      %0 = memref.alloc(%i)[%i] {{alignment = 64}} : memref<?xf32, strided<[1], offset: ?>>
      %1 = memref.alloca() : memref<f32, 3>
      %2 = memref.realloc %r(%i) {{alignment = 8}} : {ROW} to {ROW}
      memref.dealloc %u : memref<*xf32>
      memref.alloca_scope {{ }}
      %3 = memref.alloca_scope -> f32 {{ memref.alloca_scope.return %f : f32 }} {{tag}}
      %4 = memref.get_global @table : memref<2xi32> {{tag}}
      %5 = memref.load %m[%i, %i] {{nontemporal = true, alignment = 4}} : {M}
      memref.store %5, %1[] : memref<f32, 3>
      %6 = memref.atomic_rmw maxnumf %f, %m[%i, %i] : (f32, {M}) -> f32
      memref.copy %m, %u : {M} to memref<*xf32>
      memref.prefetch %r[%i], write, locality<2>, instr : {ROW}
      memref.dma_start %m[%i, %i], %1[], %i, %s[%i], %i, %i : {M}, memref<f32, 3>, memref<2xi32>
      memref.dma_wait %s[%i], %i : memref<2xi32>
      %7 = memref.dim %m, %i : {M}
      %8 = memref.rank %u : memref<*xf32>
      %9 = memref.extract_aligned_pointer_as_index %u : memref<*xf32> -> index
      %10:6 = memref.extract_strided_metadata %m : {M} -> memref<f32>, index, index, index, index, index
      %11:2 = memref.extract_strided_metadata %1 : memref<f32, 3> -> memref<f32, 3>, index
      %12 = memref.assume_alignment %m, 16 : {M}
      %13 = memref.cast %m : {M} to memref<?x6xf32, strided<[?, 1], offset: ?>>
      %14 = memref.memory_space_cast %1 : memref<f32, 3> to memref<f32>
      %15 = memref.reinterpret_cast %u to offset: [%10#1], sizes: [%10#3], strides: [2]
        : memref<*xf32> to memref<?xf32, strided<[2], offset: ?>>
      %16 = memref.subview %m[1, 2][2, 1][2, 1] : {M} to memref<2xf32, strided<[12], offset: 8>>
      %17 = memref.collapse_shape %m [[0, 1]] : {M} into memref<24xf32>
      %18 = memref.expand_shape %r [[0, 1]] output_shape [%i, 2] : {ROW} into memref<?x2xi8>
      %19 = memref.reshape %m(%s) : ({M}, memref<2xi32>) -> memref<?x?xf32>
      %20 = memref.transpose %m (i, j) -> (j, i) {{tag}} : {M} to memref<6x4xf32, strided<[1, 6]>>
      %21 = memref.view %r[%i][%i] : {ROW} to memref<?x2xf64>
    """
    globals = """
      memref.global "private" constant @table : memref<2xi32> = dense<[1, 2]> {alignment = 64}
      memref.global @scratch : memref<3xf32, 1> = uninitialized
      memref.global "public" @elsewhere : memref<f32>
      memref.global @weights : memref<8xf32> = dense_resource<__elided__>
      memref.global @few : memref<2x2xi8> = sparse<[[0, 1]], [5]>
    """
    assert_prints_as_upstream(globals + function(body))


INVALID = f"""
    memref.alloc() : {ROW} | needs 1 dynamic size
    memref.alloc() : memref<2xf32, strided<[?], offset: ?>> | needs 2 symbols
    memref.alloc() {{alignment = 3}} : {M} | power of two
    memref.realloc %r(%i) : {ROW} to memref<2xi8> | needs 0 dynamic sizes
    memref.alloca_scope -> index {{ memref.alloca_scope.return %f : f32 }} | (index) is expected
    memref.get_global @f : {M} | not 'memref.global'
    memref.load %m[%i] : {M} | needs 2 subscripts
    memref.store %i, %m[%i, %i] : {M} | to be f32, not index
    memref.atomic_rmw addi %f, %m[%i, %i] : (f32, {M}) -> f32 | needs a signless integer
    memref.copy %m, %g : {M} to {GAPS} | compatible shapes
    memref.prefetch %r[%i], read, locality<4>, data : {ROW} | from 0 to 3
    memref.dma_start %r[%i], %r[%i], %i, %s[%i], %i : {ROW}, {ROW}, memref<2xi32> | or neither
    "memref.dma_start"(%r, %i, %r, %i) : ({ROW}, index, {ROW}, index) -> () | as its tag
    memref.extract_strided_metadata %r : {ROW} -> memref<i8>, index | to be index, index
    memref.cast %g : {GAPS} to memref<2x3xf32> | layouts cannot agree
    memref.cast %u : memref<*xf32> to memref<*xf32> | must be ranked
    memref.memory_space_cast %r : {ROW} to memref<2xi8, 1> | only the memory space
    memref.reinterpret_cast %r to offset: [1], sizes: [2], strides: [1] : {ROW} to memref<2xi8> | the offset [1]
    memref.subview %m[0, 0][2, 3][1, 1] : {M} to memref<2x3xf32> | gives {GAPS}
    memref.subview %m[3, 0][2, 3][1, 1] : {M} to memref<2x3xf32, strided<[6, 1], offset: 18>> | reaches index 4
    memref.collapse_shape %g [[0, 1]] : {GAPS} into memref<6xf32> | not contiguous
    memref.collapse_shape %r [] : {ROW} into memref<i8> | to be 1
    memref.expand_shape %r [[0, 1]] output_shape [%i, 3] : {ROW} into memref<?x2xi8> | output shape [?, 3]
    memref.reshape %g(%s) : ({GAPS}, memref<2xi32>) -> memref<3x2xf32> | default layout
    memref.transpose %m (i, j) -> (i, i) : {M} to {M} | needs a permutation
    memref.transpose %m (i, j) -> (j, i) : {M} to memref<6x4xf32> | strided<[1, 6]>
    memref.view %r[%i][] : {ROW} to memref<2xf32, 1> | same memory space
"""


@pytest.mark.parametrize("case", INVALID.strip().splitlines(), ids=str.strip)
def test_invalid_op_is_rejected(case):
    op, words = case.split(" | ")
    assert_rejected(function(f"{op} // here"), words)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("memref.alloca() : memref<f32>", "must be within a function"),
        ("memref.global @g : memref<?xf32>", "static shape"),
        ("#c = dense<1> : tensor<3xi8>\nmemref.global @g : memref<2xi8> = #c", "cannot initialize"),
        ("memref.global @g : memref<f32>\nmemref.get_global @g : memref<f64>", "has the type memref<f32>"),
    ],
)
def test_invalid_top_level_op_is_rejected(text, words):
    assert_rejected(f"{text} // here", words)


@pytest.mark.parametrize(("stride", "dropped"), [(6, (1,)), (1, (0,))])
def test_strides_say_which_unit_dimension_is_dropped(stride, dropped):
    module = parse(function(f"memref.subview %m[0, 0][1, 1][1, 1] : {M} to memref<1xf32, strided<[{stride}]>>"))
    (op,) = module.walk(memref.SubView)
    assert op.dropped_dims == dropped


def test_zero_offset_stays_static_under_a_dynamic_stride():
    module = parse(function("memref.alloc(%i, %i) : memref<?x?xf32>"))
    (alloc,) = module.walk(memref.Alloc)
    view = memref.SubView.of(alloc.result, [0, 2], [1, 3], [1, 1], shape=(3,))
    assert view.result.type is parse_type("memref<3xf32, strided<[1], offset: 2>>")


def addresses(type):
    """The position in its buffer of each element of a view."""
    return type.strided.offset + np.tensordot(type.strided.strides, np.indices(type.shape), axes=1)


def test_inferred_layouts_address_what_numpy_does():
    whole = parse_type("memref<4x3x4xf32>")
    for sizes, step in itertools.product(itertools.product((1, 2), (1, 3), (1, 2, 4)), (1, 2)):
        view = memref.subview_type(whole, [1, 0, 0], sizes, [step, 1, 1])
        expected = addresses(whole)[1::step][: sizes[0], : sizes[1], : sizes[2]]
        assert np.array_equal(addresses(view), expected)
        assert np.array_equal(addresses(memref.transposed_type(view, [2, 0, 1])), expected.transpose(2, 0, 1))
        assert memref.is_contiguous(view) == bool(np.all(np.diff(expected.ravel()) == 1))
        merged = memref.collapsed_type(view, [[0, 1, 2]])
        assert (merged is not None) == (len(set(np.diff(expected.ravel()))) <= 1)
        if merged is not None:
            assert np.array_equal(addresses(merged), expected.ravel())
            assert np.array_equal(addresses(memref.expanded_type(merged, [[0, 1, 2]], sizes)), expected)


def test_a_dynamic_stride_may_collapse_but_not_surely():
    type = parse_type("memref<2x3xf32, strided<[?, 1]>>")
    assert memref.collapsed_type(type, [[0, 1]]) is parse_type("memref<6xf32, strided<[1]>>")
    assert not memref.is_surely_collapsible(type, [[0, 1]])
    assert memref.is_surely_collapsible(parse_type("memref<?x?xf32>"), [[0, 1]])


def test_a_unit_stride_counts_as_the_default_layout():
    row = parse_type("memref<6xf32, strided<[1]>>")
    assert memref.expanded_type(row, [[0, 1]], (2, 3)) is parse_type("memref<2x3xf32>")


def test_only_unused_buffers_and_reads_are_dead():
    body = f"""
      memref.alloca() : {M}
      memref.load %r[%i] : {ROW}
      memref.prefetch %r[%i], read, locality<0>, data : {ROW}
      memref.realloc %r(%i) : {ROW} to {ROW}
      memref.alloca_scope {{ memref.dealloc %m : {M} }}
    """
    assert [op.name for op in parse(function(body)).walk() if ir.is_dead(op)] == ["memref.alloca", "memref.load"]

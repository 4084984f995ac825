import numpy as np
import pytest

import pyopt
from pyopt.dialects import scf
from tests.lowering.behaviour import lowered_alike
from tests.lowering.cpu.cases import alike, assert_native_agrees, numbers
from tests.support import count, transformed


def centering(rows, index):
    """Squares a matrix, sums each row, and subtracts from each element the sum that `index` picks."""
    matrix, sums = f"memref<{rows}x{rows}xf32>", f"memref<{rows}xf32>"
    text = f"""
    #all = affine_map<(i, j) -> (i, j)>
    func.func @main(%x: {matrix}) -> {matrix} {{
      %zero = arith.constant 0.0 : f32
      %squares = memref.alloc() : {matrix}
      linalg.mul ins(%x, %x : {matrix}, {matrix}) outs(%squares : {matrix})
      %sums = memref.alloc() : {sums}
      linalg.fill ins(%zero : f32) outs(%sums : {sums})
      linalg.reduce {{ arith.addf }} ins(%squares : {matrix}) outs(%sums : {sums}) dimensions = [1]
      memref.dealloc %squares : {matrix}
      %y = memref.alloc() : {matrix}
      linalg.generic {{indexing_maps = [#all, affine_map<(i, j) -> ({index})>, #all], iterator_types = ["parallel", "parallel"]}}
          ins(%x, %sums : {matrix}, {sums}) outs(%y : {matrix}) {{
      ^bb0(%a: f32, %b: f32, %c: f32):
        %d = arith.subf %a, %b : f32
        linalg.yield %d : f32
      }}
      memref.dealloc %sums : {sums}
      return %y : {matrix}
    }}"""
    return text, [numbers((rows, rows))]


@pytest.mark.parametrize("rows", [12, 13])
def test_ops_on_the_same_rows_share_a_loop_and_keep_temporaries_on_the_stack(rows):
    module = alike(centering(rows, "i"), "linalg-tile-and-fuse{tile-bytes=700}", gone=("memref.dealloc",))
    assert [count(module, name) for name in ("scf.parallel", "memref.alloc", "memref.alloca")] == [1, 1, 2]


def test_an_op_that_reads_other_rows_waits_for_them():
    module = alike(centering(12, "j"), "linalg-tile-and-fuse{tile-bytes=400}", gone=())
    assert [count(module, name) for name in ("scf.parallel", "memref.alloc", "memref.alloca")] == [2, 2, 1]


@pytest.mark.parametrize(("addend", "on_stack"), [("%x", 1), ("%t", 0)])
def test_a_buffer_from_outside_a_loop_shrinks_unless_it_carries_something(addend, on_stack):
    type = "memref<8x8xf32>"
    text = f"""
    func.func @main(%x: {type}) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %t = memref.alloc() : {type}
      scf.for %i = %c0 to %c2 step %c1 {{
        linalg.add ins(%x, {addend} : {type}, {type}) outs(%t : {type})
        linalg.mul ins(%t, %t : {type}, {type}) outs(%x : {type})
      }}
      memref.dealloc %t : {type}
      return
    }}"""
    module = transformed(text, "linalg-tile-and-fuse{tile-bytes=128}")
    assert [count(module, name) for name in ("scf.parallel", "memref.alloca")] == [1, on_stack]
    if on_stack:
        alike((text, [numbers((8, 8))]), "linalg-tile-and-fuse{tile-bytes=128}", gone=("memref.dealloc",))


def test_arguments_that_may_be_one_buffer_are_not_fused():
    type = "memref<8x8xf32>"
    text = f"""
    func.func @main(%a: {type}, %b: {type}, %c: {type}, %d: {type}) {{
      linalg.add ins(%a, %a : {type}, {type}) outs(%b : {type})
      linalg.add ins(%c, %c : {type}, {type}) outs(%d : {type})
      return
    }}"""
    assert count(transformed(text, "linalg-tile-and-fuse{tile-bytes=128 assume-disjoint}"), "scf.parallel") == 2


@pytest.mark.parametrize("threads", [1, 3])
def test_native_code_agrees(threads):
    pytest.importorskip("llvmlite")
    assert_native_agrees(centering(509, "i"), threads=threads)


def softmax(shape, sizes):
    """Of twice a tensor of that type, with arguments of each of the sizes."""
    type, dims = f"tensor<{shape}xf32>", shape.split("x")
    text = f"""
    func.func @main(%x: {type}) -> {type} {{
      %y = linalg.add ins(%x, %x : {type}, {type}) outs(%x : {type}) -> {type}
      %z = linalg.softmax dimension({len(dims) - 1}) ins(%y : {type}) outs(%y : {type}) -> {type}
      return %z : {type}
    }}"""
    return text, [[numbers(each)] for each in sizes]


@pytest.mark.parametrize(
    ("shape", "sizes", "loops"),
    [
        ("?x6", [(0, 6), (1, 6), (23, 6)], 1),
        ("?x?", [(5, 7), (0, 3), (3, 300)], 1),
        ("1x?x6", [(1, 23, 6)], 1),
        ("?x?x6", [(2, 23, 6), (3, 0, 6)], 2),
        ("3x40x6", [(3, 40, 6)], 2),
        ("?x2x?x?", [(2, 2, 3, 5)], 3),
    ],
)
def test_dynamic_and_large_rows_are_fused(shape, sizes, loops):
    text, calls = softmax(shape, sizes)
    pipeline = "bufferize-pipeline,linalg-decompose-softmax,linalg-tile-and-fuse{tile-bytes=512 assume-disjoint}"
    module = lowered_alike(text, pipeline, *calls, tolerance=1e-6)
    (loop,) = module.walk(scf.Parallel)
    assert (len(loop.induction_variables), count(module, "memref.alloca")) == (loops, 2)


def test_dynamic_sizes_that_may_differ_are_not_fused():
    type = "memref<?x4xf32>"
    text = f"""
    func.func @main(%x: {type}, %y: {type}) -> {type} {{
      %c0 = arith.constant 0 : index
      %rows = memref.dim %y, %c0 : {type}
      %z = memref.alloc(%rows) : {type}
      linalg.add ins(%y, %y : {type}, {type}) outs(%z : {type})
      %more = memref.dim %x, %c0 : {type}
      %w = memref.alloc(%more) : {type}
      linalg.add ins(%x, %x : {type}, {type}) outs(%w : {type})
      memref.dealloc %z : {type}
      return %w : {type}
    }}"""
    module = alike((text, [numbers((9, 4)), numbers((2, 4))]), "linalg-tile-and-fuse{tile-bytes=64}", gone=())
    assert count(module, "scf.parallel") == 2


@pytest.mark.parametrize("shape", ["?x?x70", "?x?x?"])
def test_native_code_agrees_on_small_and_large_dynamic_sizes(shape):
    pytest.importorskip("llvmlite")
    text, calls = softmax(shape, [(1, 1, 70), (0, 4, 70), (3, 1001, 70)])
    compiled = pyopt.compile(pyopt.parse(text), threads=3)
    for (x,) in calls:
        np.testing.assert_allclose(compiled(x), pyopt.run(pyopt.parse(text), x), rtol=1e-5)


LAYER = """func.func @main(%x: tensor<26x9xf32>, %w: tensor<9x17xf32>, %y: tensor<26x17xf32>) -> tensor<26x17xf32> {
  %zero = arith.constant 0.0 : f32
  %room = tensor.empty() : tensor<26x9xf32>
  %squares = linalg.mul ins(%x, %x : tensor<26x9xf32>, tensor<26x9xf32>) outs(%room : tensor<26x9xf32>) -> tensor<26x9xf32>
  %empty = tensor.empty() : tensor<26x17xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<26x17xf32>) -> tensor<26x17xf32>
  %product = linalg.matmul ins(%squares, %w : tensor<26x9xf32>, tensor<9x17xf32>) outs(%zeros : tensor<26x17xf32>) -> tensor<26x17xf32>
  %z = linalg.max ins(%product, %y : tensor<26x17xf32>, tensor<26x17xf32>) outs(%empty : tensor<26x17xf32>) -> tensor<26x17xf32>
  return %z : tensor<26x17xf32>
}"""


def test_a_product_fuses_with_its_producers_and_its_consumer():
    case = LAYER, [numbers(shape) for shape in ((26, 9), (9, 17), (26, 17))]
    pipeline = "bufferize-pipeline,linalg-tile-and-fuse{tile-bytes=1500 products assume-disjoint}"
    (loop,) = alike(case, pipeline, gone=()).walk(scf.Parallel)
    assert [count(loop, name) for name in ("linalg.fill", "linalg.matmul", "linalg.yield")] == [1, 1, 4]
    pytest.importorskip("llvmlite")
    assert_native_agrees(case, f"{pipeline},cpu-pipeline", threads=2)


def test_a_temporary_that_tells_the_number_of_rows_stays():
    rows = "memref<?x8xf32>"
    text = f"""func.func @main(%n: index, %x: f32, %y: {rows}) {{
      %t = memref.alloc(%n) : memref<?x3x8xf32>
      %v = memref.collapse_shape %t [[0, 1], [2]] : memref<?x3x8xf32> into {rows}
      linalg.fill ins(%x : f32) outs(%v : {rows})
      linalg.negf ins(%v : {rows}) outs(%y : {rows})
      memref.dealloc %t : memref<?x3x8xf32>
      return
    }}"""
    arguments = [3, 2.0, numbers((9, 8))]
    module = lowered_alike(text, "linalg-tile-and-fuse{tile-bytes=256 assume-disjoint}", arguments)
    assert count(module, "scf.parallel") == 1

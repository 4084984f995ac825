"""Staging tiles in a scratchpad."""

import numpy as np
import pytest

import pyopt
from pyopt import ir
from pyopt.dialects import arith, linalg, memref
from tests.lowering.behaviour import floats, lowered_alike
from tests.support import count, transformed


def function(body, **types):
    """`$a` in the body is the type of the argument %a."""
    for name, type in types.items():
        body = body.replace(f"${name}", f"memref<{type}>")
    return f"func.func @main({', '.join(f'%{name}: memref<{type}>' for name, type in types.items())}) {{\n{body}\nreturn }}"


def matmul(m, n, k, layout=""):
    body = "linalg.matmul ins(%a, %b : $a, $b) outs(%c : $c)"
    return function(body, a=f"{m}x{k}xf32{layout}", b=f"{k}x{n}xf32", c=f"{m}x{n}xf32")


def pipeline(capacity, options="assume-disjoint"):
    return f"stage-in-scratchpad{{capacity={capacity} {options}}}"


def staged(text, capacity, *calls, options="assume-disjoint"):
    """The module, once it is seen to give the same bits, to fit, and to compute only in the scratchpad."""
    module = lowered_alike(text, pipeline(capacity, options), *calls)
    assert 0 < scratchpad_bytes(module) <= capacity
    for op in module.walk(linalg.Structured):
        assert all(type.space == ir.IntegerAttr(2) for type in op.operand_types if isinstance(type, ir.MemRefType))
    return module


def scratchpad_bytes(module):
    return sum(ir.byte_size(op.result.type) for op in module.walk(memref.Alloc) if op.result.type.space)


def operands(m, n, k):
    return [floats(m, k), floats(k, n) + 1, floats(m, n) + 2]


def test_the_next_tile_is_in_flight_while_a_matmul_computes():
    module = staged(matmul(16, 16, 16), 1280, operands(16, 16, 16))
    assert scratchpad_bytes(module) == 1280  # two 8x8 tiles of each input, and one of the output
    (op,) = module.walk(linalg.Matmul)
    assert op.loop_ranges == (8, 8, 8)
    # The slot that the op does not use is the one being loaded.
    builder = ir.Builder.before(op)
    builder.insert(linalg.Fill([builder.emit(arith.Constant.of(0.0, ir.F32))], [op.inputs[0].op.source]))
    with pytest.raises(pyopt.Error, match=r"dma: .* in flight is still writing"):
        pyopt.run(module, *operands(16, 16, 16))


@pytest.mark.parametrize("capacity", [20, 200, 700, 10_000])
@pytest.mark.parametrize("options", ["", "assume-disjoint double-buffer=false"])
def test_tiles_that_do_not_divide_the_loops(capacity, options):
    staged(matmul(7, 9, 5), capacity, operands(7, 9, 5), options=options)


def test_dynamic_sizes():
    staged(matmul("?", "?", "?"), 400, operands(7, 9, 11), operands(1, 1, 1), operands(0, 3, 2), operands(3, 2, 0))


@pytest.mark.parametrize("layout", ["strided<[1, 8]>", "strided<[?, ?], offset: ?>", "strided<[9, 1], offset: 3>"])
def test_far_layouts(layout):
    staged(matmul(7, 4, 5, f", {layout}"), 200, operands(7, 4, 5))


@pytest.mark.parametrize("capacity", [100, 1500])
def test_a_convolution_keeps_the_order_of_its_sums(capacity):
    body = """linalg.conv_2d_nhwc_hwcf {strides = dense<2> : vector<2xi64>, dilations = dense<[1, 2]> : vector<2xi64>}
      ins(%x, %w : $x, $w) outs(%y : $y)"""
    text = function(body, x="2x7x9x2xf32", w="3x3x2x2xf32", y="2x3x3x2xf32")
    staged(text, capacity, [floats(2, 7, 9, 2), floats(3, 3, 2, 2), floats(2, 3, 3, 2)])


def test_in_place_with_indices_a_scalar_and_a_near_operand():
    body = """%one = arith.constant 1.0 : f32
      %near = memref.alloc() : memref<9xf32, 2>
      linalg.fill ins(%one : f32) outs(%near : memref<9xf32, 2>)
      linalg.generic {iterator_types = ["parallel", "parallel"], indexing_maps = [affine_map<(i, j) -> (i, j)>,
          affine_map<(i, j) -> ()>, affine_map<(i, j) -> (j)>, affine_map<(i, j) -> ()>, affine_map<(i, j) -> (i, j)>]}
          ins(%x, %s, %near, %one : $x, $s, memref<9xf32, 2>, f32) outs(%x : $x) {
      ^bb0(%a: f32, %b: f32, %c: f32, %d: f32, %o: f32):
        %j = linalg.index 1 : index
        %n = arith.index_cast %j : index to i32
        %f = arith.sitofp %n : i32 to f32
        %p = math.fma %a, %b, %f : f32
        %q = math.fma %p, %c, %d : f32
        linalg.yield %q : f32
      }
      memref.dealloc %near : memref<9xf32, 2>"""
    staged(function(body, x="5x9xf32", s="f32"), 100, [floats(5, 9), floats()], options="")


@pytest.mark.parametrize("subscripts", ["i, i", "2, i"])
def test_an_output_keeps_the_elements_that_are_not_written(subscripts):
    body = f"""linalg.generic {{iterator_types = ["parallel"],
        indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ({subscripts})>]}} ins(%x : $x) outs(%y : $y) {{
      ^bb0(%a: f32, %o: f32): linalg.yield %a : f32 }}"""
    staged(function(body, x="5xf32", y="5x5xf32"), 64, [floats(5), floats(5, 5)])


def test_operands_that_overlap_are_left_to_plain_loops():
    view = "memref<300xf32, strided<[1], offset: {}>>".format
    body = f"""%from = memref.subview %x[0] [300] [1] : $x to {view(0)}
      %to = memref.subview %x[1] [300] [1] : $x to {view(1)}
      linalg.copy ins(%from : {view(0)}) outs(%to : {view(1)})"""
    staged(function(body, x="301xf32"), 256, [floats(301)], options="")


def test_natively_through_plain_copies():
    pytest.importorskip("llvmlite")
    module = transformed(matmul(13, 17, 5), f"{pipeline(512)},lower-to-llvm-pipeline")
    a, b, c = operands(13, 17, 5)
    wanted = a @ b + c
    pyopt.compile(module)(a, b, c, mutate=True)
    np.testing.assert_allclose(c, wanted, atol=1e-5)


def test_nothing_fits():
    with pytest.raises(pyopt.Error, match="needs 20 bytes of scratchpad even for its smallest tiles, but 19 are free"):
        transformed(matmul(4, 4, 4), pipeline(19))


def test_what_cannot_be_staged_gets_a_warning():
    body = """linalg.generic {iterator_types = ["parallel"],
        indexing_maps = [affine_map<(i) -> (3 - i)>, affine_map<(i) -> (i)>]} ins(%x : $x) outs(%y : $y) {
      ^bb0(%a: f32, %o: f32): linalg.yield %a : f32 }"""
    seen = []
    with ir.handling_diagnostics(seen.append):
        module = transformed(function(body, x="4xf32", y="4xf32"), pipeline(64))
    assert [(each.severity, "is not staged" in each.message) for each in seen] == [("warning", True)]
    assert count(module, "memref.dma_start") == 0

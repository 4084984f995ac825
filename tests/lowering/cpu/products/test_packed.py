"""The micro-kernels for packed factors: pairs of bytes, and depthwise windows."""

import re

import numpy as np
import pytest

import pyopt
from tests.lowering.cpu.cases import MULTIPLY_ADD, alike, generic, numbers
from tests.support import count, parse

KERNELS = "linalg-widen-sums,linalg-pack-factors,bufferize-pipeline,linalg-lower-packed-contractions{assume-disjoint}"


def one_op(name, *shapes):
    a, b, c = (f"tensor<{shape}>" for shape in shapes)
    return f"""
    module attributes {{pyopt.target = "avx2"}} {{
      func.func @main(%a: {a}, %b: {b} {{pyopt.constant}}, %c: {c}) -> {c} {{
        %0 = linalg.{name} ins(%a, %b : {a}, {b}) outs(%c : {c}) -> {c}
        return %0 : {c}
      }}
    }}"""


def lowered(text):
    pyopt.PassManager.parse(KERNELS).run(module := parse(text))
    return module


@pytest.mark.parametrize(("cast", "dtype", "columns"), [("signed", "i1", 32), ("unsigned", "u1", 21)])
def test_bytes_are_summed_in_pairs(cast, dtype, columns):
    name = f"matmul {{cast = #linalg.type_fn<cast_{cast}>}}"
    module = lowered(one_op(name, "7x18xi8", f"18x{columns}xi8", f"7x{columns}xi32"))
    assert "vector<16xi16> to vector<16xi32>" in str(module)
    a, b = (np.random.default_rng(0).integers(-128, 128, shape, "i1") for shape in [(7, 18), (18, columns)])
    a[0] = b[:, 0] = -128
    c = numbers((7, columns), "i32")
    np.testing.assert_array_equal(pyopt.run(module, a, b, c), a.view(dtype).astype("i4") @ b.view(dtype) + c)


@pytest.mark.parametrize(("width", "stride", "loads"), [(7, 1, 9), (6, 2, 13), (11, 1, None)])
def test_neighbouring_windows_share_their_loads(width, stride, loads):
    shapes = (1, stride + 3, (width - 1) * stride + 3, 40), (3, 3, 40), (1, 2, width, 40)
    name = f"depthwise_conv_2d_nhwc_hwc {{strides = dense<{stride}> : vector<2xi64>}}"
    text = one_op(name, *("x".join(map(str, (*shape, "f32"))) for shape in shapes))
    module, arguments = lowered(text), list(map(numbers, shapes))
    np.testing.assert_array_equal(pyopt.run(module, *arguments), pyopt.run(parse(text), *arguments))
    if loads:
        assert (count(module, "vector.fma"), count(module, "vector.transfer_read")) == (3 * width, loads + 3 + width)


@pytest.mark.parametrize(("key", "loops"), [("k", 1), ("255 - k", 0)])
def test_attention_is_tiled_unless_its_bias_is_read_backwards(key, loops):
    module = parse(f"""
    !Q = tensor<2x256x32xf32>
    !K = tensor<2x32x256xf32>
    !S = tensor<2x256x256xf32>
    func.func @main(%q: !Q, %k: !K, %v: !Q, %bias: !S) -> !Q {{
      %zero = arith.constant 0.0 : f32
      %empty = tensor.empty() : !S
      %zeros = linalg.fill ins(%zero : f32) outs(%empty : !S) -> !S
      %s = linalg.batch_matmul ins(%q, %k : !Q, !K) outs(%zeros : !S) -> !S
      %p = linalg.generic {{
          indexing_maps = [affine_map<(h, q, k) -> (h, q, {key})>, affine_map<(h, q, k) -> (h, q, k)>],
          iterator_types = ["parallel", "parallel", "parallel"]}} ins(%bias : !S) outs(%s : !S) {{
      ^bb0(%a: f32, %b: f32):
        %0 = arith.addf %a, %b : f32
        linalg.yield %0 : f32
      }} -> !S
      %result = tensor.empty() : !Q
      %start = linalg.fill ins(%zero : f32) outs(%result : !Q) -> !Q
      %r = linalg.batch_matmul ins(%p, %v : !S, !Q) outs(%start : !Q) -> !Q
      return %r : !Q
    }}""")
    pipeline = "linalg-pack-factors{target=avx2},bufferize-pipeline,linalg-tile-attention{target=avx2 assume-disjoint}"
    pyopt.PassManager.parse(pipeline).run(module)
    assert count(module, "scf.parallel") == loops


@pytest.mark.parametrize(("batch", "rows", "panels"), [(2, 7, 3), (30, 5, 1), (2, 0, 3), (2, 7, 0)])
def test_the_rows_and_the_panels_may_be_dynamic(batch, rows, panels):
    operands = [("b, m, k", (91, 92, 5)), ("p, k, n", (93, 5, 8)), ("b, m, p, n", (91, 92, 93, 8))]
    text = re.sub(r"9\dx", "?x", generic("bmpkn", operands, MULTIPLY_ADD)[0])
    arguments = list(map(numbers, [(batch, rows, 5), (panels, 5, 8), (batch, rows, panels, 8)]))
    alike((text, arguments), "linalg-lower-packed-contractions{target=avx2 assume-disjoint}")


def test_the_next_op_may_have_strides_that_are_computed_after_the_product():
    text = """
    !C = tensor<?x48xf32>
    !T = tensor<48x?xf32>
    module attributes {pyopt.target = "avx2"} {
      func.func @main(%a: tensor<?x16xf32>, %b: tensor<16x48xf32> {pyopt.constant}, %c: !C, %half: index) -> !T {
        %0 = linalg.matmul ins(%a, %b : tensor<?x16xf32>, tensor<16x48xf32>) outs(%c : !C) -> !C
        %rows = arith.addi %half, %half : index
        %empty = tensor.empty(%rows) : !T
        %1 = linalg.transpose ins(%0 : !C) outs(%empty : !T) permutation = [1, 0]
        return %1 : !T
      }
    }"""
    module, (a, b, c) = lowered(text), map(numbers, [(8, 16), (16, 48), (8, 48)])
    assert count(module, "vector.fma")
    np.testing.assert_array_equal(pyopt.run(module, a, b, c, 4), (a @ b + c).T)


@pytest.mark.parametrize("passes", ["linalg-lower-packed-contractions", "linalg-vectorize"])
@pytest.mark.parametrize("size", [0, -1])
def test_a_dynamic_size_that_is_known_not_to_be_positive_gets_no_kernel(passes, size):
    module = parse(f"""
    func.func @main(%a: memref<?x4xf32>, %w: memref<4x8xf32>) -> memref<?x8xf32> {{
      %size = arith.constant {size} : index
      %c = memref.alloc(%size) : memref<?x8xf32>
      linalg.matmul ins(%a, %w : memref<?x4xf32>, memref<4x8xf32>) outs(%c : memref<?x8xf32>)
      return %c : memref<?x8xf32>
    }}""")
    pyopt.PassManager.parse(f"{passes}{{target=avx2}}").run(module)
    assert count(module, "linalg.matmul") == 1

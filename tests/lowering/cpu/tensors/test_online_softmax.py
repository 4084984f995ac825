"""Attention is computed a tile of keys at a time, and gives what it gave."""

import numpy as np
import pytest

import pyopt
from pyopt.dialects import memref
from pyopt.passes import CPUPipeline
from pyopt.passes.pipelines.llvm import passes_to_buffers
from tests.support import count, parse

TILE = "linalg-online-softmax{tile-size=4}"
LOWEST = np.finfo("f4").min
HEAD = """
!Q = tensor<2x6x3xf32>
!K = tensor<2xKEYSx3xf32>
!S = tensor<2x6xKEYSxf32>
!R = tensor<2x6xf32>
#all = affine_map<(h, q, k) -> (h, q, k)>
#row = affine_map<(h, q, k) -> (h, q)>
#each = {indexing_maps = [#all, #row, #all], iterator_types = ["parallel", "parallel", "parallel"]}
func.func @main(%q: !Q, %k: tensor<2x3xKEYSxf32>, %v: !K, %mask: !S, %init: !Q) -> !Q {
  %zero = arith.constant 0.0 : f32
  %ninf = arith.constant 0xFF800000 : f32
  %zeros = arith.constant dense<0.0> : !R
  %ninfs = arith.constant dense<0xFF800000> : !R
  %s = linalg.batch_matmul ins(%q, %k : !Q, tensor<2x3xKEYSxf32>) outs(%mask : !S) -> !S
"""
NUMERATOR = """
  %top = linalg.reduce { arith.maximumf } ins(%s : !S) outs(%ninfs : !R) dimensions = [2]
  %e = linalg.generic #each ins(%s, %top : !S, !R) outs(%mask : !S) {
  ^bb0(%a: f32, %b: f32, %c: f32):
    %0 = arith.subf %a, %b : f32
    %1 = math.exp %0 : f32
    linalg.yield %1 : f32
  } -> !S
  %sum = linalg.reduce { arith.addf } ins(%e : !S) outs(%zeros : !R) dimensions = [2]
"""
DIVISION = """
  %p = linalg.generic #each ins(%e, %sum : !S, !R) outs(%mask : !S) {
  ^bb0(%a: f32, %b: f32, %c: f32):
    %0 = arith.divf %a, %b : f32
    linalg.yield %0 : f32
  } -> !S
"""
GUARD = """
  %trues = arith.constant dense<true> : tensor<2x6xi1>
  %void = linalg.reduce ins(%s : !S) outs(%trues : tensor<2x6xi1>) dimensions = [2] (%a: f32, %b: i1) {
    %0 = arith.cmpf oeq, %a, %ninf : f32
    %1 = arith.andi %0, %b : i1
    linalg.yield %1 : i1
  }
  %safe = linalg.generic #each ins(%p, %void : !S, tensor<2x6xi1>) outs(%mask : !S) {
  ^bb0(%a: f32, %b: i1, %c: f32):
    %0 = arith.select %b, %zero, %a : f32
    linalg.yield %0 : f32
  } -> !S
"""
LATE_DIVISION = """
  %late = linalg.generic #each ins(%r, %sum : !Q, !R) outs(%q : !Q) {
  ^bb0(%a: f32, %b: f32, %c: f32):
    %one = arith.constant 1.0 : f32
    %0 = arith.maxnumf %b, %one : f32
    %1 = arith.divf %a, %0 : f32
    linalg.yield %1 : f32
  } -> !Q
"""


def attention(softmax, weights, after="", result="%r"):
    product = f"%r = linalg.batch_matmul ins({weights}, %v : !S, !K) outs(%init : !Q) -> !Q"
    return f"{HEAD}{softmax}{product}{after}\nreturn {result} : !Q }}"


LATE = attention(NUMERATOR, "%e", LATE_DIVISION, "%late")
FORMS = {
    "op": attention("%p = linalg.softmax dimension(2) ins(%s : !S) outs(%mask : !S) -> !S\n", "%p"),
    "plain": attention(NUMERATOR + DIVISION, "%p"),
    "guarded": attention(NUMERATOR + DIVISION + GUARD, "%safe"),
    "late": LATE,
    "late from lowest": LATE.replace("dense<0xFF800000>", "dense<0xFF7FFFFF>"),
}


def arguments_with(keys):
    generator = np.random.default_rng(0)
    shapes = (2, 6, 3), (2, 3, keys), (2, keys, 3), (2, 6, keys), (2, 6, 3)
    q, k, v, mask, init = (3 * generator.standard_normal(shape, "f4") for shape in shapes)
    mask[0, 0], mask[0, 1], mask[0, 2, :9], mask[0, 3, 3:] = -np.inf, LOWEST, -np.inf, -np.inf
    mask[0, 4, :8], mask[0, 5, :4], mask[0, 5, 4:] = LOWEST, -np.inf, LOWEST
    mask[1, 0, 5:6], mask[1, 1, 5:6], mask[1, 2] = np.nan, np.inf, np.arange(keys) * 60
    v[0, 7:8, 0] = np.inf  # even a weight of zero makes NaN of it
    return q, k, v, mask, init


def tiled(text, pipeline=TILE):
    pyopt.PassManager.parse(pipeline).run(module := parse(text))
    return module


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("size", "lengths"), [("20", [20]), ("19", [19]), ("?", [0, 3, 9])])
def test_masked_rows_and_ragged_tiles_give_what_they_gave(form, size, lengths):
    text = FORMS[form].replace("KEYS", size)
    module = tiled(text)
    assert count(module, "scf.for") == 1
    assert not [op for op in module.walk() if size != "?" and f"tensor<2x6x{size}xf32>" in map(str, op.result_types)]
    for arguments in map(arguments_with, lengths):
        np.testing.assert_allclose(pyopt.run(module, *arguments), pyopt.run(parse(text), *arguments), 1e-4, 1e-4)


@pytest.mark.parametrize(
    ("form", "old", "new"),
    [
        ("op", "dimension(2)", "dimension(1)"),
        ("plain", "arith.maximumf", "arith.minimumf"),
        ("plain", "dense<0.0>", "dense<1.0>"),
        ("plain", "arith.subf %a, %b", "arith.subf %b, %a"),
        ("plain", "ins(%e : !S) outs(%zeros", "ins(%s : !S) outs(%zeros"),
        ("plain", "ins(%s : !S) outs(%ninfs : !R) dimensions = [2]", "ins(%s : !S) outs(%ninfs : !R) dimensions = [1]"),
        ("plain", "#row, #all]", "affine_map<(h, q, k) -> (h, k)>, #all]"),
        ("plain", "\nreturn", "\n%x = bufferization.to_buffer %p : !S to memref<2x6x6xf32>\nreturn"),
        ("guarded", "oeq", "ogt"),
    ],
)
def test_what_only_resembles_attention_stays(form, old, new):
    text, pipeline = FORMS[form].replace("KEYS", "6"), "linalg-online-softmax{tile-size=1}"
    assert [count(tiled(each, pipeline), "scf.for") for each in (text, text.replace(old, new))] == [1, 0]


@pytest.mark.parametrize("options", ["tile-size=5", "tile-size=4 reassociate=false"])
def test_a_few_tiles_or_ordered_sums_stay_whole(options):
    assert not count(tiled(FORMS["plain"].replace("KEYS", "20"), f"linalg-online-softmax{{{options}}}"), "scf.for")


def test_a_near_divisor_leaves_no_remainder():
    module = tiled(FORMS["plain"].replace("KEYS", "35"), "linalg-online-softmax{tile-size=8}")
    assert (count(module, "linalg.batch_matmul"), "tensor<2x6x7xf32>" in str(module)) == (1, True)


def test_a_tile_needs_a_key():
    with pytest.raises(pyopt.Error, match="at least 1 key, not 0"):
        tiled("", "linalg-online-softmax{tile-size=0}")


def test_no_buffer_grows_with_the_keys():
    q, k = "tensor<2x384x8xf32>", "tensor<2x20480x8xf32>"
    module = parse(f"""
    func.func @main(%q: {q}, %k: {k}, %v: {k}) -> {q} {{
      %0 = tm_tensor.attention ins(%q, %k, %v : {q}, {k}, {k}) outs(%q : {q}) -> {q}
      return %0 : {q}
    }}""")
    generator = np.random.default_rng(0)
    q, k, v = (generator.standard_normal((2, size, 8), "f4") for size in (384, 20480, 20480))
    weights = np.exp(q[:, -9:] @ k.transpose(0, 2, 1) / 8**0.5)
    np.testing.assert_allclose(
        pyopt.compile(module)(q, k, v)[:, -9:], weights @ v / weights.sum(2)[..., None], atol=1e-5
    )
    pipeline = CPUPipeline(target="avx2")
    steps = [*pipeline.passes_on_tensors(module), *passes_to_buffers(module), *pipeline.passes_on_buffers(module)]
    pyopt.PassManager(steps).run(module)
    assert max(op.result.type.size for op in module.walk() if isinstance(op, memref.AllocLike)) < 100 * 512


def test_an_op_that_reads_backwards_stays_out_of_the_loop_over_keys():
    bias = """%s = linalg.generic {
        indexing_maps = [affine_map<(h, q, k) -> (h, -q, k)>, #all],
        iterator_types = ["parallel", "parallel", "parallel"]} ins(%mask : !S) outs(%product : !S) {
      ^bb0(%a: f32, %b: f32):
        %0 = arith.addf %a, %b : f32
        linalg.yield %0 : f32
      } -> !S
      %top ="""
    text = FORMS["plain"].replace("%s = ", "%product = ").replace("%top =", bias)
    text = text.replace("2x6x", "2x1x").replace("KEYS", "20")
    q, k, v, mask, init = arguments_with(20)
    arguments = q[:, -1:], k, v, mask[:, -1:], init[:, -1:]
    module = tiled(text)
    assert count(module, "scf.for") == 1
    np.testing.assert_allclose(pyopt.run(module, *arguments), pyopt.run(parse(text), *arguments), 1e-4, 1e-4)

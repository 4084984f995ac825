import random

import numpy as np
import pytest

import pyopt
from pyopt import ir
from pyopt.dialects import linalg, tensor
from pyopt.interpreter import computes
from pyopt.ir.constraints import RankedTensor
from pyopt.ir.traits import NoEffects
from pyopt.rewrite.emit import size_of
from pyopt.transforms.linalg import TILING, Box, TilingInterface, TransformError, fuse, peel, tile, tile_to_forall
from tests.lowering.cpu.cases import numbers
from tests.support import count, parse
from tests.transforms.linalg.cases import assert_agrees, the

TILERS = pytest.mark.parametrize("tiler", [tile, tile_to_forall])
MATRICES = [numbers((7, 5)), numbers((5, 6)), numbers((7, 6))]


def layer(dynamic, destination="%product", kind="tensor"):
    """`abs(a @ b)`, with the product in `%c`."""
    a, b, c = (f"{kind}<{'?x?' if dynamic else shape}xf32>" for shape in ("7x5", "5x6", "7x6"))
    if kind == "memref":
        return f"""func.func @main(%a: {a}, %b: {b}, %c: {c}) {{
          %zero = arith.constant 0.0 : f32
          linalg.fill ins(%zero : f32) outs(%c : {c})
          // between
          linalg.matmul ins(%a, %b : {a}, {b}) outs(%c : {c})
          return
        }}"""
    return f"""func.func @main(%a: {a}, %b: {b}, %c: {c}) -> {c} {{
      %zero = arith.constant 0.0 : f32
      %i0 = arith.constant 0 : index
      %i1 = arith.constant 1 : index
      %m = tensor.dim %c, %i0 : {c}
      %n = tensor.dim %c, %i1 : {c}
      %empty = tensor.empty({"%m, %n" if dynamic else ""}) : {c}
      %zeros = linalg.fill ins(%zero : f32) outs({"%c" if destination == "%product" else "%empty"} : {c}) -> {c}
      %product = linalg.matmul ins(%a, %b : {a}, {b}) outs(%zeros : {c}) -> {c}
      %r = linalg.abs ins(%product : {c}) outs({destination} : {c}) -> {c}
      return %r : {c}
    }}"""


def bufferized(module):
    options = "bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map"
    pyopt.PassManager.parse(f"one-shot-bufferize{{{options}}},cse,canonicalize").run(module)
    return module


@TILERS
@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("fused", [0, 1, 2])
def test_tiles_in_place_bufferize_with_no_copy_and_no_allocation(tiler, dynamic, fused):
    module = parse(text := layer(dynamic))
    *producers, last = module.walk(linalg.Structured)
    loop = tiler(last, [4, 3]).loops[0]
    for producer in producers[::-1][:fused]:
        (made,) = fuse(producer, loop).ops
        assert (ir.follow(producer), loop.contains(made)) == (made, True)
    assert_agrees(module, text, MATRICES)
    assert count(bufferized(module), "memref.copy") == count(module, "memref.alloc") == 0
    np.testing.assert_equal(pyopt.run(module, *MATRICES), abs(MATRICES[0] @ MATRICES[1]))


@TILERS
@pytest.mark.parametrize("dynamic", [False, True])
def test_a_fused_temporary_is_one_tile_large_and_is_not_copied(tiler, dynamic):
    module = parse(text := layer(dynamic, "%c"))
    loop = tiler(the(module, linalg.Abs), [1, 3]).loops[0]
    for kind in linalg.Matmul, linalg.Fill, tensor.Empty:
        (made,) = fuse(the(module, kind), loop).ops
    assert made.result.type.shape == (1, None if dynamic else 3)
    assert_agrees(module, text, MATRICES)
    assert (count(bufferized(module), "memref.copy"), count(module, "memref.alloc")) == (0, 1)


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_reduction_in_tiles_bufferizes_with_no_copy(dynamic):
    module = parse(text := layer(dynamic))
    op, (outer, *_) = tile(the(module, linalg.Matmul), [4, 4])
    fuse(the(module, linalg.Fill), outer)
    tile(op, [2, 0, 2])
    assert_agrees(module, text, MATRICES)
    assert count(bufferized(module), "memref.copy") == count(module, "memref.alloc") == 0


@pytest.mark.parametrize("kind", ["tensor", "memref"])
@pytest.mark.parametrize(("sizes", "is_peeled"), [([4, 0, 2], False), ([0, 0, 2], False), ([4], True)])
def test_a_fill_stays_outside_a_loop_that_does_not_visit_each_element_once(kind, sizes, is_peeled):
    module = parse(layer(False, kind=kind))
    loop = tile(the(module, linalg.Matmul), sizes, assume_disjoint=True).loops[0]
    if is_peeled:
        peel(loop)
    before = str(module)
    with pytest.raises(TransformError, match="exactly once"):
        fuse(the(module, linalg.Fill), loop, assume_disjoint=True)
    assert str(module) == before


@TILERS
@pytest.mark.parametrize("dynamic", [False, True])
def test_a_producer_on_memrefs_is_fused(tiler, dynamic):
    module = parse(text := layer(dynamic, kind="memref"))
    op, (loop, *_) = tiler(the(module, linalg.Matmul), [4, 3], assume_disjoint=True)
    with pytest.raises(TransformError, match=r"a later 'linalg\.matmul'|a later 'scf\.for"):
        fuse(the(module, linalg.Fill), loop)
    (fill,) = fuse(the(module, linalg.Fill), loop, assume_disjoint=True).ops
    assert fill.outputs == op.outputs
    assert_agrees(module, text, MATRICES)


def test_a_producer_on_memrefs_does_not_pass_a_reader():
    reader = "%i = arith.constant 5 : index\n%x = memref.load %c[%i, %i] : memref<7x6xf32>"
    module = parse(layer(False, kind="memref").replace("// between", reader))
    (loop,) = tile(the(module, linalg.Matmul), [4], assume_disjoint=True).loops
    with pytest.raises(TransformError, match=r"a later 'memref\.load'"):
        fuse(the(module, linalg.Fill), loop, assume_disjoint=True)


def test_a_producer_of_which_the_loop_takes_no_slice_is_refused():
    module = parse(layer(False, "%c"))
    (loop,) = tile(the(module, linalg.Abs), [4]).loops
    with pytest.raises(TransformError, match="takes no slice"):
        fuse(the(module, linalg.Fill), loop)


WINDOWS = """func.func @main(%x: tensor<{0}xf32>, %w: tensor<{1}xf32>, %y: tensor<{2}xf32>)
    -> (tensor<{2}xf32>, tensor<{0}xf32>) {{
  %zero = arith.constant 0.0 : f32
  %ramp = linalg.generic {{indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}}
      outs(%x : tensor<{0}xf32>) {{
  ^bb0(%old: f32):
    %i = linalg.index 0 : index
    %k = arith.index_cast %i : index to i32
    %f = arith.sitofp %k : i32 to f32
    %new = arith.addf %old, %f : f32
    linalg.yield %new : f32
  }} -> tensor<{0}xf32>
  %padded = tensor.pad %ramp low[3] high[2] {{
  ^bb0(%i: index):
    tensor.yield %zero : f32
  }} : tensor<{0}xf32> to tensor<{3}xf32>
  %start = linalg.abs ins(%y : tensor<{2}xf32>) outs(%y : tensor<{2}xf32>) -> tensor<{2}xf32>
  %r = linalg.conv_1d ins(%padded, %w : tensor<{3}xf32>, tensor<{1}xf32>)
      outs(%start : tensor<{2}xf32>) -> tensor<{2}xf32>
  return %r, %ramp : tensor<{2}xf32>, tensor<{0}xf32>
}}"""


@pytest.mark.parametrize("seed", range(16))
def test_a_chain_fuses_through_overlapping_windows(seed):
    rng = random.Random(seed)
    module = parse(text := WINDOWS.format(*rng.choice([(9, 3, 12, 14), "????"])))
    ramp, start, op = module.walk(linalg.Structured)
    padded, loops = the(module, tensor.Pad), []
    for size in rng.choice([[1], [5], [7, 2], [12, 5]]):
        op, (loop,) = rng.choice([tile, tile_to_forall])(op, [size])
        loops.append(loop)
        start, padded, ramp = (fuse(each, loop).ops[0] for each in (start, padded, ramp))
    assert {each.parent_op for each in (op, start, padded, ramp)} == {loops[-1]}
    assert count(module, "linalg.generic") == 2  # the whole ramp is still returned
    assert_agrees(module, text, [numbers((9,)), numbers((3,)), numbers((12,))])


class RunningSum(ir.DestinationStyle, name="tiling_demo.running_sum", traits=[NoEffects]):
    """The sums of the prefixes of each row."""

    source = ir.Operand(RankedTensor)
    dest = ir.Operand(RankedTensor)
    result = ir.Result(like="dest")
    destination_field = "dest"


@computes(RunningSum)
def _run(source):
    return np.cumsum(source, axis=1)


@TILING.register(RunningSum)
class RunningSumTiling(TilingInterface):
    def iterator_types(self, op):
        return ["parallel"]

    def iteration_domain(self, op):
        return [size_of(op.dest, 0)]

    def operand_boxes(self, op, tile):
        return [Box((*tile.offsets, 0), (*tile.sizes, size_of(op.dest, 1)))] * 2

    def tile_for_result(self, op, result, box):
        return Box(box.offsets[:1], box.sizes[:1])


@TILERS
def test_the_op_of_a_plugin_is_tiled_and_fused(tiler):
    type = "tensor<7x5xf32>"
    text = f"""func.func @main(%x: {type}, %y: {type}) -> {type} {{
      %a = "tiling_demo.running_sum"(%x, %y) : ({type}, {type}) -> {type}
      %b = linalg.abs ins(%a : {type}) outs(%y : {type}) -> {type}
      %c = "tiling_demo.running_sum"(%b, %y) : ({type}, {type}) -> {type}
      return %c : {type}
    }}"""
    first, last = (module := parse(text)).walk(RunningSum)
    (loop,) = tiler(last, [3]).loops
    fuse(the(module, linalg.Abs), loop)
    fuse(first, loop)
    assert [op.parent_op for op in (*module.walk(RunningSum), the(module, linalg.Abs))] == [loop] * 3
    assert_agrees(module, text, [numbers((7, 5)), numbers((7, 5), seed=1)])


def test_a_box_that_is_not_all_that_its_tile_computes_is_not_fused():
    type = "tensor<7x5xf32>"
    text = f"""func.func @main(%x: {type}, %y: {type}) -> {type} {{
      %a = "tiling_demo.running_sum"(%x, %y) : ({type}, {type}) -> {type}
      %b = linalg.abs ins(%a : {type}) outs(%y : {type}) -> {type}
      return %b : {type}
    }}"""
    loop = tile(the(module := parse(text), linalg.Abs), [3, 2]).loops[0]
    before = str(module)
    with pytest.raises(TransformError, match="cannot compute"):
        fuse(the(module, RunningSum), loop)
    assert str(module) == before

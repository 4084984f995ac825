"""Steps on payloads of their own: each does its work, and keeps what the payload computes."""

import pytest

import pyopt
from tests.schedules.test_interpreter import ON_MEMREFS, marked, scheduled
from tests.support import count, parse


def on(name, step):
    return f'%op = T.structured.match ops{{["{name}"]}} in %f : (H) -> H\n{step}'


def pad(source, low, high, result, border="%v"):
    return f"""func.func @main(%x: tensor<{source}xindex>, %v: index) -> tensor<{result}xindex> {{
      %r = tensor.pad %x low[{low}] high[{high}] {{
      ^bb0(%i: index, %j: index):
        tensor.yield {border} : index
      }} : tensor<{source}xindex> to tensor<{result}xindex>
      return %r : tensor<{result}xindex>
    }}"""


def sliced(payload, size):
    """The payload's `%x` becomes the first `size` rows of a tensor, where `%n` is 0 to 2."""
    start = f"""%c3 = arith.constant 3 : index
      %n = arith.remui %v, %c3 : index
      %rest = arith.subi %c3, %n : index
      %x = tensor.extract_slice %whole[0, 0] [{size}, 2] [1, 1] : tensor<4x2xindex> to tensor<?x2xindex>
      %r ="""
    return payload.replace("%x: tensor<?x2xindex>", "%whole: tensor<4x2xindex>").replace("%r =", start, 1)


def shared_producer(count):
    return f"""func.func @main(%x: tensor<7xi32>, %e: tensor<7xi32>, %v: index) -> (tensor<7xi32>, tensor<7xi32>) {{
      %s = affine.apply affine_map<()[v] -> (v mod 3 + 1)>()[%v]
      %p = linalg.mul ins(%x, %x : tensor<7xi32>, tensor<7xi32>) outs(%e : tensor<7xi32>) -> tensor<7xi32>
      %count = affine.apply affine_map<()[s] -> ({count})>()[%s]
      %r = scf.forall (%i) in (%count) shared_outs(%o = %x) -> tensor<7xi32> {{
        %at = affine.apply affine_map<(i)[s] -> (i * s)>(%i)[%s]
        %n = affine.min affine_map<(i)[s] -> (7 - i * s, s)>(%i)[%s]
        %part = tensor.extract_slice %p[%at] [%n] [1] : tensor<7xi32> to tensor<?xi32>
        scf.forall.in_parallel {{ tensor.parallel_insert_slice %part into %o[%at] [%n] [1] : tensor<?xi32> into tensor<7xi32> }}
      }}
      return %r, %p : tensor<7xi32>, tensor<7xi32>
    }}"""


SUM = """func.func @main(%x: tensor<5x7xf32>, %o: tensor<5xf32>) -> tensor<5xf32> {
  %r = linalg.reduce { arith.addf } ins(%x : tensor<5x7xf32>) outs(%o : tensor<5xf32>) dimensions = [1]
  return %r : tensor<5xf32>
}"""
PACK = """func.func @main(%x: tensor<7xi32>, %v: i32, %e: tensor<2x4xi32>) -> tensor<2x4xi32> {
  %r = linalg.pack %x padding_value(%v : i32) inner_dims_pos = [0] inner_tiles = [4] into %e : tensor<7xi32> -> tensor<2x4xi32>
  return %r : tensor<2x4xi32>
}"""
DEPTHWISE = """func.func @main(%x: tensor<1x5x?xi32>, %w: tensor<2x?xi32>, %o: tensor<1x4x?xi32>) -> tensor<1x4x?xi32> {
  %r = linalg.depthwise_conv_1d_nwc_wc ins(%x, %w : tensor<1x5x?xi32>, tensor<2x?xi32>) outs(%o : tensor<1x4x?xi32>) -> tensor<1x4x?xi32>
  return %r : tensor<1x4x?xi32>
}"""
BOOLEAN = """func.func @main(%x: tensor<1x4x2xi1>, %w: tensor<2x2x3xi1>, %o: tensor<1x3x3xi1>) -> tensor<1x3x3xi1> {
  %r = linalg.conv_1d_nwc_wcf ins(%x, %w : tensor<1x4x2xi1>, tensor<2x2x3xi1>) outs(%o : tensor<1x3x3xi1>) -> tensor<1x3x3xi1>
  return %r : tensor<1x3x3xi1>
}"""
MAP_AND_SUM = """func.func @main(%x: tensor<2x3xi32>, %s: tensor<2xi32>) -> (tensor<2x3xi32>, tensor<2xi32>) {
  %r:2 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>], iterator_types = ["parallel", "reduction"]}
      outs(%x, %s : tensor<2x3xi32>, tensor<2xi32>) {
  ^bb0(%a: i32, %old: i32):
    %square = arith.muli %a, %a : i32
    %sum = arith.addi %old, %square : i32
    linalg.yield %square, %sum : i32, i32
  } -> (tensor<2x3xi32>, tensor<2xi32>)
  return %r#0, %r#1 : tensor<2x3xi32>, tensor<2xi32>
}"""
UNFOLDED = """func.func @main(%x: tensor<4x2x3xi32>, %y: tensor<4x2xi32>, %o: tensor<2x3x4xi32>) -> tensor<2x3x4xi32> {
  %r = linalg.generic {indexing_maps = [affine_map<(i, j, k) -> (k, i, j)>, affine_map<(i, j, k) -> (k, i)>, affine_map<(i, j, k) -> (i, j, k)>],
      iterator_types = ["parallel", "parallel", "parallel"]} ins(%x, %y : tensor<4x2x3xi32>, tensor<4x2xi32>) outs(%o : tensor<2x3x4xi32>) {
  ^bb0(%a: i32, %b: i32, %c: i32):
    %d = arith.subi %a, %b : i32
    linalg.yield %d : i32
  } -> tensor<2x3x4xi32>
  return %r : tensor<2x3x4xi32>
}"""
SPREAD = """func.func @main(%m: memref<3x2x4xi32>) -> vector<3x5x4xi32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %r = vector.transfer_read %m[%c0, %c0, %c0], %zero {in_bounds = [true, true, true], permutation_map = affine_map<(i, j, k) -> (i, 0, k)>} : memref<3x2x4xi32>, vector<3x5x4xi32>
  return %r : vector<3x5x4xi32>
}"""
ONE_TERM = """func.func @main(%a: vector<3x1xi32>, %b: vector<1x2xi32>, %c: vector<2x3xi32>) -> vector<2x3xi32> {
  %r = vector.contract {indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (j, i)>],
      iterator_types = ["parallel", "parallel", "reduction"]} %a, %b, %c : vector<3x1xi32>, vector<1x2xi32> into vector<2x3xi32>
  return %r : vector<2x3xi32>
}"""
SPECIALIZE = '%g = T.apply_registered_pass "linalg-specialize-generic-ops" to %f : (H) -> H'
ADD = ON_MEMREFS.replace("matmul", "add")
CHILDREN = "%v = T.structured.vectorize_children_and_apply_patterns %f {vectorize_padding} : (H) -> H"
FUSE = on("linalg.mul", '%l = T.structured.match ops{["scf.forall"]} in %f : (H) -> H %x:2 = T.structured.fuse_into_containing_op %op into %l : (H, H) -> (H, H) T.apply_licm to %x#1 : H')  # fmt: skip

CASES = {
    "tile-pad": (pad("3x2", "3, 0", "4, 1", "10x3", "%i"), on("tensor.pad", "%t:2 = T.structured.tile_using_for %op tile_sizes [2] : (H) -> (H, H)"), {"scf.if": 1, "tensor.generate": 1}),
    "vectorize-varying-border": (pad("3x2", "3, 0", "4, 1", "10x3", "%j"), CHILDREN, {"tensor.pad": 0, "vector.transfer_write": 1}),
    "vectorize-dynamic-pad": (sliced(pad("?x2", "1, 1", "%rest, 0", "4x3"), "%n"), CHILDREN, {"tensor.insert_slice": 0, "tensor.pad": 0}),
    "vectorize-unit-pad": (pad("0x2", "1, 0", "0, 1", "1x3"), on("tensor.pad", "T.structured.vectorize %op : H"), {"tensor.pad": 0}),
    "vectorize-padded-pack": (PACK, CHILDREN, {"linalg.pack": 0, "vector.mask": 0}),
    "vectorize-dynamic-channels": (DEPTHWISE, on("linalg.depthwise_conv_1d_nwc_wc", "T.structured.vectorize %op vector_sizes [1, 4, 64, 2] : H"), {"vector.mask": 4}),
    "vectorize-booleans": (BOOLEAN, CHILDREN, {"vector.contract": 2}),
    "vectorize-map-and-sum": (MAP_AND_SUM, on("linalg.generic", "T.structured.vectorize %op vector_sizes [2, 4] : H"), {"vector.multi_reduction": 1, "vector.transfer_write": 2}),
    "unfold": (UNFOLDED, SPECIALIZE, {"linalg.transpose": 2, "linalg.broadcast": 1, "linalg.sub": 1}),
    "unfold-only-for-a-named-op": (UNFOLDED.replace("subi", "xori"), SPECIALIZE, {"tensor.empty": 0, "linalg.generic": 1}),
    "load-and-broadcast": (SPREAD, "T.apply_patterns to %f { T.apply_patterns.vector.lower_transfer max_transfer_rank = 3 } : H", {"vector.load": 1}),
    "contract-one-term": (ONE_TERM, 'T.apply_patterns to %f { T.apply_patterns.vector.lower_contraction lowering_strategy = "parallelarith" } : H', {"arith.muli": 1}),
    "packed-sizes": (ON_MEMREFS, "%n = T.param.constant 2 : i64 -> !transform.any_param %s = T.merge_handles %n, %n : !transform.any_param %t:2 = T.structured.tile_using_forall %mm num_threads *(%s) : (H, !transform.any_param) -> (H, H)", {"scf.forall": 1}),
    "fuse-and-yield": (shared_producer("7 ceildiv s"), FUSE, {"linalg.mul": 1, "tensor.parallel_insert_slice": 2}),
    "fuse-too-few-tiles-to-yield": (shared_producer("6 ceildiv s"), FUSE, {"linalg.mul": 2, "tensor.parallel_insert_slice": 1}),
    "pack-sum": (SUM, on("linalg.reduce", "%p = T.structured.pack %op packed_sizes = [0, 4] : (H) -> H"), {"linalg.pack": 1, "arith.select": 0}),
    "promote-to-heap": (ADD, on("linalg.add", "%p = T.structured.promote %op : (H) -> H"), {"memref.dealloc": 3, "linalg.copy": 3}),
    "promote-to-stack": (ON_MEMREFS, "%p = T.structured.promote %mm {use_alloca} : (H) -> H", {"memref.alloca": 3, "linalg.copy": 4}),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_step(name):
    payload, steps, counts = CASES[name]
    module = parse(scheduled(steps, payload))
    pyopt.check(module, "transform-interpreter", trials=4)
    assert {op: count(module, op) for op in counts} == counts


def test_the_late_steps_of_a_long_loop_are_one_pass(monkeypatch):
    monkeypatch.setattr("pyopt.schedules.interpreter._MOST_PASSES", 1)
    steps = """%all = T.structured.match interface{LinalgOp} in %f : (H) -> H
    %made = T.foreach %all : H -> H { ^bb0(%one: H): %g = T.structured.generalize %one : (H) -> H T.yield %g : H }
    T.annotate %made "mark" : H"""
    assert marked(scheduled(steps)) == ["linalg.generic"] * 2

"""The steps that clean up, lower, map and report, and the rule that no step goes without a test."""

import re
from pathlib import Path

import pytest

import pyopt
from pyopt import ir
from pyopt.ir.registry import all_op_classes
from pyopt.schedules import PATTERN_SETS, STEPS
from tests.schedules.test_interpreter import ON_MEMREFS, ON_TENSORS, marked, scheduled
from tests.schedules.test_steps import PACK, SPREAD, SUM, on, pad
from tests.support import count, parse


def main(arguments, body, result=""):
    """A function that returns `%r`, if it has a result. `%cN` is the index N."""
    constants = "\n".join(f"%c{n} = arith.constant {n} : index" for n in sorted(set(re.findall(r"%c(\d+)", body))))
    end = f"return %r : {result}" if result else "return"
    return f"func.func @main({arguments}) -> ({result}) {{\n{constants}\n{body}\n{end} }}"


def patterns(text):
    return f"T.apply_patterns to %f {{ {text} }} : H"


def forall(bounds, mapping):
    return f"""scf.forall (%i, %j) in ({bounds}) {{
      %old = memref.load %m[%i, %j] : memref<3x2xi32>
      %new = arith.addi %old, %v : i32
      memref.store %new, %m[%i, %j] : memref<3x2xi32>
    }} {{mapping = [#gpu.{mapping}<y>, #gpu.{mapping}<x>]}}"""


def launched(body):
    return f"""gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {{
      {body}
      gpu.terminator }}"""


def scratch(start="linalg.fill ins(%v : i32) outs(%t : memref<4xi32>)", bounds="%c1 to %c8 step %c2"):
    return main("%m: memref<4xi32>, %v: i32", f"""%t = memref.alloc() : memref<4xi32>
      scf.for %i = {bounds} {{
        {start}
        linalg.add ins(%t, %m : memref<4xi32>, memref<4xi32>) outs(%m : memref<4xi32>)
      }}
      memref.dealloc %t : memref<4xi32>""")  # fmt: skip


GRID = "%m: memref<3x2xi32>, %v: i32"
UNIT = main("%x: tensor<1x4xi32>", "%r = linalg.mul ins(%x, %x : tensor<1x4xi32>, tensor<1x4xi32>) outs(%x : tensor<1x4xi32>) -> tensor<1x4xi32>", "tensor<1x4xi32>")  # fmt: skip
SLICES = main("%x: tensor<9xi32>", """%s = tensor.extract_slice %x[1] [4] [2] : tensor<9xi32> to tensor<4xi32>
  %r = tensor.extract_slice %s[1] [2] [2] : tensor<4xi32> to tensor<2xi32>""", "tensor<2xi32>")  # fmt: skip
READ_SLICE = main("%x: tensor<3x9xi32>, %v: i32", """%s = tensor.extract_slice %x[2, 1] [1, 4] [1, 1] : tensor<3x9xi32> to tensor<4xi32>
  %r = vector.transfer_read %s[%c1], %v {in_bounds = [true]} : tensor<4xi32>, vector<2xi32>""", "vector<2xi32>")  # fmt: skip
VIEW = main("%m: memref<9xi32>", """%s = memref.subview %m[1] [4] [2] : memref<9xi32> to memref<4xi32, strided<[2], offset: 1>>
  %r = memref.load %s[%c3] : memref<4xi32, strided<[2], offset: 1>>""", "i32")  # fmt: skip
WHOLE_TILES = main("%m: memref<8xindex>", """scf.for %i = %c0 to %c8 step %c4 {
  %n = affine.min affine_map<(i) -> (8 - i, 4)>(%i)
  memref.store %n, %m[%i] : memref<8xindex> }""")  # fmt: skip
ROWS = main("%m: memref<3x4xi32>, %v: i32", "%r = vector.transfer_read %m[%c1, %c1], %v : memref<3x4xi32>, vector<3x4xi32>", "vector<3x4xi32>")  # fmt: skip
MASKED = main("%m: memref<4xi32>, %k: vector<4xi1>, %v: i32", "%r = vector.mask %k { vector.transfer_read %m[%c0], %v : memref<4xi32>, vector<4xi32> } : vector<4xi1> -> vector<4xi32>", "vector<4xi32>")  # fmt: skip
LEADING_ONE = main("%x: vector<1x4xi32>", "%r = arith.muli %x, %x : vector<1x4xi32>", "vector<1x4xi32>")
MASK = main("%n: index", "%r = vector.create_mask %n, %c2 : vector<2x3xi1>", "vector<2x3xi1>")
ROW_SUMS = main("%x: vector<2x3xi32>, %s: vector<2xi32>", "%r = vector.multi_reduction <add>, %x, %s [1] : vector<2x3xi32> to vector<2xi32>", "vector<2xi32>")  # fmt: skip
RESHAPE = main("%x: vector<2x6xi32>", "%r = vector.shape_cast %x : vector<2x6xi32> to vector<3x4xi32>", "vector<3x4xi32>")  # fmt: skip
FILLED_PART = main("%x: tensor<8xi32>, %v: i32", """%e = tensor.empty() : tensor<4xi32>
  %s = linalg.fill ins(%v : i32) outs(%e : tensor<4xi32>) -> tensor<4xi32>
  %r = tensor.insert_slice %s into %x[2] [4] [1] : tensor<4xi32> into tensor<8xi32>""", "tensor<8xi32>")  # fmt: skip
DEAD_INPUT = main("%x: tensor<4xi32>", """%e = tensor.empty() : tensor<4xi32>
  %o = tensor.empty() : tensor<4xi32>
  %s = linalg.mul ins(%x, %x : tensor<4xi32>, tensor<4xi32>) outs(%e : tensor<4xi32>) -> tensor<4xi32>
  %r = linalg.add ins(%s, %x : tensor<4xi32>, tensor<4xi32>) outs(%o : tensor<4xi32>) -> tensor<4xi32>""", "tensor<4xi32>")  # fmt: skip
SIBLINGS = main("%a: memref<4xi32>, %b: memref<4xi32>, %v: i32", """scf.for %i = %c0 to %c4 step %c1 { memref.store %v, %a[%i] : memref<4xi32> }
  scf.for %i = %c0 to %c4 step %c1 { memref.store %v, %b[%i] : memref<4xi32> }""")  # fmt: skip
CONVOLUTION = main("%x: tensor<1x4x4x2xi32>, %w: tensor<2x2x2x3xi32>, %o: tensor<1x2x2x3xi32>", """%r = linalg.conv_2d_nhwc_hwcf {strides = dense<2> : tensor<2xi64>}
  ins(%x, %w : tensor<1x4x4x2xi32>, tensor<2x2x2x3xi32>) outs(%o : tensor<1x2x2x3xi32>) -> tensor<1x2x2x3xi32>""", "tensor<1x2x2x3xi32>")  # fmt: skip
LOCAL_BUFFER = main("%m: memref<4xi32>, %v: i32", """scf.for %i = %c0 to %c4 step %c1 {
  %t = memref.alloc() : memref<4xi32>
  linalg.fill ins(%v : i32) outs(%t : memref<4xi32>)
  linalg.add ins(%t, %m : memref<4xi32>, memref<4xi32>) outs(%m : memref<4xi32>) }""")  # fmt: skip
ACCUMULATOR = main("%m: memref<4xi32>, %v: i32", """scf.for %i = %c0 to %c4 step %c1 {
  %old = vector.transfer_read %m[%c0], %v {in_bounds = [true]} : memref<4xi32>, vector<4xi32>
  %new = arith.addi %old, %old : vector<4xi32>
  vector.transfer_write %new, %m[%c0] {in_bounds = [true]} : vector<4xi32>, memref<4xi32> }""")  # fmt: skip
EMPTY_PART = main("", """%e = tensor.empty() : tensor<8xi32>
  %s = tensor.extract_slice %e[2] [4] [1] : tensor<8xi32> to tensor<4xi32>
  %v = arith.constant 7 : i32
  %r = linalg.fill ins(%v : i32) outs(%s : tensor<4xi32>) -> tensor<4xi32>""", "tensor<4xi32>")  # fmt: skip
UPDATED_PART = main("%x: tensor<8xi32>", """%r = scf.for %i = %c0 to %c2 step %c1 iter_args(%t = %x) -> tensor<8xi32> {
  %old = tensor.extract_slice %t[2] [4] [1] : tensor<8xi32> to tensor<4xi32>
  %new = arith.addi %old, %old : tensor<4xi32>
  %u = tensor.insert_slice %new into %t[2] [4] [1] : tensor<4xi32> into tensor<8xi32>
  scf.yield %u : tensor<8xi32> }""", "tensor<8xi32>")  # fmt: skip
ONE_ROW = CONVOLUTION.replace("<1x4x4", "<1x1x4").replace("<1x2x2", "<1x1x2").replace("<2x2x2", "<1x2x2")
TRANSPOSE_PACKED = """%p = T.structured.pack %mm packed_sizes = [2, 4, 5] : (H) -> H
  %in = T.get_producer_of_operand %p[0] : (H) -> H
  %t:3 = T.structured.pack_transpose %in with_compute_op(%p) inner_perm = [1, 0] : (H, H) -> (H, H, H)"""
ONLY_BORDER = pad("0x2", "2, 0", "0, 1", "2x3")
EMPTY_UNPACK = main("%x: tensor<0x4xi32>, %o: tensor<0xi32>, %v: i32", """%u = linalg.unpack %x inner_dims_pos = [0] inner_tiles = [4] into %o : tensor<0x4xi32> -> tensor<0xi32>
  %r = tensor.pad %u low[0] high[2] { ^bb0(%i: index): tensor.yield %v : i32 } : tensor<0xi32> to tensor<2xi32>""", "tensor<2xi32>")  # fmt: skip
FUSE = on("scf.for", "%a, %b = T.split_handle %op : (H) -> (H, H) %l = T.loop.fuse_sibling %a into %b : (H, H) -> H")
MULTIBUFFER = on("memref.alloc", "%b = T.memref.multibuffer %op {factor = 2} : (H) -> H")
BLOCKS = "%l = T.gpu.map_forall_to_blocks %f generate_gpu_launch : (H) -> H"
FIRST_TO_BLOCKS = on("scf.forall", "%a, %b = T.split_handle %op : (H) -> (H, H) " + BLOCKS.replace("%f", "%a"))
THREADS = on("gpu.launch", "%l = T.gpu.map_nested_forall_to_threads %op block_dims = [4, 3, 1] : (H) -> H")

CASES = {
    "unit-dims": (UNIT, "%g = T.apply_registered_pass \"linalg-generalize-named-ops\" to %f : (H) -> H " + patterns("T.apply_patterns.linalg.fold_unit_extent_dims_via_reshapes").replace("%f", "%g"), "tensor.expand_shape", 1),
    "tidy-tiles": (main("%x: tensor<4xi32>", "%r = tensor.extract_slice %x[0] [4] [1] : tensor<4xi32> to tensor<4xi32>", "tensor<4xi32>"), patterns("T.apply_patterns.linalg.tiling_canonicalization"), "tensor.extract_slice", 0),
    "memref-aliases": (VIEW, patterns("T.apply_patterns.memref.fold_memref_alias_ops"), "memref.subview", 0),
    "loop-ranges": (WHOLE_TILES, patterns("T.apply_patterns.scf.for_loop_canonicalization"), "(d0) -> (4)", 1),
    "subsets": (READ_SLICE, patterns("T.apply_patterns.tensor.fold_tensor_subset_ops"), "tensor.extract_slice", 0),
    "subsets-into-transfers": (READ_SLICE, patterns("T.apply_patterns.tensor.fold_tensor_subset_ops_into_vector_transfers"), "tensor.extract_slice", 0),
    "merge-slices": (SLICES, patterns("T.apply_patterns.tensor.merge_consecutive_insert_extract_slice"), "tensor.extract_slice", 1),
    "leading-one": (LEADING_ONE, patterns("T.apply_patterns.vector.cast_away_vector_leading_one_dim"), "vector.broadcast", 1),
    "masked-transfers": (MASKED, patterns("T.apply_patterns.vector.lower_masked_transfers"), "vector.mask", 0),
    "masks": (MASK, patterns("T.apply_patterns.vector.lower_masks"), "vector.insert", 2),
    "multi-reduction": (ROW_SUMS, patterns("T.apply_patterns.vector.lower_multi_reduction"), "vector.multi_reduction", 0),
    "shape-cast": (RESHAPE, patterns("T.apply_patterns.vector.lower_shape_cast"), "vector.shape_cast", 0),
    "transfer-to-scf": (ROWS, patterns("T.apply_patterns.vector.transfer_to_scf"), "vector.transfer_read", 0),
    "packs": (PACK.replace("7xi32", "3xi32").replace("2x4", "1x4"), patterns("T.apply_patterns.linalg.decompose_pack_unpack"), "linalg.pack", 0),
    "empty-slice": (EMPTY_PART, patterns("T.apply_patterns.tensor.fold_tensor_empty"), "tensor.extract_slice", 0),
    "contract": (ROW_SUMS.replace("%r = vector.multi_reduction <add>, %x", "%p = arith.muli %x, %x : vector<2x3xi32> %r = vector.multi_reduction <add>, %p"), patterns("T.apply_patterns.vector.reduction_to_contract"), "vector.contract", 1),
    "permutations": (SPREAD.replace("(i, 0, k)", "(k, 0, i)").replace("3x5x4", "4x5x3"), patterns("T.apply_patterns.vector.transfer_permutation_patterns"), "vector.transpose", 1),
    "hoist-subsets": (UPDATED_PART, on("scf.for", "T.loop.hoist_loop_invariant_subsets %op : H"), "scf.for tensor.insert_slice", 0),
    "one-row": (ONE_ROW, on("linalg.conv_2d_nhwc_hwcf", "%d = T.structured.decompose %op : (H) -> H"), "linalg.conv_1d_nwc_wcf", 1),
    "no-blocks": (main(GRID, forall("0, 2", "block") + forall("3, 2", "block").split(" {mapping")[0]), FIRST_TO_BLOCKS, "gpu.launch", 1),
    "fewer-than-no-threads": (main(GRID, "%n = arith.constant -1 : index " + launched(forall("%n, 2", "thread"))), THREADS, "scf.forall", 0),
    "decompose-only-border": (ONLY_BORDER, patterns("T.apply_patterns.linalg.decompose_pad"), "tensor.pad", 0),
    "destination-of-only-border": (ONLY_BORDER, on("tensor.pad", "%d = T.structured.rewrite_in_destination_passing_style %op : (H) -> H"), "tensor.pad", 0),
    "allocate-only-border": (ONLY_BORDER, on("tensor.pad", "%b, %n = T.structured.bufferize_to_allocation %op : H"), "tensor.pad", 0),
    "unpack-nothing": (EMPTY_UNPACK, patterns("T.apply_patterns.linalg.decompose_pack_unpack"), "linalg.unpack", 0),
    "hoist-buffers": (LOCAL_BUFFER, "T.bufferization.buffer_loop_hoisting %f : H", "scf.for memref.alloc", 0),
    "empty-to-slice": (FILLED_PART, "T.bufferization.eliminate_empty_tensors %f : H", "tensor.extract_slice", 1),
    "empty-to-output": (DEAD_INPUT, "T.structured.eliminate_empty_tensors %f : H", "tensor.empty", 1),
    "blocks": (main(GRID, forall("3, 2", "block")), BLOCKS, "gpu.launch memref.store", 1),
    "threads": (main(GRID, launched(forall("3, 2", "thread"))), THREADS, "scf.if memref.store", 1),
    "siblings": (SIBLINGS, FUSE, "scf.for", 1),
    "multibuffer": (scratch(), MULTIBUFFER, "scf.for memref.subview", 1),
    "im2col": (CONVOLUTION, on("linalg.conv_2d_nhwc_hwcf", "%x:2 = T.structured.convert_conv2d_to_img2col %op : (H) -> (H, H)"), "linalg.conv_2d_nhwc_hwcf", 0),
    "hoist-transfers": (ACCUMULATOR, "%g = T.structured.hoist_redundant_vector_transfers %f : (H) -> H", "scf.for vector.transfer_write", 0),
    "destination-style": (pad("3x2", "1, 0", "2, 1", "6x3", "%i"), on("tensor.pad", "%d = T.structured.rewrite_in_destination_passing_style %op : (H) -> H"), "tensor.pad", 0),
}  # fmt: skip


def found(module, path):
    """How many ops have the last name of `path`, within ops that have the first, if it gives two.

    A path in parentheses is an affine map, and is counted in the text.
    """
    if path.startswith("("):
        return str(module).count(path)
    *outer, name = path.split()
    return sum(count(op, name) for op in module.walk() if op.name in outer) if outer else count(module, name)


@pytest.mark.parametrize("name", CASES)
def test_step(name):
    payload, steps, path, expected = CASES[name]
    module = parse(scheduled(steps, payload))
    assert found(module, path) != expected
    pyopt.check(module, "transform-interpreter", trials=2)
    assert found(module, path) == expected


DOT = main("%x: tensor<?xi32>, %o: tensor<i32>", "%r = linalg.dot ins(%x, %x : tensor<?xi32>, tensor<?xi32>) outs(%o : tensor<i32>) -> tensor<i32>", "tensor<i32>")  # fmt: skip
REFUSALS = {
    "copy-to-itself": (scratch("memref.copy %t, %t : memref<4xi32> to memref<4xi32>"), MULTIBUFFER, "from one iteration to the next"),
    "narrow-counter": (scratch(bounds="%v to %v step %v : i32"), MULTIBUFFER, "does not count in 'index'"),
    "tiles-of-nothing": (EMPTY_UNPACK, on("linalg.unpack", "%t:2 = T.structured.tile_using_for %op tile_sizes [2] : (H) -> (H, H)"), "has no elements"),
    "threads-of-a-sum": (DOT, on("linalg.dot", "%t:2 = T.structured.tile_using_forall %op num_threads [4] : (H) -> (H, H)"), "would race"),
}  # fmt: skip


@pytest.mark.parametrize("name", REFUSALS)
def test_a_refusal_leaves_the_payload_as_it_was(name):
    payload, steps, reason = REFUSALS[name]
    before = str(module := parse(scheduled(steps, payload)))
    with pytest.raises(ir.Error, match=reason):
        pyopt.PassManager.parse("transform-interpreter").run(module)
    assert str(module) == before


def test_a_pack_is_transposed_with_its_user():
    pyopt.check(module := parse(scheduled(TRANSPOSE_PACKED, ON_TENSORS)), "transform-interpreter", trials=1)
    assert "tensor<3x1x5x2xi32>" in str(module)


def test_verify_finds_invalid_ir():
    module = parse(scheduled("T.verify %f : H", SUM))
    end, step = (op for op in module.walk() if op.name in ("func.return", "transform.verify"))
    end.set_operands([])
    with pytest.raises(ir.Error, match=r"func\.return"):
        STEPS.get(type(step))(step, {step.target: [module]})


def test_a_result_leads_back_to_its_op():
    steps = """%v = T.get_result %op[0] : (H) -> !transform.any_value
    %d = T.get_defining_op %v : (!transform.any_value) -> H
    T.annotate %d "mark" : H"""
    assert marked(scheduled(on("linalg.reduce", steps), SUM)) == ["linalg.reduce"]


def test_remarks(monkeypatch):
    steps = """%both = T.merge_handles %mm, %f : H
    %n = T.num_associations %both : (H) -> !transform.param<i64>
    T.debug.emit_param_as_remark %n, "ops:" at %f : !transform.param<i64>, H
    T.debug.emit_remark_at %mm, "here" : H"""
    module, remarks = parse(scheduled(steps, ON_MEMREFS)), []
    function, product = (next(op for op in module.walk() if op.name == it) for it in ("func.func", "linalg.matmul"))
    monkeypatch.setattr(ir, "emit", remarks.append)
    pyopt.check(module, "transform-interpreter", trials=1)
    assert [(it.message, it.location) for it in remarks] == [("ops: 2 : i64", function.location), ("here", product.location)]  # fmt: skip


def test_every_step_and_set_of_patterns_stands_in_a_test():
    text = "\n".join(path.read_text() for path in Path(__file__).parent.glob("*.py"))
    named = set(re.findall(r"\b(?:T|transform)\.([\w.]+)", text))
    registered = (op for op in all_op_classes() if STEPS.get(op) or PATTERN_SETS.get(op))
    ops = {op.name.removeprefix("transform.") for op in registered if op.name.startswith("transform.")}
    assert "loop.unroll" in ops
    assert sorted(ops - named) == []

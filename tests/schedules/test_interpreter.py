"""Schedules do what their steps say, and keep what the payload computes."""

import os
import re
from random import Random

import numpy as np
import pytest

import pyopt
from pyopt import ir
from pyopt.checking import MismatchError
from pyopt.checking.programs import random_network
from pyopt.dialects import arith, transform
from pyopt.schedules import STEPS
from tests.support import count, mlir_opt, parse, transformed

ON_TENSORS = """
func.func @main(%a: tensor<6x5xi32>, %b: tensor<5x8xi32>) -> tensor<6x8xi32> {
  %zero = arith.constant 0 : i32
  %empty = tensor.empty() : tensor<6x8xi32>
  %filled = linalg.fill ins(%zero : i32) outs(%empty : tensor<6x8xi32>) -> tensor<6x8xi32>
  %r = linalg.matmul ins(%a, %b : tensor<6x5xi32>, tensor<5x8xi32>) outs(%filled : tensor<6x8xi32>) -> tensor<6x8xi32>
  return %r : tensor<6x8xi32>
}"""
ON_MEMREFS = """
func.func @main(%a: memref<4x4xi32>, %b: memref<4x4xi32>, %c: memref<4x4xi32>) {
  linalg.matmul ins(%a, %b : memref<4x4xi32>, memref<4x4xi32>) outs(%c : memref<4x4xi32>)
  return
}"""
TILE = "%t, %l = T.structured.tile_using_for %mm tile_sizes [4] : (H) -> (H, H)\n"
FORALL = "%t, %l = T.structured.tile_using_forall %mm num_threads [2, 3] : (H) -> (H, H)\n"


def scheduled(steps, payload=ON_TENSORS, others=""):
    """`T.` stands for `transform.`, and `H` for the type of a handle."""
    text = f"""{payload}
    module attributes {{transform.with_named_sequence}} {{
      {others}
      T.named_sequence @__transform_main(%root: H {{transform.readonly}}) {{
        %f = T.structured.match ops{{["func.func"]}} in %root : (H) -> H
        %mm = T.structured.match ops{{["linalg.matmul"]}} in %root : (H) -> H
        {steps}
        T.yield
      }}
    }}"""
    return re.sub(r"\bH\b", "!transform.any_op", text.replace("T.", "transform."))


def marked(text):
    return [op.name for op in transformed(text, "transform-interpreter").walk() if "mark" in op.attributes]


def typed(names):
    return "(" + ", ".join(f'!transform.op<"{name}">' for name in names.split()) + ")"


STEP_CASES = {
    "tile": (TILE, {"scf.for": 1, "tensor.insert_slice": 1}),
    "tile-by-parameter": ("%n = T.param.constant 2 : i64 -> !transform.param<i64> %t, %l:2 = T.structured.tile_using_for %mm tile_sizes [%n, 3] interchange = [1, 0] : (H, !transform.param<i64>) -> (H, H, H)", {"scf.for": 2}),
    "forall": (FORALL, {"scf.forall": 1}),
    "forall-to-for": (FORALL + "%x:2 = T.loop.forall_to_for %l : (H) -> (H, H)", {"scf.forall": 0, "scf.for": 2}),
    "fuse": ("%t, %l:2 = T.structured.fuse %mm tile_sizes [2, 4] : (H) -> (H, H, H) %in = T.structured.match ops{[\"linalg.fill\"]} in %l#1 : (H) -> H T.structured.vectorize %in : H", {"linalg.fill": 0}),
    "fuse-into": ("%p = T.get_producer_of_operand %mm[2] : (H) -> H " + FORALL + "%x, %y = T.structured.fuse_into_containing_op %p into %l : (H, H) -> (H, H) %g = T.structured.generalize %x : (H) -> H", {"linalg.fill": 0, "linalg.generic": 1}),
    "interchange": ("%g = T.structured.generalize %mm : (H) -> H %i = T.structured.interchange %g iterator_interchange = [2, 0, 1] : (H) -> H", {"linalg.generic": 1}),
    "pad": (TILE + "%p:3 = T.structured.pad %t {padding_dimensions = [0], padding_values = [0 : i32, 0 : i32, 0 : i32]} : (H) -> (H, H, H)", {"tensor.pad": 2}),
    "pack": ("%p = T.structured.pack %mm packed_sizes = [2, 4, 0] : (H) -> H", {"linalg.pack": 3, "linalg.unpack": 1}),
    "lower-pack": ('%p = T.structured.pack %mm packed_sizes = [4, 4, 0] : (H) -> H %in = T.structured.match ops{["linalg.pack"]} in %f : (H) -> !transform.op<"linalg.pack"> %x:3 = T.structured.lower_pack %in : (!transform.op<"linalg.pack">) -> (H, H, H) %out = T.structured.match ops{["linalg.unpack"]} in %f : (H) -> !transform.op<"linalg.unpack"> %y:4 = T.structured.lower_unpack %out : (!transform.op<"linalg.unpack">) -> (H, H, H, H) T.apply_patterns to %f { T.apply_patterns.linalg.decompose_pad } : H'.replace("(H, H, H, H)", typed("tensor.empty linalg.transpose tensor.collapse_shape tensor.extract_slice")).replace("(H, H, H)", typed("tensor.pad tensor.expand_shape linalg.transpose")), {"linalg.pack": 0, "linalg.unpack": 0, "tensor.pad": 0, "linalg.transpose": 4}),
    "split": ("%s = T.structured.split %mm after 4 {dimension = 0} : H", {"linalg.matmul": 2}),
    "split-reduction": ("%s:4 = T.structured.split_reduction %mm {split_factor = 5} : (H) -> (H, H, H, H)", {"linalg.generic": 2}),
    "tile-reduction": ("%s:4 = T.structured.tile_reduction_using_for %mm by tile_sizes = [0, 0, 2] : (H) -> (H, H, H, H)", {"scf.for": 1, "linalg.reduce": 1}),
    "tile-reduction-forall": ("%s:4 = T.structured.tile_reduction_using_forall %mm by num_threads = [0, 0, 4] : (H) -> (H, H, H, H)", {"scf.forall": 1, "linalg.reduce": 1}),
    "specialize": ("%g = T.structured.generalize %mm : (H) -> H %s = T.structured.specialize %g : (H) -> H %t, %l = T.structured.tile_using_for %s tile_sizes [4] : (H) -> (H, H)", {"linalg.matmul": 1, "scf.for": 1}),
    "to-allocation": ("%v, %n = T.structured.bufferize_to_allocation %mm {bufferize_destination_only} : H", {"memref.alloc": 1}),
    "coalesce": ("%t, %l:2 = T.structured.tile_using_for %mm tile_sizes [4, 3] : (H) -> (H, H, H) %c = T.loop.coalesce %l#0 : (H) -> H", {"scf.for": 1}),
    "outline": (TILE + '%g, %c = T.loop.outline %l {func_name = "tiles"} : (H) -> (H, H)', {"func.call": 1}),
    "forall-to-parallel": (FORALL + "%b = T.bufferization.one_shot_bufferize %f : (H) -> H %a = T.structured.match ops{[\"scf.forall\"]} in %b : (H) -> H %p = T.loop.forall_to_parallel %a : (H) -> H", {"scf.parallel": 1}),
    "unit-dims": (TILE.replace("[4]", "[1]") + "%g = T.structured.generalize %t : (H) -> H T.apply_patterns to %f { T.apply_patterns.linalg.fold_unit_extent_dims_via_slices } : H", {"tensor.insert_slice": 2}),
    "lower-vectors": ("%v = T.structured.vectorize_children_and_apply_patterns %f : (H) -> H T.apply_patterns to %v { T.apply_patterns.vector.lower_contraction T.apply_patterns.vector.lower_outerproduct T.apply_patterns.vector.lower_transpose T.apply_patterns.vector.lower_broadcast } : H", {"vector.contract": 0, "vector.transpose": 0, "arith.muli": 30}),
    "promote": ("%p = T.structured.promote %mm {operands_to_promote = [1]} : (H) -> H", {"linalg.copy": 1}),
    "vectorize": (TILE + "T.structured.vectorize %t vector_sizes [4, 8, 5] : H", {"linalg.matmul": 0, "vector.multi_reduction": 1}),
    "vectorize-children": ("%v = T.structured.vectorize_children_and_apply_patterns %f : (H) -> H", {"linalg.matmul": 0, "linalg.fill": 0}),
    "peel": (TILE + '%c = T.cast %l : H to !transform.op<"scf.for"> %m, %r = T.loop.peel %c : (!transform.op<"scf.for">) -> (H, H)', {"linalg.matmul": 2}),
    "unroll": (TILE.replace("[4]", "[3]") + "T.loop.unroll %l {factor = 2} : H T.apply_patterns to %f { T.apply_patterns.canonicalization } : H", {"linalg.matmul": 2, "scf.for": 0}),
    "licm": (TILE + "T.apply_licm to %l : H T.apply_cse to %f : H T.apply_dce to %f : H", {"scf.for": 1}),
    "bufferize": ("%b = T.bufferization.one_shot_bufferize layout{IdentityLayoutMap} %f : (H) -> H", {"memref.alloc": 1}),
    "alloc-tensor": ('%e = T.structured.match ops{["tensor.empty"]} in %f : (H) -> !transform.op<"tensor.empty"> %a = T.bufferization.empty_tensor_to_alloc_tensor %e : (!transform.op<"tensor.empty">) -> !transform.op<"bufferization.alloc_tensor">', {"tensor.empty": 0}),
    "pass": ('%g = T.apply_registered_pass "linalg-tile" with options = {"tile-sizes" = [2, 4]} to %f : (H) -> H', {"scf.for": 4}),
    "foreach": ("%all = T.structured.match interface{LinalgOp} in %f : (H) -> H T.foreach %all : H { ^bb0(%one: H): %g = T.structured.generalize %one : (H) -> H }", {"linalg.generic": 2}),
    "alternatives": ('T.alternatives %f : H { ^bb0(%g: H): %m = T.structured.match ops{["linalg.matmul"]} in %g : (H) -> H %x = T.structured.generalize %m : (H) -> H T.match.operation_name %x ["no.op"] : H }, { ^bb0(%g: H): %m = T.structured.match ops{["linalg.fill"]} in %g : (H) -> H %x = T.structured.generalize %m : (H) -> H }', {"linalg.matmul": 1, "linalg.fill": 0}),
}  # fmt: skip


@pytest.mark.parametrize("name", STEP_CASES)
def test_step(name):
    steps, counts = STEP_CASES[name]
    pyopt.check(module := parse(scheduled(steps)), "transform-interpreter", trials=3)
    assert {op: count(module, op) for op in counts} == counts


def test_upstream_reads_what_is_printed_and_the_reverse():
    texts = [str(parse(scheduled(steps))) for steps, _ in STEP_CASES.values()]
    theirs = mlir_opt("\n// -----\n".join(texts), "--split-input-file").split("// -----")
    assert [str(parse(text)) for text in theirs] == texts


@pytest.mark.parametrize(
    ("steps", "names"),
    [
        ("%x = T.get_parent_op %mm {isolated_from_above} : (H) -> H", ["func.func"]),
        ("%x = T.get_consumers_of_result %mm[0] : (H) -> H", ["func.return"]),
        ("%v = T.get_operand %mm[2] : (H) -> !transform.any_value %x = T.get_defining_op %v : (!transform.any_value) -> H", ["linalg.fill"]),
        ("%m = T.merge_handles deduplicate %mm, %f, %mm : H %y, %x = T.split_handle %m : (H) -> (H, H)", ["func.func"]),
        ("%x = T.structured.match attributes {value = 0 : i32} in %f : (H) -> H", ["arith.constant"]),
        ("%x = T.structured.match interface{LinalgOp} filter_operand_types = [i32, tensor<6x8xi32>] in %f : (H) -> H", ["linalg.fill"]),
        ("%x = T.collect_matching @is_fill in %f : (H) -> H", ["linalg.fill"]),
        ("%x = T.include @is_fill failures(suppress) (%mm) : (H) -> H", ["linalg.matmul"]),
        ("%x = T.sequence %f : H -> H failures(suppress) { ^bb0(%g: H): %p = T.get_producer_of_operand %g[0] : (H) -> H T.yield %p : H }", []),
    ],
)  # fmt: skip
def test_queries(steps, names):
    matcher = (
        'T.named_sequence @is_fill(%op: H) -> H { T.match.operation_name %op ["linalg.fill"] : H T.yield %op : H }'
    )
    assert marked(scheduled(f'{steps} T.annotate %x "mark" : H', others=matcher)) == names


@pytest.mark.parametrize(
    ("steps", "words", "note"),
    [
        (TILE + "T.print %mm : H", "'transform.structured.tile_using_for' has consumed", "consumed here"),
        ('%g = T.apply_registered_pass "cse" to %f : (H) -> H T.print %mm : H', "'transform.apply_registered_pass' has consumed", "consumed here"),
        ("%m = T.merge_handles %mm, %mm : H %g = T.structured.generalize %m : (H) -> H", "one payload op twice", ""),
        ("%g = T.structured.generalize %f : (H) -> H", "is not a structured op", "the payload op is here"),
        ("%t, %l = T.structured.tile_using_forall %mm tile_sizes [0, 0, 2] : (H) -> (H, H)", "would race", "payload"),
        ("T.structured.vectorize %mm vector_sizes [2, 2, 2] : H", "fit the vector sizes", "payload"),
        ('%c = T.cast %mm : H to !transform.op<"scf.for">', "cannot put a 'linalg.matmul'", "payload"),
        ("T.include @__transform_main failures(propagate) (%f) : (H) -> ()", "is recursive", ""),
        ('%g = T.apply_registered_pass "nonsense" to %f : (H) -> H', "there is no pass", "in the step"),
    ],
)  # fmt: skip
def test_failures(steps, words, note):
    with pytest.raises(pyopt.Error, match=re.escape(words)) as caught:
        transformed(scheduled(steps), "transform-interpreter")
    assert note in " ".join(each.message for each in caught.value.notes)


def test_memrefs_that_may_overlap_are_tested_once():
    caller = """func.func @caller(%x: memref<4x4xi32>) {
      call @main(%x, %x, %x) : (memref<4x4xi32>, memref<4x4xi32>, memref<4x4xi32>) -> ()
      return
    }"""
    steps = TILE.replace("[4]", "[0, 2]") + "T.structured.vectorize %t : H"
    pyopt.check(module := parse(text := scheduled(steps, ON_MEMREFS + caller)), "transform-interpreter", trials=12)
    assert (count(module, "scf.if"), count(module, "vector.multi_reduction")) == (1, 1)
    assert count(transformed(text, "transform-interpreter{assume-disjoint}"), "scf.if") == 0


@pytest.mark.parametrize("engine", [pyopt.run, lambda module, *arguments: pyopt.compile(module)(*arguments)])
def test_a_loop_that_outgrows_its_vector_is_a_fault(engine):
    text = scheduled("T.structured.vectorize %mm vector_sizes [6, 8, 4] : H", ON_TENSORS.replace("5", "?"))
    module = transformed(text, "transform-interpreter")
    assert (engine(module, np.ones((6, 3), np.int32), np.ones((3, 8), np.int32)) == 3).all()
    with pytest.raises(pyopt.Error, match=r"the sizes \[.*5.*\] do not fit the vector sizes"):
        engine(module, np.ones((6, 5), np.int32), np.ones((5, 8), np.int32))


EVERYWHERE = [
    "%t, %l = T.structured.tile_using_for %op tile_sizes [2] : (H) -> (H, H)",
    "%t, %l = T.structured.tile_using_forall %op num_threads [3] : (H) -> (H, H)",
    "%t, %l = T.structured.fuse %op tile_sizes [2] : (H) -> (H, H)",
    "%s = T.structured.split %op after 1 {dimension = 0} : H",
    "%s:4 = T.structured.split_reduction %op {split_factor = 2} : (H) -> (H, H, H, H)",
    "%s:4 = T.structured.tile_reduction_using_for %op by tile_sizes = [0, 2] : (H) -> (H, H, H, H)",
    "%g = T.structured.generalize %op : (H) -> H %s = T.structured.specialize %g : (H) -> H",
    "%p:3 = T.structured.pad %op pad_to_multiple_of [4] {padding_dimensions = [0]} : (H) -> (H, H, H)",
    "%p = T.structured.pack %op packed_sizes = [2, 3] : (H) -> H",
    "%v, %n = T.structured.bufferize_to_allocation %op {bufferize_destination_only} : H",
    "T.structured.vectorize %op : H",
    "%p = T.structured.promote %op : (H) -> H",
]


@pytest.mark.parametrize("step", EVERYWHERE)
def test_a_step_on_every_op_of_random_networks(step):
    each = f"""%all = T.structured.match interface{{LinalgOp}} in %f : (H) -> H
    T.foreach %all : H {{ ^bb0(%one: H): T.sequence %one : H failures(suppress) {{ ^bb0(%op: H): {step} }} }}"""
    changed = 0
    for seed in range(int(os.environ.get("PYOPT_SEEDS", 5))):
        before = str(module := parse(scheduled(each, random_network(Random(seed).randrange, 5))))
        pyopt.check(module, "transform-interpreter", trials=1)
        changed += str(module) != before
        if count(module, "linalg.pack"):
            pyopt.check(module, "linalg-decompose-packs", trials=1)
    assert changed


class Spoil(transform.InPlace, name="planted.spoil"): ...


@STEPS.register(Spoil)
def spoil(op, state):
    next(each for each in state.root.walk(arith.Constant) if each.result.type is ir.I32).value = ir.IntegerAttr(
        1, ir.I32
    )


@pytest.mark.parametrize("check", [pyopt.check, pyopt.prove])
def test_a_wrong_step_is_named(check):
    with pytest.raises(MismatchError, match=r"the pass 'planted.spoil at .*:\d+:\d+' changed") as caught:
        check(parse(scheduled(TILE + "planted.spoil %f : H T.apply_cse to %f : H")), "transform-interpreter", trials=2)
    assert "--check-against" in caught.value.notes[-1].message


@pytest.mark.parametrize("pipeline", ["test-transform-dialect-erase-schedule", "lower-to-llvm-pipeline"])
def test_the_schedule_is_erased(pipeline):
    module = transformed(scheduled(TILE), f"transform-interpreter,{pipeline}")
    assert "transform" not in str(module) and count(module, "builtin.module") == 1


def test_a_library(tmp_path):
    body = 'T.named_sequence @mark(%op: H) { T.annotate %op "mark" : H T.yield }'
    (path := tmp_path / "library.mlir").write_text(
        scheduled("T.include @mark failures(propagate) (%mm) : (H) -> ()", "", body)
    )
    pipeline = f"transform-preload-library{{transform-library-paths={tmp_path}}},transform-interpreter"
    declaring = scheduled(
        "T.include @mark failures(propagate) (%f) : (H) -> ()", others="T.named_sequence private @mark(H)"
    )
    for text, name in (ON_TENSORS, "linalg.matmul"), (declaring, "func.func"):
        assert [op.name for op in transformed(text, pipeline).walk() if "mark" in op.attributes] == [name]
    with pytest.raises(pyopt.Error, match="again"):
        transformed(ON_TENSORS, f"transform-preload-library{{transform-library-paths={{{path},{path}}}}}")

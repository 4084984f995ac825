import random

import numpy as np
import pytest

import pyopt
from pyopt import ir
from pyopt.dialects import linalg, memref
from tests.lowering.behaviour import lowered_alike, observed
from tests.lowering.cpu.cases import alike, assert_native_agrees, generic, numbers
from tests.lowering.cpu.products import test_contractions
from tests.support import count, parse, transformed
from tests.transforms.linalg.cases import (
    CONVOLUTION,
    DOT,
    HORNER,
    INDICES,
    MATMUL,
    ROW_MAXIMUM,
    SMALL,
    TWO_OUTPUTS,
    assert_agrees,
    program,
)


def steps(*passes):
    """Each of linalg's is told that the arguments do not overlap."""
    return ",".join(it.replace("}", " assume-disjoint}") if it.startswith("linalg") else it for it in passes)


KINDS = pytest.mark.parametrize("kind", ["tensor", "memref"])


def changed(case, pipeline):
    """The module after the passes, which must have changed it and not what it computes."""
    text, arguments = case
    assert_agrees(module := transformed(text, pipeline), text, arguments)
    return module


@KINDS
@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    ("case", "options", "loops"),
    [
        (CONVOLUTION, "tile-sizes=2,3,2", 3),
        (CONVOLUTION, "tile-sizes=0,4,0,1 interchange=3,0,2,1", 2),
        (INDICES, "tile-sizes=2,4,8", 2),
    ],
)
def test_tiles_compute_the_whole(case, options, loops, dynamic, kind):
    module = changed(program(case, kind, dynamic), steps(f"linalg-tile{{{options}}}"))
    assert (count(module, "scf.for"), count(module, "linalg.generic")) == (loops, 1)


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ("linalg-tile{tile-sizes=-1}", "negative"),
        ("linalg-tile{interchange=1,1}", "not a permutation"),
        ("linalg-tile{ops=matmul}", "'matmul' is not the name of a structured op"),
        ("linalg-interchange{order=1,2}", "not a permutation"),
        ("linalg-pack-operands{operands=-1}", "negative"),
        ("linalg-pad{multiples=4,-4}", "negative"),
    ],
)
def test_bad_options_are_refused(step, words):
    with pytest.raises(pyopt.Error, match=words):
        transformed(generic(*CONVOLUTION)[0], step)


@pytest.mark.parametrize(
    "step",
    [
        "linalg-interchange{order=1,0}",
        "linalg-pack-operands{operands=0}",
        "linalg-pad{multiples=4}",
        "linalg-vectorize-tiles{most-elements=999}",
    ],
)
def test_operands_that_may_overlap_and_ops_of_other_names_are_left_alone(step):
    text, _ = generic(*MATMUL)
    for pipeline in (step, step.replace("}", " assume-disjoint ops=linalg.fill}")):
        assert str(transformed(text, pipeline)) == str(parse(text))
    assert str(transformed(text, steps(step))) != str(parse(text))


@pytest.mark.parametrize(
    ("kind", "step", "words"),
    [
        ("tensor", "linalg-tile{tile-sizes=2}", None),
        ("memref", "linalg-tile{tile-sizes=2}", "this 'linalg.matmul' and every other op whose operands may overlap"),
        ("memref", "linalg-tile{assume-disjoint}", "'linalg-tile' changed nothing: no op suits"),
        ("memref", "linalg-interchange{assume-disjoint}", "'linalg-interchange' changed nothing: no op suits"),
        ("memref", "linalg-pack-operands{operands=3 assume-disjoint}", "changed nothing: no op suits"),
        ("memref", "linalg-pad{multiples=3 ops=linalg.generic}", "changed nothing: there is no 'linalg.generic'"),
        ("memref", "linalg-tile{tile-sizes=2 assume-disjoint}", None),
    ],
)
def test_a_step_says_once_why_it_skips_ops(kind, step, words):
    type, said = f"{kind}<4x4xf32>", []
    product = f"linalg.matmul ins(%a, %a : {type}, {type}) outs(%c : {type})" + f" -> {type}" * (kind == "tensor")
    with ir.handling_diagnostics(said.append):
        transformed(f"func.func @main(%a: {type}, %c: {type}) {{\n{product}\n{product}\nreturn }}", step)
    assert [(it.severity, it.location.line, words in it.message) for it in said] == [("warning", 2, True)] * bool(words)


@pytest.mark.parametrize(
    ("step", "is_skipped"),
    [
        ("linalg-interchange{order=0,2,1}", True),
        ("linalg-tile{tile-sizes=0,0,2}", True),
        ("linalg-tile{tile-sizes=0,2,2}", True),
        ("linalg-tile{tile-sizes=0,1,1 interchange=0,2,1}", True),
        ("linalg-interchange{order=1,2,0}", False),
        ("linalg-tile{tile-sizes=2,2,4}", False),
        ("linalg-tile{tile-sizes=0,1,2}", False),
    ],
)
def test_terms_keep_their_order_where_it_matters(step, is_skipped):
    case, said = generic("ijk", [("i, j, k", (5, 3, 4), "i32"), ("i", (5,), "i32")], HORNER[2]), []
    with ir.handling_diagnostics(said.append):
        module = alike(case, steps(step), gone=())
    assert (str(module) == str(parse(case[0]))) == is_skipped
    assert {"depends on the order" in it.message for it in said} == ({True} if is_skipped else set())


@KINDS
def test_interchange_moves_the_reduction(kind):
    (op,) = changed(program(MATMUL, kind), steps("linalg-interchange{order=2,0,1}")).walk(linalg.Generic)
    assert (op.iterator_types, op.loop_ranges) == (("reduction", "parallel", "parallel"), (21, 13, 37))


def test_a_packed_tile_is_dense_and_on_the_stack():
    pipeline = steps("linalg-tile{tile-sizes=4,0,8}", "linalg-pack-operands{operands=0 permutation=1,0}")
    module = alike(generic(*MATMUL, dynamic=True), pipeline, gone=("memref.dealloc",))
    assert [str(op.result.type) for op in module.walk(memref.Alloca)] == ["memref<8x4xf32>"]


def test_a_packed_tensor_gets_a_buffer_of_its_own():
    module = changed(program(MATMUL, "tensor"), steps("linalg-pack-operands{operands=0,2 permutation=1,0}"))
    assert [count(module, name) for name in ("bufferization.alloc_tensor", "linalg.transpose")] == [2, 3]


def test_an_operand_of_unknown_size_is_packed_on_the_heap():
    module = alike(generic(*MATMUL, dynamic=True), steps("linalg-pack-operands{operands=1,2}"), gone=())
    assert count(module, "memref.alloc") == count(module, "memref.dealloc") == 2


@pytest.mark.parametrize("dynamic", [False, True])
def test_padded_tiles_are_static(dynamic):
    pipeline = steps("linalg-tile{tile-sizes=4,8,5}", "linalg-pad{multiples=4,8,5}")
    module = alike(generic(*MATMUL, dynamic=dynamic), pipeline, gone=("memref.dealloc", "arith.select"))
    assert [op.loop_ranges for op in module.walk(linalg.Generic)] == [(4, 8, 5)]


@pytest.mark.parametrize(("case", "multiples"), [(MATMUL, "4,8,16"), (CONVOLUTION, "3,4,2,2"), (ROW_MAXIMUM, "2,4")])
@pytest.mark.parametrize("number", [-0.0, -np.inf])
@KINDS
def test_padding_adds_no_term(case, multiples, number, kind):
    text, arguments = program(case, kind)
    arguments = [np.full_like(it, 1 if at == 1 and len(arguments) == 3 else number) for at, it in enumerate(arguments)]
    module = lowered_alike(text, steps(f"linalg-pad{{multiples={multiples}}}"), arguments)
    (op,) = module.walk(linalg.Generic)
    assert not any(size % int(step) for size, step in zip(op.loop_ranges, multiples.split(","), strict=True))
    assert np.signbit(observed(module, arguments)[-1]).all()


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(("options", "ops"), [("", 3), ("{skip-partial=false}", 4)])
def test_peeling_leaves_whole_tiles(options, ops, dynamic):
    pipeline = steps("linalg-tile{tile-sizes=4,8}", f"scf-for-loop-peeling{options}", "canonicalize")
    tiles = list(alike(generic(*MATMUL, dynamic=dynamic), pipeline, gone=()).walk(linalg.Generic))
    assert (len(tiles), tiles[0].loop_ranges[:2]) == (ops, (4, 8))


@pytest.mark.parametrize(("rest", "left"), [("s0 - d0", 1), ("s0 - d0 - 1", 2), ("s0 - d0 * 2", 2)])
def test_peeling_knows_a_tile_size_by_its_formula(rest, left):
    text = f"""func.func @main(%low: index, %high: index, %step: index) -> index {{
      %r = scf.for %i = %low to %high step %step iter_args(%sum = %low) -> index {{
        %size = affine.min affine_map<(d0)[s0, s1] -> (s1, {rest})>(%i)[%high, %step]
        %new = arith.addi %sum, %size : index
        scf.yield %new : index
      }}
      return %r : index
    }}"""
    module = lowered_alike(text, "scf-for-loop-peeling", (0, 12, 4), (-3, 11, 4), (5, 2, 3), (1, 2, 7))
    assert (count(module, "scf.for"), count(module, "affine.min")) == (2, left)


@pytest.mark.parametrize(
    ("case", "options", "made"),
    [
        (test_contractions.CASES["widening"], "most-elements=999", {"vector.contract": 1, "scf.for": 0}),
        (test_contractions.CASES["widening"], "most-elements=99", {"vector.contract": 1, "scf.for": 1}),
        (test_contractions.CASES["nhwc"], "", {"vector.contract": 1, "scf.for": 3}),
        (test_contractions.CASES["double"], "reassociate=false", {"vector.contract": 0, "scf.for": 1}),
        (DOT, "", {"vector.contract": 1, "vector.transfer_write": 0}),
        (ROW_MAXIMUM, "", {"vector.multi_reduction": 1, "vector.transfer_read": 2}),
        (TWO_OUTPUTS, "", {"vector.multi_reduction": 2, "vector.transfer_write": 2}),
        (HORNER, "", {"vector.multi_reduction": 0, "scf.for": 1}),
        (INDICES, "", {"vector.step": 2, "vector.transfer_write": 1}),
    ],
)
@KINDS
def test_a_small_op_is_computed_in_vectors(case, options, made, kind):
    module = changed(program(case, kind), steps(f"linalg-vectorize-tiles{{{options}}}"))
    assert {name: count(module, name) for name in [*made, "linalg.generic"]} == {**made, "linalg.generic": 0}


@pytest.mark.parametrize(
    "edges", ["canonicalize", "scf-for-loop-peeling", "linalg-pad{multiples=4,8 ops=linalg.generic}"]
)
def test_a_schedule_runs_natively(edges):
    pytest.importorskip("llvmlite")
    schedule = steps(
        "linalg-tile{tile-sizes=0,8,16 interchange=2,1,0}",
        "linalg-pack-operands{operands=1}",
        "linalg-tile{tile-sizes=4 ops=linalg.generic}",
        edges,
        "linalg-vectorize-tiles{most-elements=32 ops=linalg.generic}",
    )
    case = generic(*MATMUL, dynamic=True)
    assert count(transformed(case[0], schedule), "vector.contract")
    assert_native_agrees(case, f"{schedule},cpu-pipeline")


def random_step(rng, loops):
    def listed(numbers):
        return ",".join(map(str, numbers))

    sizes, order = listed(rng.choices([0, 1, 2, 3, 4, 8], k=loops)), listed(rng.sample(range(loops), loops))
    return rng.choice(
        [
            f"linalg-tile{{tile-sizes={sizes} interchange={order} ops=linalg.generic}}",
            f"linalg-interchange{{order={order}}}",
            f"linalg-pad{{multiples={sizes} ops=linalg.generic}}",
            f"linalg-pack-operands{{operands={listed(rng.sample(range(4), 2))} permutation={rng.choice(['0', '1,0'])}}}",
            f"scf-for-loop-peeling{{peel-front={rng.choice(['true', 'false', 'false'])}}}",
        ]
    )


@pytest.mark.parametrize("seed", range(18))
def test_any_passes_compute_the_same(seed):
    """A pass that changes nothing does not count."""
    rng, case = random.Random(seed), SMALL[seed % len(SMALL)]
    text, arguments = program(case, rng.choice(["tensor", "memref"]), dynamic=rng.random() < 0.4)
    stages = [str(parse(text))]
    while len(stages) < 4:
        if (after := str(transformed(stages[-1], steps(random_step(rng, len(case[0])))))) != stages[-1]:
            stages.append(after)
    last = f"linalg-vectorize-tiles{{most-elements={rng.choice([8, 64, 256])}}}"
    assert_agrees(transformed(stages[-1], steps(last)), text, arguments)


@pytest.mark.parametrize("sizes", [(0, 5, 5), (5, 0, 5), (5, 5, 0)])
@pytest.mark.parametrize("step", ["linalg-pad{multiples=4,4,4}", "linalg-pack-operands{operands=0,2 permutation=1,0}"])
@KINDS
def test_dynamic_sizes_may_be_zero(step, sizes, kind):
    (m, n, k), (text, _) = sizes, program(MATMUL, kind, dynamic=True)
    changed((text, [numbers(shape) for shape in ((m, k), (k, n), (m, n))]), steps(step))


def test_a_window_over_an_empty_loop_is_not_viewed():
    text, _ = generic(*CONVOLUTION, dynamic=True)
    changed((text, [numbers(shape) for shape in ((3, 1), (4, 3, 3), (4, 0))]), steps("linalg-tile{tile-sizes=2}"))

import random
import subprocess
import sys

import numpy as np
import pytest

import pyopt
from pyopt import ir
from pyopt.dialects import linalg, scf, tensor
from pyopt.transforms import linalg as library
from pyopt.transforms.linalg import (
    TransformError,
    interchange,
    pack,
    pad,
    peel,
    promote,
    tile,
    tile_to_forall,
    vectorize,
)
from tests.lowering.cpu.cases import numbers
from tests.lowering.cpu.products.test_contractions import CASES as CONTRACTIONS
from tests.support import count, parse
from tests.transforms.linalg.cases import CONVOLUTION, HORNER, MATMUL, ROW_MAXIMUM, SMALL, assert_agrees, program, the

ORDERED = ("ijk", [("i, j, k", (5, 3, 4), "i32"), ("i", (5,), "i32")], HORNER[2])
BACKWARDS = ("i", [("3 - i", (4,)), ("i", (4,))], "linalg.yield %a : f32")
DIVIDING = ("i", [("i", (5,), "i32"), ("i", (5,), "i32")], "%q = arith.divsi %b, %a : i32\nlinalg.yield %q : i32")
PRINTING = ("i", [("i", (5,))], "vector.print %a : f32\nlinalg.yield %a : f32")


def random_step(rng, op):
    """Applies a transform, and returns the op that takes the place of the old one."""
    loops, safe = op.num_loops, {"assume_disjoint": True}
    sizes, order = rng.choices([0, 1, 2, 3, 4, 8], k=loops), rng.sample(range(loops), loops)
    match rng.randrange(7):
        case 0:
            return tile(op, sizes, interchange=order, **safe).op
        case 1:
            parallel = [size if kind == "parallel" else 0 for size, kind in zip(sizes, op.iterator_types, strict=True)]
            return tile_to_forall(op, parallel, interchange=order, **safe).op
        case 2:
            return interchange(op, order, **safe).op
        case 3:
            return pad(op, sizes, **safe).op
        case 4:
            return pack(op, [min(size, 3) if rng.random() < 0.5 else 0 for size in sizes]).op
        case 5:
            return promote(op, [rng.randrange(len(op.operands))], permutation=rng.choice([(), (1, 0)]), **safe).op
    peel(op.parent_op, front=rng.random() < 0.3)
    return op


@pytest.mark.parametrize("kind", ["tensor", "memref"])
@pytest.mark.parametrize("seed", range(36))
def test_any_schedule_computes_the_same(seed, kind):
    rng = random.Random(seed)
    text, arguments = program(SMALL[seed % len(SMALL)], kind, dynamic=rng.random() < 0.4)
    module, changes = parse(text), 0
    op = the(module)
    while changes < 3:
        before = str(module)
        try:
            op = random_step(rng, op)
        except TransformError:
            assert str(module) == before
        changes += str(module) != before
    if seed % 2:
        step = 1 if SMALL[seed % len(SMALL)] is CONVOLUTION else 2  # a strided window does not vectorize
        parallel = [step if kind == "parallel" else 1 for kind in op.iterator_types]
        op = tile(op, parallel, assume_disjoint=True).op
        if any(size != 1 for size in op.loop_ranges):
            assert vectorize(op, assume_disjoint=True).writes
    assert_agrees(module, text, arguments)
    if kind == "tensor" and seed % 3 == 0:
        pyopt.PassManager.parse("bufferize-pipeline").run(module)
        np.testing.assert_equal(pyopt.run(module, *arguments), pyopt.run(parse(text), *arguments))


@pytest.mark.parametrize(
    ("case", "kind", "step", "words"),
    [
        (MATMUL, "tensor", lambda op: tile(op, [1, 1, 1, 1]), "which has 3 loops, with 4 sizes"),
        (MATMUL, "tensor", lambda op: tile(op, [-1]), "negative"),
        (MATMUL, "tensor", lambda op: tile(op, [2], interchange=[1, 1]), "not a permutation"),
        (MATMUL, "tensor", lambda op: tile(op.parent_op, [2]), "'func.func', which has no entry in TILING"),
        (MATMUL, "tensor", lambda op: tile_to_forall(op, [2, 2, 2]), "would race"),
        (MATMUL, "tensor", lambda op: tile_to_forall(op, [2, 2], mapping=[ir.UnitAttr()]), "a mapping each"),
        (MATMUL, "memref", lambda op: tile(op, [2]), "may overlap"),
        (MATMUL, "memref", lambda op: pack(op, [2]), "may overlap"),
        (MATMUL, "tensor", lambda op: promote(op, [3]), "no tensor or memref as operand 3"),
        (MATMUL, "tensor", lambda op: interchange(op, [3, 2, 1, 0]), "not a permutation"),
        (MATMUL, "tensor", lambda op: pad(op.parent_op, [2]), "not a structured op"),
        (MATMUL, "tensor", lambda op: vectorize(op, most_elements=16), "does not fit"),
        (MATMUL, "tensor", peel, "not an 'scf.for'"),
        (CONVOLUTION, "tensor", lambda op: pack(op, [0, 2]), "loop d1 does not index"),
        (ORDERED, "tensor", lambda op: tile(op, [0, 0, 2]), "order of its reduction loops"),
        (ORDERED, "tensor", lambda op: pack(op, [0, 2]), "order of its reduction loops"),
        (BACKWARDS, "tensor", lambda op: tile(op, [2]), "runs backwards"),
        (DIVIDING, "tensor", lambda op: pad(op, [4]), "plain arithmetic"),
        (DIVIDING, "tensor", lambda op: pack(op, [4]), "plain arithmetic"),
        (PRINTING, "tensor", lambda op: tile(op, [2]), "side effects"),
    ],
)
def test_a_transform_that_does_not_apply_says_why_and_changes_nothing(case, kind, step, words):
    module = parse(program(case, kind, dynamic=True)[0])
    revision = ir.revision(module)
    with pytest.raises(TransformError, match=words) as caught:
        step(the(module))
    assert caught.value.location.line in (2, 3)
    assert ir.revision(module) == revision


@pytest.mark.parametrize("kind", ["tensor", "memref"])
def test_a_promoted_input_can_be_converted_by_its_copy(kind):
    text, arguments = program(CONTRACTIONS["widening"], kind, dynamic=True)
    module = parse(text)
    op, (copy, _), _ = promote(the(module), [1, 2], permutation=(1, 0), convert=True, assume_disjoint=True)
    assert [each.name for each in copy.payload] == ["arith.extui", "linalg.yield"]
    assert op.payload.argument_types == (ir.I8, ir.I32, ir.I32)
    assert_agrees(module, text, arguments)


@pytest.mark.parametrize("dynamic", [False, True])
def test_tiling_returns_what_it_made(dynamic):
    text, arguments = program(MATMUL, "tensor", dynamic)
    old = the(module := parse(text))
    op, (outer, inner) = tile(old, [4, 0, 8], interchange=[2, 1, 0])
    assert (op.parent_op, inner.parent_op, ir.follow(old)) == (inner, outer, outer)
    assert [loop.step.op.value.value for loop in (outer, inner)] == [8, 4]
    assert [count(module, f"tensor.{name}_slice") for name in ("extract", "insert")] == [3, 1]
    assert op.outputs[0].op.source is inner.iter_args[0]
    assert_agrees(module, text, arguments)


def test_a_tile_size_may_be_a_value():
    text, arguments = program(ROW_MAXIMUM, "tensor")
    text = text.replace("@main(", "@main(%size: index, ")
    for transform in tile, tile_to_forall:
        op = the(module := parse(text))
        transform(op, [op.block.arguments[0]])
        assert_agrees(module, text, *([size, *arguments] for size in (1, 2, 9)))


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(("case", "sizes", "selects"), [(MATMUL, [4, 0, 8], 0), (ROW_MAXIMUM, [2, 4], 1)])
def test_packing_adds_a_loop_for_each_tile_and_no_term(case, sizes, selects, dynamic):
    text, arguments = program(case, "tensor", dynamic)
    op, packs, unpacks = pack(the(module := parse(text)), sizes)
    assert op.loop_ranges[-2:] == tuple(filter(None, sizes))
    assert (packs, unpacks) == (list(module.walk(linalg.Pack)), list(module.walk(linalg.Unpack)))
    assert (len(packs), len(unpacks), count(module, "arith.select")) == (len(arguments), 1, selects)
    assert_agrees(module, text, arguments, [-abs(each) - 1 for each in arguments])


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_padded_tile_of_tensors_is_static_and_vectorizes(dynamic):
    text, arguments = program(MATMUL, "tensor", dynamic)
    op, pads, _ = pad(tile(the(module := parse(text)), [4, 8, 5]).op, [4, 8, 5])
    assert (op.loop_ranges, pads) == ((4, 8, 5), list(module.walk(tensor.Pad)))
    (write,) = vectorize(op).writes
    assert (write.name, all(write.in_bounds), count(module, "vector.contract")) == ("vector.transfer_write", True, 1)
    assert_agrees(module, text, arguments)


def test_peeling_returns_both_loops():
    text, arguments = program(ROW_MAXIMUM, "tensor")
    (loop,) = tile(the(module := parse(text)), [2]).loops
    assert list(peel(loop)) == list(module.walk(scf.For))
    assert peel(loop).peeled is None
    assert_agrees(module, text, arguments)


@pytest.mark.parametrize("transform", [tile, tile_to_forall])
def test_a_window_over_an_empty_loop_is_not_sliced(transform):
    text, arguments = program(CONVOLUTION, "tensor", dynamic=True)
    transform(the(module := parse(text)), [2, 3])
    assert_agrees(module, text, arguments, [numbers(shape) for shape in ((3, 1), (4, 3, 0), (4, 7))])


@pytest.mark.parametrize("sizes", [[2, 3], [1, 0], [4, 20]])
@pytest.mark.parametrize(("source", "result"), [("3x4", "9x5"), ("?x?", "?x?")])
def test_a_pad_is_tiled(source, result, sizes):
    text = f"""func.func @main(%t: tensor<{source}xi64>) -> tensor<{result}xi64> {{
      %r = tensor.pad %t low[2, 0] high[4, 1] {{
      ^bb0(%i: index, %j: index):
        %k = arith.index_cast %i : index to i64
        tensor.yield %k : i64
      }} : tensor<{source}xi64> to tensor<{result}xi64>
      return %r : tensor<{result}xi64>
    }}"""
    tile(the(module := parse(text), tensor.Pad), sizes)
    assert_agrees(module, text, [numbers((3, 4), "i64")])


def test_the_package_imports_a_transform_on_first_use():
    code = "import sys, pyopt.transforms.linalg.forms.generalize; assert 'pyopt.transforms.linalg.tiling' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
    assert all(getattr(library, name) for name in library.__all__)

"""No pass leaves a value that follows an affine loop as a symbol of `affine.apply`."""

import pytest

from pyopt.dialects import arith
from pyopt.rewrite import Patterns, apply_greedily
from tests.support import mlir_opt, parse, transformed
from tests.transforms.affine_programs import affine_program
from tests.transforms.equivalence import assert_equivalent, checked

NEST = """
func.func private @same(%x: index) -> index { return %x : index }
func.func @main(%n: index) -> index {
  %c0 = arith.constant 0 : index
  %r = affine.for %i = 1 to 4 iter_args(%outer = %n) -> index {
    %s = affine.for %j = 1 to 4 iter_args(%sum = %outer) -> index {
      HIDDEN
      %b = affine.min affine_map<(d0) -> (d0)>(%j)
      %term = affine.apply affine_map<(i)[a, b] -> (EXPRESSION)>(%i)[%a, %b]
      %new = arith.addi %sum, %term : index
      affine.yield %new : index
    }
    affine.yield %s : index
  }
  return %r : index
}"""

FOLDS = "%a = affine.max affine_map<(d0) -> (d0)>(%i)"
IS_INLINED = "%a = func.call @same(%i) : (index) -> index"
HAS_A_CONSTANT_PART = """%true = arith.constant true
      %zero = arith.select %true, %c0, %j : index
      %a = affine.apply affine_map<(d0, d1) -> (d0 + d1)>(%i, %zero)"""


def nest(hidden, expression):
    return NEST.replace("HIDDEN", hidden).replace("EXPRESSION", expression)


@pytest.mark.parametrize(("expression", "stays"), [("a * 2 + b", 1), ("i * a + b", 0), ("(i + b) floordiv a", 0)])
@pytest.mark.parametrize(
    ("hidden", "pipeline"),
    [
        (FOLDS, "canonicalize"),
        (FOLDS, "canonicalize{check-patterns}"),
        (FOLDS, "math-uplift-to-fma"),
        (IS_INLINED, "inline{default-pipeline=}"),
        (HAS_A_CONSTANT_PART, "sccp"),
    ],
)
def test_a_counter_that_comes_to_light(hidden, pipeline, expression, stays):
    module = checked(nest(hidden, expression), pipeline)
    term = next(module.walk(arith.AddI)).rhs
    assert term.op.name == ("affine.apply" if stays else "affine.min")


def test_the_driver_alone_leaves_valid_ir():
    text = nest(FOLDS, "a * b")
    module = parse(text)
    apply_greedily(module, Patterns())
    assert_equivalent(parse(text), module)


PIPELINES = ["canonicalize", "inline", "inline{default-pipeline=},loop-invariant-code-motion,cse,sccp"]
SEEDS = range(5, 13)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_nests_keep_their_results(seed):
    for pipeline in PIPELINES:
        checked(affine_program(seed), pipeline)


def test_upstream_accepts_what_becomes_of_random_nests():
    outputs = [str(transformed(affine_program(seed), pipeline)) for seed in SEEDS for pipeline in PIPELINES]
    assert mlir_opt("\n// -----\n".join(outputs), "--split-input-file").count("// -----") == len(outputs) - 1

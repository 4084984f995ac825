"""The other patterns and folders, each on a program in `cases/`, against the interpreter.

A program says what must happen to it: `// applies:` names patterns, `// folds:` ops that folding alone removes, and
`// keeps:` ops that would be wrong to remove.
"""

import re
from pathlib import Path

import pytest

import pyopt
from pyopt import ir
from pyopt.dialects import arith
from pyopt.rewrite import FOLDERS, Patterns, apply_greedily
from pyopt.rewrite.rules.rule_sets import CompiledRule
from pyopt.transforms import CANONICAL_PATTERNS, emit_folded
from tests.support import count, mlir_opt, parse, transformed
from tests.transforms.equivalence import assert_equivalent, checked

CASES = {
    f"{path.stem}-{number}": text
    for path in sorted(Path(__file__).with_name("cases").glob("*.mlir"))
    for number, text in enumerate(path.read_text().split("// -----\n"))
}


def marked(word, *texts):
    return [name for text in texts for line in re.findall(rf"// {word}: (.*)", text) for name in line.split()]


SCALAR_OPS = [op for op in ir.all_op_classes() if op.name.startswith(("arith.", "math.", "index."))]
DRAWN_RULES = [
    pattern
    for pattern in CANONICAL_PATTERNS
    if isinstance(pattern.rewrite, CompiledRule)
    and pattern.roots[0] in SCALAR_OPS
    and pattern.name not in marked("applies", *CASES.values())
]


@pytest.mark.parametrize("name", CASES)
def test_case(name):
    text = CASES[name]
    before, after, folded = parse(text), parse(text), parse(text)
    outcome = apply_greedily(after, CANONICAL_PATTERNS, debug=True)
    apply_greedily(folded, Patterns())
    assert outcome.converged
    assert not set(marked("applies", text)) - set(outcome.applied)
    assert not [op for op in marked("folds", text) if count(folded, op) >= count(before, op)]
    assert not [op for op in marked("keeps", text) if count(after, op) < count(before, op)]
    assert_equivalent(before, after)


def test_every_built_in_pattern_and_folder_has_a_case():
    def is_ours(function):
        return function.__module__.startswith(("pyopt.rewrite", "pyopt.transforms"))

    patterns = {pattern.name for pattern in CANONICAL_PATTERNS if is_ours(pattern.rewrite)}
    assert not patterns - {pattern.name for pattern in DRAWN_RULES} - set(marked("applies", *CASES.values()))
    folders = {
        op.name for op in ir.all_op_classes() if op not in SCALAR_OPS and FOLDERS.get(op) and is_ours(FOLDERS.get(op))
    }
    assert not folders - set(marked("folds", *CASES.values()))


def test_upstream_accepts_the_output_in_either_order():
    pipelines = "canonicalize{test-convergence}", "canonicalize{test-convergence top-down=false}"
    outputs = [str(transformed(text, pipeline)) for text in CASES.values() for pipeline in pipelines]
    assert mlir_opt("\n// -----\n".join(outputs), "--split-input-file").count("// -----") == len(outputs) - 1


def test_a_symbol_that_folds_to_a_loop_counter_becomes_a_dimension():
    text = """
    func.func @main(%n: index) -> index {
      %c0 = arith.constant 0 : index
      %r = affine.for %i = 0 to 3 iter_args(%sum = %c0) -> index {
        %same = arith.addi %i, %c0 : index
        %term = affine.apply affine_map<()[i, n] -> (i * 2 + n)>()[%same, %n]
        %new = arith.addi %sum, %term : index
        affine.yield %new : index
      }
      return %r : index
    }"""
    assert "(d0)[s0] -> (d0 * 2 + s0)" in mlir_opt(str(checked(text, "canonicalize")))


SUM = """
func.func @main(%x: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %a = arith.addi %x, %zero : i32
  %b = arith.muli %a, %one : i32
  return %b : i32
}"""


@pytest.mark.parametrize(
    ("option", "left"), [("disable-patterns=add_zero", "addi"), ("enable-patterns=add_zero", "muli")]
)
def test_patterns_are_chosen_by_name(option, left):
    module = transformed(SUM, f"canonicalize{{{option}}}")
    assert [op.name for op in module.walk(arith.IntegerBinary)] == [f"arith.{left}"]


def test_an_unknown_pattern_is_refused():
    with pytest.raises(pyopt.Error, match="did you mean 'add_zero'"):
        transformed(SUM, "canonicalize{disable-patterns=add_zer}")


def test_a_limit_fails_the_pass_only_if_asked_to():
    assert count(transformed(SUM, "canonicalize{max-num-rewrites=1}"), "arith.muli") == 1
    with pytest.raises(pyopt.Error, match="still changing"):
        transformed(SUM, "canonicalize{max-num-rewrites=1 test-convergence}")


def test_emit_folded_inserts_only_what_is_needed():
    block = ir.Block([ir.INDEX])
    builder, (x,) = ir.Builder(block), block.arguments
    one = builder.emit(arith.Constant.of(1))
    assert emit_folded(builder, arith.MulI(one, x)) is x
    assert not x.uses
    assert arith.constant_integer(emit_folded(builder, arith.AddI(one, one))) == 2
    assert emit_folded(builder, arith.AddI(x, one)).op is block.last
    assert [op.name for op in block] == ["arith.constant", "arith.constant", "arith.addi"]

import re
from random import Random

import pytest

import pyopt
from pyopt.bufferize import explain_copies
from pyopt.checking.programs import random_program
from pyopt.cli import opt
from pyopt.cli.command import invoke
from tests.bufferize.programs import RULES, bufferized
from tests.support import EXAMPLES, count


def explained(text, options=""):
    with explain_copies() as explanations:
        module = bufferized(text, options)
    return module, explanations


def test_a_conflict_names_its_definition_write_and_read():
    _, [only] = explained((EXAMPLES / "insert_conflict.mlir").read_text())
    reason = only.reason
    assert (only.value, only.bytes, only.allocates, only.copies, reason.cause) == ("%t", 16, True, True, "conflict")
    assert [place.line for place in (reason.definition, reason.write, reason.read)] == [3, 5, 6]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("constant", "read-only"),
        ("loop_swaps_its_tensors", "loop-yield"),
        ("each_parallel_iteration_needs_its_own_temporary", "parallel"),
    ],
)
def test_causes(name, cause):
    assert cause in [each.reason.cause for each in explained(RULES[name])[1]]


@pytest.mark.parametrize("seed", range(20))
def test_every_allocation_and_copy_is_explained_once(seed):
    options = "function-boundary-type-conversion=identity-layout-map" * (seed % 2)
    module, explanations = explained(random_program(Random(seed).randrange), options)
    assert sum(each.allocates for each in explanations) == count(module, "memref.alloc")
    assert sum(each.copies for each in explanations) == count(module, "memref.copy")


def test_a_copy_away_from_the_write_says_which_values_would_share_a_buffer():
    _, [only] = explained((EXAMPLES / "function_boundaries.mlir").read_text())
    assert only.reason.because.startswith("%with_x would share the buffer of %t, and then another 'func.call'")
    assert only.reason.advice == "let only one of the two ops write to %t"


@pytest.mark.parametrize(
    ("write", "advice"),
    [
        ("%new = call @g(%t) : (!T) -> !T", "pass 'func.call' a tensor"),
        (
            """%new = scf.for %j = %i to %n step %n iter_args(%u = %t) -> !T {
              %v = tensor.insert %x into %u[%j] : !T
              scf.yield %v : !T
            }""",
            "start 'scf.for' from a tensor",
        ),
        ("%new = linalg.fill ins(%x : f32) outs(%t : !T) -> !T", "give 'linalg.fill' a destination"),
    ],
)
def test_the_advice_suits_the_op_that_writes(write, advice):
    text = f"""!T = tensor<4xf32>
    func.func private @g(!T) -> !T
    func.func @f(%t: !T, %x: f32, %i: index, %n: index) -> (!T, !T) {{
      {write}
      return %new, %t : !T, !T
    }}"""
    [only] = explained(text)[1]
    assert only.reason.advice.startswith(advice)


def test_two_equal_slices_conflict_until_cse_merges_them_as_advised():
    text = """func.func @f(%t: tensor<8xf32>) -> tensor<4xf32> {
      %a = tensor.extract_slice %t[2] [4] [1] : tensor<8xf32> to tensor<4xf32>
      %b = tensor.extract_slice %t[2] [4] [1] : tensor<8xf32> to tensor<4xf32>
      %r = linalg.exp ins(%a : tensor<4xf32>) outs(%b : tensor<4xf32>) -> tensor<4xf32>
      return %r : tensor<4xf32>
    }"""
    [only] = explained(text)[1]
    assert "--cse" in only.reason.advice
    pyopt.PassManager.parse("cse").run(merged := pyopt.parse(text))
    assert explained(str(merged))[1] == []


def test_the_flag_prints_remarks(capsys):
    flags = ["--one-shot-bufferize=bufferize-function-boundaries", "--explain-copies"]
    assert invoke(opt.command, [str(EXAMPLES / "insert_conflict.mlir"), *flags]) == 0
    remarks = capsys.readouterr().err
    assert "insert_conflict.mlir:5:10: remark: %t is copied to a new buffer (16 bytes)" in remarks
    assert "%old = tensor.extract %t[%c1]" in remarks


def test_the_analysis_alone_explains_its_decisions():
    text = (EXAMPLES / "insert_conflict.mlir").read_text()
    module, [only] = explained(text, "test-analysis-only")
    assert only.diagnostic.message == explained(text)[1][0].diagnostic.message
    assert count(module, "bufferization.alloc_tensor") == count(module, "memref.alloc") == 0


def updating_a_slice(update, returned="%r"):
    return f"""!T = tensor<4xf32>
    !W = tensor<8xf32>
    func.func private @g(%s: !T, %x: f32, %i: index) -> !T {{
      %v = tensor.insert %x into %s[%i] : !T
      return %v : !T
    }}
    func.func @f(%t: !W, %other: !T, %x: f32, %i: index) -> (!W, !W) {{
      %s = tensor.extract_slice %t[%i] [4] [1] : !W to !T
      {update}
      %r = tensor.insert_slice %u into %t[%i] [4] [1] : !T into !W
      return %r, {returned} : !W, !W
    }}"""


@pytest.mark.parametrize(
    ("update", "returned", "blamed"),
    [
        ("%u = tensor.insert %x into %s[%i] : !T  %y = tensor.extract %t[%i] : !W", "%r", "'tensor.extract_slice'"),
        ("%u = tensor.insert %x into %s[%i] : !T  %y = tensor.extract %s[%i] : !T", "%r", "'tensor.insert'"),
        ("%u = tensor.cast %s : !T to !T", "%t", "'tensor.insert_slice'"),
    ],
)
def test_an_insertion_at_the_matching_slice_blames_what_went_out_of_place(update, returned, blamed):
    *_, last = explained(updating_a_slice(update, returned))[1]
    assert (last.value, last.allocates, last.reason.cause) == ("%u", False, "conflict")
    assert f"{blamed} is out of place" in last.reason.because
    assert last.reason.advice.endswith(blamed)


def test_an_insertion_of_another_tensor_is_advised_to_use_the_matching_slice():
    [only] = explained(updating_a_slice("%u = tensor.insert %x into %other[%i] : !T"))[1]
    assert only.reason.advice.startswith("compute it with the matching extract_slice")


@pytest.mark.parametrize(
    "update",
    [
        "%u = call @g(%s, %x, %i) : (!T, f32, index) -> !T",
        """%n = arith.constant 2 : index
        %u = scf.for %j = %i to %n step %n iter_args(%a = %s) -> !T {
          %v = tensor.insert %x into %a[%j] : !T
          scf.yield %v : !T
        }""",
    ],
)
def test_a_copy_of_a_slice_onto_itself_goes_by_the_passes_advised(update):
    module, [only] = explained(updating_a_slice(update))
    pyopt.PassManager.parse(",".join(re.findall(r"--(\w+)", only.reason.advice))).run(module)
    assert count(module, "memref.copy") == 0


@pytest.mark.parametrize(
    "choice", ["arith.select %c, %a, %b : !T", "scf.if %c -> !T { scf.yield %a : !T } else { scf.yield %b : !T }"]
)
@pytest.mark.parametrize(("read", "is_real"), [("%a", False), ("%r", True)])
def test_tensors_that_only_a_choice_joins_are_not_said_to_overwrite_each_other(choice, read, is_real):
    [only] = explained(f"""!T = tensor<4xf32>
    func.func @f(%a: !T, %b: !T, %c: i1, %x: f32, %i: index) -> (!T, f32) {{
      %r = {choice}
      %u = tensor.insert %x into %b[%i] : !T
      %y = tensor.extract {read}[%i] : !T
      return %u, %y : !T, f32
    }}""")[1]
    assert ("would overwrite" in only.reason.because) == is_real
    assert ("never overlap, but the choice %r" in only.reason.because) != is_real


def test_a_read_that_cannot_follow_the_write_is_left_to_precise_analysis():
    text = """!T = tensor<4xf32>
    func.func @f(%e: !T, %c: i1, %x: f32, %i: index) -> !T {
      %t = linalg.fill ins(%x : f32) outs(%e : !T) -> !T
      cf.cond_br %c, ^left, ^right
    ^left:
      %u = tensor.insert %x into %t[%i] : !T
      return %u : !T
    ^right:
      return %t : !T
    }"""
    layout = "function-boundary-type-conversion=identity-layout-map"
    [only] = explained(text, layout)[1]
    assert only.reason.advice == "set the option precise-analysis"
    assert explained(text, f"{layout} precise-analysis")[1] == []


def test_a_read_in_the_writers_body_is_not_advised_to_come_first():
    [only] = explained("""!T = tensor<4xf32>
    func.func @f(%t: !T, %i: index, %n: index) -> !T {
      %r = scf.for %j = %i to %n step %n iter_args(%a = %t) -> !T {
        %x = tensor.extract %t[%i] : !T
        %v = tensor.insert %x into %a[%j] : !T
        scf.yield %v : !T
      }
      return %r : !T
    }""")[1]
    assert only.reason.advice == "give 'scf.for' a destination that its body does not read"

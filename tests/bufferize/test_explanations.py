from random import Random

import pytest

from pyopt.bufferize import explain_copies
from pyopt.checking.programs import random_program
from pyopt.cli import opt
from pyopt.cli.command import invoke
from tests.bufferize.programs import bufferized
from tests.bufferize.test_decisions import CASES, program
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
        ("loop swaps its tensors", "loop-yield"),
        ("each parallel iteration needs its own temporary", "parallel"),
    ],
)
def test_causes(name, cause):
    assert cause in [each.reason.cause for each in explained(program(CASES[name][1]))[1]]


@pytest.mark.parametrize("seed", range(20))
def test_every_allocation_and_copy_is_explained_once(seed):
    options = "function-boundary-type-conversion=identity-layout-map" * (seed % 2)
    module, explanations = explained(random_program(Random(seed).randrange), options)
    assert sum(each.allocates for each in explanations) == count(module, "memref.alloc")
    assert sum(each.copies for each in explanations) == count(module, "memref.copy")


def test_a_copy_away_from_the_write_says_which_values_would_share_a_buffer():
    _, [only] = explained((EXAMPLES / "function_boundaries.mlir").read_text())
    assert only.reason.because.startswith("%with_x would share the buffer of %t, and then")


def test_the_flag_prints_remarks(capsys):
    flags = ["--one-shot-bufferize=bufferize-function-boundaries", "--explain-copies"]
    assert invoke(opt.command, [str(EXAMPLES / "insert_conflict.mlir"), *flags]) == 0
    remarks = capsys.readouterr().err
    assert "insert_conflict.mlir:5:10: remark: %t is copied to a new buffer (16 bytes)" in remarks
    assert "%old = tensor.extract %t[%c1]" in remarks

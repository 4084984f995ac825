"""The programs in rules/, which are golden files too, are decided as MLIR decides them."""

import re

import pytest

from tests.bufferize.programs import RULES, WHOLE_MODULE, bufferized
from tests.support import mlir_opt


@pytest.mark.parametrize("name", RULES)
def test_decides_as_upstream(name):
    text, options = RULES[name], "test-analysis-only dump-alias-sets"
    assert str(bufferized(text, options)).strip() == mlir_opt(text, f"--one-shot-bufferize={WHOLE_MODULE} {options}")


@pytest.mark.parametrize("name", ["read_after_the_write", "constant", "read_through_a_view_after_the_write"])
def test_marks_conflicts_as_upstream(name):
    text, options = RULES[name], "test-analysis-only print-conflicts"
    ours, theirs = str(bufferized(text, options)), mlir_opt(text, f"--one-shot-bufferize={WHOLE_MODULE} {options}")
    marks = re.compile(r'"[CW]_\d+\[.*?\]"')
    assert marks.findall(ours) == marks.findall(theirs) != []

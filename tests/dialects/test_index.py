import pytest

from pyopt.dialects import arith, index
from tests.dialects.snippets import assert_body_rejected, in_function, ops_of
from tests.support import assert_prints_as_upstream


def test_every_op_prints_as_upstream():
    lines = [
        *(f"{name} %n, %n" for name in ops_of("index", index.Binary)),
        *(f"index.cmp {predicate}(%n, %n)" for predicate in index.PREDICATE.cases),
        "index.casts %i : i32 to index",
        "index.castu %n : index to ui8",
        "index.constant -3",
        "index.constant {note} 16",
        "index.bool.constant true",
        "index.sizeof",
    ]
    assert_prints_as_upstream(in_function("\n".join(lines)))


def test_constant_is_known_to_passes():
    assert arith.constant_integer(index.Constant(-3).result) == -3


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("index.add %i, %i", "index"),
        ("index.casts %n : index to index", "exactly one side"),
        ("index.castu %i : i32 to i64", "exactly one side"),
        ("index.casts %x : f32 to index", "an integer or index"),
    ],
)
def test_rejects(text, words):
    assert_body_rejected(text, words)

import pytest

from tests.dialects.snippets import assert_body_rejected, in_function
from tests.support import assert_prints_as_upstream


def test_prints_as_upstream():
    body = """
        %0 = ub.poison : i32
        %1 = ub.poison {note} <#ub.poison> : tensor<2xf32>
        ub.unreachable
        ^rest:
    """
    assert_prints_as_upstream(in_function(body))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("ub.poison <1> : i32", "#ub.poison"),
        ("ub.unreachable {} ub.unreachable", "ends its block"),
    ],
)
def test_rejects(text, words):
    assert_body_rejected(text, words)

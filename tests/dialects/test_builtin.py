import pytest

from tests.support import assert_prints_as_upstream, assert_rejected


def test_prints_as_upstream():
    assert_prints_as_upstream("""
        module @outer attributes {demo.a = 1} {
          %1:2 = unrealized_conversion_cast %0 : i32 to f32, index {note}
          %0 = unrealized_conversion_cast to i32
          module {}
          module @inner attributes {sym_visibility = "private"} {}
        }
    """)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("module attributes {plain} {}", "dialect prefix"),
        ("module { ^bb0(%x: f32): }", "cannot have block arguments"),
        ("%0 = ub.poison : i1\nmodule { unrealized_conversion_cast %0 : i1 to i8 } // here", "isolated"),
        ('"builtin.unrealized_conversion_cast"() : () -> ()', "must have a result"),
    ],
)
def test_rejects(text, words):
    assert_rejected(text, words)

import pytest

from pyopt import ir
from pyopt.dialects import cf
from tests.dialects.snippets import assert_body_rejected, empty_function, first_op, in_function
from tests.support import assert_prints_as_upstream


def test_prints_as_upstream():
    body = """
        cf.assert %c, "two\\nlines" {note}
        cf.switch %i : i32, [default: ^a(%x : f32), -1: ^b, 3: ^a(%x : f32)] {note}
        ^a(%y: f32):
        cf.cond_br %c weights([1, 9]), ^a(%y : f32), ^b
        ^b:
        cf.switch %c : i1, [default: ^d]
        ^d:
        cf.br ^e(%i, %n : i32, index)
        ^e(%j: i32, %k: index):
    """
    assert_prints_as_upstream(in_function(body))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("cf.br ^a(%x : f32) ^a(%y: i32):", "passes (f32) to successor 0"),
        ("cf.cond_br %c, ^a, ^a(%x : f32) ^a:", "passes (f32) to successor 1"),
        ("cf.cond_br %c weights([1]), ^a, ^a ^a:", "two weights"),
        ("cf.cond_br %c weights([0, 0]), ^a, ^a ^a:", "not both zero"),
        ("cf.switch %x : f32, [default: ^a] ^a:", "an integer"),
        ("cf.switch %i : i32, [default: ^a, 1: ^a(%i : i32)] ^a:", "successor 1"),
    ],
)
def test_rejects(text, words):
    assert_body_rejected(text, words)


def test_assert_is_never_removable():
    assert not ir.is_removable(first_op('cf.assert %c, "no"', cf.Assert))


def test_built_switch_keeps_its_cases():
    _, _, arguments = empty_function()
    x, default, other = arguments["%x"], ir.Block(), ir.Block([ir.F32])
    switch = cf.Switch.build(arguments["%i"], default, [], [(-7, other, [x]), (-7, default, [])])
    assert [case.value for case in switch.cases] == [-7, -7]
    assert [switch.successor_operands(index) for index in range(3)] == [(), (x,), ()]

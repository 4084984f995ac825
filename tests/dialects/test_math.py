import pytest

from pyopt.dialects import arith, math
from tests.dialects.snippets import assert_body_rejected, in_function, ops_of
from tests.support import assert_prints_as_upstream


def test_every_op_prints_as_upstream():
    binary = [name for name in ops_of("math", arith.FloatBinary) if name != "math.fpowi"]
    lines = [
        *(f"{name} %x : f32" for name in ops_of("math", arith.FloatUnary)),
        *(f"{name} %v, %v fastmath<nnan,afn> : vector<4xf32>" for name in binary),
        *(f"{name} %t : tensor<?xf32>" for name in ops_of("math", math.FloatTest)),
        *(f"{name} %i : i32" for name in ops_of("math", math.IntegerUnary)),
        "math.isnan %x {fastmath = #arith.fastmath<fast>} : f32",
        "math.fma %x, %x, %x fastmath<contract> : f32",
        "math.fpowi %x, %i : f32, i32",
        "math.ipowi %n, %n : index",
    ]
    assert_prints_as_upstream(in_function("\n".join(lines)))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("math.sqrt %i : i32", "a float"),
        ("math.ctpop %x : f32", "a signless integer"),
        ("math.fpowi %x, %x : f32, f32", "a signless integer"),
        ("math.fpowi %v, %i : vector<4xf32>, i32", "of one shape"),
        ('"math.isinf"(%v) : (vector<4xf32>) -> i1', "vector<4xi1>"),
    ],
)
def test_rejects(text, words):
    assert_body_rejected(text, words)

import pytest

from pyopt.dialects import math
from tests.transforms.equivalence import checked


@pytest.mark.parametrize(
    ("inner", "outer", "expected"),
    [("fast", "contract,nnan", [{"contract", "nnan"}]), ("none", "fast", []), ("contract", "nnan", [])],
)
def test_both_ops_must_allow_contraction(inner, outer, expected):
    text = f"""
    func.func @main(%a: f32, %b: f32, %c: f32) -> f32 {{
      %product = arith.mulf %a, %b fastmath<{inner}> : f32
      %sum = arith.addf %c, %product fastmath<{outer}> : f32
      return %sum : f32
    }}"""
    assert [op.fastmath for op in checked(text, "math-uplift-to-fma").walk(math.Fma)] == expected

import numpy as np
import pytest
from ml_dtypes import bfloat16

from pyopt.checking.comparison import differences
from pyopt.interpreter import Outcome, Statistics

NAN, INF = float("nan"), float("inf")


def outcome(*results, output=""):
    return Outcome(list(results), {}, output, [], Statistics())


@pytest.mark.parametrize(
    ("dtype", "old", "new", "rtol", "agree"),
    [
        (np.int64, [2**62], [2**62 + 1], 0.5, False),
        (np.float32, [1], [1.001], None, True),
        (np.float32, [1], [1.002], None, False),
        (np.float32, [1], [1.002], 0.01, True),
        (np.float32, [1], [1.0000002], 0, False),
        (np.float32, [0, 100], [0.009, 100], None, True),
        (np.float32, [0, 100], [0.011, 100], None, False),
        (np.float32, [0, INF], [1, INF], None, False),
        (np.float32, [NAN, INF, 0.0], [NAN, INF, -0.0], None, True),
        (np.float32, [INF], [-INF], None, False),
        (np.float32, [1], [NAN], None, False),
        (np.float32, [NAN], [1], None, False),
        (np.float32, [], [], None, True),
        (np.float64, [1], [1 + 1e-8], None, False),
        (np.float16, [1], [1.015], None, True),
        (bfloat16, [1], [1.015], None, True),
        (bfloat16, [1], [1.04], None, False),
        (np.complex64, [1j], [1.0005j], None, True),
        (np.complex64, [1j], [-1j], None, False),
    ],
)
def test_tolerance(dtype, old, new, rtol, agree):
    assert any(differences(outcome(np.array(old, dtype)), outcome(np.array(new, dtype)), rtol)) != agree


def test_says_where_each_result_differs():
    before, after = outcome(np.eye(2), np.ones(2)), outcome(np.ones((2, 2)), np.ones(1))
    assert list(differences(before, after, None)) == [
        "result 0 at [0, 1] was 0.0, and is now 1.0 (2 of 4 elements differ)",
        "result 1 had the shape [2], and now has [1]",
    ]


@pytest.mark.parametrize(
    ("old", "new", "agree"),
    [
        ("( 3, 0.5 )\n", "( 2.99999, 0.500001 )\n", True),
        ("( 3, 0.5 )\n", "( 3, 0.51 )\n", False),
        ("1000000\n", "1000001\n", False),
        ("nan\n", "1\n", False),
        ("1\n", "1\n\n", False),
        ("offset = 0 sizes = [2] strides = [1]", "offset = 4 sizes = [2] strides = [2]", True),
        ("offset = 0 sizes = [2] strides = [1]", "offset = 0 sizes = [3] strides = [1]", False),
    ],
)
def test_printed_output(old, new, agree):
    assert any(differences(outcome(output=old), outcome(output=new), None)) != agree

from itertools import product

import numpy as np
import pytest

from pyopt.interpreter import run
from tests.lowering.behaviour import lowered_alike
from tests.support import parse


def binary(name, type):
    return f"""
    func.func @main(%a: {type}, %b: {type}) -> {type} {{
      %r = arith.{name} %a, %b : {type}
      return %r : {type}
    }}"""


def columns(pairs, dtype):
    return list(np.array(pairs, dtype).T)


@pytest.mark.parametrize("name", ["ceildivsi", "ceildivui", "floordivsi", "maxsi", "maxui", "minsi", "minui"])
def test_integers(name):
    pairs = [
        (a, b) for a, b in product([-128, -127, -7, -2, -1, 0, 1, 2, 7, 127], repeat=2) if b and (a, b) != (-128, -1)
    ]
    text = binary(name, f"vector<{len(pairs)}xi8>")
    lowered_alike(text, "arith-expand", columns(pairs, np.int8), gone=f"arith.{name}")


@pytest.mark.parametrize("name", ["maximumf", "minimumf", "maxnumf", "minnumf"])
def test_floats(name):
    pairs = list(product([np.nan, -np.inf, -1.5, 0.0, 2.0, np.inf], repeat=2))
    text = binary(name, f"vector<{len(pairs)}xf32>")
    lowered_alike(text, "arith-expand", columns(pairs, np.float32), gone=f"arith.{name}")


@pytest.mark.parametrize("name", ["maximumf", "minimumf"])
def test_zeros_are_ordered_by_sign(name):
    text, zeros = binary(name, "vector<4xf32>"), columns(list(product([0.0, -0.0], repeat=2)), np.float32)
    assert run(lowered_alike(text, "arith-expand"), *zeros).tobytes() == run(parse(text), *zeros).tobytes()

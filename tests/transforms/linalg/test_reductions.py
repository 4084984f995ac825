import numpy as np
import pytest

import pyopt
from pyopt.dialects import linalg
from pyopt.transforms.linalg import tile_reduction_to_forall
from tests.support import count, parse

DOT = """func.func @main(%a: tensor<8xf32>, %c: tensor<f32>) -> tensor<f32> {
  %r = linalg.dot ins(%a, %a : tensor<8xf32>, tensor<8xf32>) outs(%c : tensor<f32>) -> tensor<f32>
  return %r : tensor<f32>
}"""


@pytest.mark.parametrize("size", ["8", "?"])
@pytest.mark.parametrize("threads", [3, 4, 5, 9])
def test_threads_beyond_the_last_term_add_nothing(size, threads):
    module = parse(DOT.replace("8", size))
    tile_reduction_to_forall(next(module.walk(linalg.Structured)), num_threads=[threads])
    assert count(module, "scf.forall") == 1
    assert pyopt.run(module, np.arange(8, dtype=np.float32), np.float32(1)) == 141

"""A stencil that alternates between two grids gives the same numbers, and copies no more for more steps."""

import numpy as np
import pytest

import pyopt
from pyopt.interpreter import execute

GRID = np.arange(10, dtype=np.float32) ** 2


def stencil(start):
    return pyopt.parse(f"""
    func.func @main(%init: tensor<10xf32>, %steps: index) -> tensor<10xf32> {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %end = scf.for %i = %c0 to %steps step %c1 iter_args(%u = %init) -> tensor<10xf32> {{
        %parity = arith.andi %i, %c1 : index
        %left = tensor.extract_slice %u[0] [8] [1] : tensor<10xf32> to tensor<8xf32>
        %right = tensor.extract_slice %u[2] [8] [1] : tensor<10xf32> to tensor<8xf32>
        %new = tensor.empty() : tensor<8xf32>
        %sum = linalg.add ins(%left, %right : tensor<8xf32>, tensor<8xf32>) outs(%new : tensor<8xf32>) -> tensor<8xf32>
        %next = tensor.insert_slice %sum into %u[{start}] [8] [1] : tensor<8xf32> into tensor<10xf32>
        scf.yield %next : tensor<10xf32>
      }}
      return %end : tensor<10xf32>
    }}""")


@pytest.mark.parametrize("start", ["1", "%parity"])
def test_the_numbers_stay(start):
    module = stencil(start)
    pyopt.PassManager.parse("double-buffer-stencils").run(module)
    (loop,) = module.walk(pyopt.ir.LoopLike)
    assert len(loop.results) == (2 if start == "1" else 1)  # an interior that moves leaves the grids different
    pyopt.PassManager.parse("bufferize-pipeline").run(module)
    for steps in range(5):
        assert pyopt.run(module, GRID, steps).tolist() == pyopt.run(stencil(start), GRID, steps).tolist()


def test_no_step_copies():
    pyopt.PassManager.parse("bufferize-pipeline").run(module := stencil("1"))
    few, many = (execute(module, [GRID, steps]).statistics for steps in (4, 40))
    assert few == many

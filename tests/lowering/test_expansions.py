"""An op that pyopt cannot lower joins every pipeline by one pattern."""

import numpy as np
import pytest

import pyopt
from pyopt.dialects import arith, math
from pyopt.lowering import expansions
from pyopt.rewrite import Patterns
from tests.support import count, transformed

TEXT = """func.func @main(%t: tensor<5xf32>) -> tensor<5xf32> {
  %r = math.erfc %t : tensor<5xf32>
  return %r : tensor<5xf32>
}"""


@pytest.fixture
def table(monkeypatch):
    monkeypatch.setattr(expansions, "EXPANSIONS", Patterns())
    return expansions.EXPANSIONS


@pytest.mark.parametrize("pipeline", ["lower-to-llvm-pipeline", "cpu-pipeline", "gpu-pipeline"])
def test_patterns_apply_after_bufferization_and_to_what_they_make(table, pipeline):
    table.on(math.Erfc)(lambda op, emitter: emitter.replace(op, math.Cbrt(*op.operands)))
    table.on(math.Cbrt)(lambda op, emitter: emitter.replace(op, arith.NegF(*op.operands)))
    values = np.arange(5, dtype=np.float32)
    np.testing.assert_array_equal(pyopt.run(transformed(TEXT, pipeline), values), -values)


def test_an_op_on_tensors_or_one_that_is_declined_stays(table):
    seen = []
    table.on(math.Erfc)(lambda op, emitter: seen.append(str(op.result.type)))
    assert count(transformed(TEXT, "expand-plugin-ops, bufferize-pipeline, expand-plugin-ops"), "math.erfc") == 1
    assert seen == ["f32"]


def test_patterns_that_never_end_are_an_error(table):
    table.on(math.Erfc)(lambda op, emitter: emitter.replace(op, math.Erfc(*op.operands)))
    with pytest.raises(pyopt.Error, match="may never end"):
        transformed(TEXT, "lower-to-llvm-pipeline")

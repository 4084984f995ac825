import pytest

import pyopt
from tests.lowering.behaviour import floats, lowered_alike
from tests.support import count, transformed

ON_BUFFERS = """
func.func @main(%m: memref<4x6xf32>, %n: index) {
  scf.forall (%i, %j) = (1, 0) to (4, %n) step (1, 2) {
    %x = memref.load %m[%i, %j] : memref<4x6xf32>
    %y = arith.negf %x : f32
    memref.store %y, %m[%i, %j] : memref<4x6xf32>
  }
  return
}"""
ON_TENSORS = """
func.func @main(%t: tensor<4x6xf32>) -> tensor<4x6xf32> {
  %r = scf.forall (%i) in (3) shared_outs(%out = %t) -> tensor<4x6xf32> {
    %row = tensor.extract_slice %out[%i, 0] [1, 6] [1, 1] : tensor<4x6xf32> to tensor<6xf32>
    %negated = arith.negf %row : tensor<6xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %negated into %out[%i, 0] [1, 6] [1, 1] : tensor<6xf32> into tensor<4x6xf32>
    }
  }
  return %r : tensor<4x6xf32>
}"""


@pytest.mark.parametrize(
    ("pipeline", "loop", "loops"),
    [
        ("scf-forall-to-for", "scf.for", 2),
        ("scf-forall-to-parallel", "scf.parallel", 1),
        ("convert-scf-to-cf", "cf.cond_br", 2),
    ],
)
def test_forall_on_buffers(pipeline, loop, loops):
    assert count(lowered_alike(ON_BUFFERS, pipeline, [floats(4, 6), 5], gone="scf.forall"), loop) == loops


def test_shared_outputs_become_carried_values():
    lowered_alike(ON_TENSORS, "scf-forall-to-for", [floats(4, 6)], gone="scf.forall")


def test_shared_outputs_cannot_go_to_a_parallel_loop():
    with pytest.raises(pyopt.Error, match="run --one-shot-bufferize first"):
        transformed(ON_TENSORS, "scf-forall-to-parallel")


def test_a_step_of_zero_is_an_error_only_if_it_runs():
    text = """func.func @main(%runs: i1) {
      %c0 = arith.constant 0 : index
      scf.if %runs {
        scf.forall (%i) = (0) to (4) step (%c0) { vector.print %i : index }
      }
      return
    }"""
    module = transformed(text, "lower-to-llvm-pipeline")
    pyopt.run(module, False)
    with pytest.raises(pyopt.Error, match="needs a positive step, not 0"):
        pyopt.run(module, True)

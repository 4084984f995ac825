import numpy as np
import pytest

import pyopt
from tests.support import count, parse, transformed

TENSORS = """func.func @f(%a: tensor<?xf32>) -> tensor<?xf32> {
  %square = arith.mulf %a, %a : tensor<?xf32>
  %r = arith.addf %square, %a : tensor<?xf32>
  return %r : tensor<?xf32>
}"""


@pytest.mark.parametrize(
    "pipeline", ["bufferize-pipeline", "lower-to-llvm-pipeline", "bufferize-pipeline,lower-to-llvm-pipeline"]
)
def test_the_first_signature_stays_and_nothing_leaks(pipeline):
    module = parse(str(transformed(TENSORS, pipeline)))
    assert "pyopt.signature = (tensor<?xf32>) -> tensor<?xf32>" in str(module)
    assert pyopt.run(module, np.float32([1, 2, 3]), check_leaks=True).tolist() == [2, 6, 12]


def test_only_the_llvm_dialect_remains():
    assert {op.name.split(".")[0] for op in transformed(TENSORS, "lower-to-llvm-pipeline").contents.walk()} == {"llvm"}


def test_buffers_are_freed_only_where_the_program_says():
    text = """func.func private @release(%m: memref<f32>) {
      memref.dealloc %m : memref<f32>
      return
    }
    func.func @f(%x: f32) -> f32 {
      %m = memref.alloc() : memref<f32>
      memref.store %x, %m[] : memref<f32>
      %y = memref.load %m[] : memref<f32>
      call @release(%m) : (memref<f32>) -> ()
      return %y : f32
    }"""
    module = transformed(text, "lower-to-llvm-pipeline")
    assert count(module, "llvm.call") == 3
    assert pyopt.run(module, 1.5, check_leaks=True) == 1.5


@pytest.mark.parametrize(
    "line", ['%r = "chip.op"(%x) : (i32) -> f32', "%r = builtin.unrealized_conversion_cast %x : i32 to f32"]
)
def test_it_fails_at_the_op_that_it_cannot_lower(line):
    with pytest.raises(pyopt.Error, match="cannot be lowered") as caught:
        transformed(f"func.func @f(%x: i32) -> f32 {{\n{line}\nreturn %r : f32 }}", "lower-to-llvm-pipeline")
    assert caught.value.location.line == 2

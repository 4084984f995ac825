import numpy as np
import pytest

from tests.lowering.behaviour import floats, lowered_alike
from tests.support import count

BUFFERIZE = "one-shot-bufferize{bufferize-function-boundaries}"
FILLED = """
  %empty = tensor.empty() : tensor<4xf32>
  %filled = linalg.fill ins(%x : f32) outs(%empty : tensor<4xf32>) -> tensor<4xf32>
"""


def insert(source, dest="%t", offset="%n"):
    return f"tensor.insert_slice {source} into {dest}[{offset}] [4] [1] : tensor<4xf32> into tensor<8xf32>"


def function(body, size=8):
    type = f"tensor<{size}xf32>"
    return f"func.func @main(%t: {type}, %x: f32, %n: index) -> {type} {{ {body}\n return %r : {type} }}"


def costs(text, size=8):
    """The allocations and copies without the pass and with it, once the results are seen to be the same."""
    lowered_alike(text, "eliminate-empty-tensors", [floats(size), np.float32(7), 2])
    pipelines = [f"{first}{BUFFERIZE},canonicalize,cse,canonicalize" for first in ("", "eliminate-empty-tensors,")]
    modules = [lowered_alike(text, pipeline) for pipeline in pipelines]
    return [(count(module, "memref.alloc"), count(module, "memref.copy")) for module in modules]


ELIMINATED = {
    "slice": f"{FILLED} %r = {insert('%filled')}",
    "cast": f"""
      %four = arith.addi %n, %n : index
      %empty = tensor.empty(%four) : tensor<?xf32>
      %filled = linalg.fill ins(%x : f32) outs(%empty : tensor<?xf32>) -> tensor<?xf32>
      %cast = tensor.cast %filled : tensor<?xf32> to tensor<4xf32>
      %r = {insert("%cast")}""",
    "loop": f"""{FILLED}
      %looped = affine.for %i = 0 to 2 iter_args(%carried = %filled) -> tensor<4xf32> {{
        %y = arith.negf %x : f32
        %next = tensor.insert %y into %carried[%i] : tensor<4xf32>
        affine.yield %next : tensor<4xf32>
      }}
      %r = {insert("%looped")}""",
    "shared": f"""{FILLED}
      %first = {insert("%filled", offset=0)}
      %again = linalg.fill ins(%x : f32) outs(%empty : tensor<4xf32>) -> tensor<4xf32>
      %r = {insert("%again", "%first")}""",
    "nested": f"""
      %whole = tensor.empty() : tensor<8xf32> {FILLED}
      %first = {insert("%filled", "%whole", 0)}
      %again = linalg.fill ins(%x : f32) outs(%empty : tensor<4xf32>) -> tensor<4xf32>
      %both = {insert("%again", "%first", 4)}
      %r = bufferization.materialize_in_destination %both in %t : (tensor<8xf32>, tensor<8xf32>) -> tensor<8xf32>""",
    "forall": f"""
      %r = scf.forall (%i) = (0) to (8) step (4) shared_outs(%out = %t) -> tensor<8xf32> {{ {FILLED}
        scf.forall.in_parallel {{ {insert("%filled", "%out", "%i").replace("insert", "parallel_insert")} }}
      }}""",
}


@pytest.mark.parametrize("name", ELIMINATED)
def test_the_buffer_goes(name):
    without, with_pass = costs(function(ELIMINATED[name]))
    assert without > with_pass == (0, 0)


def test_a_copy_starts_from_its_output():
    copy = "%r = linalg.copy ins(%filled : tensor<4xf32>) outs(%t : tensor<4xf32>) -> tensor<4xf32>"
    assert costs(function(FILLED + copy, 4), 4) == [(1, 0), (0, 0)]


def test_an_offset_that_comes_too_late_keeps_the_buffer():
    late = "%late = arith.addi %n, %n : index"
    assert costs(function(f"{FILLED} {late} %r = {insert('%filled', offset='%late')}")) == [(1, 1), (1, 1)]


def test_a_guarded_slice_is_not_taken_outside_its_guard():
    body = f"""
      %far = arith.constant 100 : index
      %fits = arith.cmpi slt, %far, %n : index {FILLED}
      %r = scf.if %fits -> tensor<8xf32> {{
        %updated = {insert("%filled", offset="%far")}
        scf.yield %updated : tensor<8xf32>
      }} else {{ scf.yield %t : tensor<8xf32> }}"""
    assert costs(function(body)) == [(1, 1), (1, 1)]


@pytest.mark.parametrize(("between", "allocations"), [("", 0), ("%y = memref.load %m[%n] : memref<4xf32>", 1)])
def test_a_memref_is_borrowed_only_while_idle(between, allocations):
    text = f"""
    func.func @main(%m: memref<4xf32>, %x: f32, %n: index) {{ {FILLED} {between}
      bufferization.materialize_in_destination %filled in restrict writable %m : (tensor<4xf32>, memref<4xf32>) -> ()
      return
    }}"""
    assert costs(text, 4) == [(1, 1), (allocations, allocations)]


@pytest.mark.parametrize("predicate", ["eq", "ne"])
def test_a_memref_is_lent_to_one_branch(predicate):
    text = f"""
    func.func @main(%m: memref<4xf32>, %x: f32, %n: index) {{ {FILLED}
      %y = arith.negf %x : f32
      %other_empty = tensor.empty() : tensor<4xf32>
      %other = linalg.fill ins(%y : f32) outs(%other_empty : tensor<4xf32>) -> tensor<4xf32>
      %two = arith.constant 2 : index
      %c = arith.cmpi {predicate}, %n, %two : index
      %r = scf.if %c -> tensor<4xf32> {{ scf.yield %filled : tensor<4xf32> }} else {{ scf.yield %other : tensor<4xf32> }}
      bufferization.materialize_in_destination %r in restrict writable %m : (tensor<4xf32>, memref<4xf32>) -> ()
      return
    }}"""
    assert costs(text, 4) == [(2, 1), (1, 1)]


def test_empty_tensors_become_allocations():
    text = function(ELIMINATED["cast"])
    module = lowered_alike(text, "empty-tensor-to-alloc-tensor", [floats(8), np.float32(7), 2], gone="tensor.empty")
    assert count(module, "bufferization.alloc_tensor") == 1

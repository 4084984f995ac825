"""A use after free is an error at the op that the interpreter names, and a program without one runs as before."""

from random import Random

import numpy as np
import pytest

import pyopt
from pyopt.backends.native.checks import insert_checks
from pyopt.checking.programs import random_program
from pyopt.runtime.calling import entry_function
from tests.support import parse, transformed

pytest.importorskip("llvmlite")

PROGRAM = """
!buffer = memref<1000000xf32>
func.func private @maybe_free(%m: !buffer, %c: i1) {{
  scf.if %c {{ memref.dealloc %m : !buffer }}
  return
}}
func.func private @first(%m: !buffer) -> f32 {{
  %zero = arith.constant 0 : index
  %x = memref.load %m[%zero] : !buffer
  return %x : f32
}}
func.func @main(%c: i1) -> f32 {{
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %x = arith.constant 7.0 : f32
  %a = memref.alloc() : !buffer
  linalg.fill ins(%x : f32) outs(%a : !buffer)
  {}
  return %r : f32
}}"""
FREE = "func.call @maybe_free(%a, %c) : (!buffer, i1) -> ()\n"
LOAD = "%r = memref.load %a[%zero] : !buffer\n"

CASES = {
    "in a branch": "scf.if %c { memref.dealloc %a : !buffer }\n" + LOAD,
    "freed by a callee": FREE + LOAD,
    "read by a callee": FREE + "%r = func.call @first(%a) : (!buffer) -> f32",
    "written whole": LOAD + FREE + "linalg.fill ins(%x : f32) outs(%a : !buffer)",
    "twice": LOAD + FREE + "memref.dealloc %a : !buffer",
    "whose address is taken again": f"""{FREE} %b = memref.alloc() : !buffer
        linalg.fill ins(%x : f32) outs(%b : !buffer)
        {LOAD} func.call @maybe_free(%b, %c) : (!buffer, i1) -> ()""",
    "through a view": f"""%v = memref.subview %a[8] [4] [1] : !buffer to memref<4xf32, strided<[1], offset: 8>>
        {FREE} %r = memref.load %v[%zero] : memref<4xf32, strided<[1], offset: 8>>""",
    "through memory": f"""%slot = memref.alloca() : memref<!buffer>
        memref.store %a, %slot[] : memref<!buffer>
        {FREE} %b = memref.load %slot[] : memref<!buffer>
        %r = memref.load %b[%zero] : !buffer""",
    "in the next iteration": f"""%n = arith.constant 2 : index
        %r = scf.for %i = %zero to %n step %one iter_args(%s = %x) -> f32 {{
          %y = memref.load %a[%i] : !buffer
          {FREE} scf.yield %y : f32
        }}""",
    "in a loop that may not run": """memref.dealloc %a : !buffer
        %n = arith.index_castui %c : i1 to index
        %r = scf.for %i = %zero to %n step %one iter_args(%s = %x) -> f32 {
          %y = memref.load %a[%i] : !buffer
          scf.yield %y : f32
        }""",
    "after many others": f"""{FREE} %n = arith.constant 70000 : index
        scf.for %i = %zero to %n step %one {{
          %b = memref.alloc() : memref<f32>
          %yes = arith.cmpi ult, %i, %n : index
          scf.if %yes {{ memref.dealloc %b : memref<f32> }}
        }}
        {LOAD}""",
}


@pytest.mark.parametrize("case", CASES)
def test_a_use_after_free_is_an_error(case):
    module = parse(PROGRAM.format(CASES[case]))
    compiled = pyopt.compile(module)
    with pytest.raises(pyopt.Error) as expected:
        pyopt.run(module, True)
    with pytest.raises(pyopt.Error) as found:
        compiled(True)
    assert expected.value.message.startswith(found.value.message)
    assert found.value.location == expected.value.location
    assert compiled(False) == 7


def test_a_freed_buffer_is_not_returned():
    compiled = pyopt.compile(
        parse("""func.func @main(%c: i1, %x: f32) -> memref<1000000xf32> {
      %a = memref.alloc() : memref<1000000xf32>
      linalg.fill ins(%x : f32) outs(%a : memref<1000000xf32>)
      scf.if %c { memref.dealloc %a : memref<1000000xf32> }
      return %a : memref<1000000xf32>
    }""")
    )
    assert (compiled(False, 3) == 3).all()
    with pytest.raises(pyopt.Error, match="use after free"):
        compiled(True, 3)


def test_a_buffer_that_its_last_use_frees_gets_no_check():
    module = parse(PROGRAM.format(LOAD + "memref.dealloc %a : !buffer"))
    assert insert_checks(module, entry_function(module, "main")) == []


@pytest.mark.parametrize("seed", range(8))
def test_a_program_that_deallocation_has_been_through_raises_no_alarm(seed):
    text = random_program(Random(seed).randrange, 5)
    one_shot = "one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops}"
    module = transformed(text, f"{one_shot},buffer-deallocation-pipeline")
    inputs = [np.ones(getattr(type, "shape", ()), int) for type in entry_function(module, "main").signature.inputs]
    np.testing.assert_equal(pyopt.compile(module)(*inputs), pyopt.run(module, *inputs))

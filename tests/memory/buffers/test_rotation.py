"""The pass that hands the buffers which a loop frees to its allocations, on memref programs."""

import numpy as np
import pytest

from pyopt.interpreter import execute
from tests.bufferize.memref_programs import (
    PIPELINE,
    assert_keeps_behaviour,
    checked,
    function,
    random_program,
    random_program_inputs,
)
from tests.support import count, transformed

PASS = "rotate-loop-buffers"
ROTATION = f"{PIPELINE},convert-bufferization-to-memref,optimize-allocation-liveness,{PASS}"


def loop(body, init="%x"):
    return function(f"""%x = NEW
        %r = scf.for %i = %c0 to %n step %c1 iter_args(%old = {init}) -> T {{
          {body}
        }}
        return %r : T""")


def allocations(module, condition=True):
    """In three trips."""
    return execute(module, [np.zeros(2, np.int32), condition, True], entry="main").statistics.allocations


@pytest.mark.parametrize("seed", range(40))
def test_random_programs_keep_their_behaviour(seed):
    assert_keeps_behaviour(random_program(seed), ROTATION, random_program_inputs())


def test_temporaries_that_follow_each_other_share_a_buffer_that_is_not_carried():
    step = "%{0} = NEW\nlinalg.add ins(%{0}, %old : T, T) outs(%old : T)\n"
    module = checked(loop(step.format("s") + step.format("t") + "scf.yield %old : T"), ROTATION)
    assert allocations(module) == 2
    assert [len(op.results) for op in module.walk() if op.name == "scf.for"] == [1]


def test_a_branch_with_no_else_passes_the_pool_on():
    body = """%new = NEW
        linalg.add ins(%new, %old : T, T) outs(%new : T)
        scf.if %p { %t = NEW
          linalg.add ins(%new, %t : T, T) outs(%new : T) }
        scf.yield %new : T"""
    assert allocations(checked(loop(body), ROTATION)) == 3


def test_a_buffer_is_not_handed_to_an_allocation_that_asks_for_more_alignment():
    body = """%new = memref.alloc() {alignment = 4096} : T
        linalg.add ins(%old, %old : T, T) outs(%new : T)
        scf.yield %new : T"""
    assert allocations(checked(loop(body), ROTATION)) == 4


def test_a_buffer_is_not_handed_to_an_allocation_that_may_be_larger():
    text = function("""
        %first = memref.alloc(%c0) : memref<?xi32>
        %r = scf.for %i = %c0 to %n step %c1 iter_args(%old = %first) -> memref<?xi32> {
          %size = arith.addi %i, %c1 : index
          %inner = scf.for %j = %c0 to %n step %c1 iter_args(%older = %old) -> memref<?xi32> {
            %new = memref.alloc(%size) : memref<?xi32>
            %number = arith.index_cast %j : index to i32
            memref.store %number, %new[%i] : memref<?xi32>
            scf.yield %new : memref<?xi32>
          }
          scf.yield %inner : memref<?xi32>
        }
        return %a : T""")
    assert allocations(checked(text, ROTATION)) == 11


@pytest.mark.parametrize(
    ("between", "copies"),
    [
        ("", 0),
        ("linalg.add ins(%old, %old : T, T) outs(%old : T)", 1),
        ("linalg.add ins(%old, %old : T, T) outs(%new : T)", 1),
        ("scf.if %p { linalg.add ins(%old, %old : T, T) outs(%old : T) }", 1),
    ],
)
def test_a_buffer_that_is_freed_unchanged_takes_the_place_of_its_copy(between, copies):
    body = f"%new = memref.alloc() : T\nmemref.copy %old, %new : T to T\n{between}\nscf.yield %new : T"
    assert count(checked(loop(body), ROTATION), "memref.copy") == copies


def test_a_flag_that_is_tested_twice_is_left_alone():
    text = function("""
        %false = arith.constant false
        %true = arith.constant true
        %r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%old = %a, %owned = %false) -> (T, i1) {
          %new = NEW
          scf.if %owned { linalg.add ins(%old, %new : T, T) outs(%new : T) }
          scf.if %owned { memref.dealloc %old : T }
          scf.yield %new, %true : T, i1
        }
        memref.copy %r#0, %a : T to T
        scf.if %r#1 { memref.dealloc %r#0 : T }
        return %a : T""")
    assert str(checked(text, PASS)) == str(transformed(text, ""))


@pytest.mark.parametrize(("visibility", "wanted"), [("private", 2), ("", 4)])
def test_only_a_private_function_takes_buffers_from_its_caller(visibility, wanted):
    step = function("%y = NEW\nlinalg.add ins(%a, %y : T, T) outs(%y : T)\nreturn %y : T", f"{visibility} @step")
    text = step + loop("%new = func.call @step(%old, %p, %q) : (T, i1, i1) -> T\nscf.yield %new : T")
    assert allocations(checked(text, ROTATION)) == wanted


def test_a_function_keeps_its_allocations_if_they_would_raise_its_peak():
    body = """%long = memref.alloc() : memref<9xi32>
        %v = memref.load %a[%c0] : T
        memref.store %v, %long[%c1] : memref<9xi32>
        %w = memref.load %long[%c1] : memref<9xi32>
        %y = NEW
        memref.store %w, %y[%c1] : T
        return %y : T"""
    text = function(body, "private @step") + loop(
        "%new = func.call @step(%old, %p, %q) : (T, i1, i1) -> T\nscf.yield %new : T"
    )
    assert execute(checked(text, ROTATION), [np.zeros(2, np.int32), True, True]).statistics.peak_bytes == 36 + 8


def test_a_loop_rotates_though_addresses_are_compared_after_it():
    text = function("""
        %x = NEW
        %first = arith.select %p, %a, %x : T
        %r = scf.for %i = %c0 to %n step %c1 iter_args(%old = %first) -> T {
          %new = memref.alloc() : T
          linalg.add ins(%old, %first : T, T) outs(%new : T)
          scf.yield %new : T
        }
        return %r : T""")
    module = checked(text, ROTATION)
    assert count(module, "memref.extract_aligned_pointer_as_index")
    assert allocations(module) == 3


@pytest.mark.parametrize(("sizes", "type"), [("", "memref<2xi32>"), ("%two", "memref<?xi32>")])
def test_the_size_of_an_allocation_stays_an_affine_symbol(sizes, type):
    text = function(f"""
        %two = memref.dim %a, %c0 : T
        %x = memref.alloc({sizes}) : {type}
        %r = affine.for %i = 0 to 3 iter_args(%old = %x) -> {type} {{
          %new = memref.alloc({sizes}) : {type}
          %size = memref.dim %new, %c0 : {type}
          affine.for %j = 0 to %size {{
            %number = arith.index_cast %i : index to i32
            affine.store %number, %new[%j] : {type}
          }}
          memref.dealloc %old : {type}
          affine.yield %new : {type}
        }}
        memref.copy %r, %a : {type} to T
        memref.dealloc %r : {type}
        return %a : T""")
    assert allocations(checked(text, PASS)) == 2


def test_a_chain_of_calls_passes_on_only_so_many_buffers():
    def link(at):
        call = f"%z = func.call @f{at - 1}(%y, %p, %q) : (T, i1, i1) -> T\nreturn %z : T" if at else "return %y : T"
        return function(f"%y = NEW\nlinalg.add ins(%a, %y : T, T) outs(%y : T)\n{call}", f"private @f{at}")

    trip = "%new = func.call @f49(%old, %p, %q) : (T, i1, i1) -> T\nscf.yield %new : T"
    module = checked("".join(map(link, range(50))) + loop(trip), ROTATION)
    assert max(len(op.operands) for op in module.walk() if op.name == "func.call") == 3 + 32

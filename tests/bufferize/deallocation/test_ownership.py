"""Deallocation, judged by the interpreter's checks for leaks, bad frees and uses after a free."""

import numpy as np
import pytest

import pyopt
from pyopt.bufferize.explain.explanations import explain_copies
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

COMPARISON = "memref.extract_aligned_pointer_as_index"


def flags_in(module):
    """How many values of type i1 control flow carries, beyond the two arguments of @main."""
    holders = [op for op in module.walk() if op.regions]
    arguments = [a for op in holders for region in op.regions for block in region for a in block.arguments]
    results = [result for op in holders for result in op.results]
    return sum(value.type is pyopt.ir.I1 for value in arguments + results) - 2


STATIC = {
    "straight line": """
        %x = NEW
        %y = NEW
        %view = memref.cast %x : T to memref<?xi32>
        memref.copy %view, %y : memref<?xi32> to T
        return %y : T""",
    "loop that replaces its buffer": """
        %x = NEW
        %r = scf.for %i = %c0 to %n step %c1 iter_args(%old = %x) -> T {
          %new = NEW
          memref.copy %old, %new : T to T
          scf.yield %new : T
        }
        return %r : T""",
    "loop that swaps": """
        %x = NEW
        %y = NEW
        %r:2 = affine.for %i = 0 to %n iter_args(%u = %x, %v = %y) -> (T, T) { affine.yield %v, %u : T, T }
        return %r#0 : T""",
    "loops that work in place": """
        %x = NEW
        %r = scf.for %i = %c0 to %n step %c1 iter_args(%u = %x) -> T {
          %s = scf.for %j = %c0 to %n step %c1 iter_args(%v = %u) -> T { scf.yield %v : T }
          scf.yield %s : T
        }
        memref.copy %x, %a : T to T
        return %r : T""",
    "branch that replaces its buffer": """
        %x = NEW
        %r = scf.if %p -> T { scf.yield %x : T } else {
          %y = NEW
          scf.yield %y : T
        }
        return %r : T""",
    "loop that replaces a buffer of an earlier block": """
        %x = NEW
        cf.cond_br %p, ^end(%x : T), ^loop
        ^loop:
        %s = scf.for %i = %c0 to %n step %c1 iter_args(%old = %x) -> T {
          %new = NEW
          scf.yield %new : T
        }
        cf.br ^end(%s : T)
        ^end(%r: T):
        return %r : T""",
    "diamond of blocks": """
        %x = NEW
        cf.cond_br %p, ^end(%x : T), ^other
        ^other:
        %y = NEW
        cf.br ^end(%y : T)
        ^end(%r: T):
        return %r : T""",
    "switch with one block twice": """
        %x = NEW
        %y = NEW
        %k = arith.index_cast %n : index to i32
        cf.switch %k : i32, [default: ^end(%x : T), 0: ^end(%y : T)]
        ^end(%r: T):
        return %r : T""",
    "parallel body": """
        scf.parallel (%i) = (%c0) to (%n) step (%c1) {
          %t = NEW
        }
        %x = NEW
        return %x : T""",
    "unreachable block": """
        %x = NEW
        cf.br ^end(%x : T)
        ^dead:
        cf.br ^end(%a : T)
        ^end(%r: T):
        return %r : T""",
}


@pytest.mark.parametrize("body", STATIC.values(), ids=STATIC)
def test_known_ownership_needs_no_bookkeeping(body):
    module = checked(function(body))
    assert (flags_in(module), count(module, COMPARISON), count(module, "bufferization.clone")) == (0, 0, 0)
    assert count(module, "scf.if") == body.count("scf.if")


def test_a_loop_that_starts_from_an_argument_carries_a_flag_and_frees_as_it_goes():
    text = function("""
        %c50 = arith.constant 50 : index
        %r = scf.for %i = %c0 to %c50 step %c1 iter_args(%old = %a) -> T {
          %new = NEW
          scf.yield %new : T
        }
        return %r : T""")
    module = checked(text)
    assert count(module, COMPARISON) == 0
    assert execute(module, [np.zeros(2, np.int32), True, True]).statistics.peak_bytes == 16


def test_a_selection_between_own_buffers_is_returned_without_a_clone():
    module = checked(function("%x = NEW\n%y = NEW\n%r = arith.select %p, %x, %y : T\nreturn %r : T"))
    assert (count(module, "bufferization.clone"), count(module, COMPARISON)) == (0, 0)


def test_a_chain_of_selections_with_many_returns_gives_output_in_proportion():
    def size(length):
        step = "%x{k} = NEW\n%s{n} = arith.select %p, %s{k}, %x{k} : T\ncf.cond_br %q, ^r{k}, ^b{k}\n"
        step += "^r{k}: return %s{n} : T\n^b{k}:\n"
        steps = "".join(step.format(k=k, n=k + 1) for k in range(length))
        return len(list(checked(function(f"%s0 = NEW\n{steps}return %s{length} : T")).walk()))

    assert size(12) < 3 * size(4)


def test_an_owner_outlives_what_borrows_from_it_in_later_blocks():
    checked(
        function("""
        %x = NEW
        %s = arith.select %p, %x, %a : T
        cf.cond_br %q, ^use, ^end(%s : T)
        ^use:
        memref.copy %s, %a : T to T
        cf.br ^end(%a : T)
        ^end(%r: T):
        return %r : T""")
    )


@pytest.mark.parametrize(
    "source",
    [
        "memref.cast %a : T to T",
        "memref.get_global @table : T",
        "memref.alloca() : T\nmemref.copy %a, %r : T to T",
    ],
)
def test_what_the_function_does_not_own_is_cloned_and_explained(source):
    text = "memref.global constant @table : memref<2xi32> = dense<3>\n" + function(f"%r = {source}\nreturn %r : T")
    with explain_copies() as found:
        module = transformed(text, PIPELINE)
    assert [(each.value, each.bytes, each.reason.cause) for each in found] == [("%r", 8, "function-boundary")]
    assert execute(module, [np.zeros(2, np.int32), True, True]).statistics.allocations == 1


TWICE = function("%x = NEW\nreturn %x, %x : T, T", "private @twice", "(T, T)")
CALLS_TWICE = function("%r:2 = call @twice(%a, %p, %q) : (T, i1, i1) -> (T, T)\nreturn %r#1 : T")


def test_a_buffer_that_is_returned_twice_is_freed_once():
    assert count(checked(TWICE + CALLS_TWICE), "bufferization.clone") == 1


def test_dynamic_ownership_spares_private_functions_their_clones():
    module = checked(TWICE + CALLS_TWICE, f"{PIPELINE}{{private-function-dynamic-ownership}}")
    twice = next(module.walk(pyopt.ir.FunctionLike))
    assert count(twice, "bufferization.clone") == 0
    assert twice.signature.results[2:] == (pyopt.ir.I1, pyopt.ir.I1)


def test_dynamic_ownership_sees_an_argument_come_back_beside_a_number():
    callee = function("%v = memref.load %a[%c0] : T\nreturn %v, %a : i32, T", "private @both", "(i32, T)")
    caller = function("%x = NEW\n%v, %r = call @both(%x, %p, %q) : (T, i1, i1) -> (i32, T)\nreturn %r : T")
    checked(callee + caller, f"{PIPELINE}{{private-function-dynamic-ownership}}")


@pytest.mark.parametrize(
    "user",
    [
        function("%f = func.constant @twice : (T, i1, i1) -> (T, T)\nreturn %a : T"),
        '%a, %p = "test.inputs"() : () -> (memref<2xi32>, i1)\n'
        "%r:2 = func.call @twice(%a, %p, %p) : (memref<2xi32>, i1, i1) -> (memref<2xi32>, memref<2xi32>)",
    ],
)
def test_dynamic_ownership_keeps_a_signature_that_others_rely_on(user):
    module = transformed(TWICE + user, f"{PIPELINE}{{private-function-dynamic-ownership}}")
    assert len(next(module.walk(pyopt.ir.FunctionLike)).signature.results) == 2


def test_buffers_that_the_program_frees_are_left_to_it():
    release = function("memref.dealloc %a : T\nreturn", "private @release", "()")
    text = function("""
        %x = NEW
        %r = scf.for %i = %c0 to %n step %c1 iter_args(%old = %x) -> T {
          %new = NEW
          %forgotten = NEW
          memref.dealloc %old : T
          scf.yield %new : T
        }
        %y = NEW
        call @release(%y, %p, %q) : (T, i1, i1) -> ()
        return %r : T""")
    module = checked(release + text)
    assert (count(module, "memref.dealloc"), count(module, "bufferization.clone")) == (3, 0)


@pytest.mark.parametrize("body", STATIC.values(), ids=STATIC)
def test_a_second_run_frees_nothing_again(body):
    once = transformed(function(body), PIPELINE)
    assert count(checked(str(once)), "memref.dealloc") == count(once, "memref.dealloc")


def test_manual_and_stored_buffers_are_not_freed():
    text = function("""
        %manual = memref.alloc() {bufferization.manual_deallocation} : T
        %box = memref.alloca() : memref<T>
        scf.execute_region {
          %x = NEW
          memref.store %x, %box[] : memref<T>
          scf.yield
        }
        %r = memref.load %box[] : memref<T>
        return %r : T""")
    assert count(checked(text, leak_free=False), "memref.dealloc") == 0


@pytest.mark.parametrize("size", [1, 2, 5])
@pytest.mark.parametrize("ending", ["", "memref.dealloc %y : memref<?xi32>"])
def test_realloc(size, ending):
    checked(
        function(f"""
        %x = NEW
        %size = arith.constant {size} : index
        %y = memref.realloc %x(%size) : T to memref<?xi32>
        %first = memref.load %y[%c0] : memref<?xi32>
        memref.store %first, %a[%c1] : T
        {ending}
        return %a : T""")
    )


REFUSED = {
    "frees by hand": """
        %x = NEW
        %r = scf.if %p -> T { scf.yield %x : T } else {
          memref.dealloc %x : T
          scf.yield %a : T
        }
        return %r : T""",
    "past the end of its block": """
        "test.scope"() ({
          %x = NEW
          "test.yield"(%x) : (T) -> ()
        }) : () -> ()
        return %a : T""",
    "cannot follow": """
        %x = NEW
        "test.jump"()[^end] : () -> ()
        ^end:
        return %x : T""",
    "changes an address": """
        %bytes = memref.alloc() : memref<64xi8>
        %x = memref.view %bytes[%n][] : memref<64xi8> to T
        %r = arith.select %p, %x, %a : T
        memref.copy %a, %x : T to T
        return %r : T""",
}


@pytest.mark.parametrize(("words", "body"), REFUSED.items(), ids=REFUSED)
def test_what_cannot_be_freed_safely_is_refused(words, body):
    with pytest.raises(pyopt.Error, match=words):
        transformed(function(body), PIPELINE)


PIPELINES = [
    "buffer-deallocation,optimize-allocation-liveness",
    f"{PIPELINE}{{private-function-dynamic-ownership}},convert-bufferization-to-memref",
    f"buffer-hoisting,buffer-loop-hoisting,drop-equivalent-buffer-results,promote-buffers-to-stack,{PIPELINE}",
    "buffer-results-to-out-params{hoist-static-allocs},ownership-based-buffer-deallocation,buffer-deallocation-simplification",
]


@pytest.mark.parametrize("seed", range(32))
def test_random_programs_on_every_path(seed):
    assert_keeps_behaviour(random_program(seed), PIPELINES[seed % len(PIPELINES)], random_program_inputs())


def test_a_swap_by_two_selections_compares_no_addresses():
    text = function("""
        %x = NEW
        %y = NEW
        %r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%s = %x, %t = %y) -> (T, T) {
          %first = arith.select %p, %t, %s : T
          %second = arith.select %p, %s, %t : T
          scf.yield %first, %second : T, T
        }
        linalg.sub ins(%r#0, %r#1 : T, T) outs(%r#0 : T)
        return %r#0 : T""")
    assert count(checked(text), "memref.extract_aligned_pointer_as_index") == 0

"""The passes that move allocations and frees."""

import numpy as np
import pytest

from pyopt.interpreter import execute
from tests.bufferize.memref_programs import PIPELINE, checked, function
from tests.support import count, transformed


def statistics(module):
    return execute(module, [np.zeros(2, np.int32), True, True], entry="main").statistics


def parents_of_allocations(module):
    return [op.parent_op.name for op in module.walk() if op.name == "memref.alloc"]


def test_early_frees_lower_the_peak_even_across_calls_and_loops():
    step = function("%x = NEW\nreturn %x : T", "private @step")
    text = function("""
        %x = NEW
        %y = scf.for %i = %c0 to %n step %c1 iter_args(%old = %x) -> T {
          %new = NEW
          scf.yield %new : T
        }
        %z = call @step(%y, %p, %q) : (T, i1, i1) -> T
        %w = call @step(%z, %p, %q) : (T, i1, i1) -> T
        %r = call @step(%w, %p, %q) : (T, i1, i1) -> T
        return %r : T""")
    assert statistics(checked(step + text)).peak_bytes == 32
    assert statistics(checked(step + text, f"{PIPELINE},optimize-allocation-liveness")).peak_bytes == 16


@pytest.mark.parametrize(
    "alias",
    [
        "arith.select %p, %x, %a : T",
        "scf.if %p -> T { scf.yield %x : T } else { scf.yield %a : T }",
        "call @same(%x, %p, %q) : (T, i1, i1) -> T",
        "memref.load %box[] : memref<T>",
    ],
)
def test_a_free_stays_behind_the_uses_of_aliases(alias):
    text = function("return %a : T", "private @same") + function(f"""
        %x = NEW
        %box = memref.alloca() : memref<T>
        {"memref.store %x, %box[] : memref<T>" * ("%box" in alias)}
        %alias = {alias}
        %r = NEW
        memref.copy %alias, %r : T to T
        memref.dealloc %x : T
        return %r : T""")
    checked(text, "optimize-allocation-liveness")


def test_hoisting_lifts_only_what_leaves_its_branch():
    text = function("""
        %r = scf.if %p -> T {
          %x = NEW
          %local = NEW
          scf.yield %x : T
        } else { scf.yield %a : T }
        cf.cond_br %q, ^other, ^end(%r : T)
        ^other:
        %y = NEW
        cf.br ^end(%y : T)
        ^end(%s: T):
        return %s : T""")
    assert parents_of_allocations(module := transformed(text, "buffer-hoisting")) == [
        "func.func",
        "scf.if",
        "func.func",
    ]
    assert all(op.block.previous is None for op in module.walk() if op.name == "memref.alloc")
    checked(text, f"buffer-hoisting,{PIPELINE}")


def test_loop_hoisting_takes_the_free_along():
    text = function("""
        scf.for %i = %c0 to %n step %c1 {
          affine.for %j = 0 to 2 {
            %x = NEW
            memref.copy %x, %a : T to T
            memref.dealloc %x : T
          }
        }
        return %a : T""")
    assert statistics(checked(text, "buffer-loop-hoisting")).allocations == 1


def test_loop_hoisting_survives_a_size_that_is_negative_when_the_loop_does_not_run():
    text = function("""
        %size = arith.subi %n, %c1 : index
        scf.for %i = %c0 to %size step %c1 { %x = memref.alloc(%size) : memref<?xi32> }
        return %a : T""")
    assert parents_of_allocations(checked(text, f"buffer-loop-hoisting,{PIPELINE}")) == ["func.func"]


@pytest.mark.parametrize(
    "loop",
    [
        "%r = scf.for %i = %c0 to %n step %c1 iter_args(%old = %a) -> T { %x = NEW\nscf.yield %x : T }",
        "scf.while (%old = %a) : (T) -> () { scf.condition(%p) } do { %x = NEW\nscf.yield %x : T }",
        "scf.forall (%i) in (2) { %x = NEW }",
        "scf.for %i = %c0 to %n step %c1 { %x = memref.alloc(%i) : memref<?xi32> }",
        "scf.for %i = %c0 to %n step %c1 { %x = NEW\nscf.if %p { memref.dealloc %x : T } }",
        "scf.for %i = %c0 to %n step %c1 { %x = NEW\n%y = memref.realloc %x : T to memref<9xi32> }",
    ],
)
def test_loop_hoisting_leaves_what_trips_cannot_share(loop):
    module = transformed(function(f"{loop}\nreturn %a : T"), "buffer-loop-hoisting")
    assert "func.func" not in parents_of_allocations(module)


def test_promotion_drops_the_free_and_heeds_the_limit():
    text = function("%x = NEW\nmemref.copy %x, %a : T to T\nmemref.dealloc %x : T\nreturn %a : T")
    assert statistics(checked(text, "promote-buffers-to-stack")).allocations == 0
    assert statistics(checked(text, "promote-buffers-to-stack{max-alloc-size-in-bytes=7}")).allocations == 1


@pytest.mark.parametrize(
    "body",
    [
        "%x = NEW\n%r = arith.select %p, %x, %a : T\nreturn %r : T",
        "scf.for %i = %c0 to %n step %c1 { %x = NEW }\nreturn %a : T",
        "cf.br ^loop\n^loop:\n%x = NEW\ncf.cond_br %p, ^loop, ^end\n^end:\nreturn %a : T",
        "%r = memref.alloca_scope -> T { %x = NEW\nmemref.alloca_scope.return %x : T }\nreturn %a : T",
        "%x = memref.alloc(%n) : memref<?xi32>\nreturn %a : T",
        "%x = memref.alloc() : memref<2x2xi32, strided<[100000, 1]>>\nreturn %a : T",
    ],
)
def test_promotion_leaves_what_outlives_or_may_overflow_the_stack(body):
    assert count(transformed(function(body), "promote-buffers-to-stack"), "memref.alloca") == 0

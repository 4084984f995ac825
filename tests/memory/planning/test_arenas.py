import re
from random import Random

import numpy as np
import pytest

import pyopt
from pyopt.checking.programs import random_program
from pyopt.interpreter import execute
from pyopt.ir.diagnostics import handling_diagnostics
from tests.memory.costs import T, agreeing, numbers, product
from tests.support import count, mlir_opt, parse, transformed

A = numbers(4, 4)
POWERS = f"""func.func @main(%p0: {T}) -> {T} {{
  {"".join(product(f"p{k + 1}", f"%p{k}", "%p0") for k in range(6))}
  return %p6 : {T}
}}"""


@pytest.fixture
def remarks():
    found = []
    with handling_diagnostics(lambda diagnostic: found.append(diagnostic.message)):
        yield found


def test_temporaries_share_one_allocation_and_the_result_has_its_own(remarks):
    module = agreeing(POWERS, "bufferize-pipeline,plan-memory", A)
    assert remarks == ["the arena of @main takes 128 bytes for 5 buffers; at most 128 are alive at once"]
    outcome = execute(module, [A])
    assert (outcome.statistics.allocations, outcome.leaks) == (2, [])
    mlir_opt(str(module))


def test_a_capacity_that_is_passed_is_an_error_that_shows_the_peak(remarks):
    transformed(POWERS, "bufferize-pipeline,plan-memory{capacity=128}")
    with pytest.raises(pyopt.Error, match="capacity of 127 bytes is too small: the arena of @main takes 128") as caught:
        transformed(POWERS, "bufferize-pipeline,plan-memory{capacity=127}")
    assert [note.message for note in caught.value.notes] == ["64 bytes for memref<4x4xi32> are alive at the peak"] * 2


@pytest.mark.parametrize("option", ["alignment=24", "alignment=-8", "capacity=-1", "time-limit=-1"])
def test_bad_options(option):
    with pytest.raises(pyopt.Error, match=option.partition("=")[0]):
        transformed("", f"plan-memory{{{option}}}")


def test_a_callee_is_given_a_part_of_the_arena_of_its_caller(remarks):
    caller = f"""func.func @main(%a: {T}) -> {T} {{
      %b = call @powers(%a) : ({T}) -> {T}
      %c = call @powers(%b) : ({T}) -> {T}
      return %c : {T}
    }}"""
    text = POWERS.replace("@main", "private @powers") + caller
    results = "buffer-results-to-out-params{hoist-static-allocs modify-public-functions}"
    module = transformed(text, f"bufferize-pipeline,{results},plan-memory{{arena-argument}}")
    assert count(module, "memref.alloc") == 0
    assert "memref<192xi8> {pyopt.arena = 64 : i64}" in str(module)
    outcome = execute(module, [A, np.zeros_like(A), np.zeros(192, np.int8)])
    np.testing.assert_equal(outcome.buffers[1], execute(parse(text), [A]).results[0])


def temporary(name, type, sizes=""):
    return f"%{name} = memref.alloc({sizes}) : {type} memref.dealloc %{name} : {type}\n"


def test_each_memory_space_has_its_own_arena(remarks):
    body = temporary("a", "memref<3xi8>") + temporary("b", "memref<2xf64, 1>") + temporary("c", "memref<5xi1>")
    transformed(f"func.func @main() {{ {body} return }}", "plan-memory")
    assert [remark.partition(" bytes")[0] for remark in remarks] == [
        "the arena of @main takes 5",
        "the arena of @main in memory space 1 : i64 takes 16",
    ]


@pytest.mark.parametrize(
    "body",
    [
        temporary("a", "memref<?xi8>", "%n"),
        temporary("a", "memref<4xi8, strided<[2]>>"),
        temporary("a", "memref<4xi24>"),
        f"scf.forall (%i) in (%n) {{ {temporary('a', 'memref<4xi8>')} }}",
        "%a = memref.alloc() : memref<4xi8>",
    ],
    ids=["dynamic", "strided", "padded", "parallel", "never-freed"],
)
def test_what_is_left_alone(body):
    assert count(transformed(f"func.func @main(%n: index) {{ {body} return }}", "plan-memory"), "memref.view") == 0


SWAP = """func.func @main(%n: index) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1 : i32
  %a = memref.alloc() : memref<i32>
  %b = memref.alloc() : memref<i32>
  memref.store %one, %a[] : memref<i32>
  %x, %y = scf.for %i = %c0 to %n step %c1 iter_args(%p = %a, %q = %b) -> (memref<i32>, memref<i32>) {
    %v = memref.load %p[] : memref<i32>
    %t = memref.alloc() : memref<i32>
    memref.store %v, %t[] : memref<i32>
    %w = memref.load %t[] : memref<i32>
    memref.dealloc %t : memref<i32>
    %s = arith.addi %v, %w : i32
    memref.store %s, %q[] : memref<i32>
    scf.yield %q, %p : memref<i32>, memref<i32>
  }
  memref.dealloc %y : memref<i32>
  %late = memref.alloc() : memref<i32>
  memref.store %one, %late[] : memref<i32>
  %r = memref.load %x[] : memref<i32>
  memref.dealloc %x : memref<i32>
  memref.dealloc %late : memref<i32>
  return %r : i32
}"""


@pytest.mark.parametrize("trips", [0, 1, 2, 5])
def test_buffers_that_change_places_lie_in_the_arena(trips, remarks):
    outcome = execute(transformed(SWAP, "plan-memory"), [trips])
    assert (outcome.results[0], outcome.statistics.allocations, outcome.leaks) == (2**trips, 1, [])
    assert remarks == ["the arena of @main takes 12 bytes for 4 buffers; at most 12 are alive at once"]


def test_they_stay_on_the_heap_together_if_one_may_be_returned(remarks):
    text = SWAP.replace("-> i32 {", "-> memref<i32> {").replace("memref.dealloc %x : memref<i32>", "")
    module = transformed(text.replace("return %r : i32", "return %x : memref<i32>"), "plan-memory")
    assert (count(module, "memref.view"), execute(module, [3]).results[0]) == (2, 8)


@pytest.mark.parametrize("seed", range(25))
def test_random_programs(seed, remarks):
    pyopt.check(
        parse(random_program(Random(seed).randrange)), "bufferize-pipeline,plan-memory{time-limit=0.05}", trials=2
    )


WIDE = """!X = tensor<256x8xf32>
!H = tensor<256x64xf32>
func.func @main(%x: !X, %up: tensor<8x64xf32>, %down: tensor<64x8xf32>) -> !X {
  %h0 = arith.constant dense<0.0> : !H
  %y0 = arith.constant dense<0.0> : !X
  %h = linalg.matmul ins(%x, %up : !X, tensor<8x64xf32>) outs(%h0 : !H) -> !H
  %y = linalg.matmul ins(%h, %down : !H, tensor<64x8xf32>) outs(%y0 : !X) -> !X
  return %y : !X
}"""


@pytest.mark.parametrize("before", ["", "bufferize-pipeline,"], ids=["tensors", "buffers"])
def test_a_program_is_reshaped_to_fit_and_told_the_cost(before, remarks):
    arguments = [np.arange(a * b, dtype=np.float32).reshape(a, b) % 5 for a, b in ((256, 8), (8, 64), (64, 8))]
    module = agreeing(WIDE, before + "plan-memory{capacity=8192}", *arguments)
    assert re.match(
        r"to fit in 8192 bytes and not 65536, ops are fused .*; the cost is speed, and \d+ ops in place of", remarks[0]
    )
    assert execute(module, arguments).statistics.peak_bytes <= 8192 + 256 * 8 * 4
    assert count(module, "memref.alloca") == 0


def test_a_program_that_no_means_can_fit_is_left_as_it_was(remarks):
    text = WIDE.replace(
        "return %y",
        """%e = tensor.empty() : tensor<8x256xf32>
        %t = linalg.transpose ins(%y : !X) outs(%e : tensor<8x256xf32>) permutation = [1, 0]
        %flat = tensor.collapse_shape %t [[0, 1]] : tensor<8x256xf32> into tensor<2048xf32>
        %mixed = tensor.expand_shape %flat [[0, 1]] output_shape [256, 8] : tensor<2048xf32> into !X
        %sum = linalg.add ins(%mixed, %y : !X, !X) outs(%y0 : !X) -> !X
        return %sum""",
    )
    module = parse(text)
    with pytest.raises(pyopt.Error, match="4096 bytes is too small") as caught:
        pyopt.PassManager.parse("plan-memory{capacity=4096}").run(module)
    assert "that is the least, for which ops are fused" in caught.value.notes[-1].message
    assert str(module) == str(parse(text))

from itertools import combinations
from random import Random

import numpy as np
import pytest

import pyopt
from pyopt.analysis.liveness import peak
from pyopt.interpreter import execute
from pyopt.ir.diagnostics import handling_diagnostics
from pyopt.memory.planning.offsets import Request, extent, pack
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


def assert_apart(requests, offsets):
    assert all(offset % request.alignment == 0 for request, offset in zip(requests, offsets, strict=True))
    for (a, at), (b, bt) in combinations(zip(requests, offsets, strict=True), 2):
        assert a.end <= b.start or b.end <= a.start or at + a.size <= bt or bt + b.size <= at


@pytest.mark.parametrize("seed", range(20))
def test_buffers_that_are_alive_together_lie_apart(seed):
    random = Random(seed)
    starts = [random.randrange(50) for _ in range(40)]
    requests = [Request(s, s + random.randrange(1, 12), random.randrange(1, 999), 1 << s % 5) for s in starts]
    assert_apart(requests, offsets := pack(requests))
    assert peak(requests)[0] <= extent(requests, offsets) <= 1.2 * peak(requests)[0]


def test_residuals_that_overlap_from_block_to_block_reach_the_lower_bound():
    block = [(0, 9, 5), (1, 3, 4), (2, 5, 4), (4, 7, 16), (6, 10, 4)]
    requests = [
        Request(2 * (8 * k + start), 2 * (8 * k + end) - 1, size, 1) for k in (0, 1) for start, end, size in block
    ]
    assert_apart(requests, offsets := pack(requests))
    assert extent(requests, offsets) == peak(requests)[0]


def test_very_many_buffers_alive_at_once():
    requests = [Request(k, k + 800, 8, 8) for k in range(1000)]
    assert_apart(requests, offsets := pack(requests))
    assert extent(requests, offsets) == 800 * 8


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


@pytest.mark.parametrize("option", ["alignment=24", "alignment=-8", "capacity=-1"])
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
        "%a = memref.alloc() : memref<4xi8> scf.if %c { memref.dealloc %a : memref<4xi8> }",
    ],
    ids=["dynamic", "strided", "padded", "parallel", "freed-elsewhere"],
)
def test_what_is_left_alone(body):
    assert (
        count(transformed(f"func.func @main(%n: index, %c: i1) {{ {body} return }}", "plan-memory"), "memref.view") == 0
    )

"""`DependenceAnalysis` finds the distances of the textbooks, and misses no dependence that enumeration shows."""

import random
from itertools import product

import pytest

from pyopt import ir
from pyopt.analysis import DependenceAnalysis
from pyopt.analysis.constraints import new_variable, ranges_of
from pyopt.ir import LinearForm
from tests.support import parse, transformed

MATRIX = "memref<100x100xf32>"


def nest(read, write, rows="1 to 99", columns="1 to 99"):
    return f"""func.func @f(%a: {MATRIX}, %n: index) {{
      affine.for %i = {rows} {{
        affine.for %j = {columns} {{
          %x = affine.load %a[{read}] : {MATRIX}
          affine.store %x, %a[{write}] : {MATRIX}
        }}
      }}
      return
    }}"""


def flow_and_anti(module):
    analysis = DependenceAnalysis(module)
    load, store = analysis.accesses()
    return analysis.dependences(store, load), analysis.dependences(load, store)


def parallel_loops(module, **options):
    analysis = DependenceAnalysis(module, **options)
    return [analysis.is_parallel(loop) for loop in module.walk(ir.LoopLike)]


@pytest.mark.parametrize("pipeline", ["cse", "lower-affine"])
def test_a_stencil_has_constant_distances(pipeline):
    (flow,), anti = flow_and_anti(transformed(nest("%i - 1, %j + 1", "%i, %j"), pipeline))
    assert (flow.carrier, flow.distances, flow.directions, anti) == (0, [(1, 1), (-1, -1)], ["<", ">"], [])


def test_an_update_depends_on_itself_within_an_iteration():
    flow, (anti,) = flow_and_anti(parse(nest("%i, %j", "%i, %j")))
    assert (flow, anti.carrier, anti.directions) == ([], None, ["=", "="])


def test_a_reduction_is_carried_by_the_inner_loop():
    (flow,), _ = flow_and_anti(parse(nest("%i, 0", "%i, 0")))
    assert (flow.carrier, flow.distances) == (1, [(0, 0), (1, 97)])


@pytest.mark.parametrize("pipeline", ["cse", "lower-affine"])
@pytest.mark.parametrize(
    ("text", "parallel"),
    [
        (nest("%i * 2, %j", "%i * 2 + 1, %j", "0 to 50"), [True, True]),
        (nest("%i + 50, %j", "%i, %j", "0 to 50"), [True, True]),
        (nest("%i + 49, %j", "%i, %j", "0 to 50"), [False, True]),
        (nest("%i + 1, %j", "%i, %j", "0 to 98 step 2"), [True, True]),
        (nest("%i + symbol(%n), %j", "%i + symbol(%n), %j", "0 to %n"), [True, True]),
        (nest("%i + symbol(%n), %j", "%i, %j"), [False, True]),
        (nest("%i + symbol(%n), %j", "%i, %j", "0 to %n"), [True, True]),
        (nest("%i floordiv 2, %j", "%i floordiv 2, %j"), [False, True]),
        (nest("0, 0", "0, 0", columns="5 to 5"), [True, True]),
        (nest("0, 0", "0, 0", columns="0 to %n"), [False, False]),
        (nest("%i * symbol(%n), %j", "%i * symbol(%n), %j"), [False, True]),
    ],
)
def test_which_loops_are_parallel(text, parallel, pipeline):
    assert parallel_loops(transformed(text, pipeline)) == parallel


def through_view(view, type):
    return parse(f"""func.func @f(%a: memref<64xf32>, %b: memref<64xf32>) {{
      affine.for %i = 0 to 16 {{
        %v = {view}
        %x = affine.load %a[%i] : memref<64xf32>
        affine.store %x, %v[%i] : {type}
      }}
      return
    }}""")


@pytest.mark.parametrize(("offset", "parallel"), [(0, True), (1, False), (15, False), (16, True)])
def test_a_subview_is_seen_through(offset, parallel):
    type = f"memref<16xf32, strided<[1], offset: {offset}>>"
    module = through_view(f"memref.subview %a[{offset}] [16] [1] : memref<64xf32> to {type}", type)
    assert parallel_loops(module) == [parallel]


def test_another_view_may_touch_any_element():
    type = "memref<16xf32, strided<[1], offset: 1>>"
    view = f"memref.reinterpret_cast %a to offset: [1], sizes: [16], strides: [1] : memref<64xf32> to {type}"
    assert parallel_loops(through_view(view, type)) == [False]


def test_arguments_overlap_unless_they_are_said_not_to():
    type = "memref<16xf32, strided<[1]>>"
    module = through_view(f"memref.subview %b[0] [16] [1] : memref<64xf32> to {type}", type)
    assert parallel_loops(module) + parallel_loops(module, disjoint_arguments=True) == [False, True]


def test_a_buffer_of_one_iteration_carries_nothing():
    assert parallel_loops(through_view("memref.alloca() : memref<16xf32>", "memref<16xf32>")) == [True]


def test_a_while_loop_has_unknown_distances():
    (flow, *_), _ = flow_and_anti(
        parse("""func.func @f(%a: memref<8xi1>, %start: index) {
          scf.while (%i = %start) : (index) -> index {
            %x = memref.load %a[%i] : memref<8xi1>
            scf.condition(%x) %i : index
          } do {
          ^body(%j: index):
            %false = arith.constant false
            memref.store %false, %a[%j] : memref<8xi1>
            scf.yield %j : index
          }
          return
        }""")
    )
    assert (flow.carrier, flow.distances) == (0, [(1, None)])


def random_subscript(rng):
    a, b, c, divisor = rng.randint(-2, 3), rng.randint(-2, 3), rng.randint(0, 3), rng.randint(2, 3)
    word, operator = rng.choice([("*", "*"), ("*", "*"), ("floordiv", "//"), ("mod", "%")])
    return f"(%i * {a} + %j * {b} + {c}) {word} {divisor}", f"(i * {a} + j * {b} + {c}) {operator} {divisor}"


@pytest.mark.parametrize("seed", range(60))
def test_no_dependence_is_missed(seed):
    rng = random.Random(seed)
    (read, read_code), (write, write_code) = random_subscript(rng), random_subscript(rng)
    rows, step = rng.randint(0, 7), rng.randint(1, 3)
    text = nest(f"0, {read}", f"0, {write}", f"0 to {rows} step {step}", "affine_map<(i) -> (i)>(%i) to 6")
    flow, _ = flow_and_anti(parse(text))
    points = [{"i": i, "j": j} for i in range(0, rows, step) for j in range(i, 6)]
    for source, sink in product(points, repeat=2):
        distances = sink["i"] - source["i"], sink["j"] - source["j"]
        if distances > (0, 0) and eval(write_code, dict(source)) == eval(read_code, dict(sink)):
            (found,) = [each for each in flow if each.carrier == (0 if distances[0] else 1)]
            assert all(low <= d <= high for d, (low, high) in zip(distances, found.distances, strict=True))


def test_an_equality_is_solved_over_the_integers():
    x, y = LinearForm.of(new_variable()), LinearForm.of(new_variable())
    assert ranges_of([x], [x * 4 + y * 6 - 1], []) is None
    assert ranges_of([x, y], [x * 3 + y * 5 - 1], [x, 9 - x]) == [(2, 7), (-4, -1)]

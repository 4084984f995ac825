"""`ValueBounds` proves what tiling needs, and nothing that a run contradicts."""

import itertools
import random

import pytest

import pyopt
from pyopt.analysis import ValueBounds
from pyopt.ir import LinearForm
from tests.support import parse

BINARY = [
    "addi",
    "subi",
    "muli",
    "minsi",
    "maxsi",
    "minui",
    "andi",
    "shli",
    "shrsi",
    "shrui",
    "divsi",
    "divui",
    "remsi",
    "remui",
    "floordivsi",
    "ceildivsi",
]
EDGES = (-128, -3, -1, 0, 1, 2, 7, 127)


def values_of(module):
    blocks = [block for op in module.walk() for region in op.regions for block in region]
    values = [*(each for block in blocks for each in block.arguments), *(r for op in module.walk() for r in op.results)]
    return {value.name.lstrip("%"): value for value in values if value.name}


def test_a_tile_lies_within_its_dimension():
    named = values_of(
        parse("""
        func.func @f(%m: memref<?xf32>) {
          %c0 = arith.constant 0 : index
          %c8 = arith.constant 8 : index
          %n = memref.dim %m, %c0 : memref<?xf32>
          scf.for %i = %c0 to %n step %c8 {
            %size = affine.min affine_map<(i)[n] -> (8, n - i)>(%i)[%n]
          }
          return
        }""")
    )
    bounds, (i, size) = ValueBounds(), (LinearForm.of(named[name]) for name in ("i", "size"))
    assert bounds.is_non_negative(LinearForm.size(named["m"], 0) - i - size)
    assert bounds.is_non_negative(size - 1)
    assert not bounds.is_non_negative(size - 2)


def test_sizes_are_traced_through_ops():
    named = values_of(
        parse("""
        func.func @f(%t: tensor<?x4xf32>) {
          %twice = tensor.concat dim(0) %t, %t : (tensor<?x4xf32>, tensor<?x4xf32>) -> tensor<?x4xf32>
          %negated = arith.negf %twice : tensor<?x4xf32>
          %flat = tensor.collapse_shape %negated [[0, 1]] : tensor<?x4xf32> into tensor<?xf32>
          return
        }""")
    )
    assert ValueBounds().form(LinearForm.size(named["flat"], 0)) == LinearForm.size(named["t"], 0) * 8


def test_a_long_chain_needs_no_recursion():
    lines = "\n".join(f"%v{n + 1} = arith.addi %v{n}, %one : index" for n in range(5000))
    text = f"func.func @f() {{ %v0 = arith.constant 0 : index\n%one = arith.constant 1 : index\n{lines}\nreturn }}"
    assert ValueBounds().form(values_of(parse(text))["v5000"]).number == 5000


@pytest.mark.parametrize("seed", range(40))
def test_no_run_contradicts_a_proof(seed):
    """The type is narrow, so that arithmetic often wraps."""
    choose, names, lines = random.Random(seed).choice, ["a", "b"], []
    for n in range(8):
        operation, lhs = choose(BINARY), choose(names)
        is_total = operation in BINARY[:7]
        lines.append(f"%k{n} = arith.constant {choose(EDGES if is_total else (1, 2, 3, 7))} : i8")
        lines.append(f"%v{n} = arith.{operation} %{lhs}, %{choose([*names, f'k{n}']) if is_total else f'k{n}'} : i8")
        names.append(f"v{n}")
    types = ", ".join(["i8"] * len(names))
    returned = f"return {', '.join(f'%{name}' for name in names)} : {types}"
    module = parse(f"func.func @main(%a: i8, %b: i8) -> ({types}) {{ {chr(10).join(lines)}\n {returned} }}")
    bounds, values = ValueBounds(), [values_of(module)[name] for name in names]
    pairs = itertools.permutations(range(len(values)), 2)
    ordered = [(i, j) for i, j in pairs if bounds.is_non_negative(LinearForm.of(values[j]) - LinearForm.of(values[i]))]
    for arguments in itertools.product(EDGES[::2] + EDGES[-1:], repeat=2):
        numbers = [int(number) for number in pyopt.run(module, *arguments)]
        assert all(bounds.interval(value).holds(number) for value, number in zip(values, numbers, strict=True))
        assert all(numbers[i] <= numbers[j] for i, j in ordered)


SIZES = """
func.func @f(%n: index, %k: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %m = memref.alloc(%n) : memref<?xf32>
  %again = memref.dim %m, %c0 : memref<?xf32>
  %next = arith.addi %k, %c1 : index
  %same = arith.addi %k, %c1 : index
  %other = arith.addi %k, %c8 : index
  scf.for %i = %c0 to %n step %c8 {
    %rest = arith.subi %n, %i : index
    %size = arith.minsi %rest, %c8 : index
    %twice = arith.addi %size, %size : index
  }
  return
}"""


def test_a_size_is_traced_to_the_value_that_it_comes_from():
    named, bounds = values_of(parse(SIZES)), ValueBounds()
    assert [bounds.origin(named[name]) for name in ("again", "c8", "next")] == [named["n"], 8, named["next"]]


def test_copies_of_a_sum_that_may_wrap_are_equal():
    named, bounds = values_of(parse(SIZES)), ValueBounds()
    assert bounds.are_equal(named["next"], named["same"])
    assert not bounds.are_equal(named["next"], named["other"])


def test_a_partial_tile_is_bounded_by_a_whole_one():
    named, bounds = values_of(parse(SIZES)), ValueBounds()
    assert [bounds.upper_bound(named[name]) for name in ("size", "twice", "rest")] == [8, 16, None]

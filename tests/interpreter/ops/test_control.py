"""Loops, conditionals, branches and calls."""

import pytest

from tests.interpreter.support import assert_faults, evaluate, main


def index_of(body, *arguments, before=""):
    """The value of %r, given the index %n."""
    return evaluate(main(f"{body}\n return %r : index", "%n: index" * len(arguments), "index", before), *arguments)


def test_carried_values_change_places_at_once():
    body = """%r, %next = scf.for %i = %c0 to %n step %c1 iter_args(%a = %c0, %b = %c1) -> (index, index) {
        %sum = arith.addi %a, %b : index
        scf.yield %b, %sum : index, index
      }"""
    assert [index_of(body, n) for n in (-1, 0, 10)] == [0, 0, 55]


def test_an_unsigned_loop_crosses_the_sign():
    body = """%lo = arith.constant 126 : i8 %hi = arith.constant -126 : i8 %by = arith.constant 1 : i8
      %r = scf.for unsigned %i = %lo to %hi step %by iter_args(%sum = %c0) -> index : i8 {
        %wide = arith.index_cast %i : i8 to index
        %more = arith.addi %sum, %wide : index
        scf.yield %more : index
      }"""
    assert index_of(body) == 126 + 127 - 128 - 127


def test_while_and_index_switch():
    body = """%last, %r = scf.while (%x = %n, %steps = %c0) : (index, index) -> (index, index) {
        %go = arith.cmpi ne, %x, %c1 : index
        scf.condition(%go) %x, %steps : index, index
      } do {
      ^bb0(%x: index, %steps: index):
        %odd = arith.remui %x, %c2 : index
        %y = scf.index_switch %odd -> index
        case 0 { %half = arith.divui %x, %c2 : index  scf.yield %half : index }
        default { %up = affine.apply affine_map<(x) -> (3 * x + 1)>(%x)  scf.yield %up : index }
        %more = arith.addi %steps, %c1 : index
        scf.yield %y, %more : index, index
      }"""
    assert index_of(body, 27) == 111


def test_an_irreducible_graph_with_a_switch():
    body = """%k = arith.index_cast %n : index to i32
      cf.switch %k : i32, [default: ^done(%c0 : index), 1: ^double(%c1 : index), -2: ^bump(%c1 : index)]
    ^double(%a: index):
      %twice = arith.muli %a, %c2 : index
      cf.br ^bump(%twice : index)
    ^bump(%b: index):
      %more = arith.addi %b, %c1 : index
      %small = arith.cmpi slt, %b, %c4 : index
      cf.cond_br %small, ^double(%more : index), ^done(%more : index)
    ^unreached:
      cf.br ^double(%c0 : index)
    ^done(%r: index):"""
    assert [index_of(body, n) for n in (0, 1, -2)] == [0, 7, 5]


@pytest.mark.parametrize(
    "branch",
    [
        "cf.br ^b{0}(%y{1} : index)",
        "cf.cond_br %true, ^b{0}(%y{1} : index), ^b{0}(%c0 : index)",
        "cf.cond_br %true, ^b{0}(%y{1} : index), ^b500(%c0 : index)",
    ],
)
def test_hundreds_of_blocks(branch):
    blocks = (
        f"^b{k}(%x{k}: index): %y{k} = arith.addi %x{k}, %c1 : index {branch.format(k + 1, k)}\n" for k in range(500)
    )
    assert index_of(f"cf.br ^b0(%c0 : index) {''.join(blocks)} ^b500(%r: index):") == 500


def test_loops_nested_deeper_than_python_allows():
    body = "%r120 = arith.divui %a119, %n : index // here\n"
    for k in reversed(range(120)):
        start = f"%a{k - 1}" if k else "%c4"
        body = f"%r{k} = scf.for %i{k} = %c0 to %c1 step %c1 iter_args(%a{k} = {start}) -> index {{\n{body} scf.yield %r{k + 1} : index }}\n"
    text = main(f"{body} return %r0 : index", "%n: index", "index")
    assert evaluate(text, 2) == 2
    assert_faults(text, "division by zero", 0)


def test_deep_recursion_through_a_function_value():
    before = """func.func private @count(%n: index) -> index {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %zero = arith.cmpi eq, %n, %c0 : index
      %r = scf.if %zero -> index { scf.yield %c0 : index } else {
        %less = arith.subi %n, %c1 : index
        %f = func.constant @count : (index) -> index
        %rest = func.call_indirect %f(%less) : (index) -> index
        %all = arith.addi %rest, %c1 : index
        scf.yield %all : index
      }
      return %r : index
    }"""
    assert index_of("%r = call @count(%n) : (index) -> index", 9000, before=before) == 9000


def test_a_region_with_branches():
    body = """%r = scf.execute_region -> index {
        %big = arith.cmpi sgt, %n, %c2 : index
        cf.cond_br %big, ^yes, ^no
      ^yes: scf.yield %n : index
      ^no: scf.yield %c0 : index
      }"""
    assert [index_of(body, n) for n in (1, 3)] == [0, 3]


def test_parallel_reductions():
    body = """%sum = scf.parallel (%i, %j) = (%c0, %c1) to (%n, %c4) step (%c1, %c2) init (%c1) -> index {
        %p = arith.muli %i, %j : index
        scf.reduce(%p : index) { ^bb0(%a: index, %b: index): %s = arith.addi %a, %b : index  scf.reduce.return %s : index }
      }
      %product = affine.parallel (%i) = (max(1, symbol(%n))) to (symbol(%sum)) step (5) reduce ("muli") -> i32 {
        %factor = arith.index_cast %i : index to i32
        affine.yield %factor : i32
      }
      %r = arith.index_cast %product : i32 to index"""
    assert index_of(body, 3) == 3 * 8


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("%r = affine.apply affine_map<(x) -> (x floordiv 2 * 100 + x ceildiv 2 * 10 + x mod 4)>(%n)", -429),
        ("%r = affine.apply affine_map<(x) -> (x * 4611686018427387904)>(%n)", 2**62),
        ("%r = affine.max affine_map<(x)[s] -> (x, -s)>(%n)[%c2]", -2),
        (
            "%r = affine.if affine_set<(x) : (-x >= 0, x mod 2 - 1 == 0)>(%n) -> index { affine.yield %c1 : index } else { affine.yield %c2 : index }",
            1,
        ),
        ("%q, %r = affine.delinearize_index %n into (3) : index, index", 2),
        ("%r = affine.linearize_index [%c1, %c2, %c3] by (2, 5, %c4) : index", 31),
        (
            "%w = builtin.unrealized_conversion_cast %n : index to !demo.box\n %r = builtin.unrealized_conversion_cast %w : !demo.box to index",
            -7,
        ),
    ],
)
def test_index_arithmetic(body, expected):
    assert index_of(body, -7) == expected


def test_a_forall_joins_the_slices_of_its_iterations():
    body = """%r = scf.forall (%i) in (2) shared_outs(%o = %t) -> tensor<3x2xi32> {
        %j = arith.addi %i, %c1 : index
        %row = tensor.extract_slice %t[%i, 0] [1, 2] [1, 1] : tensor<3x2xi32> to tensor<2xi32>
        scf.forall.in_parallel { tensor.parallel_insert_slice %row into %o[%j, 0] [1, 2] [1, 1] : tensor<2xi32> into tensor<3x2xi32> }
      }
      return %r : tensor<3x2xi32>"""
    assert evaluate(main(body, "%t: tensor<3x2xi32>", "tensor<3x2xi32>"), [[1, 2], [3, 4], [5, 6]]).tolist() == [
        [1, 2],
        [1, 2],
        [3, 4],
    ]

import random

import pytest

import pyopt
from pyopt import ir
from pyopt.ir.graph.dominance import DominatorTree
from tests.support import assert_rejected, parse


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("%a = arith.addi %b, %b : i1 // here\n%b = arith.addi %x, %x : i1  return", "not always defined"),
        ("%a = arith.addi %a, %a : i1 // here\nreturn", "not always defined"),
        ("cf.cond_br %x, ^a, ^b  ^a: %a = arith.addi %x, %x : i1  cf.br ^b\n^b: cf.assert %a, \"\" // here\nreturn", "not always defined"),
        ('builtin.module {\n"a.b"(%x) : (i1) -> () // here\n} return', "isolated"),
        ("return // here\nreturn", "other ops follow"),
        ("%a = arith.addi %x, %x : i1 // here\n", "not a terminator"),
        ("cf.br ^a // here\n^a(%y: i1): return", "passes () to successor 0"),
        ('%a = "arith.addi"(%x) : (i1) -> i1 // here\nreturn', "must have 2 operands"),
        ('%a = "arith.addi"(%x, %x) : (i1, i1) -> i2 // here\nreturn', "to be i1"),
        ('%a = "arith.cmpi"(%x, %x) : (i1, i1) -> i1 // here\nreturn', "needs the attribute 'predicate'"),
        ('%a = "arith.cmpi"(%x, %x) <{predicate = 99}> : (i1, i1) -> i1 // here\nreturn', "one of eq"),
        ('%a = "memref.alloc"() <{operandSegmentSizes = array<i32: 1, 0>}> : () -> memref<i1> // here\nreturn', "add up"),
        ("call @absent() : () -> () // here\nreturn", "not defined"),
    ],
)  # fmt: skip
def test_invalid(body, words):
    assert_rejected(f"func.func @f(%x: i1) {{\n{body} }}", words)


def test_unreachable_code_may_use_anything():
    module = parse("func.func @f() { return  ^dead: %a = arith.addi %b, %b : i1  %b = arith.addi %a, %a : i1  return }")
    assert "// no predecessors" in str(module)


def test_a_use_of_a_detached_op_is_found():
    module = parse("func.func @f() -> i1 { %a = arith.constant true  return %a : i1 }")
    module.contents.first.body.entry.first.detach()
    with pytest.raises(pyopt.Error, match="not in the IR"):
        pyopt.verify(module)


def reachable(entry, without):
    found, pending = set(), [entry]
    while pending:
        if (block := pending.pop()) not in found and block is not without:
            found.add(block)
            pending += block.successors
    return found


@pytest.mark.parametrize("seed", range(10))
def test_dominance_is_what_removing_a_block_cuts_off(seed):
    chance = random.Random(seed)
    blocks = "".join(
        f'^b{i}: "a.go"()[^b{chance.randint(1, 11)}, ^b{chance.randint(1, 11)}] : () -> ()\n' for i in range(12)
    )
    region = parse(f'"a.b"() ({{{blocks}}}) : () -> ()').contents.first.regions[0]
    tree = DominatorTree(region)
    for a in region:
        rest = reachable(region.entry, without=a)
        assert [tree.dominates(a, b) for b in region] == [b not in rest for b in region]


def test_long_chains_need_no_recursion():
    blocks = "".join(f"^b{i}: %v{i + 1} = arith.addi %v{i}, %v{i} : i1  cf.br ^b{i + 1}\n" for i in range(3000))
    module = parse(f"func.func @f(%v0: i1) {{ cf.br ^b0\n{blocks} ^b3000: return }}")
    assert str(module.clone()).count("arith.addi") == 3000


class Update(ir.DestinationStyle, name="verified.update"):
    source = ir.Operand()
    dest = ir.Operand()
    result = ir.OptionalResult()
    destination_field = "dest"


@pytest.mark.parametrize(
    ("dest", "result"), [("tensor<2xi8>", None), ("tensor<2xi8>", "tensor<?xi8>"), ("memref<2xi8>", "memref<2xi8>")]
)
def test_the_results_of_any_destination_style_op_must_match_its_destinations(dest, result):
    op = f'"verified.update"(%x, %x) : ({dest}, {dest}) -> ({result or ""})'
    assert_rejected(f"func.func @f(%x: {dest}) {{ {op} return }}", "one result for each tensor")


def test_a_destination_style_op_has_effects_only_on_its_memrefs():
    tensor, buffer = ir.Block([ir.TensorType((2,), ir.I8), ir.MemRefType((2,), ir.I8)]).arguments
    assert ir.has_no_effects(Update(tensor, tensor, tensor.type))
    assert Update(buffer, tensor, tensor.type).effects() == [(ir.Effect.READ, buffer)]
    assert Update(tensor, buffer).effects() == [(ir.Effect.READ, buffer), (ir.Effect.WRITE, buffer)]

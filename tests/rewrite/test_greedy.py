import logging

import pytest

import pyopt
from pyopt import ir
from pyopt.dialects import arith, func, math
from pyopt.rewrite import FOLDERS, Pattern, Patterns, Rules, apply_greedily, match, variables
from tests.support import count, parse

addi, subi, muli = map(match, [arith.AddI, arith.SubI, arith.MulI])
x, y = variables("x y")

SUMS = """
func.func @f(%x: i32, %y: i32) -> i32 {
  %a = arith.addi %x, %y : i32
  %b = arith.addi %a, %y : i32
  %c = arith.addi %b, %y : i32
  return %c : i32
}"""


def names(op):
    return [nested.name for nested in next(op.walk(func.Func)).body.entry]


def spy(seen, name="spy", benefit=1, root=arith.AddI):
    return Pattern(name, (root,), lambda op, rewriter: bool(seen.append((name, op.results[0].name))), benefit)


@pytest.mark.parametrize(("top_down", "order"), [(True, "abc"), (False, "cba")])
def test_order_of_visits(top_down, order):
    seen = []
    outcome = apply_greedily(parse(SUMS), Patterns([spy(seen)]), top_down=top_down)
    assert "".join(value[-1] for _, value in seen) == order
    assert (outcome.changed, outcome.converged) == (False, True)


def test_patterns_are_tried_by_benefit_and_then_in_order():
    seen = []
    patterns = [spy(seen, "first"), spy(seen, "family", root=arith.IntegerBinary), spy(seen, "best", 2, "arith.addi")]
    apply_greedily(parse(SUMS), Patterns(patterns))
    assert [name for name, _ in seen[:3]] == ["best", "first", "family"]


def test_new_ops_and_users_are_revisited_within_one_sweep():
    module = parse(SUMS)
    rules = Rules(a=addi(x, y) >> subi(x, y), b=subi(x, y) >> muli(x, y), c=muli(muli(x, y), y) >> muli(x, y))
    outcome = apply_greedily(module, rules, top_down=False, max_iterations=1)
    assert names(module) == ["arith.muli", "func.return"]
    assert not outcome.converged  # no sweep was left to show it


def test_a_limit_on_rewrites_stops_quietly():
    module = parse(SUMS)
    outcome = apply_greedily(module, Rules(flip=addi(x, y) >> subi(x, y)), max_rewrites=2)
    assert (count(module, "arith.subi"), outcome.converged, outcome.applied["flip"]) == (2, False, 2)


def test_rules_that_undo_each_other_are_named():
    rules = Rules(there=addi(x, y) >> subi(x, y), back=subi(x, y) >> addi(x, y))
    with pytest.raises(pyopt.Error, match="'back' and 'there' keep undoing each other") as caught:
        apply_greedily(parse(SUMS), rules)
    assert caught.value.location.line == 3


def test_dead_ops_go_unless_they_have_effects():
    module = parse("""
    func.func @f(%m: memref<f32>, %c: i1) {
      %x = memref.load %m[] : memref<f32>
      %y = arith.negf %x : f32
      %new = memref.alloc() : memref<f32>
      scf.if %c { %z = memref.load %m[] : memref<f32> }
      scf.if %c { memref.store %x, %m[] : memref<f32> }
      %unknown = "other.op"() : () -> f32
      return
    }""")
    apply_greedily(module, Patterns())
    assert names(module) == ["memref.load", "scf.if", "other.op", "func.return"]


def test_constants_are_merged_and_hoisted_but_not_out_of_unknown_ops():
    module = parse("""
    func.func @f(%c: i1) {
      "other.first"() : () -> ()
      scf.if %c {
        %a = arith.constant 1 : i32
        "other.use"(%a) : (i32) -> ()
      }
      %b = arith.constant 1 : i32
      "other.region"(%b) ({
        %d = arith.constant 1 : i32
        "other.use"(%d) : (i32) -> ()
      }) : (i32) -> ()
      return
    }""")
    apply_greedily(module, Patterns())
    pyopt.verify(module)
    assert names(module) == ["arith.constant", "other.first", "scf.if", "other.region", "func.return"]
    assert count(module, "arith.constant") == 2


def test_a_merged_constant_comes_before_its_users_in_either_order():
    module = parse("""
    func.func @f() {
      %a = arith.constant 1 : i32
      "other.use"(%a) : (i32) -> ()
      %b = arith.constant 1 : i32
      "other.use"(%b) : (i32) -> ()
      return
    }""")
    apply_greedily(module, Patterns(), top_down=False)
    pyopt.verify(module)
    assert count(module, "arith.constant") == 1


def test_only_the_ops_within_the_root_change():
    module = parse("""
    func.func @f(%x: i32, %c: i1) -> i32 {
      %outside = arith.addi %x, %x : i32
      %r = scf.if %c -> i32 {
        %dead = arith.addi %outside, %x : i32
        scf.yield %x : i32
      } else {
        scf.yield %x : i32
      }
      return %r : i32
    }""")
    apply_greedily(next(op for op in module.walk() if op.name == "scf.if"), Patterns())
    assert count(module, "arith.addi") == 1


def test_a_long_chain_does_not_recurse():
    lines = "\n".join(f"%v{n + 1} = arith.addi %v{n}, %v0 : i32" for n in range(3000))
    module = parse(f"func.func @f() -> i32 {{ %v0 = arith.constant 1 : i32 {lines} return %v3000 : i32 }}")
    apply_greedily(module, Patterns())
    assert [op.value.value for op in module.walk(arith.Constant)] == [3001]


def test_a_folder_attaches_to_an_op_in_generic_form():
    FOLDERS.add("greedy_test.double", lambda op, known: known[0] and ir.IntegerAttr(2 * known[0].value, ir.I32))
    module = parse("""
    func.func @f() -> i32 {
      %x = arith.constant 4 : i32
      %y = "greedy_test.double"(%x) : (i32) -> i32
      return %y : i32
    }""")
    apply_greedily(module, Patterns())
    assert [op.value.value for op in module.walk(arith.Constant)] == [8]


def test_an_op_that_is_its_own_operand_is_left_alone():
    module = parse("""
      %one = arith.constant 1 : i32
      %a = arith.addi %a, %one : i32
      %b = arith.andi %b, %b : i32
      "other.use"(%a, %b) : (i32, i32) -> ()""")
    pyopt.PassManager.parse("canonicalize{test-convergence}").run(module)
    assert (count(module, "arith.addi"), count(module, "arith.andi")) == (1, 1)


def test_the_trace_says_why_a_try_fails_and_what_one_changes(caplog):
    caplog.set_level(logging.DEBUG, "pyopt.greedy-rewriter")
    apply_greedily(parse(SUMS), Rules(drop=addi(addi(x, y), y) >> x), fold=False)
    assert (
        "<string>:3:8: arith.addi(%x, %y): drop fails: 'lhs' of arith.addi does not come from arith.addi" in caplog.text
    )
    assert "replaced arith.addi(%a, %y) with %x" in caplog.text
    assert "arith.addi(%x, %y) is dead" in caplog.text


def idle(op, rewriter):
    return True


def bashful(op, rewriter):
    rewriter.set_operand(op, 0, op.rhs)
    return False


def sneaky(op, rewriter):
    op.set_operand(0, op.rhs)
    return True


def careless(op, rewriter):
    return rewriter.replace(op, math.AbsF(op.lhs))


@pytest.mark.parametrize(
    ("rewrite", "words"),
    [
        (idle, "reported success, but changed nothing"),
        (bashful, "changed the IR, but reported failure"),
        (sneaky, "changed 'arith.addi' behind the rewriter's back"),
        (careless, "left invalid IR"),
    ],
)
def test_debug_mode_catches_a_faulty_pattern(rewrite, words):
    patterns = Patterns()
    patterns.on(arith.AddI)(rewrite)
    with pytest.raises(ir.MisuseError, match=f"the pattern '{rewrite.__name__}' {words}"):
        apply_greedily(parse(SUMS), patterns, debug=True)

from pyopt.analysis import Lattice, SparseForwardDataFlowAnalysis
from pyopt.dialects import func
from tests.support import parse


class Taint(SparseForwardDataFlowAnalysis):
    """Which public arguments each value is computed from."""

    lattice = Lattice(frozenset("?"), frozenset.union)

    def entry_state(self, value):
        return frozenset([value.name[1:]])

    def visit_operation(self, op, operands):
        return [frozenset().union(*operands) for _ in op.results]


def returned(text):
    module = parse(text)
    *_, end = module.walk(func.Return)
    taint = Taint(module)
    return ["".join(sorted(taint.state(value))) for value in end.operands]


def test_states_rise_around_a_loop_until_they_are_fixed():
    text = """
    func.func @f(%a: index, %b: index, %c: index, %n: index) -> (index, index, index) {
      %r:3 = scf.for %i = %n to %n step %n iter_args(%x = %a, %y = %b, %z = %c) -> (index, index, index) {
        scf.yield %y, %z, %i : index, index, index
      }
      return %r#0, %r#1, %r#2 : index, index, index
    }"""
    assert returned(text) == ["abci", "bci", "ci"]


def test_states_follow_branches_and_an_unreachable_block_passes_nothing():
    text = """
    func.func @f(%a: i32, %b: i32, %d: i32, %c: i1) -> i32 {
      cf.cond_br %c, ^join(%a : i32), ^join(%b : i32)
    ^dead:
      cf.br ^join(%d : i32)
    ^join(%x: i32):
      return %x : i32
    }"""
    assert returned(text) == ["ab"]


CALLS = """
func.func private @first(%x: i32, %y: i32) -> i32 { return %x : i32 }
func.func @f(%a: i32, %b: i32, %c: i32) -> i32 {
  TAKEN
  %0 = call @first(%a, %c) : (i32, i32) -> i32
  %1 = call @first(%b, %c) : (i32, i32) -> i32
  return %0 : i32
}"""


def test_a_private_function_gets_the_join_over_its_calls():
    assert returned(CALLS.replace("TAKEN", "")) == ["ab"]


def test_a_call_of_a_function_whose_address_is_taken_is_an_ordinary_op():
    assert returned(CALLS.replace("TAKEN", "%f = constant @first : (i32, i32) -> i32")) == ["ac"]

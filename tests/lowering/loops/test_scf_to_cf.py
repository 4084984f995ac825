import numpy as np
import pytest

import pyopt
from pyopt.ir import Op
from tests.lowering.behaviour import floats, lowered_alike
from tests.support import count, transformed

PASS = "convert-scf-to-cf"


def lowered(text, *calls):
    return lowered_alike(text, PASS, *calls, gone="scf.")


@pytest.mark.parametrize("sign", ["", "unsigned"])
def test_a_narrow_counter_does_not_wrap(sign):
    text = f"""
    func.func @main(%lower: i8, %upper: i8, %step: i8) -> (i8, i8) {{
      %r:2 = scf.for {sign} %i = %lower to %upper step %step iter_args(%a = %lower, %b = %step) -> (i8, i8) : i8 {{
        %sum = arith.addi %a, %i : i8
        scf.yield %b, %sum : i8, i8
      }}
      return %r#0, %r#1 : i8, i8
    }}"""
    bounds = [(0, 127, 10), (-128, 127, 100), (3, -1, 7), (5, 5, 1), (-5, 4, 2)]
    lowered(text, *(list(np.array(triple, np.int8)) for triple in bounds))


def test_choices_within_a_while_loop():
    text = """
    func.func @main(%n: index) -> index {
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %r:2 = scf.while (%i = %zero, %sum = %zero) : (index, index) -> (index, index) {
        %more = arith.cmpi slt, %i, %n : index
        scf.condition(%more) %sum, %i : index, index
      } do {
      ^bb0(%sum: index, %i: index):
        %term = scf.index_switch %i -> index
        case 1 { scf.yield %n : index }
        case 4294967296 { scf.yield %n : index }
        default {
          %big = arith.cmpi sgt, %i, %one : index
          scf.if %big { cf.assert %big, "taken" }
          %x = scf.if %big -> index { scf.yield %sum : index } else { scf.yield %one : index }
          scf.yield %x : index
        }
        %total = arith.addi %sum, %term : index
        %next = arith.addi %i, %one : index
        scf.yield %next, %total : index, index
      }
      return %r#0 : index
    }"""
    lowered(text, [0], [1], [5])


def test_a_region_with_several_exits():
    text = """
    func.func @main(%c: i1, %a: index, %b: index) -> index {
      %r = scf.execute_region -> index {
        cf.cond_br %c, ^first, ^second
      ^first:
        scf.yield %a : index
      ^second:
        scf.yield %b : index
      }
      return %r : index
    }"""
    lowered(text, [True, 1, 2], [False, 1, 2])


def test_a_parallel_loop_with_reductions():
    text = """
    func.func @main(%n: index) -> (index, index) {
      %one = arith.constant 1 : index
      %two = arith.constant 2 : index
      %r:2 = scf.parallel (%i, %j) = (%one, %two) to (%n, %n) step (%two, %one) init (%n, %one) -> (index, index) {
        scf.reduce(%i, %j : index, index) {
        ^bb0(%a: index, %b: index):
          %sum = arith.addi %a, %b : index
          scf.reduce.return %sum : index
        }, {
        ^bb0(%a: index, %b: index):
          %less = arith.cmpi slt, %a, %b : index
          %most = scf.if %less -> index { scf.yield %b : index } else { scf.yield %a : index }
          scf.reduce.return %most : index
        }
      }
      return %r#0, %r#1 : index, index
    }"""
    lowered(text, [0], [6])


SCOPE = """
func.func @main(%c: i1, %x: f32) -> f32 {
  %r = memref.alloca_scope -> f32 {
    ALLOCATION
    %y = scf.if %c -> f32 { scf.yield %x : f32 } else {
      %negated = arith.negf %x : f32
      scf.yield %negated : f32
    }
    memref.alloca_scope.return %y : f32
  }
  return %r : f32
}"""


def test_a_scope_with_control_flow_is_dissolved():
    module = lowered(SCOPE.replace("ALLOCATION", ""), [False, floats()])
    assert "llvm." not in str(module)


def test_a_dissolved_scope_still_frees_its_stack():
    module = lowered(SCOPE.replace("ALLOCATION", "%m = memref.alloca() : memref<4xf32>"))
    order = [op.name for op in module.walk() if "stack" in op.name or "alloca" in op.name]
    assert order == ["llvm.intr.stacksave", "memref.alloca", "llvm.intr.stackrestore"]


def test_a_region_of_one_block_is_named_in_the_error():
    with pytest.raises(pyopt.Error, match=r"within 'affine\.for'"):
        transformed("func.func @main(%c: i1) { affine.for %i = 0 to 4 { scf.if %c {} } return }", PASS)


def test_loops_in_a_row_move_each_op_only_once(monkeypatch):
    moved, move_to = [], Op.move_to
    monkeypatch.setattr(Op, "move_to", lambda op, *place: (moved.append(op), move_to(op, *place)))
    loops = "scf.for %i = %n to %n step %n {}\n" * 200
    module = transformed(f"func.func @main(%n: index) {{ {loops} return }}", PASS)
    assert count(module, "cf.cond_br") == 200
    assert len(moved) == len(set(moved))

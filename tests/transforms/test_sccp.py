from pyopt.dialects import arith, func
from tests.transforms.equivalence import checked


def returned(text):
    """The constant for each value that `@main` returns, or None."""
    main = next(op for op in checked(text, "sccp").walk(func.Func) if op.symbol == "main")
    return [arith.constant_integer(value) for value in main.returns()[0].operands]


def test_a_branch_that_is_never_taken_does_not_count_even_in_a_loop():
    text = """
    func.func @main(%n: index) -> (index, index) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      cf.br ^head(%c0, %c1 : index, index)
    ^head(%i: index, %x: index):
      %next = arith.addi %i, %c1 : index
      %changed = arith.cmpi ne, %x, %c1 : index
      cf.cond_br %changed, ^head(%next, %n : index, index), ^test
    ^test:
      %square = arith.muli %x, %x : index
      %more = arith.cmpi slt, %i, %n : index
      cf.cond_br %more, ^head(%next, %square : index, index), ^exit
    ^exit:
      return %i, %square : index, index
    }"""
    assert returned(text) == [None, 1]


def test_structured_control_flow():
    text = """
    func.func @main(%n: index) -> (index, index, index, index) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%x = %c1, %last = %c0) -> (index, index) {
        %same = arith.cmpi eq, %x, %c1 : index
        %y = scf.if %same -> index { scf.yield %c1 : index } else { scf.yield %n : index }
        scf.yield %y, %i : index, index
      }
      %s = scf.index_switch %r#0 -> index case 1 { scf.yield %c0 : index } default { scf.yield %n : index }
      %w = scf.while (%x = %c1) : (index) -> index {
        %more = arith.cmpi eq, %x, %s : index
        scf.condition(%more) %x : index
      } do {
      ^bb0(%x: index):
        scf.yield %n : index
      }
      return %r#0, %r#1, %s, %w : index, index, index, index
    }"""
    assert returned(text) == [1, None, 0, 1]


def test_constants_enter_only_functions_whose_callers_are_all_known():
    body = "(%x: i32) -> i32 { %y = arith.addi %x, %x : i32 return %y : i32 }"
    text = f"""
    func.func private @once{body}
    func.func private @twice{body}
    func.func private @escapes{body}
    func.func @public{body}
    func.func @main(%x: i32) -> (i32, i32, i32, i32, i32) {{
      %two = arith.constant 2 : i32
      %a = call @once(%two) : (i32) -> i32
      %b = call @twice(%two) : (i32) -> i32
      %c = call @twice(%a) : (i32) -> i32
      %d = call @escapes(%two) : (i32) -> i32
      %f = func.constant @escapes : (i32) -> i32
      %e = call_indirect %f(%x) : (i32) -> i32
      %g = call @public(%two) : (i32) -> i32
      return %a, %c, %d, %e, %g : i32, i32, i32, i32, i32
    }}"""
    assert returned(text) == [4, None, None, None, None]

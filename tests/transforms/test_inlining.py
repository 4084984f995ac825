from pyopt.dialects import func
from pyopt.interpreter import run
from pyopt.transforms.inlining import inline_calls
from tests.support import count, parse, transformed
from tests.transforms.equivalence import checked

MAGNITUDE = """
func.func private @magnitude(%x: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %negative = arith.cmpi slt, %x, %zero : i32
  cf.cond_br %negative, ^negate, ^keep
^negate:
  %y = arith.subi %zero, %x : i32
  return %y : i32
^keep:
  return %x : i32
}"""


def callees(module):
    return [call.callee for call in module.walk(func.Call)]


def test_nested_calls_and_blocks_are_inlined_and_private_callees_go():
    text = """
    func.func @main(%x: i32, %y: i32) -> i32 {
      %f = func.constant @distance : (i32, i32) -> i32
      %a = call_indirect %f(%x, %y) : (i32, i32) -> i32
      %b = call @distance(%a, %x) : (i32, i32) -> i32
      return %b : i32
    }
    func.func @distance(%x: i32, %y: i32) -> i32 {
      %d = arith.subi %x, %y : i32
      %r = call @magnitude(%d) : (i32) -> i32
      return %r : i32
    }"""
    module = checked(text + MAGNITUDE, "inline")
    assert not callees(module)
    assert [function.symbol for function in module.contents] == ["main", "distance"]


def test_recursion_ends():
    text = """
    func.func private @even(%n: index) -> i1 {
      %c1 = arith.constant 1 : index
      %done = arith.cmpi slt, %n, %c1 : index
      %r = scf.if %done -> i1 { scf.yield %done : i1 } else {
        %less = arith.subi %n, %c1 : index
        %odd = func.call @odd(%less) : (index) -> i1
        scf.yield %odd : i1
      }
      return %r : i1
    }
    func.func private @odd(%n: index) -> i1 {
      %true = arith.constant true
      %even = call @even(%n) : (index) -> i1
      %r = arith.xori %even, %true : i1
      return %r : i1
    }
    func.func @main(%n: index) -> i1 {
      %r = call @even(%n) : (index) -> i1
      return %r : i1
    }"""
    assert callees(checked(text, "inline")) == ["even", "even"]


def test_calls_that_must_stay():
    text = """
    func.func private @external(i32)
    func.func private @kept() attributes {no_inline} { return }
    func.func private @peek(%m: memref<4xi32>, %i: index) -> i32 {
      %x = affine.load %m[symbol(%i)] : memref<4xi32>
      return %x : i32
    }
    func.func @main(%m: memref<4xi32>, %n: index) {
      call @kept() : () -> ()
      scf.for %i = %n to %n step %n {
        %x = func.call @peek(%m, %i) : (memref<4xi32>, index) -> i32
        %y = func.call @magnitude(%x) : (i32) -> i32
        func.call @external(%y) : (i32) -> ()
      }
      %x = call @peek(%m, %n) : (memref<4xi32>, index) -> i32
      return
    }"""
    module = transformed(text + MAGNITUDE, "inline{default-pipeline=}")
    assert callees(module) == ["kept", "peek", "magnitude", "external"]
    assert count(module, "affine.load") == 2


def test_a_callee_that_takes_stack_space_is_not_inlined_into_a_loop():
    text = """
    func.func private @through_stack(%x: i32) -> i32 {
      %slot = memref.alloca() : memref<i32>
      memref.store %x, %slot[] : memref<i32>
      %y = memref.load %slot[] : memref<i32>
      return %y : i32
    }
    func.func @main(%x: i32, %n: index) -> i32 {
      %c1 = arith.constant 1 : index
      %once = call @through_stack(%x) : (i32) -> i32
      %r = scf.for %i = %c1 to %n step %c1 iter_args(%old = %once) -> i32 {
        %new = func.call @through_stack(%old) : (i32) -> i32
        scf.yield %new : i32
      }
      return %r : i32
    }"""
    assert [call.parent_op.name for call in checked(text, "inline").walk(func.Call)] == ["scf.for"]


def chain(length, fixed=()):
    """Each function adds 1 and calls the next. Those at the positions `fixed` are `no_inline`."""
    text = "func.func @main(%x: i32) -> i32 { %y = call @f0(%x) : (i32) -> i32\n return %y : i32 }"
    for n in range(length):
        rest = f"call @f{n + 1}(%y) : (i32) -> i32" if n + 1 < length else "arith.muli %y, %y : i32"
        text += f"""
        func.func private @f{n}(%x: i32) -> i32 {"attributes {no_inline}" if n in fixed else ""} {{
          %one = arith.constant 1 : i32
          %y = arith.addi %x, %one : i32
          %z = {rest}
          return %z : i32
        }}"""
    return text


def test_each_function_of_a_chain_is_copied_once():
    module = parse(chain(50))
    assert len(inline_calls(module)) == 50
    assert count(module, "arith.addi") == 100  # those in @main, and the originals
    assert run(module, 1) == 51**2


def test_a_chain_is_inlined_into_the_link_that_stays():
    module = transformed(chain(6, fixed=[2]), "inline")
    assert callees(module) == ["f2"] and count(module, "func.func") == 2
    assert run(module, 1) == 7**2

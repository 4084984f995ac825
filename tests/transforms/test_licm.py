import pytest

from tests.support import transformed
from tests.transforms.equivalence import checked


def test_each_op_leaves_the_loops_that_it_does_not_depend_on_unless_it_could_fault():
    text = """
    func.func @main(%n: index, %c: i1, %m: memref<index>, %t: tensor<2xindex>) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      scf.for %i = %c0 to %n step %c1 {
        scf.for %j = %c0 to %n step %c1 {
          %three = arith.constant 3 : index
          %third = arith.divui %n, %three : index
          %either = scf.if %c -> index { scf.yield %third : index } else { scf.yield %n : index }
          %row = arith.muli %i, %either : index
          %risky = arith.divui %three, %n : index
          %element = tensor.extract %t[%third] : tensor<2xindex>
          %old = memref.load %m[] : memref<index>
          %inner = scf.if %c -> index { scf.yield %j : index } else { scf.yield %row : index }
          %a = arith.addi %old, %inner : index
          %b = arith.addi %risky, %element : index
          %new = arith.addi %a, %b : index
          memref.store %new, %m[] : memref<index>
        }
      }
      return
    }"""
    module = checked(text, "loop-invariant-code-motion")
    depths = {
        op.results[0].name: sum(a.name == "scf.for" for a in op.ancestors()) for op in module.walk() if op.results
    }
    assert [depths[name] for name in ("%third", "%either", "%row")] == [0, 0, 1]
    assert {depths[name] for name in ("%risky", "%element", "%old", "%inner")} == {2}


def guarded(op, bounds):
    """Every op below is defined only if %n is positive, which with dynamic bounds is when the loop runs."""
    return f"""
    func.func @main(%given: index, %t: tensor<4xi32>, %m: memref<4xi32>, %x: i32) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c4 = arith.constant 4 : index
      %minus = arith.constant -1 : index
      %n = arith.shrui %given, %c1 : index
      %last = arith.subi %n, %c1 : index
      %bit = arith.shli %c1, %last : index
      %odd = arith.cmpi eq, %bit, %c1 : index
      %some = tensor.empty(%n) : tensor<?xi32>
      scf.for %i = {bounds} step %c1 {{
        {op}
      }}
      return
    }}"""


def stays(module):
    return next(op for op in module.walk() if op.results and op.results[0].name == "%r").parent_op.name == "scf.for"


@pytest.mark.parametrize(
    "op",
    [
        "%r = tensor.extract_slice %t[%last] [1] [1] : tensor<4xi32> to tensor<1xi32>",
        "%r = memref.subview %m[%last] [1] [1] : memref<4xi32> to memref<1xi32, strided<[1], offset: ?>>",
        "%r = tensor.cast %some : tensor<?xi32> to tensor<1xi32>",
        "%r = tensor.empty(%last) : tensor<?xi32>",
        "%r = affine.apply affine_map<()[n] -> (8 floordiv n)>()[%n]",
        "%r:2 = affine.delinearize_index %c4 into (%n) : index, index",
        "%r = math.ipowi %n, %minus : index",
        "%r = scf.if %odd -> index { scf.yield %c0 : index } else { scf.yield %c1 : index }",
    ],
)
def test_an_op_that_may_fault_leaves_only_a_loop_that_surely_reaches_it(op):
    hoist = "loop-invariant-code-motion"
    assert stays(checked(guarded(op, "%c0 to %n"), hoist))
    assert not stays(checked(guarded(op, "%c0 to %c4"), hoist))
    assert stays(checked(guarded(f'cf.assert %odd, "" {op}', "%c0 to %c4"), hoist))


def test_nothing_leaves_a_kernel():
    text = """
    func.func @main(%n: index) {
      gpu.launch blocks(%a, %b, %c) in (%d = %n, %e = %n, %f = %n) threads(%g, %h, %i) in (%j = %n, %k = %n, %l = %n) {
        %id = gpu.thread_id x
        gpu.terminator
      }
      return
    }"""
    module = transformed(text, "loop-invariant-code-motion")
    assert [op.parent_op.name for op in module.walk() if op.results] == ["gpu.launch"]

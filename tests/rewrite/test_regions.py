from pyopt.dialects import func
from tests.support import count, transformed
from tests.transforms.equivalence import checked

LOOP = """
func.func @main(%n: index, %x: index) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  cf.br ^start(%c0 : index)
^start(%first: index):
  %second = arith.muli %x, %x : index
  cf.br ^head(%first, %second, %x : index, index, index)
^head(%i: index, %same: index, %unused: index):
  %more = arith.cmpi slt, %i, %n : index
  cf.cond_br %more, ^body, ^exit
^body:
  %next = arith.addi %i, %c1 : index
  %other = arith.shli %unused, %c1 : index
  cf.br ^head(%next, %same, %other : index, index, index)
^unreachable:
  %cycle = arith.addi %cycle, %c1 : index
  cf.br ^head(%cycle, %cycle, %cycle : index, index, index)
^exit:
  %r = arith.addi %i, %same : index
  return %r : index
}"""


def arguments_by_block(module):
    return [len(block.arguments) for block in next(module.walk(func.Func)).body]


def test_blocks_are_joined_and_needless_arguments_go():
    module = checked(LOOP, "canonicalize")
    assert arguments_by_block(module) == [2, 1, 0, 0]
    assert count(module, "arith.shli") == 0


def test_with_simplification_off_only_unreachable_blocks_go():
    assert arguments_by_block(checked(LOOP, "canonicalize{region-simplify=disabled}")) == [2, 1, 3, 0, 0]


def test_a_branch_that_is_not_understood_keeps_its_block_as_it_is():
    text = """
    func.func @f(%x: i32) {
      "other.jump"(%x)[^next] : (i32) -> ()
    ^next(%unused: i32):
      return
    }"""
    assert arguments_by_block(transformed(text, "canonicalize")) == [1, 1]

import pytest

from tests.support import count, transformed
from tests.transforms.equivalence import checked

IDENTITY = 'indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]'


def branch(op):
    return f"scf.if %c -> i32 {{ %v = {op} : i32 scf.yield %v : i32 }} else {{ scf.yield %y : i32 }}"


LOAD = "memref.load %m[] : memref<i32>"
STORE = "memref.store %x, %m[] : memref<i32>"


@pytest.mark.parametrize(
    ("first", "between", "second", "merged"),
    [
        ("arith.addi %x, %y : i32", STORE, "arith.addi %y, %x : i32", True),
        ("arith.subi %x, %y : i32", "", "arith.subi %y, %x : i32", False),
        ("arith.addi %x, %y overflow<nsw> : i32", "", "arith.addi %x, %y : i32", False),
        ("arith.addi %x, %y {tag} : i32", "", "arith.addi %x, %y : i32", False),
        (LOAD, "", LOAD, True),
        (LOAD, STORE, LOAD, False),
        (LOAD, f"scf.if %c {{ {STORE} }}", LOAD, False),
        (branch("arith.muli %x, %y"), "", branch("arith.muli %y, %x"), True),
        (branch("arith.muli %x, %y"), "", branch("arith.muli %x, %x"), False),
    ],
)
def test_two_ops(first, between, second, merged):
    module = checked(
        f"""func.func @main(%x: i32, %y: i32, %c: i1, %m: memref<i32>) -> (i32, i32) {{
          %a = {first} {between} %b = {second} return %a, %b : i32, i32 }}""",
        "cse",
    )
    a, b = module.contents.first.body.entry.last.operands
    assert (a is b) == merged


def test_only_an_op_that_dominates_is_reused():
    text = """
    func.func @main(%x: i32, %c: i1) -> (i32, i32) {
      %shared = arith.addi %x, %x : i32
      cf.cond_br %c, ^left, ^right
    ^left:
      %a = arith.muli %x, %x : i32
      return %a, %shared : i32, i32
    ^right:
      %b = arith.muli %x, %x : i32
      %again = arith.addi %x, %x : i32
      return %again, %b : i32, i32
    }"""
    module = checked(text, "cse")
    assert (count(module, "arith.addi"), count(module, "arith.muli")) == (1, 2)


def test_a_read_in_a_loop_is_not_one_before_it_and_buffers_stay_apart():
    text = """
    func.func @main(%m: memref<i32>) -> (i32, memref<i32>, memref<i32>) {
      %first = memref.load %m[] : memref<i32>
      affine.for %i = 0 to 3 {
        %x = memref.load %m[] : memref<i32>
        %y = arith.addi %x, %first : i32
        memref.store %y, %m[] : memref<i32>
      }
      %a = memref.alloc() : memref<i32>
      %b = memref.alloc() : memref<i32>
      memref.store %first, %a[] : memref<i32>
      memref.copy %m, %b : memref<i32> to memref<i32>
      return %first, %a, %b : i32, memref<i32>, memref<i32>
    }"""
    module = checked(text, "cse")
    assert (count(module, "memref.load"), count(module, "memref.alloc")) == (2, 2)


def test_ops_that_depend_on_what_holds_them_stay():
    text = f"""
    func.func @f(%t: tensor<2xindex>, %v: vector<2xi32>, %mask: vector<2xi1>) -> (tensor<2xindex>, i32, i32) {{
      %r = linalg.generic {{{IDENTITY}}} outs(%t : tensor<2xindex>) {{
      ^bb0(%out: index):
        %i = linalg.index 0 : index
        %inner = linalg.generic {{{IDENTITY}}} outs(%t : tensor<2xindex>) {{
        ^bb0(%other: index):
          %j = linalg.index 0 : index
          linalg.yield %j : index
        }} -> tensor<2xindex>
        %e = tensor.extract %inner[%i] : tensor<2xindex>
        linalg.yield %e : index
      }} -> tensor<2xindex>
      %all = vector.reduction <add>, %v : vector<2xi32> into i32
      %some = vector.mask %mask {{ vector.reduction <add>, %v : vector<2xi32> into i32 }} : vector<2xi1> -> i32
      return %r, %all, %some : tensor<2xindex>, i32, i32
    }}"""
    module = transformed(text, "cse")
    assert (count(module, "linalg.index"), count(module, "vector.reduction")) == (2, 2)

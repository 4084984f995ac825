import pytest

from tests.bufferize.programs import checked, expand
from tests.support import count

RECURSION = """
  func.func private @sum(%t: T, %n: index) -> i32 {
    %x = tensor.extract %t[%n] : T
    %done = arith.cmpi eq, %n, %c0 : index
    cf.cond_br %done, ^last, ^more
  ^last:
    return %x : i32
  ^more:
    %m = arith.subi %n, %c1 : index
    WRITE
    %rest = call @sum(%u, %m) : (T, index) -> i32
    %y = tensor.extract %t[%c0] : T
    %s = arith.addi %rest, %y : i32
    return %s : i32
  }
"""
CALL = """
  %x = call @sum(%a, %c3) : (T, index) -> i32
  return %a, %x : T, i32"""
READER = RECURSION.replace("WRITE", "%u = tensor.cast %t : T to T")
WRITER = RECURSION.replace("WRITE", "%u = tensor.insert %x into %t[%c0] : T")
SWAP = """
  %e = tensor.empty() : T
  %g = tensor.empty() : T
  %p = linalg.add ins(%a, %a : T, T) outs(%e : T) -> T
  %q = linalg.mul ins(%a, %a : T, T) outs(%g : T) -> T
  %r:2 = scf.for %i = %c0 to %c3 step %c1 iter_args(%s = %p, %t = %q) -> (T, T) {
    %u = linalg.add ins(%s, %t : T, T) outs(%s : T) -> T
    scf.yield %t, %u : T, T
  }
  AFTER
  %x = tensor.extract %w[%c1] : T
  return %r#1, %x : T, i32"""

# The copies without the option and with it, other functions, and the body of @main.
CASES = {
    "another element": (1, 0, "", """
      %u = tensor.insert %v into %a[%c0] : T
      %x = tensor.extract %a[%c3] : T
      return %u, %x : T, i32"""),
    "the same element": (1, 1, "", """
      %u = tensor.insert %v into %a[%c3] : T
      %x = tensor.extract %a[%c3] : T
      return %u, %x : T, i32"""),
    "interleaved slices": (1, 0, "", """
      %even = tensor.extract_slice %a[0] [2] [2] : T to tensor<2xi32>
      %odd = tensor.extract_slice %a[1] [2] [2] : T to tensor<2xi32>
      %u = linalg.add ins(%even, %odd : tensor<2xi32>, tensor<2xi32>) outs(%even : tensor<2xi32>) -> tensor<2xi32>
      %r = tensor.insert_slice %u into %a[0] [2] [2] : tensor<2xi32> into T
      return %r, %v : T, i32"""),
    "two elements of one slice": (1, 0, "", """
      %s = tensor.extract_slice %a[1] [2] [2] : T to tensor<2xi32>
      %u = tensor.insert %v into %s[%c0] : tensor<2xi32>
      %x = tensor.extract %s[%c1] : tensor<2xi32>
      %r = tensor.insert_slice %u into %a[1] [2] [2] : tensor<2xi32> into T
      return %r, %x : T, i32"""),
    "one element, through a slice and without": (1, 1, "", """
      %s = tensor.extract_slice %a[1] [2] [2] : T to tensor<2xi32>
      %u = tensor.insert %v into %s[%c1] : tensor<2xi32>
      %x = tensor.extract %a[%c3] : T
      %y = tensor.extract %u[%c1] : tensor<2xi32>
      %r = tensor.from_elements %x, %y, %x, %y : T
      return %r, %x : T, i32"""),
    "exclusive blocks": (1, 0, "", """
      %t = linalg.add ins(%a, %a : T, T) outs(%a : T) -> T
      cf.cond_br %f, ^write, ^read
    ^write:
      %u = tensor.insert %v into %t[%c1] : T
      return %u, %v : T, i32
    ^read:
      return %t, %v : T, i32"""),
    "a write in an earlier branch": (1, 0, "", """
      cf.cond_br %f, ^write, ^join(%a : T)
    ^write:
      %t = tensor.insert %v into %a[%c1] : T
      cf.br ^join(%t : T)
    ^join(%u: T):
      %r = tensor.insert %v into %u[%c1] : T
      return %r, %v : T, i32"""),
    "a recursion that only reads": (2, 0, READER, CALL),
    "a recursion that writes": (1, 1, WRITER, CALL.replace("return %a,", "%b = tensor.splat %v : T\nreturn %b,")),
    "a loop exchanges its own buffers": (2, 0, "", SWAP.replace("AFTER", "%w = tensor.cast %r#0 : T to T")),
    "one of those buffers is used again": (2, 2, "", SWAP.replace("AFTER", "%w = linalg.fill ins(%v : i32) outs(%e : T) -> T")),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_copies(name):
    plain, precise, others, body = CASES[name]
    text = expand(f"{others}\nfunc.func @main(%a: T, %v: i32, %f: i1) -> (T, i32) {{\n{body}\n}}")
    assert count(checked(text), "memref.copy") >= plain
    assert count(checked(text, "precise-analysis"), "memref.copy") == precise


def test_iterations_do_not_race_on_a_tensor_that_nothing_reads():
    text = expand("""func.func @main(%a: T, %v: i32) -> i32 {
      scf.forall (%i) in (2) {
        %unread = linalg.fill ins(%v : i32) outs(%a : T) -> T
      }
      return %v : i32
    }""")
    assert count(checked(text, "precise-analysis"), "memref.alloc") == 1

"""Each program gives the same results with the stated number of copies, and is decided as MLIR decides it."""

import re

import pytest

from tests.bufferize.programs import WHOLE_MODULE, bufferized, checked, expand
from tests.support import count, mlir_opt

CASES = {
    "read before the write": (0, """
      %x = tensor.extract %a[%c1] : T
      %r = tensor.insert %v into %a[%c1] : T"""),
    "read after the write": (1, """
      %r = tensor.insert %v into %a[%c1] : T
      %x = tensor.extract %a[%c1] : T"""),
    "read through a view after the write": (1, """
      %s = tensor.extract_slice %a[0] [2] [1] : T to tensor<2xi32>
      %r = tensor.insert %v into %a[%c1] : T
      %x = tensor.extract %s[%c1] : tensor<2xi32>"""),
    "overwritten destination needs a buffer but no copy": (0, """
      %r = linalg.fill ins(%v : i32) outs(%a : T) -> T
      %x = tensor.extract %a[%c1] : T"""),
    "elementwise": (0, """
      %x = tensor.extract %a[%c1] : T
      %r = linalg.add ins(%a, %b : T, T) outs(%a : T) -> T"""),
    "constant": (1, """
      %k = arith.constant dense<[1, 2, 3, 4]> : T
      %r = tensor.insert %v into %k[%c1] : T
      %x = tensor.extract %a[%c1] : T"""),
    "slice updated and put back": (0, """
      %x = tensor.extract %a[%c1] : T
      %s = tensor.extract_slice %a[%c1] [2] [1] : T to tensor<2xi32>
      %u = linalg.fill ins(%v : i32) outs(%s : tensor<2xi32>) -> tensor<2xi32>
      %r = tensor.insert_slice %u into %a[1] [2] [1] : tensor<2xi32> into T"""),
    "slice put back elsewhere": (1, """
      %x = tensor.extract %a[%c1] : T
      %s = tensor.extract_slice %a[1] [2] [1] : T to tensor<2xi32>
      %u = linalg.fill ins(%v : i32) outs(%s : tensor<2xi32>) -> tensor<2xi32>
      %r = tensor.insert_slice %u into %a[2] [2] [1] : tensor<2xi32> into T"""),
    "two writers share an empty": (0, """
      %e = tensor.empty() : T
      %p = linalg.fill ins(%v : i32) outs(%e : T) -> T
      %r = linalg.add ins(%a, %b : T, T) outs(%e : T) -> T
      %x = tensor.extract %p[%c1] : T"""),
    "exclusive branches": (0, """
      %r, %x = scf.if %f -> (T, i32) {
        %u = tensor.insert %v into %a[%c1] : T
        scf.yield %u, %v : T, i32
      } else {
        %y = tensor.extract %a[%c1] : T
        scf.yield %a, %y : T, i32
      }"""),
    "carried by a loop": (0, """
      %x = tensor.extract %a[%c1] : T
      %r = scf.for %i = %c0 to %c4 step %c1 iter_args(%t = %a) -> T {
        %u = tensor.insert %v into %t[%i] : T
        scf.yield %u : T
      }"""),
    "read first, but in a loop": (1, """
      %x = scf.for %i = %c0 to %c4 step %c1 iter_args(%sum = %v) -> i32 {
        %y = tensor.extract %a[%c0] : T
        %u = tensor.insert %sum into %a[%c0] : T
        %z = tensor.extract %u[%i] : T
        %s = arith.addi %y, %z : i32
        scf.yield %s : i32
      }
      %r = tensor.cast %b : T to T"""),
    "loop swaps its tensors": (2, """
      %r, %q = scf.for %i = %c0 to %c3 step %c1 iter_args(%t = %a, %u = %b) -> (T, T) {
        %w = tensor.insert %v into %t[%i] : T
        scf.yield %u, %w : T, T
      }
      %x = tensor.extract %q[%c1] : T"""),
    "each parallel iteration needs its own temporary": (1, """
      %e = tensor.empty() : tensor<1xi32>
      %r = scf.forall (%i) in (4) shared_outs(%o = %a) -> T {
        %y = tensor.extract %b[%i] : T
        %p = linalg.fill ins(%y : i32) outs(%e : tensor<1xi32>) -> tensor<1xi32>
        scf.forall.in_parallel { tensor.parallel_insert_slice %p into %o[%i] [1] [1] : tensor<1xi32> into T }
      }
      %x = tensor.extract %b[%c1] : T"""),
    "an iteration reads only what it replaces": (0, """
      %r = scf.forall (%i) in (4) shared_outs(%o = %a) -> T {
        %y = tensor.extract %o[%i] : T
        %z = arith.addi %y, %v : i32
        %s = tensor.extract_slice %o[%i] [1] [1] : T to tensor<1xi32>
        %p = linalg.fill ins(%z : i32) outs(%s : tensor<1xi32>) -> tensor<1xi32>
        scf.forall.in_parallel { tensor.parallel_insert_slice %p into %o[%i] [1] [1] : tensor<1xi32> into T }
      }
      %x = tensor.extract %b[%c1] : T"""),
    "a cycle of blocks passes a new tensor round": (0, """
      cf.br ^head(%c0, %a : index, T)
    ^head(%i: index, %r: T):
      %again = arith.cmpi ult, %i, %c3 : index
      cf.cond_br %again, ^body, ^end
    ^body:
      %e = tensor.empty() : T
      %new = linalg.add ins(%r, %b : T, T) outs(%e : T) -> T
      %next = arith.addi %i, %c1 : index
      cf.br ^head(%next, %new : index, T)
    ^end:
      %x = tensor.extract %r[%c1] : T"""),
    "a reshape with gaps is only overwritten": (0, """
      %x = tensor.extract %b[%c1] : T
      %shape = arith.constant dense<4> : tensor<1xindex>
      %t = tensor.reshape %a(%shape) : (T, tensor<1xindex>) -> T
      %r = linalg.fill ins(%v : i32) outs(%t : T) -> T"""),
    "callee writes an argument that the caller still needs": (1, """
      %r = func.call @set(%a, %v) : (T, i32) -> T
      %x = tensor.extract %a[%c0] : T"""),
    "callee writes an argument that is dead": (0, """
      %x = tensor.extract %a[%c0] : T
      %r = func.call @set(%a, %v) : (T, i32) -> T"""),
}  # fmt: skip


def program(body):
    return expand(f"""
      func.func private @set(%t: T, %v: i32) -> T {{
        %u = tensor.insert %v into %t[%c0] : T
        return %u : T
      }}
      func.func @main(%a: T, %b: T, %v: i32, %f: i1) -> (T, i32) {{
        {body}
        return %r, %x : T, i32
      }}""")


@pytest.mark.parametrize("name", CASES)
def test_copies_only_where_needed(name):
    copies, body = CASES[name]
    assert count(checked(program(body)), "memref.copy") == copies


@pytest.mark.parametrize("name", CASES)
def test_decides_as_upstream(name):
    text, options = program(CASES[name][1]), "test-analysis-only dump-alias-sets"
    assert str(bufferized(text, options)).strip() == mlir_opt(text, f"--one-shot-bufferize={WHOLE_MODULE} {options}")


@pytest.mark.parametrize("name", ["read after the write", "constant", "read through a view after the write"])
def test_marks_conflicts_as_upstream(name):
    text, options = program(CASES[name][1]), "test-analysis-only print-conflicts"
    ours, theirs = str(bufferized(text, options)), mlir_opt(text, f"--one-shot-bufferize={WHOLE_MODULE} {options}")
    marks = re.compile(r'"[CW]_\d+\[.*?\]"')
    assert marks.findall(ours) == marks.findall(theirs) != []

import numpy as np
import pytest

import pyopt
from pyopt import ir
from pyopt.bufferize import Model
from pyopt.checking import MismatchError, UncheckedError, subjects
from pyopt.dialects import arith, memref
from pyopt.interpreter import execute
from pyopt.passes import CSE, ExpandStridedMetadata

ONE_SHOT = "one-shot-bufferize{bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map}"

CONFLICT = """
func.func @main(%t: tensor<4xi32>, %x: i32) -> (i32, i32) {
  %c1 = arith.constant 1 : index
  %u = tensor.insert %x into %t[%c1] : tensor<4xi32>
  %old = tensor.extract %t[%c1] : tensor<4xi32>
  %new = tensor.extract %u[%c1] : tensor<4xi32>
  %sum = arith.addi %old, %new : i32
  return %new, %sum : i32, i32
}"""

READ_ON_EACH_TRIP = """
func.func @main(%t: tensor<4xi32>, %x: i32) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %r = scf.for %i = %c0 to %c2 step %c1 iter_args(%sum = %x) -> i32 {
    %old = tensor.extract %t[%c0] : tensor<4xi32>
    %next = arith.addi %sum, %old : i32
    %u = tensor.insert %next into %t[%i] : tensor<4xi32>
    %new = tensor.extract %u[%c0] : tensor<4xi32>
    scf.yield %new : i32
  }
  return %r : i32
}"""

STRIDED = """
func.func @main(%m: memref<?x?xf32>) -> f32 {
  %c1 = arith.constant 1 : index
  %view = memref.subview %m[0, 0] [2, 2] [2, 1] : memref<?x?xf32> to memref<2x2xf32, strided<[?, 1]>>
  %x = memref.load %view[%c1, %c1] : memref<2x2xf32, strided<[?, 1]>>
  return %x : f32
}"""

ON_BUFFERS = """
func.func private @make(%x: i32) -> memref<i32> {
  %m = memref.alloc() : memref<i32>
  memref.store %x, %m[] : memref<i32>
  return %m : memref<i32>
}
func.func @main(%x: i32) -> i32 {
  %m = func.call @make(%x) : (i32) -> memref<i32>
  %y = memref.load %m[] : memref<i32>
  %z = arith.addi %y, %y : i32
  // FREE
  return %z : i32
}"""
LEAK_FREE = ON_BUFFERS.replace("// FREE", "memref.dealloc %m : memref<i32>")


def check(text, passes, **options):
    pyopt.check(module := pyopt.parse(text), passes, **{"trials": 8, **options})
    return module


def mismatch(text, passes, **options):
    with pytest.raises(MismatchError) as caught:
        check(text, passes, **options)
    return caught.value


@pytest.mark.parametrize("text", [CONFLICT, READ_ON_EACH_TRIP, STRIDED, ON_BUFFERS])
@pytest.mark.parametrize(
    "passes",
    [
        "lower-to-llvm-pipeline",
        f"{ONE_SHOT},convert-scf-to-cf,func.func(convert-arith-to-llvm),convert-func-to-llvm,finalize-memref-to-llvm,"
        "convert-cf-to-llvm,reconcile-unrealized-casts",
    ],
)
def test_follows_a_program_to_the_llvm_dialect(text, passes):
    assert {op.name.partition(".")[0] for op in check(text, passes).walk()} == {"builtin", "llvm"}


def test_finds_a_dropped_copy():
    error = mismatch(CONFLICT, f"cse,{ONE_SHOT},planted-drop-copies,canonicalize", inputs=[[1, 2, 3, 4], 10])
    assert error.message == "the pass 'planted-drop-copies' changed the behaviour: result 1 was 12, and is now 20"
    assert error.location.line == 2


def test_finds_an_ignored_loop_rule(monkeypatch):
    monkeypatch.setattr(Model, "repeats", lambda self, op: False)
    assert mismatch(READ_ON_EACH_TRIP, "lower-to-llvm-pipeline").passes == ["one-shot-bufferize"]


def test_finds_a_wrong_stride(monkeypatch):
    expand = ExpandStridedMetadata.run

    def expand_wrongly(self, op):
        expand(self, op)
        for cast in op.walk(memref.ReinterpretCast):
            stride = ir.Builder.before(cast).emit(arith.Constant.of(2, ir.INDEX))
            cast.set_operand(len(cast.operands) - 1, stride)

    monkeypatch.setattr(ExpandStridedMetadata, "run", expand_wrongly)
    assert mismatch(STRIDED, "cse,expand-strided-metadata,convert-to-llvm").passes == ["expand-strided-metadata"]


def test_finds_an_early_free():
    error = mismatch(CONFLICT, f"{ONE_SHOT},buffer-deallocation-pipeline,planted-free-early")
    assert error.message == "the pass 'planted-free-early' changed the behaviour: use after free"
    assert "freed here" in str(error)


@pytest.mark.parametrize(
    ("text", "passes"),
    [(CONFLICT, f"{ONE_SHOT},buffer-deallocation-pipeline"), (ON_BUFFERS, "buffer-deallocation"), (LEAK_FREE, "cse")],
)
def test_a_leak_counts_once_buffers_have_been_freed(text, passes):
    error = mismatch(text, f"{passes},planted-forget-frees,convert-to-llvm")
    assert (error.passes, "leak of" in error.message) == (["planted-forget-frees"], True)


def test_a_deallocation_that_does_nothing_is_blamed(monkeypatch):
    monkeypatch.setattr("pyopt.passes.OwnershipBasedBufferDeallocation.run", lambda self, op: None)
    assert mismatch(ON_BUFFERS, "buffer-deallocation-pipeline").passes == ["ownership-based-buffer-deallocation"]


@pytest.mark.parametrize(
    ("text", "passes", "frees"),
    [
        (CONFLICT, ONE_SHOT, False),
        (LEAK_FREE, "planted-forget-frees,buffer-deallocation-pipeline", True),
        (ON_BUFFERS, "func.func(buffer-deallocation-pipeline,cse)", True),
    ],
)
def test_a_leak_before_deallocation_does_not_count(text, passes, frees):
    assert any(check(text, passes).walk(memref.Dealloc)) == frees


def test_names_the_function_of_a_nested_pass():
    error = mismatch(ON_BUFFERS, "func.func(cse,planted-subtract)")
    assert error.message.startswith("the pass 'planted-subtract' on @main changed")
    assert "--pass-pipeline=builtin.module(func.func(planted-subtract))" in error.reproducer.flags


def test_compares_memref_arguments():
    text = """func.func @main(%m: memref<2x2xi32>) {
      %x = affine.load %m[0, 0] : memref<2x2xi32>
      %y = arith.addi %x, %x : i32
      affine.store %y, %m[1, 0] : memref<2x2xi32>
      return
    }"""
    error = mismatch(text, "planted-subtract", inputs=[np.full((2, 2), 3)])
    assert error.message.endswith("argument 0 at [1, 0] was 6, and is now 0")


def test_compares_printed_output():
    text = "func.func @main(%x: i32) { %y = arith.addi %x, %x : i32 vector.print %y : i32 return }"
    assert mismatch(text, "planted-subtract", inputs=[4]).message.endswith(
        "line 1 of the output was '8', and is now '0'"
    )


def test_ir_that_cannot_run_is_covered_by_the_next_that_can():
    with ir.handling_diagnostics((said := []).append):
        check(CONFLICT, "planted-obscure,planted-reveal")
    assert [remark.message.partition(" were checked only as a whole")[0] for remark in said] == [
        "the passes 'planted-obscure', 'planted-reveal'"
    ]
    error = mismatch(CONFLICT, "cse,planted-obscure,planted-subtract,planted-reveal,cse")
    assert error.passes == ["planted-obscure", "planted-subtract", "planted-reveal"]


@pytest.mark.parametrize(
    ("text", "passes", "words"),
    [
        (CONFLICT, f"cse,planted-obscure,{ONE_SHOT}", "could not check the passes 'planted-obscure', 'one-shot"),
        (
            CONFLICT.replace("%c1 =", '"planted.opaque"() : () -> () %c1 ='),
            "planted-reveal,cse",
            "pass 'planted-reveal'",
        ),
        (
            CONFLICT.replace("constant 1", "constant 4"),
            "cse",
            "could not check any pass: the program itself has a fault on each of",
        ),
        ("func.func private @f()", [CSE()], "there is no function @main"),
        ("func.func @main() { cf.br ^a ^a: cf.br ^a }", "cse", "limit of 1000 steps"),
        (
            "func.func @main(%x: f32) -> f32 { %z = arith.subf %x, %x : f32 %y = arith.divf %z, %z : f32 return %y : f32 }",
            "convert-to-llvm",
            "all NaN, undefined or empty on every made-up input",
        ),
        (
            "func.func private @nanoTime() -> i64 func.func @main() -> i64 { %t = call @nanoTime() : () -> i64 return %t : i64 }",
            "convert-to-llvm",
            "two runs of the same program differ",
        ),
    ],
)
def test_what_could_not_be_checked_is_no_agreement(text, passes, words):
    with pytest.raises(UncheckedError, match=words):
        check(text, passes, max_steps=1000)


def test_passes_are_checked_from_the_first_ir_that_runs():
    text = CONFLICT.replace("%c1 =", '"planted.opaque"() : () -> () %c1 =')
    assert mismatch(text, "planted-reveal,planted-subtract").passes == ["planted-subtract"]


@pytest.mark.parametrize(
    ("arguments", "body"),
    [
        ("%t: tensor<?xi32>, %i: index", "%v = tensor.extract %t[%i] : tensor<?xi32>"),
        ("%t: tensor<7xi32>, %i: i32", "%j = arith.index_cast %i : i32 to index %v = tensor.extract %t[%j] : tensor<7xi32>"),
        ("%t: tensor<?xi32>, %i: index", "%u = tensor.cast %t : tensor<?xi32> to tensor<8xi32> %v = tensor.extract %u[%i] : tensor<8xi32>"),
        ("%a: tensor<?xi32>, %b: tensor<6xi32>, %d: tensor<i32>", "%u = linalg.dot ins(%a, %b : tensor<?xi32>, tensor<6xi32>) outs(%d : tensor<i32>) -> tensor<i32> %v = tensor.extract %u[] : tensor<i32>"),
        ("%t: tensor<999xi32>, %i: index", "%u = arith.divui %t, %t : tensor<999xi32> %v = tensor.extract %u[%i] : tensor<999xi32>"),
    ],
)  # fmt: skip
def test_finds_inputs_that_suit_the_program(arguments, body):
    text = f"func.func @main({arguments}) -> i32 {{ {body} %r = arith.addi %v, %v : i32 return %r : i32 }}"
    assert mismatch(text, "planted-subtract").passes == ["planted-subtract"]


@pytest.mark.parametrize("order", ["%x, %y", "%y, %x"])
def test_tries_both_values_of_a_condition(order):
    text = f"""func.func @main(%c: i1, %x: i32) -> i32 {{
      %y = arith.addi %x, %x : i32
      %r = arith.select %c, {order} : i32
      return %r : i32
    }}"""
    assert mismatch(text, "planted-subtract", trials=2).arguments[0] == (order == "%y, %x")


def test_the_program_runs_again_only_after_a_pass_that_edits_it(monkeypatch):
    runs = []
    monkeypatch.setattr(subjects, "execute", lambda *given, **named: runs.append(1) or execute(*given, **named))
    check(CONFLICT, f"cse,{ONE_SHOT},symbol-dce,sccp", inputs=[[1, 2, 3, 4], 10])
    assert len(runs) == 2

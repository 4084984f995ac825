import pytest

import pyopt
from pyopt.dialects import func, memref
from tests.bufferize.programs import assert_same_results, bufferized, expand
from tests.support import count

SET = expand("""func.func @main(%a: T, %v: i32) -> T {
  %u = tensor.insert %v into %a[%c0] : T
  return %u : T
}""")
FRESH = expand("""func.func @main(%v: i32) -> T {
  %e = tensor.empty() : T
  %filled = linalg.fill ins(%v : i32) outs(%e : T) -> T
  return %filled : T
}""")
UNKNOWN = expand("""func.func @main(%a: T, %v: i32) -> T {
  %u = tensor.insert %v into %a[%c0] : T
  %w = "other.op"(%u) : (T) -> T
  %r = tensor.insert %v into %w[%c0] : T
  return %r : T
}""")
LOOP = expand("""func.func @main(%a: T, %b: T) -> T {
  %r = scf.for %i = %c0 to %c2 step %c1 iter_args(%t = %a) -> T {
    scf.yield %b : T
  }
  return %r : T
}""")
FORALL = expand("""func.func @main(%a: T, %b: T) -> T {
  %r = scf.forall (%i) in (1) shared_outs(%o = %a) -> T {
    scf.forall.in_parallel { tensor.parallel_insert_slice %b into %o[0] [4] [1] : T into T }
  }
  return %r : T
}""")
CHOICE = expand("""func.func @main(%c: tensor<4xi1>, %a: T, %b: T) -> T {
  %r = arith.select %c, %a, %b : tensor<4xi1>, T
  return %r : T
}""")
UNREACHABLE = expand("""func.func @main(%a: T, %v: i32) -> T {
  return %a : T
^use:
  return %u : T
^define:
  %u = tensor.insert %v into %a[%c0] : T
  cf.br ^use
}""")
STRIDED = "memref<4xi32, strided<[?], offset: ?>>"


def signature(module):
    return str(next(module.walk(func.Func)).function_type)


@pytest.mark.parametrize(
    ("policy", "result"),
    [
        ("infer-layout-map", "memref<4xi32>"),
        ("identity-layout-map", "memref<4xi32>"),
        ("fully-dynamic-layout-map", STRIDED),
    ],
)
def test_result_layouts(policy, result):
    assert signature(bufferized(FRESH, f"function-boundary-type-conversion={policy}")) == f"(i32) -> {result}"


def test_without_function_boundaries_arguments_are_read_only_tensors():
    module = bufferized(SET, base="")
    assert signature(module) == "(tensor<4xi32>, i32) -> tensor<4xi32>"
    assert count(module, "memref.copy") == 1
    assert_same_results(SET, module)


@pytest.mark.parametrize(
    ("attribute", "options", "copies"),
    [
        ("", "", 0),
        ("{bufferization.writable = false}", "", 1),
        ("", "copy-before-write", 1),
        ("", "no-analysis-func-filter=main", 1),
        ("", "no-analysis-func-filter=other", 0),
    ],
)
def test_what_forces_a_copy(attribute, options, copies):
    assert count(bufferized(SET.replace(", %v: i32", f" {attribute}, %v: i32", 1), options), "memref.copy") == copies


def test_a_stated_layout_is_used():
    text = SET.replace(", %v: i32", " {bufferization.buffer_layout = strided<[2]>}, %v: i32", 1)
    assert signature(bufferized(text)) == "(memref<4xi32, strided<[2]>>, i32) -> memref<4xi32, strided<[2]>>"


@pytest.mark.parametrize(("access", "copies"), [("read", 0), ("read-write", 1)])
def test_stated_access_of_an_external_function(access, copies):
    text = expand(f"""func.func private @outside(T {{bufferization.access = "{access}"}})
      func.func @main(%a: T) -> T {{
        call @outside(%a) : (T) -> ()
        return %a : T
      }}""")
    assert count(bufferized(text), "memref.copy") == copies


def test_alignment_and_memory_space():
    module = bufferized(FRESH.replace("4xi32>", "4xi32, 3>"), "buffer-alignment=16 use-encoding-for-memory-space")
    (alloc,) = module.walk(memref.Alloc)
    assert (alloc.alignment, str(alloc.result.type)) == (16, "memref<4xi32, 3>")


@pytest.mark.parametrize(
    ("policy", "type"), [("fully-dynamic-layout-map", STRIDED), ("identity-layout-map", "memref<4xi32>")]
)
def test_unknown_ops_keep_their_tensors(policy, type):
    text = str(bufferized(UNKNOWN, f"allow-unknown-ops unknown-type-conversion={policy}"))
    assert f"bufferization.to_buffer %1 : tensor<4xi32> to {type}" in text
    assert "bufferization.to_tensor" in text


def test_a_dialect_filter_leaves_the_other_dialects():
    module = bufferized(FRESH, "dialect-filter=tensor", base="")
    assert (count(module, "tensor.empty"), count(module, "bufferization.to_tensor")) == (0, 1)
    assert_same_results(FRESH, module)


@pytest.mark.parametrize(
    "body",
    [
        """%r = scf.forall (%i) in (1) shared_outs(%o = %a) -> T {
          scf.forall.in_parallel { tensor.parallel_insert_slice %t into %o[0] [4] [1] : T into T }
        }""",
        """%lanes = vector.broadcast %v : i32 to vector<4xi32>
        %mask = vector.constant_mask [2] : vector<4xi1>
        %r = vector.mask %mask { vector.transfer_write %lanes, %t[%c0] : vector<4xi32>, T } : vector<4xi1> -> T""",
    ],
)
def test_a_dialect_filter_adds_nothing_to_a_region_that_may_hold_no_more(body):
    text = expand(f"""func.func @main(%a: T, %v: i32) -> T {{
      %t = linalg.fill ins(%v : i32) outs(%a : T) -> T
      {body}
      return %r : T
    }}""")
    assert_same_results(text, bufferized(text, "dialect-filter=linalg,bufferization", base=""))


def test_the_older_spelling_accepts_a_function_with_a_destination():
    assert count(bufferized(SET, base="bufferize-function-boundaries=1 allow-return-allocs=0"), "memref.alloc") == 0


@pytest.mark.parametrize(
    ("text", "options", "line", "words"),
    [
        (FRESH, "allow-return-allocs=0", 4, r"%filled \(result 0\).*--buffer-results-to-out-params"),
        (LOOP, "", 3, "%b in another buffer than %t.*allow-return-allocs-from-loops"),
        (UNKNOWN, "", 3, "allow-unknown-ops"),
        (FORALL, "dialect-filter=tensor,func", 3, "add scf to dialect-filter"),
        (UNREACHABLE, "", 6, "%u is used before it is defined.*--canonicalize"),
        (CHOICE, "", 2, "element by element"),
        (FRESH, "must-infer-memory-space", 2, "which memory space"),
        (
            expand("func.func @main(%a: T) -> T {\n%r = arith.addi %a, %a : T\nreturn %r : T\n}"),
            "",
            2,
            "--convert-elementwise-to-linalg",
        ),
        (
            expand(
                "func.func @main(%a: T, %b: T) -> (T, T) {\n%r = bufferization.materialize_in_destination %b in %a : (T, T) -> T\nreturn %r, %a : T, T\n}"
            ),
            "",
            2,
            "must use the buffer of %a",
        ),
    ],
)
def test_errors_are_at_the_op_and_say_what_would_help(text, options, line, words):
    with pytest.raises(pyopt.Error, match=words) as caught:
        bufferized(text, options, base="bufferize-function-boundaries")
    assert caught.value.location.line == line


def test_options_that_contradict_each_other_are_refused():
    with pytest.raises(pyopt.Error, match="need test-analysis-only"):
        bufferized(SET, "print-conflicts")


def test_an_op_that_cannot_be_rewritten_can_still_be_analysed():
    assert count(bufferized(CHOICE, "test-analysis-only"), "arith.select") == 1


def test_an_operand_that_the_callee_does_not_read_is_not_copied_to_fit_its_layout():
    text = """func.func private @filled(%t: tensor<2xi32>, %v: i32) -> tensor<2xi32> {
      %r = linalg.fill ins(%v : i32) outs(%t : tensor<2xi32>) -> tensor<2xi32>
      return %r : tensor<2xi32>
    }
    func.func @main(%a: tensor<4xi32>, %v: i32) -> tensor<2xi32> {
      %s = tensor.extract_slice %a[0] [2] [2] : tensor<4xi32> to tensor<2xi32>
      %r = call @filled(%s, %v) : (tensor<2xi32>, i32) -> tensor<2xi32>
      return %r : tensor<2xi32>
    }"""
    module = bufferized(text, "function-boundary-type-conversion=identity-layout-map")
    assert count(module, "memref.copy") == 0
    assert_same_results(text, module)


def test_with_function_boundaries_the_analysis_marks_only_functions():
    text = """
    func.func private @same(%t: tensor<1xi8>) -> tensor<1xi8> { return %t : tensor<1xi8> }
    %empty = tensor.empty() : tensor<1xi8>
    %r = func.call @same(%empty) : (tensor<1xi8>) -> tensor<1xi8>"""
    marked = [op.name for op in bufferized(text, "test-analysis-only").walk() if op.attributes]
    assert marked == ["func.return"]

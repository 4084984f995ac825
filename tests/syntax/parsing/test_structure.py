"""Names, blocks, locations, aliases and resources."""

import pytest

from pyopt import ir
from pyopt.syntax import PrintOptions, print_op
from tests.support import assert_prints_as_upstream, assert_rejected, mlir_opt, parse

LOCATED = """
#early = loc("early")
module {
  func.func @f(%a: i32 loc(#late), %b: i32 {a.b} loc(callsite("callee" at #early))) -> i32 {
    %0 = arith.addi %a, %b : i32 loc(fused<"m">[#early, "w"("x":1:2)])
    "a.b"() ({
    ^entry(%x: i1 loc("argument")):
      "a.c"() {l = loc("attribute"("shared"))} : () -> () loc("shared")
    }) {m = affine_map<(i) -> (i)>} : () -> () loc(#late)
    %mask = vector.constant_mask [1] : vector<2xi1> loc("mask")
    %1 = vector.mask %mask {
      %any = vector.reduction <or>, %mask : vector<2xi1> into i1 loc("masked")
      vector.yield %any : i1 loc("masking")
    } : vector<2xi1> -> i1 loc("masking")
    return %0 : i32 loc(unknown)
  } loc("function")
} loc("module")
#late = loc("late":3:4)
"""


@pytest.mark.parametrize(
    "text",
    [
        '%a:2, %b = "a.b"() : () -> (i1, i2, i3)  "a.c"(%a, %a#1, %b#0) : (i1, i2, i3) -> ()',
        '"a.b"(%later) : (i1) -> ()  %later = "a.c"() : () -> i1',
        '"a b.c"() ({}, {^a:}, {^a(%x: i1): "a.c"()[^b] : () -> ()  ^b: "a.d"()[^b, ^b] : () -> ()  ^c: "a.e"() : () -> ()}) : () -> ()',
        '"a.b"() <{m = affine_map<(i) -> (i + 1)>}> {n = affine_map<(i) -> (i + 2)>} : () -> ()  "a.c"() <1> : () -> ()  "a.d"() <{}> : () -> ()',
        "func.func @f(%x: i1 {a.m = affine_map<(i) -> (i + 1)>}, %y: memref<2xi1, affine_map<(i) -> (i + 2)>>) { return }",
        'func.func @f() { builtin.module { module {} }  "a.b"() ({ builtin.module {} }) : () -> ()  return }',
        '!t = f32  #a = 1.0 : !t  #b = #a  "a.b"() {a = tensor<2x!t, #b>} : () -> ()',
        '"func.func"() ({}) {sym_name = "a", function_type = () -> (), sym_visibility = "private"} : () -> ()',
        '%0 = "memref.alloc"() {operand_segment_sizes = array<i32: 0, 0>} : () -> memref<f32>',
        'func.func @f(%x: index) { %0 = index.cmp "eq"(%x, %x)  %1 = gpu.thread_id "x"  %2 = gpu.block_id #gpu<dim y>  return }',
        "gpu.module @m [#nvvm.target<O = 3, verifyTarget = false>] {}",
        'func.func @f(%x: i8) { %0 = arith.cmpi "slt", %x, %x : i8  return }',
        "func.func @f(%v: vector<2xi8>) { %0 = vector.reduction #vector.kind<add>, %v : vector<2xi8> into i8  return }",
        """"a.b"() {a = dense_resource<k.1> : tensor<1xi8>} : () -> ()
        {-# external_resources: {tool: {blob: "0x08000000ab", on: true, text: "a\\"b"}, empty: {}},
            dialect_resources: {builtin: {unused: "0x0100000001", k.1: "0x04000000ff"}} #-}""",
    ],
    ids=lambda text: text[:30],
)
def test_prints_as_upstream(text):
    assert_prints_as_upstream(text)


@pytest.mark.parametrize(
    ("flags", "options"),
    [([], {}), (["--mlir-print-op-generic"], {"generic": True}), (["--mlir-print-local-scope"], {"local_scope": True})],
)
def test_debug_info(flags, options):
    printed = print_op(parse(LOCATED), PrintOptions(debug_info=True, **options))
    assert printed.strip() == mlir_opt(LOCATED, "--mlir-print-debuginfo", *flags)


def test_an_unknown_property_is_dropped_as_upstream_drops_it_but_with_a_warning():
    warnings = []
    with ir.handling_diagnostics(warnings.append):
        assert_prints_as_upstream('"builtin.module"() <{sym_nam = "a"}> ({^a:}) : () -> ()')
    assert [warning.message for warning in warnings] == [
        "'builtin.module' has no property 'sym_nam', so it is dropped; did you mean 'sym_name'?"
    ]


def test_the_resources_of_other_dialects_are_kept():
    section = '{-#\n  dialect_resources: {\n    other: {\n      key: "0x04000000AB"\n    }\n  }\n#-}\n'
    assert str(parse(section)).endswith(section)


def test_blobs_of_one_name_from_two_files_stay_apart():
    text = '"a.b"() {a = dense_resource<w> : tensor<1xi8>} : () -> () {-# dialect_resources: {builtin: {w: "0x01000000%s"}} #-}'
    module = parse(text % "0A")
    parse(text % "0B").contents.first.move_to(module.contents)
    assert [op.attributes["a"].data for op in parse(str(module)).contents] == [b"\x0a", b"\x0b"]


def test_an_inner_op_prints_with_its_names_and_no_aliases():
    module = parse("func.func @f(%i: index) { %x = affine.apply affine_map<(i) -> (i + 1)>(%i)  return }")
    assert str(list(module.walk())[2]) == "%0 = affine.apply affine_map<(d0) -> (d0 + 1)>(%arg0)"


def test_invalid_ir_can_still_be_printed():
    module = parse("func.func private @f()")
    module.contents.first.properties["function_type"] = ir.I1
    assert '"func.func"() <{function_type = i1' in str(module)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('%a = "a.b"() : () -> i1\n%a = "a.b"() : () -> i1 // here', "already defined"),
        ('%a = "a.b"() : () -> i1\n"a.c"(%a) : (i2) -> () // here', "used as i2"),
        ('"a.c"(%a) : (i2) -> ()\n%a = "a.b"() : () -> i1 // here', "was used as i2"),
        ('%a = "a.b"() : () -> i1\n"a.c"(%a#1) : (i1) -> () // here', "no result #1"),
        ('%total = "a.b"() : () -> i1\n"a.c"(%totl) : (i1) -> () // here', "did you mean '%total'?"),
        ('%a, %b = "a.b"() : () -> i1', "given 2 names"),
        ('"a.b"() ({\n"a.c"()[^x] : () -> () // here\n}) : () -> ()', "not a block"),
        ('"a.b"() ({^x:\n^x: // here\n}) : () -> ()', "already defined"),
        ("func.func @f(%a: i1) {\n^x: // here\nreturn }", "takes no label"),
        ('"a.b"() : i1', "function type"),
        ('"a.b"() // here\n\n"a.c"() : () -> ()', "expected ':'"),
        ("module { // here\n\n", "the end of the input"),
        ("module {} loc(#absent)", "not defined as a location"),
        ("#a = array<i1: 1>", "true and false"),
        ("#a = dense<[]> : tensor<0x4xi8>", "do not have the shape"),
        ("module attributes {linalg.mine} {}", "does not define"),
        ("#a = 1\n#a = 2 // here", "already defined"),
        ("{-# other: {} #-}", "not a section 'other'"),
        ('{-# dialect_resources: {builtin: {\nk: "0x03000000" // here\n}} #-}', "power of two"),
        ('{-# dialect_resources: {builtin: {\nk: "text" // here\n}} #-}', "hex string"),
    ],
)
def test_invalid(text, words):
    assert_rejected(text, words)

"""Pointers, globals and calls, and the faults that they can commit."""

import numpy as np
import pytest

from tests.interpreter.support import assert_faults, evaluate, line_of, main

DECLARATIONS = """
llvm.func @malloc(i64) -> !llvm.ptr
llvm.func @free(!llvm.ptr)
llvm.mlir.global private constant @table(dense<[[1, 2], [3, 4]]> : tensor<2x2xi32>) : !llvm.array<2 x array<2 x i32>>
llvm.func @local(%n: i64) -> !llvm.ptr {
  %p = llvm.alloca %n x i32 : (i64) -> !llvm.ptr
  llvm.return %p : !llvm.ptr
}
"""
START = """%n = llvm.mlir.constant(16) : i64 %x = llvm.mlir.constant(7 : i32) : i32
%heap = llvm.call @malloc(%n) : (i64) -> !llvm.ptr // allocated
%stack = llvm.alloca %n x i8 : (i64) -> !llvm.ptr
%table = llvm.mlir.addressof @table : !llvm.ptr
"""
FREE = "llvm.call @free(%heap) : (!llvm.ptr) -> ()\n"


def program(body, returns="", before=""):
    end = f"{FREE} return %r : {returns}" if returns else ""
    return main(f"{START}{body}\n{end}", "", returns, DECLARATIONS + before)


def at(base, index, element="i32"):
    return f"%p = llvm.getelementptr %{base}[{index}] : (!llvm.ptr) -> !llvm.ptr, {element}\n"


def store(pointer):
    return f"llvm.store %x, %{pointer} : i32, !llvm.ptr"


def copy(kind, target, source, length="n"):
    return f'"llvm.intr.{kind}"(%{target}, %{source}, %{length}) <{{isVolatile = false}}> : (!llvm.ptr, !llvm.ptr, i64) -> ()'


EIGHT = "%eight = llvm.mlir.constant(8) : i64\n"


@pytest.mark.parametrize(
    ("words", "body"),
    [
        ("use after free", store("heap") + "\n" + FREE + store("heap")),
        ("double free", FREE + FREE.strip()),
        ("invalid free", "llvm.call @free(%stack) : (!llvm.ptr) -> ()"),
        ("invalid free", at("heap", 1) + "llvm.call @free(%p) : (!llvm.ptr) -> ()"),
        ("use after return", "%p = llvm.call @local(%n) : (i64) -> !llvm.ptr\n" + store("p")),
        (
            "use after return",
            """%saved = llvm.intr.stacksave : !llvm.ptr
            %p = llvm.alloca %n x i8 : (i64) -> !llvm.ptr
            llvm.intr.stackrestore %saved : !llvm.ptr\n"""
            + store("p"),
        ),
        ("out of bounds", at("heap", 4) + store("p")),
        ("out of bounds", at("heap", -1) + store("p")),
        ("out of bounds", at("heap", 13, "i8") + store("p")),
        ("out of bounds", at("heap", 1 << 30, "!llvm.array<64 x i8>") + store("p")),
        ("null", "%p = llvm.mlir.zero : !llvm.ptr\n" + store("p")),
        ("constant", store("table")),
        ("constant", copy("memcpy", "table", "heap")),
        ("overlap", EIGHT + at("heap", 1) + copy("memcpy", "p", "heap", "eight")),
        ("uninitialized", "%v = llvm.load %heap : !llvm.ptr -> i32\n%w = llvm.add %v, %x : i32"),
        ("uninitialized", store("heap") + "%v = llvm.load %heap : !llvm.ptr -> i64\n%w = llvm.add %v, %n : i64"),
        ("uninitialized", "%p = llvm.load %heap : !llvm.ptr -> !llvm.ptr\n" + store("p")),
        ("aligned", at("heap", 1) + "%v = llvm.load %p : !llvm.ptr -> vector<2xi32>"),
        ("not a function", "llvm.call %table() : !llvm.ptr, () -> ()"),
        ("has the type", "%p = llvm.mlir.addressof @free : !llvm.ptr\nllvm.call %p() : !llvm.ptr, () -> ()"),
        ("assumed", "llvm.intr.assume %false : i1"),
        ("trapped", "llvm.intr.trap"),
    ],
)
def test_faults(words, body):
    assert_faults(program(f"{body} // here"), words)


def test_a_fault_tells_where_the_buffer_was_allocated_and_freed():
    text = program(f"{FREE.strip()} // freed\n{store('heap')} // here")
    notes = assert_faults(text, "use after free").diagnostic.notes
    assert [note.location.line for note in notes] == [line_of(text, "// allocated"), line_of(text, "// freed")]


def test_a_leak_is_located_at_its_malloc():
    assert_faults(program("").replace("// allocated", "// here"), "leak of 16 bytes")


def test_a_pointer_survives_being_an_integer_and_being_stored():
    body = f"""%i = llvm.ptrtoint %table : !llvm.ptr to i64 {EIGHT}
        %j = llvm.add %i, %eight : i64
        %q = llvm.inttoptr %j : i64 to !llvm.ptr
        llvm.store %q, %heap : !llvm.ptr, !llvm.ptr
        {copy("memcpy", "stack", "heap")}
        %p = llvm.load %stack : !llvm.ptr -> !llvm.ptr
        %r = llvm.load %p : !llvm.ptr -> i32"""
    assert evaluate(program(body, "i32")) == 3


def test_memmove_may_overlap():
    body = f"""{copy("memcpy", "heap", "table")} {EIGHT} {at("heap", 1)} {copy("memmove", "p", "heap", "eight")}
        %r = llvm.load %heap : !llvm.ptr -> vector<4xi32>"""
    assert evaluate(program(body, "vector<4xi32>")).tolist() == [1, 1, 2, 4]


@pytest.mark.parametrize(
    ("constant", "type", "expected"),
    [
        ("[1 : i8, 2 : i16]", "!llvm.struct<(i8, i16)>", [1, -1, 2, 0]),
        ("[1 : i8, 2 : i16]", "!llvm.struct<packed (i8, i16)>", [1, 2, 0, -1]),
        ('"ab"', "!llvm.array<2 x i8>", [97, 98, -1, -1]),
        ("dense<[1, 2, 3, 4]> : vector<4xi4>", "vector<4xi4>", [0x21, 0x43, -1, -1]),
        ("dense<[true, false, true]> : vector<3xi1>", "vector<3xi1>", [5, -1, -1, -1]),
    ],
)
def test_layout(constant, type, expected):
    body = f"""%ones = llvm.mlir.constant(-1 : i8) : i8
        "llvm.intr.memset"(%heap, %ones, %n) <{{isVolatile = false}}> : (!llvm.ptr, i8, i64) -> ()
        %v = llvm.mlir.constant({constant}) : {type}
        llvm.store %v, %heap : {type}, !llvm.ptr
        %w = llvm.load %heap : !llvm.ptr -> {type}
        llvm.store %w, %heap : {type}, !llvm.ptr
        %r = llvm.load %heap : !llvm.ptr -> vector<4xi8>"""
    assert evaluate(program(body, "vector<4xi8>")).tolist() == expected


def test_addresses_of_members_and_of_lanes():
    body = """%null = llvm.mlir.zero : !llvm.ptr
        %i = llvm.mlir.constant(dense<[0, -1]> : vector<2xi8>) : vector<2xi8>
        %p = llvm.getelementptr %null[%i, 1, %x] : (!llvm.ptr, vector<2xi8>, i32) -> vector<2x!llvm.ptr>,
          !llvm.struct<(i8, array<8 x i16>)>
        %r = llvm.ptrtoint %p : vector<2x!llvm.ptr> to vector<2xi64>"""
    assert evaluate(program(body, "vector<2xi64>")).tolist() == [2 + 14, 2 + 14 - 18]


def test_a_global_of_zeros_may_be_longer_than_any_value():
    type = "!llvm.array<20000000 x i8>"
    before = f"llvm.mlir.global private @big() : {type} {{ %z = llvm.mlir.zero : {type} llvm.return %z : {type} }}"
    body = f"%big = llvm.mlir.addressof @big : !llvm.ptr {at('big', 4999999)} %r = llvm.load %p : !llvm.ptr -> i32"
    assert evaluate(program(body, "i32", before)) == 0


def test_an_initializer_may_point_to_a_function():
    before = """llvm.func @twice(%x: i32) -> i32 { %r = llvm.add %x, %x : i32 llvm.return %r : i32 }
        llvm.mlir.global private @hook() : !llvm.ptr {
          %f = llvm.mlir.addressof @twice : !llvm.ptr
          llvm.return %f : !llvm.ptr
        }"""
    body = """%p = llvm.mlir.addressof @hook : !llvm.ptr
        %f = llvm.load %p : !llvm.ptr -> !llvm.ptr
        %r = llvm.call %f(%x) : !llvm.ptr, (i32) -> i32"""
    assert evaluate(program(body, "i32", before)) == 14


@pytest.mark.parametrize(
    ("operation", "expected"),
    [("xchg", 16), ("sub", -9), ("nand", -1), ("umax", 16), ("uinc_wrap", 8), ("udec_wrap", 6), ("usub_sat", 0)],
)
def test_atomic_updates(operation, expected):
    body = f"""{store("heap")} %y = llvm.trunc %n : i64 to i32
        %old = llvm.atomicrmw {operation} %heap, %y monotonic : !llvm.ptr, i32
        %s = llvm.cmpxchg %heap, %old, %old monotonic monotonic : !llvm.ptr, i32
        %r = llvm.extractvalue %s[0] : !llvm.struct<(i32, i1)>"""
    assert evaluate(program(body, "i32")) == expected


def test_lanes_that_are_masked_off_may_be_out_of_bounds():
    body = f"""{at("table", 1)} %others = llvm.mlir.zero : vector<4xi32>
        %m = llvm.mlir.constant(dense<[true, false, true, {{}}]> : vector<4xi1>) : vector<4xi1>
        %r = llvm.intr.masked.load %p, %m, %others {{{{alignment = 4 : i32}}}} // here
          : (!llvm.ptr, vector<4xi1>, vector<4xi32>) -> vector<4xi32>"""
    np.testing.assert_array_equal(evaluate(program(body.format("false"), "vector<4xi32>")), [2, 0, 4, 0])
    assert_faults(program(body.format("true"), "vector<4xi32>"), "out of bounds")


def test_switch():
    text = """llvm.func @main(%a: i8) -> i8 {
          %one = llvm.mlir.constant(1 : i8) : i8
          llvm.switch %a : i8, ^end(%a : i8) [255: ^end(%one : i8)]
        ^end(%r: i8):
          llvm.return %r : i8
        }"""
    assert [evaluate(text, number) for number in (-1, 5)] == [1, 5]

from pathlib import Path

import pytest

import pyopt
from pyopt import ir
from pyopt.backends import to_llvm_ir
from pyopt.dialects import llvm
from pyopt.syntax import parse_type
from tests.support import assert_prints_as_upstream, assert_rejected

EVERY_OP = Path(__file__).with_name("every_op.mlir").read_text()
ARGUMENTS = "%i: i32, %f: f32, %c: i1, %p: !llvm.ptr, %v: vector<4xf32>, %s: !llvm.struct<(i32, array<2 x f32>)>"
STRUCT = "!llvm.struct<(i32, array<2 x f32>)>"


def test_prints_as_upstream():
    assert_prints_as_upstream(EVERY_OP)


def test_reads_back_what_it_prints():
    text = str(pyopt.parse(EVERY_OP))
    assert str(pyopt.parse(text)) == text


def test_generic_form_keeps_an_absent_unnamed_addr_absent():
    assert_prints_as_upstream('"llvm.func"() <{function_type = !llvm.func<void ()>, sym_name = "f"}> ({}) : () -> ()')


@pytest.mark.parametrize(
    ("op", "words"),
    [
        ("%0 = llvm.add %f, %f : f32", "signless integer"),
        ("%0 = llvm.mlir.undef : vector<2x2xf32>", "a type that LLVM has"),
        ("%0 = llvm.mlir.undef : index", "a type that LLVM has"),
        ("%0 = llvm.mlir.undef : !llvm.array<2 x void>", "an array cannot hold"),
        ("%0 = llvm.mlir.constant(1.0 : f32) : f64", "cannot make a value of type f64"),
        ("%0 = llvm.mlir.constant(dense<1> : vector<3xi32>) : vector<4xi32>", "from a constant of vector<3xi32>"),
        ('%0 = llvm.mlir.constant("abc") : !llvm.array<2 x i8>', "cannot make a value"),
        ('%0 = llvm.icmp "less" %i, %i : i32', "'less' is not one of eq"),
        ("%0 = llvm.sext %i : i32 to i8", "must widen"),
        ("%0 = llvm.fptosi %v : vector<4xf32> to i32", "lane by lane"),
        ("%0 = llvm.bitcast %p : !llvm.ptr to i64", "leave pointers"),
        ("%0 = llvm.bitcast %f : f32 to i64", "keep the width"),
        (f"%0 = llvm.extractvalue %s[1, 2] : {STRUCT}", "out of bounds"),
        (f"%0 = llvm.extractvalue %s[0, 0] : {STRUCT}", "neither a struct nor an array"),
        (f"%0 = llvm.insertvalue %f, %s[0] : {STRUCT}", "needs 'value' to be i32"),
        ("%0 = llvm.shufflevector %v, %v [8] : vector<4xf32>", "cannot pick lane 8"),
        (f"%0 = llvm.getelementptr %p[0, %i] : (!llvm.ptr, i32) -> !llvm.ptr, {STRUCT}", "needs a constant"),
        ("%0 = llvm.getelementptr %p[0, 0] : (!llvm.ptr) -> !llvm.ptr, f32", "more indices"),
        ("%0 = llvm.getelementptr %p[2147483648] : (!llvm.ptr) -> !llvm.ptr, f32", "32 bits"),
        ("%0 = llvm.load %p atomic acquire : !llvm.ptr -> i32", "needs an alignment"),
        ("llvm.store %i, %p atomic acquire {alignment = 4} : i32, !llvm.ptr", "ordering 'acquire'"),
        ("%0 = llvm.atomicrmw fadd %p, %i monotonic : !llvm.ptr, i32", "to work atomically"),
        ("%0 = llvm.cmpxchg %p, %c, %c monotonic monotonic : !llvm.ptr, i1", "8, 16, 32"),
        ("llvm.call @missing() : () -> ()", "not defined"),
        ("llvm.call @f(%i) : (i32) -> ()", "but @f has the type"),
        ("llvm.call @variadic(%i) : (i32) -> ()", "write vararg(!llvm.func<void (...)>)"),
        ("llvm.call %i() : i32, () -> ()", "must be a pointer"),
        ('llvm.call_intrinsic "sqrt"() : () -> ()', "starts with 'llvm.'"),
        ("%0 = llvm.mlir.addressof @g : !llvm.ptr", "address space 3"),
        ("llvm.return %i : i32\n^next:", "but @f returns ()"),
        ("llvm.switch %c : i1, ^next [2: ^next]\n^next:", "does not fit in i1"),
        ("llvm.cond_br %c weights([1]), ^next, ^next\n^next:", "but 1 weight"),
    ],
)
def test_rejects_ops(op, words):
    first, newline, rest = op.partition("\n")
    text = f"""
        llvm.func @variadic(...)
        llvm.mlir.global @g() {{addr_space = 3 : i32}} : i32
        llvm.func @f({ARGUMENTS}) {{
          {first} // here{newline}{rest}
          llvm.return
        }}"""
    assert_rejected(text, words)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("llvm.func @f() -> (i32, i32)", "at most one result"),
        ("llvm.func @f(memref<f32>)", "in its signature"),
        ("llvm.func internal @f()", "has no body"),
        ("llvm.mlir.global @g(1 : i32)", "needs a type"),
        ("llvm.mlir.global @g(1 : i32) : f32", "cannot make a value"),
        ("llvm.mlir.global @g() : i32 { llvm.return }", "must give @g a value of type i32"),
        ("llvm.mlir.global @g() : i32 { llvm.fence seq_cst llvm.return }", "has effects"),
    ],
)
def test_rejects_symbols(text, words):
    assert_rejected(text, words)


def test_constructors_infer_result_types():
    function = llvm.Func("f", llvm.FunctionType(ir.F32, (llvm.PTR,)), ir.Block([llvm.PTR]))
    builder = ir.Builder(function.body.entry)
    one = builder.emit(llvm.Constant(ir.IntegerAttr(1, ir.INDEX)))
    pair = llvm.StructType((ir.I8, ir.F32))
    address = builder.emit(llvm.GetElementPtr(builder.emit(llvm.Alloca(one, pair)), [one, 1], pair, no_wrap={"nuw"}))
    value = builder.emit(llvm.INTRINSICS["sqrt"](builder.emit(llvm.Load(address, ir.F32))))
    filled = builder.emit(llvm.InsertValue(builder.emit(llvm.Poison(pair)), value, [1]))
    builder.insert(llvm.Return(builder.emit(llvm.ExtractValue(filled, [1]))))
    pyopt.verify(function)
    assert [one.type, address.type, filled.type] == [ir.I64, llvm.PTR, pair]
    assert "llvm.getelementptr nuw %1[%0, 1]" in str(function)


def test_only_plain_loads_may_be_removed():
    module = pyopt.parse(EVERY_OP)
    assert [ir.is_dead(op) for op in module.walk(llvm.Load)] == [True, False, True]


TYPES = [
    "i1", "i24", "i64", "i128", "i200", "f16", "f80", "f128", "!llvm.ptr<3>", "vector<3xf32>", "vector<17xi1>",
    "vector<32xf64>", "!llvm.array<3 x i24>", "!llvm.struct<()>", "!llvm.struct<(i8, vector<3xf32>, i16)>",
    "!llvm.struct<packed (i8, i64, i24)>", "!llvm.struct<(i1, array<0 x i64>, struct<(i16, i8)>, i8)>",
]  # fmt: skip


@pytest.mark.parametrize("text", TYPES)
def test_layout_is_that_of_llvm(text):
    binding = pytest.importorskip("llvmlite.binding")
    target = binding.create_target_data("e-m:e-i64:64-i128:128-f80:128-n8:16:32:64-S128")
    code = binding.parse_assembly(to_llvm_ir(pyopt.parse(f"llvm.mlir.global @g() : {text}")))
    theirs, ours = code.get_global_variable("g").global_value_type, parse_type(text)
    assert (llvm.size_of(ours), llvm.alignment_of(ours)) == (
        target.get_abi_size(theirs),
        target.get_abi_alignment(theirs),
    )
    if isinstance(ours, llvm.StructType):
        assert list(llvm.member_offsets(ours)) == [
            target.get_element_offset(theirs, i) for i in range(len(ours.members))
        ]

import re
import subprocess
from pathlib import Path

import pytest

import pyopt
from pyopt import ir
from pyopt.backends import to_llvm_ir
from pyopt.dialects import llvm
from pyopt.dialects.builtin import Module
from tests.support import assert_prints_as_upstream, parse, upstream_tool

EVERY_OP = (Path(__file__).parents[2] / "dialects/llvm/every_op.mlir").read_text()


def tool(name, text, *flags):
    done = subprocess.run([upstream_tool(name), *flags], input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def normalized(text):
    """As LLVM prints it, less names and whatever depends on the target."""
    text = tool("opt", text, "-S", "-passes=strip,strip-dead-prototypes")
    lines = re.sub(r", align \d+| #\d+| *;.*", "", text).splitlines()
    return [line for line in lines if line and not line.startswith(("source_filename", "!", "attributes"))]


def assert_translates_as_upstream(text):
    assert normalized(to_llvm_ir(parse(text))) == normalized(tool("mlir-translate", text, "--mlir-to-llvmir"))


def test_llvm_accepts_every_op():
    assert "define i1 @arithmetic" in tool("opt", to_llvm_ir(parse(EVERY_OP)), "-S")


@pytest.mark.parametrize("name", ["arithmetic", "aggregates"])
def test_instructions_are_upstreams(name):
    assert_translates_as_upstream(re.search(rf"(?ms)^llvm.func @{name}.*?^}}", EVERY_OP)[0].replace(" {note}", ""))


def test_every_simple_intrinsic_is_upstreams():
    floats, integers = ir.VectorType((4,), ir.F32), ir.VectorType((4,), ir.I32)
    block = ir.Block([floats, integers, ir.F32, ir.I32, ir.VectorType((4,), ir.I1)])
    f, i, x, n, mask = block.arguments
    covered = []
    for name, intrinsic in llvm.INTRINSICS.items():
        lanes, start = (f, x) if ".f" in name else (i, n)
        families = [
            (llvm.FloatUnaryIntrinsic, [f]),
            (llvm.FloatBinaryIntrinsic, [f, f]),
            (llvm.FMA | llvm.FMulAdd, [f, f, f]),
            (llvm.IntegerUnaryIntrinsic | llvm.Abs | llvm.Ctlz | llvm.Cttz, [i]),
            (llvm.IntegerBinaryIntrinsic | llvm.WithOverflow, [i, i]),
            (llvm.Reduction, [lanes]),
            (llvm.OrderedReduction, [start, lanes]),
            (llvm.MaskedReduction, [start, lanes, mask, n]),
        ]
        covered += [intrinsic(*operands) for family, operands in families if issubclass(intrinsic, family)]
    for op in [*covered, llvm.Return()]:
        block.insert(op)
    module = Module(ir.Block([], [llvm.Func("f", llvm.FunctionType(llvm.VOID, block.argument_types), block)]))
    assert len(covered) > 70
    assert_prints_as_upstream(str(module))
    assert_translates_as_upstream(str(module))


def test_constants_are_upstreams():
    constants = [
        "(0.1 : f32) : f32", "(-0.0 : f32) : f32", "(1.0e-45 : f32) : f32", "(0x7FC12345 : f32) : f32",
        "(0xFF800000 : f32) : f32", "(0.1 : f64) : f64", "(0.1 : f16) : f16", "(0.1 : bf16) : bf16",
        "(1.5 : f80) : f80", "(1.5 : f128) : f128", "(-1.5 : f8E5M2) : i8", "(true) : i1", "(-1 : i8) : i32",
        "(300 : index) : i8", "(-5 : i256) : i256", "(dense<[true, false]> : vector<2xi1>) : vector<2xi1>",
        "(dense<2.0> : vector<2x3xf32>) : !llvm.array<2 x vector<3xf32>>",
        "(dense<[[1, 2], [3, -4]]> : tensor<2x2xindex>) : !llvm.array<2 x array<2 x i64>>",
        "(dense<[(1.0, 2.0), (3.0, 4.0)]> : tensor<2xcomplex<f32>>) : !llvm.array<2 x struct<(f32, f32)>>",
        "(dense<0> : tensor<1000xi32>) : !llvm.array<1000 x i32>", '("\\22\\5C\\0A\\FF")',
    ]  # fmt: skip
    assert_translates_as_upstream("\n".join(f"llvm.mlir.global @g{n}{text}" for n, text in enumerate(constants)))


def test_a_large_constant_is_written_as_bytes():
    text = f"llvm.mlir.global @g(dense<{list(range(100))}> : tensor<100xi16>) : !llvm.array<100 x i16>"
    written = to_llvm_ir(parse(text))
    assert written.startswith('@g = global [200 x i8] c"\\00\\00\\01\\00\\02\\00')
    assert written.endswith('\\63\\00", align 2\n')


def test_text_of_the_user_stays_text():
    text = r"""
        llvm.mlir.global @"a\22 = global i8 0\0A@\22b"("\22\0A@c = global i8 0") {section = "\22\0A"}
        llvm.func @"0"() attributes {passthrough = ["{ ret void } define void @d()", ["key", "\22\0A"]]} {
          llvm.fence syncscope("\22) seq_cst\0A") seq_cst
          llvm.return
        }"""
    assert_translates_as_upstream(text)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("func.func private @f() // here", "'func.func' is not in the LLVM dialect"),
        ("llvm.func @f() {\n%0 = arith.constant 1 : i32 // here\nllvm.return }", "'arith.constant' is not in"),
        ("llvm.func @f() {\nllvm.func @g() // here\nllvm.return }", "symbol"),
        ("llvm.mlir.global @g() : !llvm.array<2 x index> // here", "no type for index"),
        ('llvm.func @"a\\00"() // here', "zero byte"),
        ("llvm.func @f() attributes {passthrough = [1]} // here", "must be a string"),
        ("llvm.mlir.global @g(dense_resource<gone> : tensor<2xi8>) : !llvm.array<2 x i8> // here", "not in the file"),
        (
            "llvm.mlir.global @g() : f32 { %0 = llvm.mlir.zero : f32\n%1 = llvm.fneg %0 : f32 // here\nllvm.return %1 : f32 }",
            "cannot initialize a global",
        ),
    ],
)
def test_refusals_are_located(text, words):
    with pytest.raises(pyopt.Error, match=words) as caught:
        to_llvm_ir(parse(text))
    assert caught.value.location.line == text[: text.index("// here")].count("\n") + 1


def test_a_huge_splat_is_refused_before_it_is_spelled_out():
    text = "llvm.mlir.global constant @g(dense<{}> : tensor<100000000000xi8>) : !llvm.array<100000000000 x i8>"
    assert "zeroinitializer" in to_llvm_ir(pyopt.parse(text.format(0)))
    with pytest.raises(pyopt.Error, match=r"1:1: .*repeats one number over more than 1 GiB"):
        to_llvm_ir(pyopt.parse(text.format(1)))

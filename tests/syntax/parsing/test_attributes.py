"""Types and attributes, against what mlir-opt prints."""

import random

import pytest

import pyopt
from pyopt.ir.builtin.floats import FLOAT_FORMATS
from pyopt.syntax import parse_attribute
from tests.support import assert_prints_as_upstream, assert_rejected, mlir_opt, parse

LONG_TUPLE = f"tuple<{'i1, ' * 16}memref<2xi1, affine_map<(i) -> (i + 1)>>>"
VALID = rf"""
i0; si1; ui128; i16777215; index; none; tf32; complex<i3>; tuple<>; tuple<f32, tuple<i1>>; {LONG_TUPLE}
() -> (); (i1) -> (i1); () -> (() -> ()); vector<f32>; vector<2x3xindex>; tensor<*xcomplex<f32>>
tensor<0x4xf32>; tensor<0xf32>; tensor<4 x ? x f32>; tensor<4xf32, 1>; tensor<4x!a.b, "sparse">
memref<*xf32, 2>; memref<2xf32, 0 : i32>; memref<2xf32, 1 : i32>; memref<2xf32, "global">; memref<2xmemref<f32>>
memref<2xf32, #gpu.address_space<workgroup>>; memref<2xf32, affine_map<(i) -> (i)>, 1>
memref<?x2xf32, strided<[?, -1], offset: ?>>; memref<f32, strided<[], offset: 0>>
255 : i8; 255 : ui8; -1 : si1; -1 : i1; -0x10; 18446744073709551615; 1.; 1.5e3 : f16; 0xFF800000 : f32; 1.0e400
[1, 1.0, 1 : i32, 0x7FF0000000000000 : f64, 1 : si64, 1 : index, true, unit, "a" : i64]
"\00\ff\\\"é\t"; "a" : none; @"a b"::@c::@"1"; {{"a b" = 1, "1" = unit, z.b$c, i32 = i32, "é"}}
array<i64>; array<i1: true, false>; array<i8: 255, -1>; array<ui8: 255>; array<f32: 1.0, 0x7F800000>
dense<> : tensor<2x0x3xf32>; dense<[[], []]> : tensor<2x0xi32>; dense<[1, 1]> : vector<2xi32>; dense<1> : memref<2xi8>
dense<[[1.0], [1.0e40]]> : tensor<2x1xf32>; dense<[-1, 0]> : tensor<2xsi1>; dense<[(1, 2), (3, 4)]> : tensor<2xcomplex<i8>>
dense<"0x05"> : tensor<4xi1>; dense<"0xFF"> : tensor<18xi1>; dense<"0x0000803F"> : tensor<3xf32>
dense<[{"1, 0, 0, " * 34}1]> : tensor<103xi1>; dense<[{"-1, " * 100}1]> : tensor<101xi17>
dense<["a>", "b\n"]> : tensor<2x!a.b>; dense<"0x00"> : tensor<2x!a.b>; dense_resource<a.b> : tensor<?xi8>
sparse<> : tensor<2xf32>; sparse<[[0, 0], [1, 1]], [1.0, 2.0]> : tensor<2x2xf32>; sparse<1, 1.0> : tensor<2x2xf32>
sparse<[0, 1], "0x0100"> : tensor<2xi8>; affine_set<(i) : ()>; affine_set<(i)[s] : (i >= s, i <= 4, i == 2 * s)>
affine_map<(mod)[] -> (mod mod 2, --2, 0x10 * mod)>
#foo<bar>; #foo<"x">; #foo.bar-x; #foo.bar<(i) -> (i)> : i32; #foo.a.b<"a>b">; !foo<bar<1>>; !foo<1>
[distinct[3]<1>, distinct[1]<>, distinct[3]<1>, distinct[0]<distinct[9]<"a">>]
loc("a":1); loc("a":1:2 to :5); loc("a":1:2 to 1:2); loc("a":1:2 to 3:5); loc(fused[]); loc(fused<1>[])
loc(callsite("a"("b":1:1) at fused<affine_map<() -> ()>>["c", unknown, "c"])); loc(fused["a", fused["b", "c"]])
"""


def holding(attributes):
    return "".join(f'"a.b"() {{x = {attribute}}} : () -> ()\n' for attribute in attributes)


def test_every_kind():
    assert_prints_as_upstream(holding(VALID.strip().replace("\n", "; ").split("; ")))


def test_random_floats_of_every_format():
    chance = random.Random(0)
    literals = []
    for name, format in FLOAT_FORMATS.items():
        leading = format.stores_leading_bit << format.fraction_bits  # without it, f80 has no normal number
        literals += [f"0x{chance.getrandbits(format.width) | leading:X} : {name}" for _ in range(60)]
        literals += [
            f"{chance.randrange(1000)}.{chance.randrange(1000)}e{chance.randint(-9, 9)} : {name}" for _ in range(60)
        ]
    text = holding([f"[{', '.join(literals)}]"])
    assert str(parse(text)).strip().split(", ") == mlir_opt(text).split(", ")


def test_random_affine_expressions():
    chance = random.Random(0)

    def expression(depth, leaves):
        if depth == 0 or chance.random() < 0.15:
            return chance.choice(leaves)
        operator = chance.choice(["+", "+", "-", "-", "*", "*", "mod", "floordiv", "floordiv", "ceildiv"])
        rhs = expression(depth - 1, leaves) if operator in "+-" else expression(chance.randint(0, 1), symbolic)
        return f"({expression(depth - 1, leaves)} {operator} {rhs})"

    symbolic = ["s0", "s1", "0", "1", "2", "2", "4", "-1", "-4"]
    maps = [f"affine_map<(d0, d1)[s0, s1] -> ({expression(4, symbolic + ['d0', 'd1'] * 4)})>" for _ in range(400)]
    maps.append("affine_map<(d0, d1) -> (d0 * 4 + d1 - (d1 floordiv 2) * 2)>")
    assert str(parse(holding(maps))).strip().splitlines() == mlir_opt(holding(maps)).splitlines()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("256 : i8", "does not fit in i8"),
        ("128 : si8", "does not fit in si8"),
        ("-1 : ui8", "does not fit in ui8"),
        ("1 : f32", "such as 1.0"),
        ("1.0 : i32", "not an integer"),
        ("0x10000 : f16", "16 bits"),
        ("1.0 : tensor<2xf32>", "write dense<1.0>"),
        (r'"\q"', "may escape"),
        ("{a, a}", "given twice"),
        ("array<i4: 1>", "whole bytes"),
        ("dense<[1, 2]> : tensor<3xi8>", "shape"),
        ("dense<1> : tensor<?xi8>", "static shape"),
        ('dense<"0x010"> : tensor<2xi8>', "pairs of hex digits"),
        ('dense<"0x010203"> : tensor<2xi8>', "3 bytes"),
        ('dense<"ab"> : tensor<2xi8>', "must be hex"),
        ("sparse<[[2]], [1]> : tensor<2xi8>", "outside"),
        ("tensor<4f32>", "expected 'x'"),
        ("tensor<2xtensor<f32>>", "cannot hold"),
        ("memref<2xf32, unit>", "a memory space is"),
        ("vector<0xf32>", "positive"),
        ("memref<2xf32, strided<[1, 1]>>", "layout for 2 dimensions"),
        ("affine_map<(i, j) -> (i * j)>", "not affine"),
        ("affine_map<(i) -> (j)>", "neither a dimension nor a symbol"),
        ("#mpa", "not defined"),
        ("#a.b<(>)>", "expected ')'"),
        ("#a.b<\x000\x00>", "null character"),
        ("[distinct[0]<1>, distinct[0]<2>]", "already stands for"),
    ],
)
def test_invalid(text, words):
    assert_rejected(holding([text]), words)


def test_an_attribute_alone():
    assert str(parse_attribute(" [ 1 , 2.0 : f32 ] ")) == "[1, 2.000000e+00 : f32]"
    with pytest.raises(pyopt.Error, match="expected the end of the input"):
        parse_attribute("1 2")

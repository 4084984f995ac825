"""Each rule, inline and on arrays, against a reference in exact Python numbers."""

import math
import random
from fractions import Fraction
from itertools import product

import numpy as np
import pytest

from pyopt import ir
from pyopt.runtime.numbers import dtype_of, rounded, scalar_rounder
from tests.interpreter.support import assert_faults, evaluate, main


def apply(op, types, result, *columns):
    """`op` on each row, first in a scalar loop and then on whole tensors. `{0}` and so on stand for the types."""
    n = len(columns[0])
    tensors = [f"tensor<{n}x{type}>" for type in (*types, result)]
    parameters = ", ".join(f"%t{k}: {tensors[k]}" for k in range(len(types)))
    extracts = "\n".join(f"%s{k} = tensor.extract %t{k}[%i] : {tensors[k]}" for k in range(len(types)))
    scalar, whole = (
        op.replace("$", ", ".join(f"%{kind}{k}" for k in range(len(types)))).format(*spelled)
        for kind, spelled in (("s", (*types, result)), ("t", tensors))
    )
    body = f"""
      %m = memref.alloc() : memref<{n}x{result}>
      affine.for %i = 0 to {n} {{
        {extracts}
        %r = {scalar}
        memref.store %r, %m[%i] : memref<{n}x{result}>
      }}
      %w = {whole}
      return %m, %w : memref<{n}x{result}>, {tensors[-1]}"""
    return evaluate(main(body, parameters, f"memref<{n}x{result}>, {tensors[-1]}"), *columns)


def as_signed(bits, width):
    return bits - (bits >> (width - 1) << width)


def quotient(a, b):
    return math.trunc(Fraction(a, b))


# Each takes the signed operands, the unsigned ones and the width; None where the result is not defined.
INTEGER_OPS = {
    "arith.addi": lambda a, b, u, v, w: a + b,
    "arith.subi": lambda a, b, u, v, w: a - b,
    "arith.muli": lambda a, b, u, v, w: a * b,
    "arith.andi": lambda a, b, u, v, w: u & v,
    "arith.ori": lambda a, b, u, v, w: u | v,
    "arith.xori": lambda a, b, u, v, w: u ^ v,
    "arith.maxsi": lambda a, b, u, v, w: max(a, b),
    "arith.minsi": lambda a, b, u, v, w: min(a, b),
    "arith.maxui": lambda a, b, u, v, w: max(u, v),
    "arith.minui": lambda a, b, u, v, w: min(u, v),
    "arith.shli": lambda a, b, u, v, w: u * 2**v if v < w else None,
    "arith.shrsi": lambda a, b, u, v, w: a // 2**v if v < w else None,
    "arith.shrui": lambda a, b, u, v, w: u // 2**v if v < w else None,
    "arith.divui": lambda a, b, u, v, w: u // v if v else None,
    "arith.remui": lambda a, b, u, v, w: u % v if v else None,
    "arith.ceildivui": lambda a, b, u, v, w: math.ceil(Fraction(u, v)) if v else None,
    "arith.remsi": lambda a, b, u, v, w: a - quotient(a, b) * b if b else None,
    "arith.divsi": lambda a, b, u, v, w: quotient(a, b) if b and a // b < 2 ** (w - 1) else None,
    "arith.floordivsi": lambda a, b, u, v, w: a // b if b and a // b < 2 ** (w - 1) else None,
    "arith.ceildivsi": lambda a, b, u, v, w: math.ceil(Fraction(a, b)) if b and a // b < 2 ** (w - 1) else None,
    "math.ipowi": lambda a, b, u, v, w: math.trunc(Fraction(a) ** b) if a and abs(b) < 9 else None,
}
COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
WIDTHS = [1, 5, 8, 24, 32, 64, 100]


def corners(width):
    half = 1 << (width - 1)
    return sorted({n % (2 * half) for n in (0, 1, 2, 3, -1, -2, -7, half, half - 1, half // 3, width - 1)})


def assert_bits(results, expected, width):
    for result in results:
        assert [int(n) % (1 << width) for n in result] == [n % (1 << width) for n in expected]


def column(numbers):
    return np.array(numbers, object)


@pytest.mark.parametrize("width", WIDTHS)
def test_integer_ops_wrap_at_their_width(width):
    for name, reference in INTEGER_OPS.items():
        rows = [
            (u, v, reference(as_signed(u, width), as_signed(v, width), u, v, width))
            for u, v in product(corners(width), repeat=2)
        ]
        a, b, expected = zip(*(row for row in rows if row[2] is not None), strict=True)
        assert_bits(apply(f"{name} $ : {{0}}", [f"i{width}"] * 2, f"i{width}", column(a), column(b)), expected, width)


@pytest.mark.parametrize("width", WIDTHS)
def test_integer_comparisons_counts_and_casts(width):
    type, bits = f"i{width}", corners(width)
    a, b = zip(*product(bits, repeat=2), strict=True)
    for predicate in ("eq", "ne", "slt", "sge", "ule", "ugt"):
        read = (lambda n: as_signed(n, width)) if predicate[0] == "s" else int
        expected = [eval(f"{read(x)} {COMPARISONS[predicate[-2:]]} {read(y)}") for x, y in zip(a, b, strict=True)]
        assert_bits(apply(f"arith.cmpi {predicate}, $ : {{0}}", [type] * 2, "i1", column(a), column(b)), expected, 1)
    digits = [f"{n:0{width}b}" for n in bits]
    for name, expected in {
        "ctlz": [width - len(d.lstrip("0")) for d in digits],
        "cttz": [width - len(d.rstrip("0")) for d in digits],
        "ctpop": [d.count("1") for d in digits],
        "absi": [abs(as_signed(n, width)) for n in bits],
    }.items():
        assert_bits(apply(f"math.{name} $ : {{0}}", [type], type, column(bits)), expected, width)
    for other in set(WIDTHS) - {width}:
        casts = {"extsi": [as_signed(n, width) for n in bits], "extui": bits} if other > width else {"trunci": bits}
        for name, expected in casts.items():
            assert_bits(apply(f"arith.{name} $ : {{0}} to {{1}}", [type], f"i{other}", column(bits)), expected, other)


def test_extended_arithmetic():
    body = """%s, %o = arith.addui_extended %a, %b : i64, i1
      %l, %h = arith.mulsi_extended %a, %b : i64
      %m, %u = arith.mului_extended %a, %b : i64
      return %s, %o, %l, %h, %u : i64, i1, i64, i64, i64"""
    assert evaluate(main(body, "%a: i64, %b: i64", "i64, i1, i64, i64, i64"), -2, 3) == (1, True, -6, -1, 2)


def same_floats(a, b):
    return [repr(float(x)) for x in a] == [repr(float(x)) for x in b]


def nearest(exact, type):
    return type.format.decode(type.format.encode_ratio(exact < 0, abs(exact.numerator), exact.denominator))


@pytest.mark.parametrize("name", ["f64", "f32", "f16", "bf16", "tf32", "f8E5M2", "f8E4M3FN"])
def test_float_ops_round_once(name):
    type, generator = ir.FloatType(name), random.Random(0)
    a, b, c = (
        [
            type.format.decode(type.format.encode(generator.uniform(0.1, 9) * generator.choice([-1, 1])))
            for _ in range(40)
        ]
        for _ in range(3)
    )
    for op, arity, exact in [
        ("arith.addf", 2, lambda x, y, z: x + y),
        ("arith.mulf", 2, lambda x, y, z: x * y),
        ("arith.divf", 2, lambda x, y, z: x / y),
        ("math.fma", 3, lambda x, y, z: x * y + z),
    ]:
        expected = [nearest(exact(*map(Fraction, row)), type) for row in zip(a, b, c, strict=True)]
        for result in apply(f"{op} $ : {{0}}", [name] * arity, name, *(a, b, c)[:arity]):
            assert same_floats(result, expected), op


@pytest.mark.parametrize("name", ["f16", "bf16", "tf32", "f8E5M2", "f8E4M3FN", "f8E4M3FNUZ", "f6E2M3FN", "f4E2M1FN"])
def test_ties_round_to_even_and_near_ties_do_not(name):
    type = ir.FloatType(name)
    format = type.format
    codes = [
        code % (1 << (type.width - 1))
        for code in (*range(40), *range(-40, 0), *range(1 << (type.width - 2), (1 << (type.width - 2)) + 40))
    ]
    ties = [(format.decode(code) + format.decode(code + 1)) / 2 for code in codes]
    numbers = [
        sign * tie * nudge
        for tie in ties
        if math.isfinite(tie)
        for nudge in (1, 1 + 2**-40, 1 - 2**-40)
        for sign in (1, -1)
    ]
    expected = [format.decode(format.encode(number)) for number in numbers]
    assert same_floats(map(scalar_rounder(type), numbers), expected)
    with np.errstate(all="ignore"):
        assert same_floats(rounded(np.array(numbers), type), expected)


SPECIALS = [0.0, -0.0, 0.5, -1.0, 1.0, 1.5, -2.5, 1e-30, 100.0, 3e38, math.inf, -math.inf, math.nan]
UNARY = "absf acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 floor log log10 log1p log2 round roundeven rsqrt sin sinh sqrt tan tanh trunc"


def test_scalars_and_arrays_agree_on_special_values():
    for name in UNARY.split():
        assert same_floats(*apply(f"math.{name} $ : {{0}}", ["f32"], "f32", SPECIALS)), name
    a, b = zip(*product(SPECIALS, repeat=2), strict=True)
    for name in [
        "math.atan2",
        "math.powf",
        "math.copysign",
        *(f"arith.{n}f" for n in ("sub", "div", "rem", "maximum", "minimum", "maxnum", "minnum")),
    ]:
        assert same_floats(*apply(f"{name} $ : {{0}}", ["f32"] * 2, "f32", a, b)), name


@pytest.mark.parametrize("predicate", [way + order for way in "ou" for order in COMPARISONS])
def test_float_comparisons(predicate):
    a, b = zip(*product([0.0, -0.0, 1.0, math.nan], repeat=2), strict=True)
    expected = [
        predicate[0] == "u" if math.isnan(x + y) else eval(f"{x} {COMPARISONS[predicate[1:]]} {y}")
        for x, y in zip(a, b, strict=True)
    ]
    assert_bits(apply(f"arith.cmpf {predicate}, $ : {{0}}", ["f32"] * 2, "i1", a, b), expected, 1)


@pytest.mark.parametrize(
    ("op", "types", "result", "columns", "expected"),
    [
        ("arith.maximumf $ : {0}", ["f32"] * 2, "f32", [[0.0, -0.0, 1], [-0.0, 0.0, math.nan]], [0.0, 0.0, math.nan]),
        ("arith.minimumf $ : {0}", ["f32"] * 2, "f32", [[0.0, -0.0, 1], [-0.0, 0.0, math.nan]], [-0.0, -0.0, math.nan]),
        ("arith.maxnumf $ : {0}", ["f32"] * 2, "f32", [[math.nan, 2], [1, math.nan]], [1, 2]),
        ("math.round $ : {0}", ["f32"], "f32", [[2.5, -2.5, -0.2, 0.49999997]], [3, -3, -0.0, 0]),
        (
            "math.erf $ : {0}",
            ["f32"],
            "f32",
            [np.linspace(-5, 5, 81)],
            np.float32([math.erf(x) for x in np.linspace(-5, 5, 81)]),
        ),
        ("math.fma $ : {0}", ["f32"] * 3, "f32", [[1 + 2**-12], [1 + 2**-12], [2**-80]], [1 + 2**-11 + 2**-23]),
        ("math.fpowi $ : {0}, {1}", ["f32", "i32"], "f32", [[-2, 0], [3, -1]], [-8, math.inf]),
        ("math.fpowi $ : {0}, {1}", ["f32", "i64"], "f32", [[-1, -1], [2**62 + 1, 2**62]], [-1, 1]),
        ("math.isnormal $ : {0}", ["f16"], "i1", [[0, 1e-6, 1, math.inf]], [0, 0, 1, 0]),
        ("arith.sitofp $ : {0} to {1}", ["i64"], "f32", [[2**60 + 2**36 + 1]], [2**60 + 2**37]),
        ("arith.sitofp $ : {0} to {1}", ["i64"], "bf16", [[2**60 + 2**52 + 1]], [2**60 + 2**53]),
        ("arith.uitofp $ : {0} to {1}", ["i64"], "f64", [[-1]], [2**64]),
        ("arith.sitofp $ : {0} to {1}", ["i1"], "f32", [[True]], [-1]),
        ("arith.fptosi $ : {0} to {1}", ["f32"], "i8", [[-128.9, 127.9]], [-128, 127]),
        ("arith.fptoui $ : {0} to {1}", ["f32"], "i8", [[-0.9, 255.5]], [0, -1]),
        ("arith.bitcast $ : {0} to {1}", ["bf16"], "i16", [[-2.0]], [-0x4000]),
        ("arith.truncf $ toward_zero : {0} to {1}", ["f32"], "f16", [[2051, -2051, 1e9]], [2050, -2050, 65504]),
        (
            "arith.truncf $ upward : {0} to {1}",
            ["f32"],
            "f16",
            [[2048.5, -2051, 1e9, 1e-20]],
            [2050, -2050, math.inf, 2**-24],
        ),
    ],
)
def test_known_values(op, types, result, columns, expected):
    for array in apply(op, types, result, *columns):
        assert array.dtype == dtype_of(ir.FloatType(result) if "f" in result else ir.IntegerType(int(result[1:])))
        assert same_floats(array, expected)


@pytest.mark.parametrize(
    ("op", "good", "bad"),
    [
        ("arith.addi %a, %b overflow<nsw>", (100, 27), (100, 28)),
        ("arith.addi %a, %b overflow<nuw>", (100, 100), (-1, 1)),
        ("arith.subi %a, %b overflow<nuw>", (-1, 1), (1, 2)),
        ("arith.shli %a, %b overflow<nsw>", (-1, 7), (1, 7)),
        ("arith.shli %a, %b", (1, 7), (1, 8)),
        ("arith.shrui %a, %b exact", (4, 2), (5, 2)),
        ("arith.divsi %a, %b exact", (-4, 2), (-5, 2)),
    ],
)
def test_poison_passes_through_arithmetic_and_faults_at_a_branch(op, good, bad):
    body = f"""%p = {op} : i8
      %q = arith.cmpi eq, %p, %a : i8
      %unchosen = arith.select %true, %a, %p : i8
      scf.if %q {{}} // here
      return %unchosen : i8"""
    text = main(body, "%a: i8, %b: i8", "i8")
    assert evaluate(text, *good) == good[0]
    assert op.split()[0] in assert_faults(text, "poison", *bad).notes[0].message


def test_poison_is_per_element():
    body = """%i = arith.fptosi %x : tensor<2xf32> to tensor<2xi8>
      %j = arith.addi %i, %i : tensor<2xi8>
      %r = tensor.extract %j[%at] : tensor<2xi8>
      return %r : i8 // here"""
    text = main(body, "%x: tensor<2xf32>, %at: index", "i8")
    assert evaluate(text, [3, math.nan], 0) == 6
    assert_faults(text, "result 0 is a poison value", [3, math.nan], 1)


@pytest.mark.parametrize("type", ["i32", "tensor<i32>"])
@pytest.mark.parametrize(("a", "b", "words"), [(1, 0, "division by zero"), (-(2**31), -1, "overflows")])
def test_undefined_division(type, a, b, words):
    assert_faults(main(f"%q = arith.divsi %a, %b : {type} // here", f"%a: {type}, %b: {type}"), words, a, b)


def test_index_dialect():
    body = """%n = index.constant -7
      %w = index.sizeof
      %a = index.ceildivs %n, %c2
      %b = index.remu %n, %w
      %c = index.cmp ult(%c1, %n)
      %d = index.castu %n : index to i8
      %e = index.xor %n, %c1
      return %a, %b, %c, %d, %e : index, index, i1, i8, index"""
    assert evaluate(main(body, returns="index, index, i1, i8, index")) == (-3, 57, True, -7, -8)


def test_floats_beyond_64_bits_are_refused_by_name():
    assert_faults(main("%x = arith.constant 1.0 : f128 // here"), "f128")


@pytest.mark.parametrize("type", ["f16", "bf16"])
def test_a_bitcast_keeps_the_payload_of_a_nan(type):
    body = f"%f = arith.bitcast %x : i16 to {type} %y = arith.bitcast %f : {type} to i16 return %y : i16"
    assert evaluate(main(body, "%x: i16", "i16"), -1) == -1

"""arith, index and math, against the interpreter."""

import itertools

import numpy as np
import pytest

import pyopt
from tests.lowering.llvm.agreement import FULL, assert_agrees
from tests.support import count, transformed

EDGES = [-128, -127, -7, -2, -1, 0, 1, 2, 7, 126, 127]


def binary(name, type, results=1):
    types, values = ", ".join([type] * results), ", ".join(f"%r#{i}" for i in range(results))
    return f"func.func @f(%a: {type}, %b: {type}) -> ({types}) {{ %r:{results} = {name} %a, %b : {type} return {values} : {types} }}"


def unary(name, type, result=None):
    return f"func.func @f(%a: {type}) -> {result or type} {{ %r = {name} %a : {type} return %r : {result or type} }}"


def columns(pairs, dtype=np.int8):
    return tuple(np.array(list(pairs), dtype).T)


@pytest.mark.parametrize(
    "name",
    [
        "addi",
        "subi",
        "muli",
        "divsi",
        "divui",
        "remsi",
        "remui",
        "ceildivsi",
        "ceildivui",
        "floordivsi",
        "andi",
        "ori",
        "xori",
        "maxsi",
        "maxui",
        "minsi",
        "minui",
    ],
)
def test_integer_ops_at_the_extremes(name):
    a, b = columns(pair for pair in itertools.product(EDGES, EDGES) if pair[1] and pair != (-128, -1))
    assert_agrees(binary(f"arith.{name}", f"vector<{len(a)}xi8>"), (a, b))


@pytest.mark.parametrize("name", ["arith.mulsi_extended", "arith.mului_extended"])
def test_two_results_on_rows(name):
    a, b = columns(itertools.product(EDGES, EDGES))
    assert_agrees(binary(name, "vector<11x11xi8>", 2), (a.reshape(11, 11), b.reshape(11, 11)))


def test_carry():
    text = "func.func @f(%a: i8, %b: i8) -> (i8, i1) { %s, %c = arith.addui_extended %a, %b : i8, i1 return %s, %c : i8, i1 }"
    assert_agrees(text, (-1, 1), (127, 1), (0, 0))


@pytest.mark.parametrize(
    "name",
    ["add", "sub", "mul", "divs", "divu", "rems", "remu", "ceildivs", "ceildivu", "floordivs", "maxs", "minu", "xor"],
)
def test_index_ops(name):
    text = f"func.func @f(%a: index, %b: index) -> index {{ %r = index.{name} %a, %b return %r : index }}"
    assert_agrees(text, (-(2**63), 3), (2**63 - 1, -2), (-7, -7))


@pytest.mark.parametrize("name", ["arith.index_cast", "arith.index_castui", "index.casts", "index.castu"])
@pytest.mark.parametrize("type", ["i8", "i64", "i128"])
def test_index_casts(name, type):
    text = f"func.func @f(%a: index) -> index {{ %n = {name} %a : index to {type} %r = {name} %n : {type} to index return %r : index }}"
    assert_agrees(text, (-3,), (300,))


@pytest.mark.parametrize("name", ["addf", "divf", "remf", "maximumf", "minimumf", "maxnumf", "minnumf"])
def test_float_ops(name):
    a, b = columns(itertools.product([np.nan, -np.inf, -1.5, 0, 4], repeat=2), np.float32)
    assert_agrees(binary(f"arith.{name}", "vector<25xf32>"), (a, b))


@pytest.mark.parametrize("mode", ["to_nearest_even", "downward", "upward", "toward_zero", "to_nearest_away"])
def test_rounding_modes(mode):
    values = np.array(
        [0, 1, 1 + 2**-11, 1 + 3 * 2**-11, 1.0001, 1.0009, 2**-25, 1e-20, 65510, 1e9, np.inf, np.nan], np.float32
    )
    text = f"func.func @f(%a: vector<12xf32>) -> vector<12xf16> {{ %r = arith.truncf %a {mode} : vector<12xf32> to vector<12xf16> return %r : vector<12xf16> }}"
    assert_agrees(text, (values,), (-values,))


def test_constants_and_selects_of_any_rank():
    assert_agrees(
        """func.func @f(%a: vector<2x2xindex>, %flag: i1) -> (vector<2x2xindex>, vector<f32>) {
          %k = arith.constant dense<[[1, 2], [3, -4]]> : vector<2x2xindex>
          %less = arith.cmpi slt, %a, %k : vector<2x2xindex>
          %least = arith.select %less, %a, %k : vector<2x2xi1>, vector<2x2xindex>
          %r = arith.select %flag, %least, %k : vector<2x2xindex>
          %one = arith.constant dense<1065353216> : vector<i32>
          %f = arith.bitcast %one : vector<i32> to vector<f32>
          return %r, %f : vector<2x2xindex>, vector<f32>
        }""",
        ([[0, 5], [5, 0]], True),
        ([[0, 5], [5, 0]], False),
    )


@pytest.mark.parametrize(
    "name", ["asinh", "atanh", "cbrt", "erf", "erfc", "expm1", "log1p", "rsqrt", "tanh", "acos", "exp2", "roundeven"]
)
@pytest.mark.parametrize(("element", "rtol"), [("f64", 1e-12), ("f32", 1e-6), ("bf16", 1e-2)])
def test_functions(name, element, rtol):
    assert_agrees(unary(f"math.{name}", f"vector<2x2x{element}>"), ([[1e-20, 0.25], [0.5, 0.75]],), rtol=rtol)


@pytest.mark.parametrize("name", ["isnan", "isinf", "isfinite", "isnormal"])
def test_classes(name):
    assert_agrees(unary(f"math.{name}", "vector<6xf32>", "vector<6xi1>"), ([np.nan, -np.inf, np.inf, -0.0, 1e-40, -2],))


def test_ipowi():
    pairs = (
        pair for pair in itertools.product([-128, -3, -1, 0, 1, 2], [-128, -3, 0, 1, 5, 127]) if pair[0] or pair[1] >= 0
    )
    assert_agrees(binary("math.ipowi", "i8"), *pairs)


@pytest.mark.parametrize(("type", "power"), [("i8", -3), ("i32", 5), ("i64", 2**62 + 1), ("i64", -2)])
def test_fpowi(type, power):
    text = f"func.func @f(%a: f32, %n: {type}) -> f32 {{ %r = math.fpowi %a, %n : f32, {type} return %r : f32 }}"
    module = transformed(text, FULL)
    assert pyopt.run(module, -1.0, power) == (-1) ** (power % 2)
    assert pyopt.run(module, 0.5, power) == 0.5**power


def test_a_constant_whose_data_is_left_out_stays_so():
    text = "func.func @f() -> vector<3xi32> { %c = arith.constant dense_resource<__elided__> : vector<3xi32> return %c : vector<3xi32> }"
    assert "llvm.mlir.constant(dense_resource<__elided__>" in str(transformed(text, FULL))


def test_libm_takes_even_what_has_an_intrinsic():
    module = assert_agrees(unary("math.sin", "f16"), (0.5,), pipeline=f"convert-math-to-libm,{FULL}", rtol=1e-3)
    assert "llvm.call @sinf" in str(module)


@pytest.mark.parametrize("name", ["erf", "exp"])
def test_a_private_function_gives_up_the_name_of_one_in_libm(name):
    text = unary(f"math.{name}", "f64").replace("@f", f"private @{name}")
    text += f"func.func @f(%a: f64) -> f64 {{ %r = call @{name}(%a) : (f64) -> f64 return %r : f64 }}"
    assert f"llvm.call @{name}_0(" in str(assert_agrees(text, (0.5,), rtol=1e-12))


def test_a_declaration_of_the_program_is_used():
    text = "func.func private @erff(f32) -> f32\n" + unary("math.erf", "f32")
    assert count(transformed(text, "convert-math-to-llvm"), "func.call") == 1
    assert count(assert_agrees(text, (0.5,), rtol=1e-6), "llvm.func") == 2


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            "func.func private @erff(i32)\n" + unary("math.erf", "f32"),
            r"needs the function @erff of type \(f32\) -> f32",
        ),
        (unary("math.erf", "f64").replace("@f", "@erf"), "would make @erf call itself"),
        (unary("arith.negf", "f8E5M2"), "'arith.negf' cannot be lowered: LLVM cannot compute with f8E5M2"),
    ],
)
def test_refusals(text, words):
    with pytest.raises(pyopt.Error, match=words):
        transformed(text, FULL)

"""Complex arithmetic agrees with numpy, in the interpreter, once spelled out, and in native code."""

import itertools
from random import Random

import numpy as np
import pytest

import pyopt
from pyopt import ir
from pyopt.dialects import complex as dialect
from tests.support import assert_prints_as_upstream, assert_rejected, count, parse, transformed

FUNCTIONS = {
    "abs": np.abs, "angle": np.angle, "re": np.real, "im": np.imag, "conj": np.conj, "neg": np.negative, "cos": np.cos,
    "sin": np.sin, "tan": np.tan, "tanh": np.tanh, "exp": np.exp, "expm1": np.expm1, "log": np.log, "sqrt": np.sqrt,
    "log1p": lambda z: np.log(1 + z), "rsqrt": lambda z: z**-0.5, "sign": lambda z: z / abs(z), "add": np.add,
    "sub": np.subtract, "mul": np.multiply, "div": np.divide, "pow": np.power, "eq": np.equal, "neq": np.not_equal,
    "atan2": lambda y, x: -1j * np.log((x + 1j * y) / np.sqrt(x * x + y * y)),
}  # fmt: skip
NUMBERS = np.array([complex(*z) for z in itertools.product([-3, -0.7, 1e-5, 0.4, 2.5], [-2, -1e-4, 0.3, 1.5])], "c8")


def mapped(name):
    kind = ir.find_op_class(f"complex.{name}")
    result = "f32" if issubclass(kind, dialect.ToReal) else "i1" if name in ("eq", "neq") else "complex<f32>"
    operands = "%a" if issubclass(kind, dialect.Unary) else "%a, %b"
    return (
        f"""func.func @main(%x: tensor<?xcomplex<f32>>, %y: tensor<?xcomplex<f32>>) -> tensor<?x{result}> {{
      %zero = arith.constant 0 : index
      %n = tensor.dim %x, %zero : tensor<?xcomplex<f32>>
      %e = tensor.empty(%n) : tensor<?x{result}>
      %r = linalg.map ins(%x, %y : tensor<?xcomplex<f32>>, tensor<?xcomplex<f32>>) outs(%e : tensor<?x{result}>)
        (%a: complex<f32>, %b: complex<f32>, %old: {result}) {{
          %c = complex.{name} {operands} : complex<f32>
          %d = arith.constant true
          %same = arith.select %d, %c, %c : {result}
          linalg.yield %same : {result}
        }}
      return %r : tensor<?x{result}>
    }}""",
        operands.count("%"),
    )


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_op_agrees_with_numpy_at_every_level(name):
    text, arity = mapped(name)
    inputs = NUMBERS, np.roll(NUMBERS, 7)
    expected = FUNCTIONS[name](*(each.astype(complex) for each in inputs[:arity]))
    spelled = transformed(text, "convert-complex-to-standard")
    assert name in ("re", "im") or not count(spelled, f"complex.{name}")
    for module in parse(text), spelled, transformed(text, "lower-to-llvm-pipeline"):
        np.testing.assert_allclose(pyopt.run(module, *inputs), expected, rtol=5e-6)
    assert_prints_as_upstream(text)


@pytest.mark.parametrize(
    "name, x, y, expected",
    [
        ("abs", 3e30 + 4e30j, 0, 5e30),
        ("abs", complex(np.nan, np.inf), 0, np.inf),
        ("div", 1e30 + 1e30j, 1e30j, 1 - 1j),
        ("div", 1 + 1j, 0, complex(np.inf, np.inf)),
        ("div", 1 + 1j, complex(np.inf, np.inf), 0),
        ("sqrt", -4, 0, 2j),
        ("sqrt", complex(-4, -0.0), 0, -2j),
        ("sqrt", 0, 0, 0),
        ("tanh", 200 + 1j, 0, 1),
        ("log1p", 1e-20, 0, 1e-20),
        ("pow", 0, 0, 1),
        ("sign", 0, 0, 0),
    ],
)
def test_the_formulas_hold_at_the_edges(name, x, y, expected):
    module = transformed(mapped(name)[0], "convert-complex-to-standard")
    np.testing.assert_allclose(pyopt.run(module, np.array([x], "c8"), np.array([y], "c8")), [expected], rtol=1e-6)


@pytest.mark.parametrize("name", ["div", "tanh"])
def test_native_code_and_checks_take_complex_numbers(name):
    pytest.importorskip("llvmlite")
    module, inputs = parse(mapped(name)[0]), (NUMBERS, np.roll(NUMBERS, 7))
    np.testing.assert_allclose(pyopt.compile(module)(*inputs), pyopt.run(module, *inputs), rtol=5e-6)
    pyopt.check(module, "convert-complex-to-standard", inputs=inputs)


def test_constants_and_bitcasts():
    text = """func.func @main() -> (i64, f32) {
      %z = complex.constant [1.0 : f32, -2.0 : f32] : complex<f32>
      %bits = complex.bitcast %z : complex<f32> to i64
      %back = complex.bitcast %bits : i64 to complex<f32>
      %im = complex.im %back : complex<f32>
      return %bits, %im : i64, f32
    }"""
    assert_prints_as_upstream(text)
    assert count(transformed(text, "canonicalize"), "complex.im") == 0
    for pipeline in "cse", "canonicalize", "convert-complex-to-llvm,lower-to-llvm-pipeline":
        assert pyopt.run(transformed(text, pipeline)) == (np.array(1 - 2j, "c8").view("i8"), -2)
    assert_rejected("%z = complex.constant [1.0, 2.0] : complex<f32>", "needs two numbers of type f32")


@pytest.mark.parametrize("lowering", ["convert-complex-to-standard", "convert-complex-to-llvm,lower-to-llvm-pipeline"])
def test_random_programs(lowering):
    for random in map(Random, range(4)):
        lines = []
        for k in range(2, 8):
            name, (a, b) = random.choice(["add", "sub", "mul", "neg", "conj"]), random.choices(range(k), k=2)
            lines.append(f"%z{k} = complex.{name} %z{a}{f', %z{b}' * (name in ('add', 'sub', 'mul'))} : !C")
        text = f"!C = complex<f64> func.func @main(%z0: !C, %z1: !C) -> !C {{ {' '.join(lines)} return %z7 : !C }}"
        inputs, lowered = (
            [complex(random.randint(-3, 3), random.randint(-3, 3)) for _ in "xy"],
            transformed(text, lowering),
        )
        assert f"complex.{name}" not in str(lowered)
        assert pyopt.run(lowered, *inputs) == pyopt.run(parse(text), *inputs)

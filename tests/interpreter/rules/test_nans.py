"""The sign and payload of a NaN survive all that only moves it, at every level and on both engines."""

import re

import numpy as np
import pytest

import pyopt
from pyopt import ir
from pyopt.ir.builtin.floats import FLOAT_FORMATS
from pyopt.runtime.numbers import dtype_of, from_bits, to_bits
from tests.interpreter.support import main
from tests.support import parse, transformed

TYPES = [name for name, format in FLOAT_FORMATS.items() if format.width <= 64]
COMPUTABLE = ["f16", "bf16", "f32", "f64"]

# Each takes %x of type F to %y.
MOVES = {
    "select": "%c = arith.cmpi eq, %k, %k : I  %z = arith.constant 1.0 : F  %y = arith.select %c, %x, %z : F",
    "memory": """%m = memref.alloca() : memref<2xF>  memref.store %x, %m[%c1] : memref<2xF>
        %y = memref.load %m[%c1] : memref<2xF>""",
    "parallel": """%m = memref.alloca() : memref<2xF>  %n = memref.alloca() : memref<2xF>
        scf.parallel (%i) = (%c0) to (%c2) step (%c1) {
          memref.store %x, %m[%i] : memref<2xF>  %e = memref.load %m[%i] : memref<2xF>
          memref.store %e, %n[%i] : memref<2xF>
        }
        %y = memref.load %n[%c1] : memref<2xF>""",
    "tensor": """%t = tensor.from_elements %x, %x : tensor<2xF>  %e = tensor.extract %t[%c0] : tensor<2xF>
        %u = tensor.insert %e into %t[%c1] : tensor<2xF>
        %p = tensor.pad %u low[1] high[0] { ^bb0(%i: index): tensor.yield %e : F } : tensor<2xF> to tensor<3xF>
        %y = tensor.extract %p[%c0] : tensor<3xF>""",
    "linalg": """%e = tensor.empty() : tensor<2x3xF>  %d = tensor.empty() : tensor<3x2xF>
        %f = linalg.fill ins(%x : F) outs(%e : tensor<2x3xF>) -> tensor<2x3xF>
        %t = linalg.transpose ins(%f : tensor<2x3xF>) outs(%d : tensor<3x2xF>) permutation = [1, 0]
        %y = tensor.extract %t[%c2, %c1] : tensor<3x2xF>""",
    "vector": """%p = ub.poison : vector<4xF>  %v = vector.insert %x, %p[1] : F into vector<4xF>
        %e = vector.extract %v[1] : F from vector<4xF>  %b = vector.broadcast %e : F to vector<2x4xF>
        %m = memref.alloca() : memref<vector<2x4xF>>  memref.store %b, %m[] : memref<vector<2x4xF>>
        %l = memref.load %m[] : memref<vector<2x4xF>>  %y = vector.extract %l[1, 3] : F from vector<2x4xF>""",
    "control": """%a = scf.for %i = %c0 to %c3 step %c1 iter_args(%s = %x) -> F {
          %r = func.call @same(%s) : (F) -> F  scf.yield %r : F
        }
        cf.br ^next(%a : F)
      ^next(%y: F):""",
}
SAME = "func.func private @same(%x: F) -> F { return %x : F }"
LEVELS = [None, "inline,canonicalize,cse", "lower-to-llvm-pipeline"]


def patterns(name):
    """Signalling and quiet NaNs of both signs, or what other codes of the format are special."""
    format = FLOAT_FORMATS[name]
    sign, ones = 1 << (format.width - 1), (1 << format.width) - 1
    infinity = format.encode(float("inf"))
    return sorted({sign, ones, ones ^ sign, ones ^ format.quiet_bit, infinity | 1, infinity | format.quiet_bit | 1})


def typed(text, name):
    """F stands for the float type, and I for the integer of its width."""
    types = {"F": name, "I": f"i{FLOAT_FORMATS[name].width}"}
    return re.sub(r"[FI]\b", lambda match: types[match[0]], text)


def at_level(text, level):
    """The module is printed and parsed again, as between two commands."""
    return parse(text if level is None else str(transformed(text, level)))


def unsigned(number, name):
    return int(number) % (1 << FLOAT_FORMATS[name].width)


def through_bitcasts(body, name):
    body = f"%x = arith.bitcast %k : I to F\n{body}\n%r = arith.bitcast %y : F to I  return %r : I"
    return typed(main(body, "%k: I", "I", SAME), name)


@pytest.mark.parametrize("name", [name for name in TYPES if FLOAT_FORMATS[name].width <= 16])
def test_every_code_survives_a_python_float(name):
    format = FLOAT_FORMATS[name]
    codes = [code for code in range(1 << format.width) if code < 256 or format.split(code) is None]
    assert [format.encode(format.decode(code)) for code in codes] == codes


@pytest.mark.parametrize("move", MOVES)
@pytest.mark.parametrize("name", [*COMPUTABLE, "tf32", "f8E5M2", "f8E4M3FN", "f8E5M2FNUZ"])
def test_a_value_that_is_only_moved(name, move):
    for level in LEVELS:
        module = at_level(through_bitcasts(MOVES[move], name), level)
        assert [unsigned(pyopt.run(module, bits), name) for bits in patterns(name)] == patterns(name)


@pytest.mark.parametrize("name", COMPUTABLE)
def test_moves_agree_with_native_code(name):
    pytest.importorskip("llvmlite")
    for move in "memory", "vector", "control":
        compiled = pyopt.compile(parse(through_bitcasts(MOVES[move], name)))
        assert [unsigned(compiled(bits), name) for bits in patterns(name)] == patterns(name)


@pytest.mark.parametrize("name", TYPES)
def test_constants(name):
    pytest.importorskip("llvmlite")
    codes = patterns(name)
    body = f"""%s = arith.constant {codes[1]:#x} : F  %b = arith.bitcast %s : F to I
        %t = arith.constant dense<[{", ".join(map(hex, codes))}]> : tensor<{len(codes)}xF>
        %e = tensor.extract %t[%i] : tensor<{len(codes)}xF>
        return %s, %b, %e : F, I, F"""
    text, type = typed(main(body, "%i: index", "F, I, F"), name), ir.FloatType(name)
    modules = [at_level(text, level) for level in LEVELS]
    engines = [*(lambda i, module=module: pyopt.run(module, i) for module in modules), pyopt.compile(modules[0])]
    for engine in engines:
        for index, code in enumerate(codes):
            scalar, bits, element = engine(index)
            assert to_bits(np.array([scalar, element]), type).tolist() == [codes[1], code]
            assert unsigned(bits, name) == codes[1]


@pytest.mark.parametrize("name", TYPES)
def test_arguments_results_and_callbacks(name):
    type = ir.FloatType(name)
    array = from_bits(np.array(patterns(name), np.uint64), type)
    body = "%y = func.call @back(%x) : (F) -> F  return %y, %m : F, memref<?xF>"
    text = typed(main(body, "%x: F, %m: memref<?xF>", "F, memref<?xF>", "func.func private @back(F) -> F"), name)
    for module in parse(text), transformed(text, "lower-to-llvm-pipeline"):
        for scalar in array:
            one, many = pyopt.run(module, scalar, array, callbacks={"back": lambda number: number})
            assert (np.array(one).tobytes(), many.tobytes()) == (np.array(scalar).tobytes(), array.tobytes())


@pytest.mark.parametrize("level", LEVELS)
def test_complex_numbers(level):
    body = """%e = memref.load %m[%c0] : memref<2xcomplex<f32>>  memref.store %x, %m[%c1] : memref<2xcomplex<f32>>
        return %e, %m : complex<f32>, memref<2xcomplex<f32>>"""
    text = main(body, "%x: complex<f32>, %m: memref<2xcomplex<f32>>", "complex<f32>, memref<2xcomplex<f32>>")
    numbers = np.array([0x7F800001, 0x80000000, 0x3F800000, 0xFFA00002], np.uint32).view(np.complex64)
    first, both = pyopt.run(at_level(text, level), numbers[1], numbers[[0, 0]])
    assert (first.tobytes(), both.tobytes()) == (numbers[0].tobytes(), numbers.tobytes())


@pytest.mark.parametrize("name", [*COMPUTABLE, "tf32", "f8E5M2", "f8E4M3FN", "f4E2M1FN"])
@pytest.mark.parametrize("form", ["scalar", "vector", "constant"])
def test_sign_operations_change_only_the_sign(name, form):
    type, sign = ir.FloatType(name), 1 << (FLOAT_FORMATS[name].width - 1)
    for bits in patterns(name):
        source = f"arith.constant {bits:#x} : F" if form == "constant" else "arith.bitcast %k : I to F"
        held, x = ("vector<2xF>", "%v") if form == "vector" else ("F", "%x")
        body = f"""%x = {source}  %v = vector.broadcast %x : F to vector<2xF>
            %n = arith.negf {x} : {held}  %a = math.absf {x} : {held}  %s = math.copysign %a, %n : {held}
            return %n, %a, %s : {held}, {held}, {held}"""
        text = typed(main(body, "%k: I", f"{held}, {held}, {held}"), name)
        for level in LEVELS if name in COMPUTABLE else LEVELS[:2]:
            results = [to_bits(np.ravel(each), type)[0] for each in pyopt.run(at_level(text, level), bits)]
            assert results == [bits ^ sign, bits & ~sign, bits ^ sign]


@pytest.mark.parametrize("held", ["F", "vector<2xF>"])
def test_a_format_without_negative_zero_keeps_its_zero_and_its_nan(held):
    text = typed(main(f"%n = arith.negf %x : {held} return %n : {held}", f"%x: {held}", held), "f8E4M3FNUZ")
    for code, negated in (0, 0), (0x80, 0x80), (1, 0x81):
        argument = np.full(() if held == "F" else 2, code, np.uint8).view(dtype_of(ir.FloatType("f8E4M3FNUZ")))
        assert np.ravel(pyopt.run(parse(text), argument)).view(np.uint8)[0] == negated


@pytest.mark.parametrize("name", COMPUTABLE)
@pytest.mark.parametrize("held", ["F", "vector<16xF>"])
def test_arithmetic_on_a_signalling_nan(name, held):
    """A sum is the NaN made quiet, in the folder too. `maxnumf` passes over the NaN."""
    format, type = FLOAT_FORMATS[name], ir.FloatType(name)
    bits = format.encode(float("-inf")) | 1
    nan, two = (text if held == "F" else f"dense<{text}>" for text in (hex(bits), "2.0"))
    body = f"""%x = arith.constant {nan} : {held}  %two = arith.constant {two} : {held}
        %sum = arith.addf %two, %x : {held}  %max = arith.maxnumf %x, %two : {held}
        %min = arith.minnumf %two, %x : {held}  return %sum, %max, %min : {held}, {held}, {held}"""
    for level in LEVELS:
        results = pyopt.run(at_level(typed(main(body, "", f"{held}, {held}, {held}"), name), level))
        wanted = [bits | format.quiet_bit, format.encode(2.0), format.encode(2.0)]
        assert [set(to_bits(np.ravel(each), type).tolist()) for each in results] == [{code} for code in wanted]

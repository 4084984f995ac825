"""The built-in external functions, and `vector.print`, against mlir-runner and the C library."""

import ctypes
import re
import subprocess
import time
from pathlib import Path

import pytest

import pyopt
from pyopt.interpreter import execute
from pyopt.interpreter.library.formatted import format_as_c
from tests.interpreter.lowered import LOWERING, run_lowered
from tests.interpreter.support import assert_faults, evaluate, main
from tests.support import mlir_opt, parse, upstream_tool

VECTORS = [
    "dense<[[1.5, -0.0], [1.0e10, 0x7F800000]]> : vector<2x2xf32>", "dense<0.1> : vector<f64>", "0.1 : f16",
    "3.14159 : bf16", "dense<[true, false]> : vector<2xi1>", "-1 : index", "-1 : i64", "dense<200> : vector<1xui8>",
    "dense<-3> : vector<2xi3>",
]  # fmt: skip
BUFFERS = {
    "printMemrefF32": ("2x1x3", "f32", "[[[1.0, 2.5, 1.0e-7]], [[4.0, 5.0, 123456789.0]]]"),
    "printMemrefI32": ("", "i32", "-7"),
    "printMemrefInd": ("3x2", "index", "[[1, 2], [3, 4], [5, -1]]"),
    "printMemrefI8": ("2", "i8", "[65, 66]"),
    "printMemrefBF16": ("1", "bf16", "[0.1]"),
    "printMemrefC32": ("1", "complex<f32>", "[(1.0, -2.5)]"),
}
BY_INTERFACE = ("printMemrefI8", "printMemrefBF16")


def printing_program():
    before, body = "", 'vector.print str "text\\n" vector.print punctuation <open> vector.print punctuation <newline>\n'
    for n, constant in enumerate(VECTORS):
        body += f"%v{n} = arith.constant {constant} vector.print %v{n} : {constant.rpartition(': ')[2]}\n"
    for name, (sizes, element, contents) in BUFFERS.items():
        ranked, unranked = f"memref<{sizes}{'x' * bool(sizes)}{element}>", f"memref<*x{element}>"
        before += f"""memref.global "private" @for_{name} : {ranked} = dense<{contents}>
            func.func private @{name}({unranked}) {"attributes {llvm.emit_c_interface}" * (name in BY_INTERFACE)}\n"""
        body += f"""%{name} = memref.get_global @for_{name} : {ranked}
            %any_{name} = memref.cast %{name} : {ranked} to {unranked}
            func.call @{name}(%any_{name}) : ({unranked}) -> ()\n"""
    return main(body, before=before)


def test_the_output_is_that_of_mlir_runner_at_both_levels():
    text, runner = printing_program(), upstream_tool("mlir-runner")
    libraries = [Path(runner).resolve().parents[1] / "lib" / f"libmlir_{c}runner_utils.so" for c in ("", "c_")]
    if not all(library.exists() for library in libraries):
        pytest.skip("mlir-runner's libraries are not installed")
    command = [runner, "--entry-point-result=void", *(f"--shared-libs={library}" for library in libraries)]
    done = subprocess.run(command, input=mlir_opt(text, *LOWERING), capture_output=True, text=True, check=True)
    expected = re.sub(r"base@ = \S+", "base@ = 0x0", done.stdout)
    assert execute(parse(text)).output == expected
    assert run_lowered(text).output == expected


def test_a_tensor_prints_as_a_dense_memref():
    body = "func.call @printMemref1dF32(%t) : (tensor<2xf32>) -> ()"
    text = main(body, "%t: tensor<2xf32>", before="func.func private @printMemref1dF32(tensor<2xf32>)")
    expected = "Memref base@ = 0x0 rank = 1 offset = 0 sizes = [2] strides = [1] data = \n[1,  2.5]\n"
    assert execute(parse(text), [[1, 2.5]]).output == expected


def test_printing_is_a_use():
    body = """%b = memref.alloca() : memref<f32> %x = memref.load %b[] : memref<f32>
        vector.print %x : f32 // here"""
    assert_faults(main(body), "uninitialized")


@pytest.mark.parametrize(
    ("format", "arguments"),
    [
        ("%d|%5d|%-5d|%05d|%+d|%.3d|%%", [-1, 2, 3, -4, 5, 6]),
        ("%u|%lu|%hhd|%x|%#X|%#x|%#o|%lld", [-1, -1, 200, -2, 255, 0, 8, -(1 << 40)]),
        ("%f|%.2e|%g|%10.3G|%05f|%#g", [0.1, 12345.678, 1e-5, 1e20, float("inf"), 1.0]),
        ("%*d|%-*.*f|%c", [-4, 1, 7, 2, 0.5, 65]),
    ],
)
def test_formats_are_those_of_the_c_library(format, arguments):
    buffer = ctypes.create_string_buffer(200)
    snprintf = ctypes.CDLL(None).snprintf
    snprintf.argtypes = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_char_p]
    given = [ctypes.c_double(x) if isinstance(x, float) else ctypes.c_int64(x) for x in arguments]
    snprintf(buffer, len(buffer), format.encode(), *given)
    assert format_as_c(format, arguments, str) == buffer.value.decode()


@pytest.mark.parametrize(("format", "words"), [("%d", "needs an integer"), ("%n", "not supported"), ("%", "not supp")])
def test_a_bad_format_is_refused(format, words):
    with pytest.raises(pyopt.Error, match=words):
        format_as_c(format, [1.0], str)


def with_strings(body):
    before = """llvm.func @printf(!llvm.ptr, ...) -> i32 llvm.func @puts(!llvm.ptr) -> i32
        llvm.mlir.global private constant @format("<%s>\\00") llvm.mlir.global private constant @open("ab")"""
    addresses = "".join(f"%{name} = llvm.mlir.addressof @{name} : !llvm.ptr\n" for name in ("format", "open"))
    return main(addresses + body, before=before)


def test_strings():
    body = """%n = llvm.call @printf(%format, %format) vararg(!llvm.func<i32 (ptr, ...)>) : (!llvm.ptr, !llvm.ptr) -> i32
        vector.print %n : i32
        %m = llvm.call @puts(%format) : (!llvm.ptr) -> i32"""
    assert execute(parse(with_strings(body))).output == "<<%s>>6\n<%s>\n"
    assert_faults(with_strings("%n = llvm.call @puts(%open) : (!llvm.ptr) -> i32 // here"), "out of bounds")


def test_libm_rounds_to_its_type():
    text = main("%r = func.call @cbrtf(%x) : (f32) -> f32 return %r : f32", "%x: f32", "f32")
    assert evaluate(f"func.func private @cbrtf(f32) -> f32 {text}", 2) == ctypes.c_float(2 ** (1 / 3)).value


def test_a_routine_that_is_declared_wrongly_is_refused():
    text = main("%r = func.call @sqrt(%one) : (f32) -> f32 // here", before="func.func private @sqrt(f32) -> f32")
    assert_faults(text, "the built-in function of that name is (f64) -> f64")


def test_a_callback_comes_before_a_routine():
    text = main(
        "%t = func.call @rtclock() : () -> f64 return %t : f64", "", "f64", "func.func private @rtclock() -> f64"
    )
    assert evaluate(text) > 1e9
    assert evaluate(text, callbacks={"rtclock": lambda: 2.0}) == 2


def test_the_native_engine_prints_the_same(capsys):
    pytest.importorskip("llvmlite")
    module = parse(printing_program())
    pyopt.compile(module)()
    assert capsys.readouterr().out == execute(module).output


def test_the_native_engine_has_a_clock():
    pytest.importorskip("llvmlite")
    body = "%t = call @rtclock() : () -> f64\n return %t : f64"
    clock = pyopt.compile(parse(main(body, returns="f64", before="func.func private @rtclock() -> f64")))
    assert time.time() <= clock() <= time.time()

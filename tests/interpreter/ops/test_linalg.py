"""Structured ops: every way of running one gives what loop order gives."""

import re

import numpy as np
import pytest

from pyopt.interpreter import execute
from pyopt.interpreter.ops.linalg import nest, structured
from pyopt.runtime.calling import entry_function, random_arguments
from tests.interpreter.support import assert_faults, evaluate, main
from tests.support import parse


def generic(loops, maps, payload):
    """`loops` is like "ijK", with reductions in capitals. The payload's arguments are %a, %b and so on."""
    dims = ", ".join(loops.lower())
    spelled = ", ".join(f"affine_map<({dims}) -> ({map})>" for map in maps)
    kinds = ", ".join('"reduction"' if loop.isupper() else '"parallel"' for loop in loops)
    return f"linalg.generic {{indexing_maps = [{spelled}], iterator_types = [{kinds}]}} $operands {{ ^bb0($arguments): {payload} }}"


def program(op, inputs, outputs, container):
    types = [f"{container}<{type}>" for type in inputs + outputs]
    names = [f"%x{k}" for k in range(len(types))]
    split = len(inputs)
    ins, outs = (f"{', '.join(names[part])} : {', '.join(types[part])}" for part in (slice(split), slice(split, None)))
    arguments = ", ".join(
        f"%{name}: {re.sub('^([0-9?]+x)*', '', type)}" for name, type in zip("abcd", inputs + outputs, strict=False)
    )
    op = op.replace("$operands", f"ins({ins}) " * bool(inputs) + f"outs({outs})").replace("$arguments", arguments)
    parameters, returns = ", ".join(map(": ".join, zip(names, types, strict=True))), ", ".join(types[split:])
    if container == "memref":
        return main(f"{op}\n return {outs}", parameters, returns)
    results = ", ".join(f"%r{k}" for k in range(len(outputs)))
    return main(f"{results} = {op} -> ({returns})\n return {results} : {returns}", parameters, returns)


def combining(name, type):
    return f"%s = arith.{name} %b, %a : {type} linalg.yield %s : {type}"


ARGMAX = """%j = linalg.index 1 : index %more = arith.cmpf ogt, %a, %b : f32 %top = arith.maximumf %a, %b : f32
  %at = arith.select %more, %j, %c : index linalg.yield %top, %at : f32, index"""
STRIDED = "{strides = dense<2> : tensor<2xi64>, dilations = dense<[2, 1]> : tensor<2xi64>}"

CASES = {
    "matmul": ("linalg.matmul $operands", ["3x5xf32", "5x4xf32"], ["3x4xf32"]),
    "batch_matmul": ("linalg.batch_matmul $operands", ["2x3x5xi8", "2x5x1xi8"], ["2x3x1xi32"]),
    "dot": ("linalg.dot $operands", ["9xf64", "9xf64"], ["f64"]),
    "narrow matmul": ("linalg.matmul $operands", ["3x5xbf16", "5x4xbf16"], ["3x4xbf16"]),
    "convolution": (f"linalg.conv_2d_nchw_fchw {STRIDED} $operands", ["1x2x6x6xf32", "3x2x2x2xf32"], ["1x3x2x3xf32"]),
    "depthwise": (
        f"linalg.depthwise_conv_2d_nhwc_hwc {STRIDED} $operands",
        ["1x6x6x2xf32", "2x2x2xf32"],
        ["1x2x3x2xf32"],
    ),
    "pooling": (f"linalg.pooling_nhwc_max {STRIDED} $operands", ["1x6x6x2xf32", "2x2xf32"], ["1x2x3x2xf32"]),
    "sum": (generic("IjK", ["i, j, k", "0, j"], combining("addf", "f16")), ["3x4x5xf16"], ["1x4xf16"]),
    "xor": (generic("iJ", ["i, j", "i"], combining("xori", "i1")), ["3x7xi1"], ["3xi1"]),
    "wide": (generic("iJ", ["i, j", "i"], combining("addi", "i128")), ["3x7xi128"], ["3xi128"]),
    "not associative": (
        generic("IjK", ["i, j, k", "j"], "%s = arith.subf %a, %b : f32 linalg.yield %s : f32"),
        ["3x4x5xf32"],
        ["4xf32"],
    ),
    "last wins": (generic("iJ", ["i, j", "i"], "linalg.yield %a : f32"), ["3x4xf32"], ["3xf32"]),
    "argmax": (generic("iJ", ["i, j", "i", "i"], ARGMAX), ["3x7xf32"], ["3xf32", "3xindex"]),
    "scan": (
        generic("iJ", ["i, j", "i", "i, j"], "%s = arith.addf %a, %b : f32 linalg.yield %s, %s : f32, f32"),
        ["3x7xf32"],
        ["3xf32", "3x7xf32"],
    ),
    "reverse and transpose": (
        generic("ij", ["3 - i, j", "i, j", "j, i"], "linalg.yield %a : f32"),
        ["4x3xf32", "4x3xf32"],
        ["3x4xf32"],
    ),
    "division in a map": (
        generic("ij", ["i floordiv 2, (i + j) mod 3", "i, j"], "linalg.yield %a : f32"),
        ["2x3xf32"],
        ["4x5xf32"],
    ),
    "diagonal": (generic("i", ["i", "i, i"], "linalg.yield %a : f32"), ["3xf32"], ["3x3xf32"]),
    "shifted output": (generic("i", ["i", "i + 1"], "linalg.yield %a : f32"), ["3xf32"], ["4xf32"]),
    "rank 0": (generic("", ["", ""], combining("mulf", "f32")), ["f32"], ["f32"]),
    "no iterations": (generic("iJ", ["i, j", "i"], combining("addf", "f32")), ["3x0xf32"], ["3xf32"]),
    "indices": (
        generic(
            "ij",
            ["i, j"],
            "%i = linalg.index 0 : index %j = linalg.index 1 : index %k = affine.min affine_map<(i, j) -> (i * 3, j ceildiv 2)>(%i, %j) linalg.yield %k : index",
        ),
        [],
        ["3x7xindex"],
    ),
}


@pytest.mark.parametrize("container", ["tensor", "memref"])
@pytest.mark.parametrize("name", CASES)
def test_whole_arrays_agree_with_loop_order(name, container, monkeypatch):
    module = parse(program(*CASES[name], container))
    function = entry_function(module)
    arguments = random_arguments(function, function.signature)

    def results(**limits):
        with monkeypatch.context() as patch:
            for limit, value in limits.items():
                patch.setattr(nest, limit, value)
            return [result.astype(float) for result in execute(module, arguments).results]

    exact, summed = (
        [results(), results(MAX_ELEMENTS=3)],
        [results(MIN_BLAS_POINTS=1), results(MIN_BLAS_POINTS=1, MAX_FACTOR_ELEMENTS=4)],
    )
    monkeypatch.setattr(structured, "can_batch", lambda _: False)
    for k, expected in enumerate(results()):
        for each in exact:
            np.testing.assert_array_equal(each[k], expected)
        for each in summed:
            np.testing.assert_allclose(each[k], expected, atol=1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_a_large_matmul_against_numpy(dtype):
    name = "f32" if dtype is np.float32 else "i64"
    a, b, c = np.random.default_rng(0).integers(-(2**40), 2**40, (3, 64, 64)).astype(dtype)
    result = evaluate(program("linalg.matmul $operands", [f"64x64x{name}"] * 2, [f"64x64x{name}"], "tensor"), a, b, c)
    np.testing.assert_array_equal(result, c + a @ b)


def test_overlapping_buffers_run_in_loop_order():
    first, rest = "memref<3xf32, strided<[1]>>", "memref<3xf32, strided<[1], offset: 1>>"
    body = f"""%a = memref.subview %m[0] [3] [1] : memref<4xf32> to {first}
      %b = memref.subview %m[1] [3] [1] : memref<4xf32> to {rest}
      linalg.copy ins(%a : {first}) outs(%b : {rest})
      linalg.transpose ins(%s : memref<2x2xf32>) outs(%s : memref<2x2xf32>) permutation = [1, 0]
      return %m, %s : memref<4xf32>, memref<2x2xf32>"""
    text = main(body, "%m: memref<4xf32>, %s: memref<2x2xf32>", "memref<4xf32>, memref<2x2xf32>")
    shifted, transposed = evaluate(text, [1, 2, 3, 4], [[1, 2], [3, 4]])
    assert (shifted.tolist(), transposed.tolist()) == ([1, 1, 1, 1], [[1, 3], [3, 4]])


def test_a_payload_that_loads_from_its_output_sees_earlier_stores():
    op = generic(
        "i",
        ["i"],
        "%i = linalg.index 0 : index %j = arith.subi %c2, %i : index %e = memref.load %x0[%j] : memref<3xf32> linalg.yield %e : f32",
    )
    assert evaluate(program(op, [], ["3xf32"], "memref"), [1, 2, 3]).tolist() == [3, 2, 3]


def test_a_gather_is_checked_at_the_op_that_faults():
    payload = """%ok = arith.cmpi sge, %b, %c0 : index
      cf.assert %ok, "negative" // first
      %e = tensor.extract %x0[%b] : tensor<3xf32> // second
      linalg.yield %e : f32"""
    text = program(generic("i", ["i", "i", "i"], payload), ["3xf32", "3xindex"], ["3xf32"], "tensor")
    table = [10, 20, 30]
    assert evaluate(text, table, [2, 2, 0], table).tolist() == [30, 30, 10]
    assert_faults(text.replace("first", "here"), "negative", table, [0, -1, 0], table)
    assert_faults(text.replace("second", "here"), "out of bounds", table, [0, 3, 0], table)


def test_a_window_beyond_its_operand_is_out_of_bounds():
    text = program("linalg.conv_1d $operands // here\n", ["?xf32", "2xf32"], ["3xf32"], "memref")
    assert_faults(text, "out of bounds", np.ones(3), np.ones(2), np.ones(3))


def test_an_accumulator_must_be_initialized():
    body = "%e = tensor.empty() : tensor<f32>\n %r = linalg.dot ins(%x, %x : tensor<2xf32>, tensor<2xf32>) outs(%e : tensor<f32>) -> tensor<f32> // here"
    assert_faults(main(body, "%x: tensor<2xf32>"), "uninitialized", [1, 2])


def test_softmax():
    x = np.float32([[1, 2, 300], [0, 0, 0]])
    result = evaluate(
        program("linalg.softmax dimension(1) $operands", ["2x3xf32"], ["2x3xf32"], "tensor").replace(
            "-> (tensor<2x3xf32>)\n", "-> tensor<2x3xf32>\n"
        ),
        x,
        x,
    )
    np.testing.assert_allclose(result, [[0, 0, 1], [1 / 3] * 3], atol=1e-7)

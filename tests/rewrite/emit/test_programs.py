"""Programs that are built from Python compute what the same Python does on numbers."""

import inspect
import operator

import ml_dtypes
import numpy as np
import pytest

import pyopt
from pyopt import ir
from pyopt.dialects import arith
from pyopt.rewrite.emit import (
    choose,
    compare,
    constant,
    dims,
    elementwise,
    filled,
    for_loop,
    function,
    generic,
    maximum,
    module,
    reshape,
    size_of,
    transpose,
    with_element,
)


def built(build, *types):
    with module() as program:
        function(*types, name="main")(build)
    return program


def test_a_layer():
    generator = np.random.default_rng(0)
    weights, bias, samples = (generator.normal(size=shape).astype("f4") for shape in ((8, 3), 3, (5, 8)))

    def layer(x):
        i, j, k = dims(3)
        zeros = filled([size_of(x, 0), 3], np.float32(0))
        (sums,) = generic(lambda a, b, c: c + a * b, [(x, (i, k)), (constant(weights), (k, j))], [(zeros, (i, j))])
        return elementwise(lambda sum, b: maximum(sum + b, 0), sums, constant(bias))

    program = built(layer, "tensor<?x8xf32>")
    np.testing.assert_allclose(pyopt.run(program, samples), np.maximum(samples @ weights + bias, 0), atol=1e-5)
    pyopt.check(program, "cpu-pipeline")


def test_calls_loops_and_numbers():
    with module() as program:

        @function(np.int32, np.int32, private=True)
        def step(a, b):
            return b, a + b

        @function(ir.INDEX)
        def main(n):
            first, _ = for_loop(n, lambda _, a, b: step(a, b), np.int32(0), np.int32(1))
            return first, step(first, 1)[1], 0.5

    assert list(pyopt.run(program, 10)) == [55, 56, 0.5]


def test_subscripts_read_and_write():
    def reverse(source, lanes, dest):
        def copy(i):
            dest[4 - i] = source[i, -1] + lanes[1]

        for_loop(range(0, 5, 2), copy)
        dest[-2] = 7
        return dest

    source = np.arange(10).reshape(5, 2)
    program = built(reverse, "tensor<5x?xi32>", "vector<2xi32>", "memref<5xi32>")
    assert pyopt.run(program, source, [0, 100], np.zeros(5, int)).tolist() == [109, 0, 105, 7, 101]


def test_arrays_are_operands_on_either_side():
    ramp = np.arange(3.0)
    program = built(lambda x: with_element(ramp - x * ramp, [0], 9), "tensor<3xf32>")
    assert pyopt.run(program, [2, 2, 2]).tolist() == [9, -1, -2]


def test_a_branch_and_a_payload_may_give_numbers():
    def main(x):
        (sign,) = choose(compare("slt", x, 0), lambda: -1.0, lambda: 1.0)
        return sign, *generic(lambda _: 3, [], [(filled([2], x), dims(1))])

    sign, threes = pyopt.run(built(main, ir.I8), -4)
    assert (sign, threes.tolist(), threes.dtype) == (-1, [3, 3], np.int8)


@pytest.mark.parametrize("dtype", [bool, "i1", "u2", "i8", "f2", "f8", "c8", ml_dtypes.bfloat16, ml_dtypes.float8_e5m2])
def test_an_array_keeps_its_dtype_and_its_order(dtype):
    array = np.arange(6).reshape(2, 3).T.astype(dtype)
    attribute = ir.DenseElementsAttr.from_numpy(array)
    for found in (attribute.to_numpy(), pyopt.syntax.parse_attribute(str(attribute)).to_numpy()):
        assert (found.dtype, found.tolist()) == (array.dtype, array.tolist())


def test_an_error_points_to_the_python_line():
    def divide(a, b):
        total = a + 1
        return total // b

    line = inspect.getsourcelines(divide)[1] + 2
    with pytest.raises(pyopt.Error, match=rf"test_programs.py:{line}:"):
        pyopt.run(built(divide, ir.I32, ir.I32), 1, 0)
    with pytest.raises(pyopt.Error, match=rf"test_programs.py:{line}:"):
        built(divide, ir.I32, ir.I64)


def assign(x):
    x[0] = 1


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (assign, "only a memref can be written"),
        (lambda x: x[0, 0], "takes 1 subscript, not 2"),
        (lambda x: x[4], "outside dimension 0"),
        (lambda x: x[1:], "slice_of"),
        (list, "not iterable"),
        (lambda x: "x", "not a str"),
        (lambda x: x + np.ones(3), r"has the shape \[3\]"),
        (lambda x: for_loop(3, lambda i, y: None, x), "must return 1 value, not 0"),
        (lambda x: for_loop(range(3, 0, -1), print), "must be positive"),
        (lambda x: function(assign), "write the types"),
        (lambda x: arith.Constant.of(np.array([300]), "tensor<1xi8>"), "300 does not fit"),
    ],
)
def test_a_slip_is_named(build, words):
    with pytest.raises((TypeError, IndexError, ValueError, pyopt.Error), match=words):
        built(build, "tensor<4xf32>")


@pytest.mark.parametrize(
    ("slip", "words"),
    [
        (lambda a: reshape(a, []), r"cannot be reshaped to \[\]"),
        (lambda a: reshape(a, [0]), "cannot be reshaped"),
        (lambda a: reshape(a, [-2, -3]), "cannot be reshaped"),
        (lambda a: transpose(a, [0, 0]), "is no permutation"),
        (lambda a: elementwise(operator.add, a, filled([5], 1.0)), "do not broadcast"),
    ],
)
def test_shapes_that_do_not_fit_are_named(slip, words):
    with pytest.raises(pyopt.Error, match=words), module():
        function("tensor<2x3xf32>")(slip)

"""The Python interface: entries, arguments, outcomes, callbacks and plugins."""

import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Event

import ml_dtypes
import numpy as np
import pytest

import pyopt
from pyopt import ir
from pyopt.interpreter import emits, evaluates, execute, run
from pyopt.runtime.calling import entry_function, random_arguments
from tests.interpreter.support import assert_faults, evaluate, main
from tests.support import parse

STORE = main("memref.store %one, %a[%c0] : memref<2xf32>", "%a: memref<2xf32>, %b: memref<2xf32>")


def identity(type):
    return main(f"return %x : {type}", f"%x: {type}", type)


def test_the_entry_is_main_or_the_only_public_function():
    def entry(text, name=None):
        return entry_function(parse(text), name).sym_name

    assert entry("func.func @f() { return } func.func @main() { return }") == "main"
    assert entry("func.func @f() { return } func.func private @g() { return }") == "f"
    with pytest.raises(pyopt.Error, match="@f, @g"):
        entry("func.func @f() { return } func.func @g() { return }")
    with pytest.raises(pyopt.Error, match="did you mean 'forward'"):
        entry("func.func @forward() { return }", "foward")


@pytest.mark.parametrize(
    ("type", "given", "expected"),
    [
        ("i8", 255, np.int8(-1)),
        ("index", 3, np.int64(3)),
        ("i1", True, np.True_),
        ("f16", 0.1, np.float16(0.1)),
        ("tensor<?xbf16>", [1, 2], np.array([1, 2], ml_dtypes.bfloat16)),
        ("tensor<*xui8>", [[200]], np.uint8([[200]])),
        ("tensor<2xcomplex<f32>>", [1j, 2], np.complex64([1j, 2])),
        ("vector<2xf32>", [1, 2], np.float32([1, 2])),
        ("memref<2x?xi32, strided<[?, 3], offset: 5>>", [[1, 2], [3, 4]], np.int32([[1, 2], [3, 4]])),
        ("memref<2xi32, strided<[-1]>>", [1, 2], np.int32([1, 2])),
        ("memref<1xvector<2xi64>>", [[1, 2]], np.int64([[1, 2]])),
        ("memref<0x3xf32>", np.zeros((0, 3)), np.zeros((0, 3), np.float32)),
    ],
)
def test_values_pass_in_and_out(type, given, expected):
    np.testing.assert_array_equal(evaluate(identity(type), given), expected, strict=True)


@pytest.mark.parametrize(
    ("type", "arguments", "words"),
    [
        ("f32", (), "takes 1 argument, but is given 0"),
        ("tensor<2xf32>", ([1, 2, 3],), r"argument 0 .* shape \[3\]"),
        ("i32", (1.5,), "dtype float64"),
        ("i8", (256,), "256 does not fit in i8"),
        ("f32", ("one",), "dtype"),
        ("tensor<2x2xf32>", ([[1], [2, 3]],), "not an array"),
    ],
)
def test_bad_arguments(type, arguments, words):
    with pytest.raises(pyopt.Error, match=words):
        evaluate(identity(type), *arguments)


def test_arrays_change_only_under_mutate():
    a, b = np.zeros((2, 2), np.float32)
    assert evaluate(STORE, a, b) is None
    assert a.tolist() == [0, 0]
    evaluate(STORE, a, b, mutate=True)
    assert a.tolist() == [1, 0]
    with pytest.raises(pyopt.Error, match="overlap"):
        evaluate(STORE, a, a, mutate=True)
    with pytest.raises(pyopt.Error, match="writable array of float32"):
        evaluate(STORE, [0, 0], b, mutate=True)


def test_a_result_shares_no_memory_with_an_argument():
    x = np.zeros(2, np.float32)
    assert not np.shares_memory(evaluate(identity("tensor<2xf32>"), x), x)


def test_the_outcome_holds_buffers_leaks_and_statistics():
    body = """%kept = bufferization.clone %a : memref<2xf32> to memref<2xf32>
      %freed = memref.alloc() : memref<4xf32>
      memref.dealloc %freed : memref<4xf32>
      %lost = memref.alloc() : memref<3xf32>
      memref.store %one, %a[%c1] : memref<2xf32>
      return %kept : memref<2xf32>"""
    outcome = execute(parse(main(body, "%a: memref<2xf32>", "memref<2xf32>")), [[5, 6]])
    assert (outcome.results[0].tolist(), outcome.buffers[0].tolist()) == ([5, 6], [5, 1])
    assert [(leak.buffers, leak.size) for leak in outcome.leaks] == [(1, 12)]
    assert vars(outcome.statistics) == {"allocations": 3, "copies": 1, "bytes_copied": 8, "peak_bytes": 24}


def test_callbacks_stand_for_external_functions():
    def scale(buffer, factor):
        buffer *= factor
        return buffer.sum()

    body = "%s = call @scale(%m, %c3) : (memref<2xf32>, index) -> f32 // here\n return %m, %s : memref<2xf32>, f32"
    text = main(
        body, "%m: memref<2xf32>", "memref<2xf32>, f32", "func.func private @scale(memref<2xf32>, index) -> f32"
    )
    scaled, total = evaluate(text, [1, 2], callbacks={"scale": scale})
    assert (scaled.tolist(), total) == ([3, 6], 9)
    assert_faults(text, "@scale has no body", [1, 2])
    assert_faults(text, "must return f32", [1, 2], callbacks={"scale": lambda *_: None})


def test_random_arguments_are_seeded_and_in_range():
    function = entry_function(parse(main("", "%table: tensor<5x?xf16>, %at: tensor<100xi64>, %flag: i1")))
    first, again, other = (random_arguments(function, function.signature, seed) for seed in (1, 1, 2))
    assert [(array.shape, array.dtype) for array in first] == [((5, 3), np.float16), ((100,), np.int64), ((), bool)]
    assert set(first[1].tolist()) == {0, 1, 2}
    assert (first[0] == again[0]).all()
    assert (first[0] != other[0]).any()


def test_a_plugin_attaches_either_way():
    @evaluates("interpreted.sorted")
    def _(operands):
        return np.sort(operands[0])

    @emits("interpreted.negate")
    def _(code, op):
        code.assign(op.results[0], f"-{code.name(op.operands[0])}")

    body = """%s = "interpreted.sorted"(%t) : (tensor<2xf32>) -> tensor<2xf32>
      %x = tensor.extract %s[%c0] : tensor<2xf32>
      %n = "interpreted.negate"(%x) : (f32) -> f32
      return %n : f32"""
    assert run(parse(main(body, "%t: tensor<2xf32>", "f32")), [3, 2]) == -2


def test_a_signature_must_fit_the_function():
    with pytest.raises(pyopt.Error, match="cannot stem from"):
        evaluate(identity("f32"), 1, signature=ir.FunctionType((ir.F32,), ()))


def test_only_what_may_be_written_must_be_the_callers_own_array(tmp_path):
    text = main("memref.copy %a, %b : memref<2xf32> to memref<2xf32>", "%a: memref<2xf32>, %b: memref<2xf32>")
    mapped = np.memmap(tmp_path / "b", np.float32, "w+", shape=2)
    evaluate(text, [1, 2], mapped, mutate=True)
    assert mapped.tolist() == [1, 2]


def test_text_is_taken_for_neither_a_module_nor_a_signature():
    with pytest.raises(pyopt.Error, match="expected a module"):
        run(identity("f32"), 1)
    with pytest.raises(pyopt.Error, match="not a str"):
        evaluate(identity("f32"), 1, signature="(f32) -> f32")


def test_runs_in_two_threads_may_end_in_the_order_in_which_they_began():
    module = parse(main("call @pause() : () -> ()", before="func.func private @pause()"))
    limit, entered, released = sys.getrecursionlimit(), [Event(), Event()], [Event(), Event()]

    def pause(n):
        entered[n].set()
        released[n].wait(10)

    with ThreadPoolExecutor(2) as pool:
        runs = []
        for n in range(2):
            runs.append(pool.submit(run, module, callbacks={"pause": partial(pause, n)}))
            assert entered[n].wait(10)
        for n in range(2):
            released[n].set()
            runs[n].result()
    assert sys.getrecursionlimit() == limit

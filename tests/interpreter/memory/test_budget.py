"""A run that needs too much memory ends with an error at the op, whatever holds that memory."""

import numpy as np
import pytest

import pyopt
from pyopt.interpreter import CannotRunError
from pyopt.interpreter.memory import budget
from tests.interpreter.support import assert_faults, evaluate, main
from tests.support import parse

MIB = 1 << 20
ROW = np.ones(MIB // 4, np.float32)
TYPES = ["tensor<262144xf32>", "tensor<?xf32>", "vector<262144xf32>"]


@pytest.mark.parametrize("type", TYPES)
def test_live_values_add_up(type):
    body = f"""%a = arith.addf %x, %x : {type}  %b = arith.addf %a, %x : {type}
        %c = arith.addf %b, %x : {type} // here
        return %a, %b, %c : {type}, {type}, {type}"""
    text = main(body, f"%x: {type}", ", ".join([type] * 3))
    assert isinstance(assert_faults(text, "memory limit", ROW, max_memory=2 * MIB), CannotRunError)
    assert evaluate(text, ROW, max_memory=3 * MIB)[2][0] == 4


@pytest.mark.parametrize("type", TYPES)
def test_dead_values_do_not_count(type):
    body = f"""%n = arith.constant 50 : index
        %r = scf.for %i = %c0 to %n step %c1 iter_args(%s = %x) -> {type} {{
          %t = arith.addf %s, %x : {type}  scf.yield %t : {type}
        }}
        return %r : {type}"""
    assert evaluate(main(body, f"%x: {type}", type), ROW, max_memory=3 * MIB)[0] == 51


def test_values_that_share_an_array_count_once():
    views = "\n".join(f"%v{n} = tensor.cast %a : tensor<?xf32> to tensor<*xf32>" for n in range(5))
    body = f"%a = arith.addf %x, %x : tensor<?xf32>\n{views}\nreturn %v0, %v4 : tensor<*xf32>, tensor<*xf32>"
    assert evaluate(main(body, "%x: tensor<?xf32>", "tensor<*xf32>, tensor<*xf32>"), ROW, max_memory=MIB)[1][0] == 2


def test_the_frames_of_a_recursion_add_up():
    type = TYPES[0]
    body = f"""%y = arith.addf %x, %x : {type}  %r = call @main(%y) : ({type}) -> {type} // here
        %s = arith.addf %r, %y : {type}  return %s : {type}"""
    assert_faults(main(body, f"%x: {type}", type), "memory limit", ROW, max_memory=8 * MIB)


def test_tensors_and_buffers_share_the_limit():
    body = f"""%a = arith.addf %x, %x : {TYPES[0]}
        %m = memref.alloca() : memref<16xi8> // here
        return %a : {TYPES[0]}"""
    assert_faults(main(body, f"%x: {TYPES[0]}", TYPES[0]), "memory limit", ROW, max_memory=MIB)


@pytest.mark.parametrize("type", ["tensor<1000000x1000000xf32>", "vector<1000000x1000000xf32>"])
def test_a_huge_splat_is_never_written_out(type):
    body = f"%a = arith.constant dense<1.0> : {type} // here\nreturn %a : {type}"
    assert_faults(main(body, returns=type), "memory limit")


@pytest.mark.parametrize(("quota", "fits"), [(f"{MIB}\n", False), (f"{2 * MIB}\n", True), ("max\n", True)])
def test_the_default_is_half_of_a_containers_quota(monkeypatch, tmp_path, quota, fits):
    (tmp_path / "memory.max").write_text(quota)
    monkeypatch.setattr(budget, "_CONTAINER_LIMITS", [tmp_path / "absent", tmp_path / "memory.max"])
    module = parse(main(f"%m = memref.alloca() : memref<{MIB}xi8>  return %one : f32", returns="f32"))
    if fits:
        assert pyopt.run(module) == 1
    else:
        with pytest.raises(CannotRunError, match=f"memory limit of {MIB // 2} bytes"):
            pyopt.run(module)

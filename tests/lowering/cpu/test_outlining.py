import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pyopt
from pyopt import backends
from tests.lowering.behaviour import lowered_alike
from tests.lowering.cpu.cases import alike, numbers
from tests.support import count, transformed


def test_equal_kernels_share_a_function():
    type = "memref<32x32xf32>"
    text = f"""
    func.func @main(%a: {type}, %b: {type}, %c: {type}) {{
      linalg.add ins(%a, %b : {type}, {type}) outs(%c : {type})
      linalg.add ins(%c, %a : {type}, {type}) outs(%b : {type})
      linalg.mul ins(%b, %c : {type}, {type}) outs(%a : {type})
      return
    }}"""
    module = alike((text, [numbers((32, 32), seed=seed) for seed in range(3)]), "outline-kernels", gone=())
    assert (count(module, "func.call"), count(module, "func.func")) == (3, 3)
    assert backends.to_llvm_ir(transformed(text, "cpu-pipeline{assume-disjoint}")).count("define internal") == 2


@pytest.mark.parametrize(
    ("first", "second", "functions"),
    [
        ("arith.subf %x, %one", "arith.subf %x, %also_one", 1),
        ("arith.subf %x, %s", "arith.subf %x, %t", 1),
        ("arith.subf %x, %one", "arith.subf %x, %two", 2),
        ("arith.subf %x, %one", "arith.subf %one, %x", 2),
        ("arith.subf %x, %one", "arith.subf %x, %s", 2),
        ("arith.subf %s, %s", "arith.subf %s, %t", 2),
    ],
)
def test_kernels_are_compared_by_structure_and_constants(first, second, functions):
    type = "memref<32x32xf32>"

    def kernel(source, target, formula):
        return f"""linalg.map ins({source} : {type}) outs({target} : {type}) (%x: f32, %old: f32) {{
          %y = {formula} : f32
          linalg.yield %y : f32 }}"""

    text = f"""
    func.func @main(%a: {type}, %b: {type}, %c: {type}, %s: f32, %t: f32) {{
      %one = arith.constant 1.0 : f32
      %also_one = arith.constant 1.0 : f32
      %two = arith.constant 2.0 : f32
      {kernel("%a", "%b", first)}
      {kernel("%b", "%c", second)}
      return
    }}"""
    module = lowered_alike(text, "outline-kernels", [*(numbers((32, 32), seed=seed) for seed in range(3)), 3.0, 5.0])
    assert (count(module, "func.call"), count(module, "func.func")) == (2, 1 + functions)


@pytest.mark.parametrize(("size", "functions"), [(64, 1), (4096, 2)])
def test_a_partial_tile_counts_as_a_whole_one(size, functions):
    text = f"""
    func.func @main(%x: memref<{size}xf32>, %value: f32) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %size = arith.constant {size} : index
      %tile = arith.constant 24 : index
      scf.parallel (%first) = (%c0) to (%size) step (%tile) {{
        %length = affine.min affine_map<(i) -> (24, {size} - i)>(%first)
        scf.for %i = %c0 to %length step %c1 {{
          %at = arith.addi %first, %i : index
          memref.store %value, %x[%at] : memref<{size}xf32>
        }}
      }}
      return
    }}"""
    assert count(transformed(text, "outline-parallel-loops{least-work=1000}"), "func.func") == functions


def marking(statement=""):
    return f"""
    func.func @main(%x: memref<?x?xi32>, %rows: index, %columns: index) {{
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %one = arith.constant 1 : i32
      scf.parallel (%i, %j) = (%c1, %c2) to (%rows, %columns) step (%c2, %c1) {{
        %old = memref.load %x[%i, %j] : memref<?x?xi32>
        %new = arith.addi %old, %one : i32
        memref.store %new, %x[%i, %j] : memref<?x?xi32>
        {statement}
      }}
      return
    }}"""


@pytest.mark.parametrize("least", [0, 1000])
def test_a_divided_loop_runs_each_iteration_once(least):
    calls = [[np.zeros((6, 6), np.int32), *ends] for ends in [(6, 5), (5, 6), (0, 0), (4, 2)]]
    assert count(lowered_alike(marking(), f"outline-parallel-loops{{least-work={least}}}", *calls), "func.func") == 2


def test_a_loop_that_prints_stays_serial():
    printing = marking("vector.print %i : index")
    assert not count(transformed(printing, "outline-parallel-loops{least-work=0}"), "func.call")


def test_outlining_needs_the_module():
    with pytest.raises(pyopt.Error, match="run this pass on the module"):
        transformed(marking(), "builtin.module(func.func(outline-kernels))")


@pytest.fixture(scope="module")
def marks_correctly():
    pytest.importorskip("llvmlite")
    mark = pyopt.compile(pyopt.parse(marking()), threads=4)

    def check(size):
        got, want = np.zeros((2, size, size), np.int32)
        mark(got, size, size, mutate=True)
        want[1::2, 2:] = 1
        return np.array_equal(got, want)

    return check


def test_several_callers_share_the_pool(marks_correctly):
    with ThreadPoolExecutor(3) as callers:
        assert all(callers.map(marks_correctly, range(200, 500)))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.skipif(not os.path.isdir("/proc/self/task"), reason="needs Linux to count threads")
@pytest.mark.parametrize(("size", "threads"), [(20, 1), (600, 4)])
def test_a_forked_child_starts_workers_of_its_own_for_a_large_loop(marks_correctly, size, threads):
    assert marks_correctly(600)
    if (child := os.fork()) == 0:
        os._exit(len(os.listdir("/proc/self/task")) if marks_correctly(size) else 0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == threads


def test_zero_threads_are_refused():
    pytest.importorskip("llvmlite")
    with pytest.raises(pyopt.Error, match="at least 1 thread"):
        pyopt.compile(pyopt.parse(marking()), threads=0)


@pytest.mark.parametrize(("depth", "functions"), [(10, 1), (11, 2), (25, 3)])
def test_a_deep_nest_is_cut_every_ten_loops(depth, functions):
    body = f"%r{depth} = arith.addi %a{depth}, %i0 : index"
    for k in reversed(range(depth)):
        end = "%n" if k % 8 == 0 else "%c1"
        body = f"""%r{k} = scf.for %i{k} = %c0 to {end} step %c1 iter_args(%a{k + 1} = %a{k}) -> index {{
          {body}
          scf.yield %r{k + 1} : index }}"""
    text = f"""
    func.func @main(%a0: index, %n: index) -> index {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      {body}
      return %r0 : index
    }}"""
    module = transformed(text, "outline-deep-loops")
    assert count(module, "func.func") == functions
    assert pyopt.run(module, 5, 2) == pyopt.run(pyopt.parse(text), 5, 2) > 5

"""Programs that the native engine reshapes, so that LLVM compiles them in linear time."""

import numpy as np
import pytest

import pyopt
from benchmarks.compiling import calls, nest, results
from pyopt.backends import host

pytest.importorskip("llvmlite")

X = np.arange(16, dtype=np.float32)
MEMBERS = ("i8", "f64", "vector<8xf32>", "i32") * 10


@pytest.fixture
def code(monkeypatch):
    """The optimized LLVM IR of what has been compiled."""
    modules, optimized = [], host.optimized
    monkeypatch.setattr(host, "optimized", lambda module: modules.append(optimized(module)) or modules[-1])
    return modules


def test_a_long_chain_of_calls_is_inlined_in_pieces(code):
    np.testing.assert_array_equal(pyopt.compile(pyopt.parse(calls(25)), pipeline="lower-to-llvm-pipeline")(X), -X)
    assert 2 < sum(not function.is_declaration for function in code[0].functions) < 10


def test_many_results_come_back_through_memory(code):
    arguments = [X + k for k in range(40)]
    np.testing.assert_array_equal(pyopt.compile(pyopt.parse(results(40)))(*arguments), np.negative(arguments))
    assert "ret {" not in str(code[0])


def test_many_results_of_mixed_types_pass_through_branches_and_recursion():
    types = ", ".join(MEMBERS)
    constants = "\n".join(
        f"%k{k} = arith.constant {f'dense<{k}.0>' if '<' in type else f'{k}.0' if type == 'f64' else k} : {type}"
        for k, type in enumerate(MEMBERS)
    )
    module = pyopt.parse(f"""
    func.func @main(%n: i32) -> ({types}) {{
      {constants}
      %done = arith.cmpi slt, %n, %k3 : i32
      cf.cond_br %done, ^base, ^deeper
    ^base:
      return {", ".join(f"%k{k}" for k in range(40))} : {types}
    ^deeper:
      %m = arith.subi %n, %k3 : i32
      %r:40 = call @main(%m) : (i32) -> ({types})
      return {", ".join(f"%r#{(k + 4) % 40}" for k in range(40))} : {types}
    }}""")
    function = pyopt.compile(module)
    for depth in range(4):
        assert [np.mean(each) for each in function(3 * depth)] == [(k + 4 * depth) % 40 for k in range(40)]


@pytest.mark.parametrize("packing", ["", "packed "])
def test_a_large_struct_keeps_its_arguments_by_value_and_its_alignment(packing):
    struct = f"!llvm.struct<{packing}({', '.join(MEMBERS)})>"
    module = pyopt.parse(f"""
    llvm.func @make(%p: !llvm.ptr {{llvm.byval = i32}}) -> {struct} attributes {{no_inline}} {{
      %x = llvm.load %p : !llvm.ptr -> i32
      %twice = llvm.add %x, %x : i32
      llvm.store %twice, %p : i32, !llvm.ptr
      %zero = llvm.mlir.zero : {struct}
      %s = llvm.insertvalue %twice, %zero[39] : {struct}
      llvm.return %s : {struct}
    }}
    llvm.func @main(%x: i32) -> i32 {{
      %size = llvm.mlir.constant(1024 : i32) : i32
      %p = llvm.alloca %size x i32 : (i32) -> !llvm.ptr
      %odd = llvm.getelementptr %p[5] : (!llvm.ptr) -> !llvm.ptr, i8
      llvm.store %x, %p : i32, !llvm.ptr
      %s = llvm.call @make(%p) : (!llvm.ptr {{llvm.byval = i32}}) -> {struct}
      llvm.store %s, %odd {{alignment = 1}} : {struct}, !llvm.ptr
      %t = llvm.load %odd {{alignment = 1}} : !llvm.ptr -> {struct}
      %twice = llvm.extractvalue %t[39] : {struct}
      %once = llvm.load %p : !llvm.ptr -> i32
      %sum = llvm.add %once, %twice : i32
      llvm.return %sum : i32
    }}""")
    assert pyopt.compile(module)(7) == 21


@pytest.mark.parametrize(("trips", "sign"), [(0, 1), (1, -1), (2, 1)])
def test_a_deep_nest_of_loops_runs_each_trip(trips, sign):
    np.testing.assert_array_equal(pyopt.compile(pyopt.parse(nest(13)))(X, trips), sign * X)


@pytest.mark.parametrize("again", ["", "scf.if %p { func.call @main(ARGUMENTS) : (TYPES) -> () }"])
def test_among_many_arguments_a_written_one_is_still_protected(again):
    tensor, memref = "tensor<?xf32>", "memref<16xf32>"
    types = {**{f"%x{k}": tensor for k in range(40)}, "%out": memref, "%i": "index", "%p": "i1"}
    steps = "\n".join(
        f"%e{k} = tensor.extract %x{k}[%i] : {tensor}\n%s{k + 1} = arith.addf %s{k}, %e{k} : f32" for k in range(40)
    )
    again = again.replace("ARGUMENTS", ", ".join(types).replace("%p", "%no")).replace(
        "TYPES", ", ".join(types.values())
    )
    module = pyopt.parse(f"""
    func.func @main({", ".join(f"{name}: {type}" for name, type in types.items())}) {{
      %no = arith.constant false
      {again}
      %s0 = memref.load %out[%i] : {memref}
      {steps}
      memref.store %s40, %out[%i] : {memref}
      return
    }}""")
    function, tensors, out = pyopt.compile(module), [X[: 4 + k] * k for k in range(40)], np.zeros(16, np.float32)
    function(*tensors, out, 3, True)
    assert not out.any()
    function(*tensors, out, 3, True, mutate=True)
    assert out[3] == out.sum() == 3 * sum(range(40)) * (2 if again else 1)

import gc
import io
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pyopt
from pyopt import backends
from pyopt.backends.native import call_memory
from pyopt.runtime.calling import entry_function, random_arguments
from pyopt.runtime.numbers import dtype_of, rounded
from pyopt.syntax import parse_type
from tests.support import mlir_opt, parse

pytest.importorskip("llvmlite")

UPSTREAM_LOWERING = (
    "--convert-linalg-to-loops --convert-vector-to-scf --expand-strided-metadata --lower-affine --convert-scf-to-cf "
    "--convert-vector-to-llvm --convert-to-llvm --reconcile-unrealized-casts"
)


def lowered_upstream(text):
    """The engine keeps to upstream's convention, so most tests give it what upstream has lowered."""
    signature = entry_function(parse(text)).signature
    return backends.compile(parse(mlir_opt(text, *UPSTREAM_LOWERING.split())), signature=signature)


def doubling(type):
    return lowered_upstream(f"""
        func.func @main(%x: {type}) {{
          linalg.add ins(%x, %x : {type}, {type}) outs(%x : {type})
          return
        }}""")


@pytest.fixture
def freed(monkeypatch):
    """The addresses that Python frees."""
    addresses, free = [], call_memory._free
    monkeypatch.setattr(call_memory, "_free", lambda address: (addresses.append(address), free(address)))
    return addresses


@pytest.mark.parametrize(
    "type",
    [
        "i1", "i4", "i24", "ui8", "index", "f16", "bf16", "f8E5M2", "complex<f32>", "vector<f32>", "vector<2x3xf32>",
        "vector<2x11xi1>", "memref<f64>", "memref<0x2xf32>", "memref<?x2xi1>", "memref<3xi4>", "memref<2xcomplex<f64>>",
        "memref<2xvector<3xi16>>", "memref<2xvector<16xf32>>", "memref<*xi32>", "memref<2xf32, 3>",
        "memref<2x3xf32, strided<[-1, 4], offset: 1>>",
    ],
)  # fmt: skip
def test_values_of_every_kind_pass_both_ways(type):
    text = f"func.func @main(%x: {type}) -> {type} {{ return %x : {type} }}"
    function = lowered_upstream(text)
    (value,) = random_arguments(entry_function(parse(text)), function.signature, seed=1)
    result = function(value)
    assert (result.dtype, result.shape) == (value.dtype, value.shape)
    assert result.tobytes() == value.tobytes()
    assert not np.shares_memory(result, value)


def test_elements_lie_where_the_program_looks():
    function = lowered_upstream("""
        func.func @main(%m: memref<2xvector<2x3xf32>>, %mask: vector<11xi1>, %n: memref<2xi4>) -> (f32, i1, i32) {
          %c1 = arith.constant 1 : index
          %v = memref.load %m[%c1] : memref<2xvector<2x3xf32>>
          %x = vector.extract %v[1, 2] : f32 from vector<2x3xf32>
          %b = vector.extract %mask[9] : i1 from vector<11xi1>
          %i = memref.load %n[%c1] : memref<2xi4>
          %u = arith.extui %i : i4 to i32
          return %x, %b, %u : f32, i1, i32
        }""")
    assert function(np.arange(12).reshape(2, 2, 3), np.arange(11) == 9, [0, -1]) == (11, True, 15)


@pytest.mark.parametrize(
    "layout", ["", ", strided<[?, ?], offset: ?>", ", strided<[7, 2], offset: 3>", ", strided<[1, ?]>"]
)
def test_arguments_change_only_on_request(layout):
    double = doubling(f"memref<?x3xf32{layout}>")
    whole = np.arange(24, dtype=np.float32).reshape(4, 6)
    for view in (whole[:, ::2], whole[::-1, 1:4], whole.reshape(8, 3)):
        before = view.copy()
        assert double(view) is None
        assert np.array_equal(view, before)
        double(view, mutate=True)
        assert np.array_equal(view, 2 * before)


def test_an_argument_that_is_only_read_is_not_copied():
    function = lowered_upstream("""
        func.func @main(%x: memref<?xf32>, %i: index) -> f32 {
          %0 = memref.load %x[%i] : memref<?xf32>
          return %0 : f32
        }""")
    array = np.ones(1 << 20, np.float32)
    tracemalloc.start()
    try:
        assert function(array, 5) == 1
        assert tracemalloc.get_traced_memory()[1] < array.nbytes // 8
    finally:
        tracemalloc.stop()


def test_an_assumed_alignment_is_provided():
    function = lowered_upstream("""
        func.func @main(%x: memref<4xi8>) -> index {
          %aligned = memref.assume_alignment %x, 256 : memref<4xi8>
          %address = memref.extract_aligned_pointer_as_index %aligned : memref<4xi8> -> index
          return %address : index
        }""")
    assert function(np.zeros(5, np.int8)[1:]) % 256 == 0


def test_bad_arguments_are_refused():
    double = doubling("memref<?x3xf32>")
    with pytest.raises(pyopt.Error, match=r"argument 0 of @main has the type .* shape \[2, 4\]"):
        double(np.zeros((2, 4), np.float32))
    with pytest.raises(pyopt.Error, match="takes 1 argument"):
        double()
    with pytest.raises(pyopt.Error, match="writable array of float32"):
        double(np.zeros((2, 3)), mutate=True)


def test_results_are_independent_and_freed_once(freed):
    function = lowered_upstream("""
        memref.global "private" constant @g : memref<2xi32> = dense<[5, 6]>
        func.func @main(%x: memref<2xi32>) -> (memref<2xi32>, memref<2xi32>, memref<2xi32>, memref<2xi32>) {
          %fresh = memref.alloc() {alignment = 64} : memref<2xi32>
          memref.copy %x, %fresh : memref<2xi32> to memref<2xi32>
          %g = memref.get_global @g : memref<2xi32>
          return %fresh, %fresh, %x, %g : memref<2xi32>, memref<2xi32>, memref<2xi32>, memref<2xi32>
        }""")
    x = np.array([1, 2], np.int32)
    results = function(x)
    for result in results:
        result += 1
    assert [result.tolist() for result in results] == [[2, 3], [2, 3], [2, 3], [6, 7]]
    assert (x.tolist(), freed) == ([1, 2], [])
    first = results[0]
    del function, results
    gc.collect()
    assert (first.tolist(), freed) == ([2, 3], [])
    del first
    assert len(freed) == 1


CHECKED = """
func.func private @check(%n: index) {
  %c4 = arith.constant 4 : index
  %ok = arith.cmpi ult, %n, %c4 : index
  cf.assert %ok, "n is \\22too\\22 large"
  return
}
func.func @main(%n: index) -> memref<?xindex> {
  %buffer = memref.alloc(%n) : memref<?xindex>
  linalg.fill ins(%n : index) outs(%buffer : memref<?xindex>)
  call @check(%n) : (index) -> ()
  return %buffer : memref<?xindex>
}"""


def test_a_failed_assertion_raises_and_leaks_nothing(freed, capsys):
    function = lowered_upstream(CHECKED)
    with pytest.raises(pyopt.Error, match='assertion failed: n is "too" large') as caught:
        function(9)
    assert "llvm.call @abort" in str(caught.value)
    del caught
    gc.collect()
    assert len(freed) == 1
    assert capsys.readouterr().out == ""
    assert function(2).tolist() == [2, 2]


def test_running_out_of_memory_raises():
    with pytest.raises(pyopt.Error, match="out of memory"):
        lowered_upstream(CHECKED)(1 << 58)


def test_freeing_an_argument_raises():
    function = lowered_upstream("func.func @main(%x: memref<2xf32>) { memref.dealloc %x : memref<2xf32> return }")
    with pytest.raises(pyopt.Error, match="frees memory"):
        function([1, 2])


def test_threads_may_call_at_once():
    function = lowered_upstream(CHECKED)

    def call(n):
        try:
            return function(n).tolist()
        except pyopt.Error:
            return None

    sizes = [n % 8 for n in range(400)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(call, sizes)) == [[n] * n if n < 4 else None for n in sizes]


def test_a_global_may_keep_heap_memory_between_calls(freed):
    function = backends.compile(
        parse("""
        llvm.func @calloc(i64, i64) -> !llvm.ptr
        llvm.func @free(!llvm.ptr)
        llvm.mlir.global internal @kept() : !llvm.ptr {
          %null = llvm.mlir.zero : !llvm.ptr
          llvm.return %null : !llvm.ptr
        }
        llvm.func @main(%n: i64) -> i64 {
          %c8 = llvm.mlir.constant(8) : i64
          %kept = llvm.mlir.addressof @kept : !llvm.ptr
          %old = llvm.load %kept : !llvm.ptr -> !llvm.ptr
          %new = llvm.call @calloc(%c8, %c8) : (i64, i64) -> !llvm.ptr
          llvm.store %n, %new : i64, !llvm.ptr
          llvm.store %new, %kept : !llvm.ptr, !llvm.ptr
          %null = llvm.mlir.zero : !llvm.ptr
          %first = llvm.icmp "eq" %old, %null : !llvm.ptr
          %source = llvm.select %first, %new, %old : i1, !llvm.ptr
          %previous = llvm.load %source : !llvm.ptr -> i64
          llvm.call @free(%old) : (!llvm.ptr) -> ()
          llvm.return %previous : i64
        }""")
    )
    assert ([function(n) for n in (1, 2, 3)], freed) == ([1, 1, 2], [])
    del function
    assert len(freed) == 1


def test_strided_copies_and_large_constants():
    table = np.arange(2400, dtype=np.int32).reshape(20, 30, 4)
    function = lowered_upstream(f"""
        memref.global "private" constant @table : memref<20x30x4xi32> = dense<{table.tolist()}>
        func.func @main() -> (memref<3x5x4xi32>, memref<3x5x2xi32>) {{
          %table = memref.get_global @table : memref<20x30x4xi32>
          %rows = memref.subview %table[1, 2, 0] [3, 5, 4] [2, 3, 1] : memref<20x30x4xi32> to memref<3x5x4xi32, strided<[240, 12, 1], offset: 128>>
          %odd = memref.subview %table[0, 0, 1] [3, 5, 2] [1, 1, 2] : memref<20x30x4xi32> to memref<3x5x2xi32, strided<[120, 4, 2], offset: 1>>
          %a = memref.alloc() : memref<3x5x4xi32>
          %b = memref.alloc() : memref<3x5x2xi32>
          memref.copy %rows, %a : memref<3x5x4xi32, strided<[240, 12, 1], offset: 128>> to memref<3x5x4xi32>
          memref.copy %odd, %b : memref<3x5x2xi32, strided<[120, 4, 2], offset: 1>> to memref<3x5x2xi32>
          return %a, %b : memref<3x5x4xi32>, memref<3x5x2xi32>
        }}""")
    rows, odd = function()
    assert np.array_equal(rows, table[1:7:2, 2:17:3])
    assert np.array_equal(odd, table[:3, :5, 1::2])


def test_a_block_reached_twice_from_one_branch():
    function = backends.compile(
        parse("""
        llvm.func @main(%n: i32, %a: i32, %b: i32, %c: i1) -> i32 {
          llvm.switch %n : i32, ^choose [1: ^done(%a : i32), 2: ^done(%b : i32), 1: ^done(%n : i32)]
        ^done(%x: i32):
          llvm.return %x : i32
        ^choose:
          llvm.cond_br %c, ^done(%a : i32), ^done(%n : i32)
        }""")
    )
    assert [function(n, 10, 20, c) for n, c in [(1, 0), (2, 0), (3, 1), (3, 0)]] == [10, 20, 10, 3]


def test_a_function_may_have_the_name_of_one_in_the_c_library():
    module = parse("""
        llvm.func @tanh(%x: f64, %n: i32) -> f64 {
          %0 = llvm.intr.tanh(%x) : (f64) -> f64
          %1 = llvm.intr.powi(%0, %n) : (f64, i32) -> f64
          llvm.return %1 : f64
        }""")
    before = str(module)
    function = backends.compile(module)
    assert [function(0.5, n) for n in (-3, 0, 6)] == pytest.approx(np.tanh(0.5) ** np.array([-3, 0, 6]))
    assert str(module) == before


def test_printing_goes_to_standard_output(capsys, monkeypatch):
    function = lowered_upstream("""
        func.func private @printMemrefI32(memref<*xi32>)
        func.func @main(%v: vector<2xf32>, %m: memref<*xi32>) {
          vector.print %v : vector<2xf32>
          vector.print str "text\\n"
          call @printMemrefI32(%m) : (memref<*xi32>) -> ()
          return
        }""")
    function([1.5, 2], [[1, 2], [3, 4]])
    printed = capsys.readouterr().out
    assert printed.startswith("( 1.5, 2 )\ntext\n")
    assert printed.endswith("sizes = [2, 2] strides = [2, 1] data = \n[[1,   2], \n [3,   4]]\n")
    monkeypatch.setattr(sys, "stdout", closed := io.StringIO())
    closed.close()
    with pytest.raises(ValueError, match="closed"):
        function([0, 0], 0)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("llvm.call @nowhere_at_all() : () -> ()", "@nowhere_at_all, which neither"),
        ('%0 = llvm.call_intrinsic "llvm.nvvm.read.ptx.sreg.tid.x"() : () -> i32', "only a GPU"),
        ("%0 = llvm.intr.experimental.constrained.fptrunc %x upward ignore : f32 to f16", "round 'upward'"),
    ],
)
def test_what_cannot_run_is_refused_where_it_stands(body, words):
    with pytest.raises(pyopt.Error, match=words) as caught:
        backends.compile(parse(f"llvm.func @nowhere_at_all()\nllvm.func @main(%x: f32) {{\n{body}\nllvm.return }}"))
    assert caught.value.location.line == 3


def test_a_lowered_function_needs_a_signature_that_fits():
    module = parse("llvm.func @main(%p: !llvm.ptr) { llvm.return }")
    with pytest.raises(pyopt.Error, match="needs its signature"):
        backends.compile(module)
    with pytest.raises(pyopt.Error, match=r"lowers to !llvm.func<void \(ptr, ptr, i64\)>"):
        backends.compile(module, signature=parse_type("(memref<f32>) -> ()"))


def conversion(routine, source, target):
    """Calls a support routine by name, since LLVM would use an instruction where there is one."""
    return lowered_upstream(f"""
        func.func private @{routine}({source}) -> {target}
        func.func @main(%x: memref<?x{source}>, %y: memref<?x{target}>) {{
          linalg.map ins(%x : memref<?x{source}>) outs(%y : memref<?x{target}>) (%e: {source}, %unused: {target}) {{
            %0 = func.call @{routine}(%e) : ({source}) -> {target}
            linalg.yield %0 : {target}
          }}
          return
        }}""")


@pytest.mark.parametrize(
    ("routine", "source", "target"),
    [
        ("__extendhfsf2", "f16", "f32"),
        ("__truncsfhf2", "f32", "f16"),
        ("__truncdfhf2", "f64", "f16"),
        ("__truncsfbf2", "f32", "bf16"),
        ("__truncdfbf2", "f64", "bf16"),
    ],
)
def test_narrow_floats_round_once_to_nearest(routine, source, target):
    narrow = dtype_of(parse_type("bf16" if target == "bf16" else "f16"))
    with np.errstate(all="ignore"):
        exact = np.arange(1 << 16, dtype=np.uint16).view(narrow).astype(np.float64)
        beyond = 2.0**128 if target == "bf16" else 2.0**16
        ties = (exact[:-1] + np.clip(exact[1:], -beyond, beyond)) / 2
        x = np.concatenate([exact, ties, [1e30, -1e300, 1e-300]]).astype(dtype_of(parse_type(source)))
        x = np.concatenate([x, np.nextafter(x, x * 2), np.nextafter(x, x * 0)])
        expected = rounded(x, parse_type(target))
        y = np.empty_like(expected)
        conversion(routine, source, target)(x, y, mutate=True)
        nan = np.isnan(expected)
        assert np.array_equal(np.isnan(y), nan)
    assert y[~nan].tobytes() == expected[~nan].tobytes()


def test_an_unranked_argument_is_protected_too():
    function = lowered_upstream("""
        func.func @main(%x: memref<*xf32>, %y: f32) {
          %ranked = memref.cast %x : memref<*xf32> to memref<f32>
          memref.store %y, %ranked[] : memref<f32>
          return
        }""")
    x = np.array(1, np.float32)
    function(x, 2)
    assert x == 1
    function(x, 2, mutate=True)
    assert x == 2


def test_ir_above_the_llvm_dialect_is_lowered_in_a_copy():
    module = parse(CHECKED)
    before = str(module)
    function = backends.compile(module)
    assert function(3).tolist() == pyopt.run(module, 3).tolist() == [3, 3, 3]
    assert str(module) == before
    with pytest.raises(pyopt.Error, match='n is "too" large') as caught:
        backends.compile(module, entry="check")(4)
    assert "cf.assert" in CHECKED.splitlines()[caught.value.location.line - 1]


def test_dynamic_sizes_that_must_agree_are_checked():
    matrix = "tensor<?x?xf32>"
    function = backends.compile(
        parse(f"""
        func.func @main(%a: {matrix}, %b: {matrix}, %bias: {matrix}, %pick: i1) -> ({matrix}, {matrix}) {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %zero = arith.constant 0.0 : f32
          %rows = tensor.dim %a, %c0 : {matrix}
          %columns = tensor.dim %b, %c1 : {matrix}
          %empty = tensor.empty(%rows, %columns) : {matrix}
          %start = linalg.fill ins(%zero : f32) outs(%empty : {matrix}) -> {matrix}
          %product = linalg.matmul ins(%a, %b : {matrix}, {matrix}) outs(%start : {matrix}) -> {matrix}
          %sum = arith.addf %product, %bias : {matrix}
          %either = arith.select %pick, %a, %b : {matrix}
          return %sum, %either : {matrix}, {matrix}
        }}"""),
        pipeline="lower-to-llvm-pipeline",
    )

    def call(*shapes):
        return function(*map(np.ones, shapes), True)[0]

    assert np.array_equal(call((2, 3), (3, 4), (2, 4)), np.full((2, 4), 4))
    assert np.array_equal(call((2, 0), (0, 4), (2, 4)), np.ones((2, 4)))
    with pytest.raises(pyopt.Error, match=r"dimension 0 of operand 1, of the shape \[5, 4\]") as caught:
        call((2, 3), (5, 4), (2, 4))
    assert caught.value.location.line == 10
    with pytest.raises(pyopt.Error, match=r"the shape \[2, 1\] disagrees with the shape \[2, 4\]"):
        call((2, 3), (3, 4), (2, 1))


def test_an_input_need_not_be_writable_for_an_output_to_change():
    type = "memref<2xf32>"
    copy = backends.compile(
        parse(f"func.func @main(%a: {type}, %b: {type}) {{ memref.copy %a, %b : {type} to {type} return }}")
    )
    copy(np.broadcast_to(np.float32(7), 2), out := np.zeros(2, np.float32), mutate=True)
    assert out.tolist() == [7, 7]

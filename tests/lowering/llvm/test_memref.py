"""memref ops, against the interpreter."""

import numpy as np
import pytest

import pyopt
from tests.lowering.llvm.agreement import FULL, assert_agrees
from tests.support import count, transformed

GRID = np.arange(24, dtype=np.float32).reshape(4, 6)
ROW = "memref<?xf32, strided<[?], offset: ?>>"


def viewing(body, type):
    """A function of a matrix %m and an index %n that returns the view %v."""
    return f"func.func @f(%m: memref<?x?xf32>, %n: index) -> {type} {{ {body}\n return %v : {type} }}"


@pytest.mark.parametrize(
    ("body", "type"),
    [
        (f"%v = memref.subview %m[1, %n] [2, %n] [2, %n] : memref<?x?xf32> to {(T := 'memref<2x?xf32, strided<[?, ?], offset: ?>>')}", T),
        (f"%v = memref.subview %m[1, %n] [%n, 1] [1, 1] : memref<?x?xf32> to {ROW}", ROW),
        (f"%v = memref.transpose %m (i, j) -> (j, i) : memref<?x?xf32> to {(T := 'memref<?x?xf32, strided<[1, ?]>>')}", T),
        ("%v = memref.collapse_shape %m [[0, 1]] : memref<?x?xf32> into memref<?xf32>", "memref<?xf32>"),
        (
            f"""%c4 = arith.constant 4 : index  %c6 = arith.constant 6 : index  %k = arith.divui %c6, %n : index
            %v = memref.expand_shape %m [[0], [1, 2]] output_shape [%c4, %n, %k] : memref<?x?xf32> into {(T := "memref<?x?x?xf32>")}""",
            T,
        ),
        (f"%v = memref.reinterpret_cast %m to offset: [9], sizes: [%n], strides: [-3] : memref<?x?xf32> to {(T := 'memref<?xf32, strided<[-3], offset: 9>>')}", T),
        (
            f"""%u = memref.cast %m : memref<?x?xf32> to memref<*xf32>
            %v = memref.reinterpret_cast %u to offset: [%n], sizes: [%n], strides: [%n] : memref<*xf32> to {ROW}""",
            ROW,
        ),
    ],
)  # fmt: skip
def test_views(body, type):
    assert_agrees(viewing(body, type), (GRID, 1), (GRID, 2))


def test_a_collapsed_column_of_dynamic_width_one_steps_by_rows():
    block = "memref<?x?xf32, strided<[?, 1], offset: ?>>"
    body = f"""%c3 = arith.constant 3 : index
      %s = memref.subview %m[1, 0] [%c3, %n] [1, 1] : memref<?x?xf32> to {block}
      %v = memref.collapse_shape %s [[0, 1]] : {block} into {ROW}"""
    assert_agrees(viewing(body, ROW), (GRID, 1), (GRID, 6))


def test_reshape_to_a_rank_known_only_at_run_time():
    text = """func.func @f(%m: memref<4x6xf32>, %shape: memref<?xi32>) -> (index, index, memref<?x?x?xf32>, memref<?x?x?xf32>) {
      %c1 = arith.constant 1 : index
      %u = memref.reshape %m(%shape) : (memref<4x6xf32>, memref<?xi32>) -> memref<*xf32>
      %rank = memref.rank %u : memref<*xf32>
      %size = memref.dim %u, %c1 : memref<*xf32>
      %a = memref.cast %u : memref<*xf32> to memref<?x?x?xf32>
      %three = memref.cast %shape : memref<?xi32> to memref<3xi32>
      %b = memref.reshape %m(%three) : (memref<4x6xf32>, memref<3xi32>) -> memref<?x?x?xf32>
      return %rank, %size, %a, %b : index, index, memref<?x?x?xf32>, memref<?x?x?xf32>
    }"""
    assert_agrees(text, (GRID, [2, 3, 4]))


def test_view_of_bytes_and_dim_at_a_computed_index():
    text = """func.func @f(%bytes: memref<64xi8>, %n: index) -> (memref<?x3xi16>, index) {
      %c8 = arith.constant 8 : index
      %v = memref.view %bytes[%c8][%c8] : memref<64xi8> to memref<?x3xi16>
      %size = memref.dim %v, %n : memref<?x3xi16>
      return %v, %size : memref<?x3xi16>, index
    }"""
    assert_agrees(text, (np.arange(64), 0), (np.arange(64), 1))


@pytest.mark.parametrize(
    ("step", "source", "via"),
    [
        (1, "memref<?x?xf32, strided<[?, 1], offset: ?>>", None),
        (2, "memref<?x?xf32, strided<[?, 2], offset: ?>>", None),
        (2, "memref<?x?xf32, strided<[?, 2], offset: ?>>", "source"),
        (2, "memref<?x?xf32, strided<[?, 2], offset: ?>>", "both"),
    ],
)
def test_strided_copies(step, source, via):
    dense, unranked = "memref<?x?xf32>", "memref<*xf32>"
    copy = {
        None: f"memref.copy %s, %v : {source} to {dense}",
        "source": f"memref.copy %us, %v : {unranked} to {dense}",
        "both": f"memref.copy %us, %uv : {unranked} to {unranked}",
    }[via]
    body = f"""%s = memref.subview %m[1, %n] [%n, %n] [1, {step}] : {dense} to {source}
      %v = memref.alloc(%n, %n) {{alignment = 64}} : {dense}
      %us = memref.cast %s : {source} to {unranked}
      %uv = memref.cast %v : {dense} to {unranked}
      {copy}
      {copy}"""
    assert (
        count(assert_agrees(viewing(body, dense), (GRID, 2), (GRID, 0)), "llvm.func") == 3
    )  # with malloc and one helper


def test_a_contiguous_copy_is_one_memcpy():
    rows = "memref<2x6xf32, strided<[6, 1], offset: 6>>"
    text = f"""func.func @f(%m: memref<4x6xf32>) -> memref<2x6xf32> {{
      %s = memref.subview %m[1, 0] [2, 6] [1, 1] : memref<4x6xf32> to {rows}
      %v = memref.alloc() : memref<2x6xf32>
      memref.copy %s, %v : {rows} to memref<2x6xf32>
      return %v : memref<2x6xf32>
    }}"""
    module = assert_agrees(text, (GRID,))
    assert (count(module, "llvm.intr.memcpy"), count(module, "llvm.br")) == (1, 0)


def test_an_access_reads_only_the_fields_that_the_type_leaves_open():
    text = """func.func @f(%m: memref<4x6xf32>, %i: index, %j: index) -> f32 {
      %x = memref.load %m[%i, %j] : memref<4x6xf32>
      return %x : f32
    }"""
    names = [op.name.removeprefix("llvm.") for op in assert_agrees(text, (GRID, 2, 3)).walk()]
    assert names[2:] == ["mlir.constant", "mul", "add", "getelementptr", "load", "return"]


def test_alignment_layouts_and_memory_spaces():
    padded = "memref<?x3xf32, strided<[8, 2], offset: 1>, 1>"
    text = f"""func.func @f(%n: index, %x: f32) -> (index, f32) {{
      %c2 = arith.constant 2 : index
      %c255 = arith.constant 255 : index
      %m = memref.alloc(%n) {{alignment = 256}} : {padded}
      %a = memref.assume_alignment %m, 256 : {padded}
      memref.store %x, %a[%c2, %c2] : {padded}
      %flat = memref.memory_space_cast %m : {padded} to {padded.replace(">, 1>", ">>")}
      %y = memref.load %flat[%c2, %c2] : {padded.replace(">, 1>", ">>")}
      %p = memref.extract_aligned_pointer_as_index %m : {padded} -> index
      %low = arith.andi %p, %c255 : index
      memref.dealloc %m : {padded}
      return %low, %y : index, f32
    }}"""
    assert "!llvm.ptr<1>" in str(assert_agrees(text, (3, 1.5)))


def test_realloc_keeps_the_elements():
    text = """func.func @f(%m: memref<4xi32>, %n: index) -> memref<2xi32> {
      %a = memref.alloc() : memref<4xi32>
      memref.copy %m, %a : memref<4xi32> to memref<4xi32>
      %b = memref.realloc %a(%n) : memref<4xi32> to memref<?xi32>
      %c = memref.realloc %b : memref<?xi32> to memref<2xi32>
      return %c : memref<2xi32>
    }"""
    assert_agrees(text, ([1, 2, 3, 4], 9), ([1, 2, 3, 4], 3))


def test_alloca_scope():
    text = """func.func @f(%x: f32) -> f32 {
      %r = memref.alloca_scope -> (f32) {
        %m = memref.alloca() : memref<f32>
        memref.store %x, %m[] : memref<f32>
        %y = memref.load %m[] : memref<f32>
        memref.alloca_scope.return %y : f32
      }
      return %r : f32
    }"""
    assert count(assert_agrees(text, (2.5,)), "llvm.intr.stackrestore") == 1


@pytest.mark.parametrize(
    ("type", "contents"),
    [
        ("memref<2x2xindex>", "dense<[[1, 2], [3, -4]]>"),
        ("memref<3xui8>", "dense<200>"),
        ("memref<3xi1>", "dense<[true, false, true]>"),
        ("memref<f64>", "dense<0.5>"),
        ("memref<2xi32>", "dense_resource<blob>"),
        ("memref<i64>", "dense_resource<blob>"),
    ],
)
def test_globals(type, contents):
    assert_agrees(f"""memref.global "private" constant @g : {type} = {contents}
      func.func @f() -> {type} {{ %g = memref.get_global @g : {type} return %g : {type} }}
      {{-# dialect_resources: {{ builtin: {{ blob: "0x080000000100000002000000" }} }} #-}}""")


def test_huge_and_uninitialized_globals_stay_small():
    text = """memref.global @a : memref<100000x100000xf32> = dense<1.5>
      memref.global @b : memref<100000x100000xf32> = uninitialized"""
    assert len(str(transformed(text, FULL))) < 600


@pytest.mark.parametrize(
    ("kind", "type"),
    [("addi", "i32"), ("maxu", "i8"), ("muli", "i32"), ("assign", "f32"), ("mulf", "f32"), ("minimumf", "f64")],
)
def test_atomics(kind, type):
    text = f"""func.func @f(%m: memref<2x{type}>, %x: {type}) -> ({type}, memref<2x{type}>) {{
      %c1 = arith.constant 1 : index
      memref.prefetch %m[%c1], write, locality<3>, data : memref<2x{type}>
      %old = memref.atomic_rmw {kind} %x, %m[%c1] : ({type}, memref<2x{type}>) -> {type}
      return %old, %m : {type}, memref<2x{type}>
    }}"""
    assert_agrees(text, ([1, 5], -3))


@pytest.mark.parametrize(("striding", "wanted"), [("", [1, 2, 3, 4, 5]), (", %c6, %c2", [1, 2, 7, 8, 13])])
def test_dma_is_a_copy(striding, wanted):
    constants = " ".join(f"%c{n} = arith.constant {n} : index" for n in (0, 1, 2, 5, 6))
    text = f"""func.func @f(%m: memref<4x6xf32>) -> memref<5xf32, 1> {{
      {constants}
      %fast = memref.alloc() : memref<5xf32, 1>
      %tag = memref.alloca() : memref<i32>
      memref.dma_start %m[%c0, %c1], %fast[%c0], %c5, %tag[]{striding} : memref<4x6xf32>, memref<5xf32, 1>, memref<i32>
      memref.dma_wait %tag[], %c5 : memref<i32>
      return %fast : memref<5xf32, 1>
    }}"""
    assert pyopt.run(transformed(text, FULL), GRID).tolist() == wanted


def test_a_layout_with_no_strides_is_refused():
    with pytest.raises(pyopt.Error, match="LLVM has no counterpart of the type memref<4xf32, affine_map"):
        transformed("func.func private @f(memref<4xf32, affine_map<(i) -> (i mod 2)>>)", FULL)


@pytest.mark.parametrize("contents", ["sparse<[[0, 2], [1, 0]], [7, -3]>", "sparse<[[1, 1]], 5>", "sparse<>"])
def test_a_sparse_global_is_written_out(contents):
    text = f"""
    memref.global "private" constant @k : memref<2x3xi32> = {contents}
    func.func @f() -> memref<2x3xi32> {{
      %k = memref.get_global @k : memref<2x3xi32>
      return %k : memref<2x3xi32>
    }}"""
    lowered = transformed(text, "lower-to-llvm-pipeline")
    assert "sparse" not in str(lowered)
    np.testing.assert_array_equal(pyopt.run(lowered), pyopt.run(pyopt.parse(text)))


def test_an_index_has_64_bits():
    text = viewing("%v = memref.dim %m, %n : memref<?x?xf32>", "index")
    assert count(transformed(text, "finalize-memref-to-llvm{index-bitwidth=64}"), "memref.dim") == 0
    with pytest.raises(pyopt.Error, match="index-bitwidth cannot be 32"):
        transformed(text, "finalize-memref-to-llvm{index-bitwidth=32}")


@pytest.mark.parametrize("allocation", ["alloc", "alloca"])
@pytest.mark.parametrize("alignment", [1, 64])
@pytest.mark.parametrize("static", [False, True])
@pytest.mark.parametrize("layout", [(0, 3, 1), (5, 1, 2), (2, 3, -1), (0, -3, -1), (-40, 7, 2), (1, -1, 100)])
def test_an_allocation_holds_all_that_its_layout_reaches(allocation, alignment, static, layout):
    offset, *strides = layout if static else "???"
    type = f"memref<2x?xindex, strided<[{strides[0]}, {strides[1]}], offset: {offset}>>"
    text = f"""func.func @f(%n: index, %o: index, %a: index, %b: index) -> (memref<2x3xindex>, index, index, index) {{
      %m = memref.{allocation}(%n){"" if static else "[%o, %a, %b]"} {{alignment = {alignment}}} : {type}
      %out = memref.alloc() : memref<2x3xindex>
      affine.for %i = 0 to 2 {{ affine.for %j = 0 to 3 {{
        %x = affine.apply affine_map<(i, j) -> (3 * i + j)>(%i, %j)  memref.store %x, %m[%i, %j] : {type}
      }} }}
      memref.copy %m, %out : {type} to memref<2x3xindex>
      %parts:6 = memref.extract_strided_metadata %m : {type} -> memref<index>, index, index, index, index, index
      {f"memref.dealloc %m : {type}" if allocation == "alloc" else ""}
      return %out, %parts#1, %parts#4, %parts#5 : memref<2x3xindex>, index, index, index
    }}"""
    for module in pyopt.parse(text), transformed(text, "lower-to-llvm-pipeline"):
        out, *stated = pyopt.run(module, 3, *layout, check_leaks=True)
        assert (out.ravel().tolist(), tuple(stated)) == (list(range(6)), layout)

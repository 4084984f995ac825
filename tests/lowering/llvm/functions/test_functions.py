"""Functions, branches, the passes for single dialects, and calls to and from C."""

import subprocess
import sys

import numpy as np
import pytest

import pyopt
from tests.lowering.llvm.agreement import FULL, assert_agrees
from tests.support import EXAMPLES, count, mlir_opt, transformed, upstream_tool

MIXED = """
func.func private @pick(%m: memref<*xf32>, %i: index) -> (memref<*xf32>, index) {
  %one = index.constant 1
  %next = index.add %i, %one
  return %m, %next : memref<*xf32>, index
}
func.func @main(%m: memref<?xf32>, %i: index, %flag: i32) -> f32 {
  %f = func.constant @pick : (memref<*xf32>, index) -> (memref<*xf32>, index)
  %u = memref.cast %m : memref<?xf32> to memref<*xf32>
  %same, %j = func.call_indirect %f(%u, %i) : (memref<*xf32>, index) -> (memref<*xf32>, index)
  %again, %k = func.call @pick(%same, %j) : (memref<*xf32>, index) -> (memref<*xf32>, index)
  cf.br ^define
^use(%at: index):
  %size = memref.dim %ranked, %c0 : memref<?xf32>
  %inside = arith.cmpi ult, %at, %size : index
  cf.assert %inside, "past the \\"end\\""
  %x = memref.load %ranked[%at] : memref<?xf32>
  %r = math.absf %x : f32
  return %r : f32
^define:
  %c0 = arith.constant 0 : index
  %ranked = memref.cast %again : memref<*xf32> to memref<?xf32>
  cf.switch %flag : i32, [default: ^use(%i : index), 1: ^use(%j : index), -1: ^use(%k : index)]
^never(%unused: index):
  %poison = ub.poison : index
  ub.unreachable
}
"""
VALUES = np.array([-1, -2, -3], np.float32)
CASES = [(VALUES, 0, flag) for flag in (0, 1, -1)]
SINGLE = [f"convert-{dialect}-to-llvm" for dialect in ("arith", "math", "index", "ub", "cf", "func")]
SINGLE += ["finalize-memref-to-llvm"]


def test_calls_branches_and_unranked_results():
    mlir_opt(str(assert_agrees(MIXED, *CASES)))


def test_a_failed_assertion_keeps_its_message_and_line():
    with pytest.raises(pyopt.Error, match='past the "end"') as caught:
        pyopt.run(transformed(MIXED, FULL), VALUES, 2, 1)
    assert "cf.assert" in MIXED.splitlines()[caught.value.location.line - 1]


@pytest.mark.parametrize("name", SINGLE)
def test_each_pass_alone_lowers_its_dialect(name):
    module = transformed(MIXED, name)
    assert not any(op.name.startswith(name.split("-")[1] + ".") for op in module.walk())
    mlir_opt(str(module))


@pytest.mark.parametrize("order", [SINGLE, SINGLE[::-1]])
def test_the_passes_compose_in_any_order(order):
    module = assert_agrees(
        MIXED, *CASES, pipeline=",".join(["record-signatures", *order, "reconcile-unrealized-casts"])
    )
    assert count(module, "builtin.unrealized_conversion_cast") == 0


def test_a_partial_conversion_leaves_what_it_cannot_lower():
    text = """func.func @f(%t: tensor<2xf32>, %c: i1) -> tensor<2xf32> {
      %r = arith.addf %t, %t : tensor<2xf32>
      scf.if %c { cf.assert %c, "kept" }
      return %r : tensor<2xf32>
    }"""
    assert str(transformed(text, "convert-to-llvm")) == str(pyopt.parse(text))


def test_functions_are_not_lowered_one_at_a_time():
    with pytest.raises(pyopt.Error, match="is not a module"):
        transformed(MIXED, "builtin.module(func.func(convert-func-to-llvm))")


def run_with_c(folder, module, source):
    translate = [upstream_tool("mlir-translate"), "--mlir-to-llvmir", "-o", folder / "lowered.ll"]
    subprocess.run(translate, input=str(module), text=True, check=True)
    (folder / "main.c").write_text(source)
    subprocess.run([upstream_tool("clang"), "-w", "main.c", "lowered.ll", "-o", "main"], cwd=folder, check=True)
    return subprocess.run([folder / "main"], capture_output=True, text=True, check=True).stdout.split()


def test_c_calls_and_is_called(tmp_path):
    module = transformed(
        """
        func.func private @twice(memref<?x?xf32>) -> (f32, f32)
        func.func @corner(%m: memref<?x?xf32>) -> f32 {
          %r:2 = call @twice(%m) : (memref<?x?xf32>) -> (f32, f32)
          return %r#1 : f32
        }
        func.func @column(%m: memref<?x?xf32>, %j: index) -> memref<2xf32, strided<[?], offset: ?>> {
          %v = memref.subview %m[0, %j] [2, 1] [1, 1] : memref<?x?xf32> to memref<2xf32, strided<[?], offset: ?>>
          return %v : memref<2xf32, strided<[?], offset: ?>>
        }""",
        "llvm-request-c-wrappers,lower-to-llvm-pipeline",
    )
    source = r"""
        #include <stdio.h>
        typedef struct { float *allocated, *aligned; long offset, sizes[2], strides[2]; } Matrix;
        typedef struct { float *allocated, *aligned; long offset, size, stride; } Row;
        float corner(float *, float *, long, long, long, long, long), _mlir_ciface_corner(Matrix *);
        void _mlir_ciface_column(Row *, Matrix *, long);
        void _mlir_ciface_twice(float results[2], Matrix *m) { results[1] = 2 * m->aligned[m->strides[0] + m->sizes[1] - 1]; }
        int main(void) {
          float data[] = {1, 2, 3, 4, 5, 6};
          Matrix m = {data, data, 0, {2, 3}, {3, 1}};
          Row row;
          _mlir_ciface_column(&row, &m, 1);
          printf("%g %g ", corner(data, data, 0, 2, 3, 3, 1), _mlir_ciface_corner(&m));
          printf("%ld %g", row.size, row.aligned[row.offset + row.stride]);
        }"""
    assert run_with_c(tmp_path, module, source) == ["12", "12", "2", "5"]


def test_the_custom_allocator_example(tmp_path):
    lowered = subprocess.run(
        [sys.executable, EXAMPLES / "custom_allocator.py"], capture_output=True, text=True, check=True
    ).stdout
    assert "malloc" not in lowered
    source = r"""
        #include <stdio.h>
        static _Alignas(64) char memory[256];
        void *chip_alloc(long size, long alignment) { printf("alloc %ld %ld ", size, alignment); return memory; }
        void chip_free(void *block) { printf("free %d ", block == memory); }
        float round_trip(long, float);
        int main(void) { printf("%g", round_trip(3, 1.5)); }"""
    assert run_with_c(tmp_path, lowered, source) == ["alloc", "48", "64", "free", "1", "1.5"]


BARE = """
func.func @set(%m: memref<2x3xf32>, %x: f32) -> (f32, memref<2x3xf32>) attributes {llvm.bareptr} {
  %c1 = arith.constant 1 : index
  %old = memref.load %m[%c1, %c1] : memref<2x3xf32>
  memref.store %x, %m[%c1, %c1] : memref<2x3xf32>
  return %old, %m : f32, memref<2x3xf32>
}
func.func @main(%m: memref<2x3xf32>, %x: f32) -> (f32, f32) {
  %c1 = arith.constant 1 : index
  %old, %same = call @set(%m, %x) : (memref<2x3xf32>, f32) -> (f32, memref<2x3xf32>)
  %new = memref.load %same[%c1, %c1] : memref<2x3xf32>
  return %old, %new : f32, f32
}"""


def test_bare_pointers():
    module = assert_agrees(BARE, (np.arange(6, dtype=np.float32).reshape(2, 3), np.float32(9)))
    assert "@set(%arg0: !llvm.ptr, %arg1: f32) -> !llvm.struct<(f32, ptr)>" in mlir_opt(str(module))


MADE_BARE = """
func.func private @make(%x: f32) -> memref<3xf32> attributes {llvm.bareptr, no_inline} {
  %m = memref.alloc() {alignment = 4096} : memref<3xf32>
  affine.for %i = 0 to 3 { affine.store %x, %m[%i] : memref<3xf32> }
  return %m : memref<3xf32>
}
func.func @main(%x: f32, %i: index) -> f32 {
  %m = call @make(%x) : (f32) -> memref<3xf32>
  %y = memref.load %m[%i] : memref<3xf32>
  memref.dealloc %m : memref<3xf32>
  return %y : f32
}"""


def test_an_aligned_buffer_is_freed_through_a_bare_pointer():
    pytest.importorskip("llvmlite")
    module = transformed(MADE_BARE, "lower-to-llvm-pipeline")
    assert pyopt.compile(module)(2.0, 2) == pyopt.run(module, 2.0, 2, check_leaks=True) == 2
    with pytest.raises(pyopt.Error, match="out of bounds"):
        pyopt.run(module, 2.0, 3)


def test_a_bare_pointer_cannot_lie_within_its_block():
    with pytest.raises(pyopt.Error, match="could not be freed"):
        transformed(MADE_BARE.replace("3xf32", "3xf32, strided<[-1]>"), "lower-to-llvm-pipeline")


def test_a_bare_pointer_cannot_carry_a_size():
    with pytest.raises(pyopt.Error, match="needs static sizes"):
        transformed(BARE.replace("2x3", "?x3"), FULL)

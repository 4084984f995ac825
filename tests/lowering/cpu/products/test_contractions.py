import os
import random
import re
import subprocess

import pytest

from pyopt.backends import to_llvm_ir
from tests.lowering.cpu.cases import MULTIPLY_ADD, alike, assert_native_agrees, generic, numbers
from tests.support import count, parse, transformed, upstream_tool

WIDENING = """%x = arith.extsi %a : i8 to i32
    %y = arith.extui %b : i8 to i32
    %p = arith.muli %x, %y : i32
    %s = arith.addi %p, %c : i32
    linalg.yield %s : i32"""

CASES = {
    "plain": ("mnk", [("m, k", (13, 21)), ("k, n", (21, 37)), ("m, n", (13, 37))], MULTIPLY_ADD),
    "whole tiles": ("mnk", [("m, k", (12, 8)), ("k, n", (8, 64)), ("m, n", (12, 64))], MULTIPLY_ADD),
    "left transposed": ("mnk", [("k, m", (9, 11)), ("k, n", (9, 17)), ("m, n", (11, 17))], MULTIPLY_ADD),
    "right transposed": ("mnk", [("m, k", (5, 35)), ("n, k", (70, 35)), ("m, n", (5, 70))], MULTIPLY_ADD),
    "output transposed": ("mnk", [("m, k", (18, 6)), ("k, n", (6, 7)), ("n, m", (7, 18))], MULTIPLY_ADD),
    "batched": ("bmnk", [("b, m, k", (2, 5, 6)), ("b, k, n", (2, 6, 9)), ("b, m, n", (2, 5, 9))], MULTIPLY_ADD),
    "batch summed": ("bmnk", [("b, m, k", (3, 5, 6)), ("b, k, n", (3, 6, 9)), ("m, n", (5, 9))], MULTIPLY_ADD),
    "nchw": ("nfyxcij", [("n, c, y + i, x + j", (2, 3, 7, 9)), ("f, c, i, j", (5, 3, 3, 3)), ("n, f, y, x", (2, 5, 5, 7))], MULTIPLY_ADD),
    "nchw strided": ("fyxcij", [("c, 2 * y + i, 3 * x + 2 * j", (2, 8, 18)), ("f, c, i, j", (4, 2, 2, 2)), ("f, y, x", (4, 4, 6))], MULTIPLY_ADD),
    "nhwc": ("yxfijc", [("y + i, x + j, c", (4, 5, 3)), ("i, j, c, f", (2, 2, 3, 6)), ("y, x, f", (3, 4, 6))], MULTIPLY_ADD),
    "widening": ("mnk", [("m, k", (5, 7), "i8"), ("n, k", (19, 7), "i8"), ("m, n", (5, 19), "i32")], WIDENING),
    "double": ("mnk", [("m, k", (5, 7), "f64"), ("k, n", (7, 9), "f64"), ("m, n", (5, 9), "f64")], MULTIPLY_ADD.replace("f32", "f64")),
}  # fmt: skip


@pytest.mark.parametrize(("name", "dynamic"), [(name, at % 3 == 1) for at, name in enumerate(CASES)])
def test_a_contraction_runs_on_the_kernel(name, dynamic):
    options = "target=sse panel-depth=4" if dynamic else "target=avx2 panel-depth=16"
    module = alike(
        generic(*CASES[name], dynamic=dynamic), f"linalg-tile-contractions{{{options} assume-disjoint}}", gone=()
    )
    assert count(module, "vector.contract")


@pytest.mark.parametrize(("name", "dynamic"), [(name, at % 3 == 0) for at, name in enumerate(CASES)])
def test_native_code_agrees(name, dynamic):
    pytest.importorskip("llvmlite")
    assert_native_agrees(generic(*CASES[name], dynamic=dynamic))


@pytest.mark.parametrize("sizes", [(0, 5, 5), (5, 0, 5), (5, 5, 0), (1, 1, 1)])
def test_dynamic_sizes_may_be_tiny(sizes):
    m, n, k = sizes
    case = generic("mnk", [("m, k", (m, k)), ("k, n", (k, n)), ("m, n", (m, n))], MULTIPLY_ADD, dynamic=True)
    alike(case, "linalg-tile-contractions{assume-disjoint},linalg-vectorize")


def random_convolution(rng):
    """In any layout, with strides and dilations."""
    n, f, c, y, x, i, j = (rng.randint(*each) for each in [(1, 2), (4, 9), (2, 3), (2, 9), (2, 11), (1, 3), (2, 3)])
    stride, dilation = rng.choice([1, 1, 2]), rng.choice([1, 1, 2])
    image = [("n", n), ("c", c), (f"{stride} * y + i", stride * (y - 1) + i), (f"x + {dilation} * j", x + dilation * (j - 1))]  # fmt: skip
    operands = [image, [("f", f), ("c", c), ("i", i), ("j", j)], [("n", n), ("f", f), ("y", y), ("x", x)]]
    for dims in operands:
        dims.insert(rng.choice([0, 1, 3]), dims.pop(1))
    operands = [(", ".join(name for name, _ in dims), tuple(size for _, size in dims)) for dims in operands]
    return generic("nfyxcij", operands, MULTIPLY_ADD, dynamic=rng.random() < 0.3)


@pytest.mark.parametrize("seed", range(int(os.environ.get("PYOPT_SEEDS", 12))))
def test_any_convolution_runs_on_the_kernel(seed):
    rng = random.Random(seed)
    options = f"target={rng.choice(['sse', 'avx2'])} panel-depth={rng.choice([1, 5, 64])} assume-disjoint"
    assert count(alike(random_convolution(rng), f"linalg-tile-contractions{{{options}}}", gone=()), "vector.contract")


def test_rows_of_dynamic_length_are_cut_into_blocks_at_run_time():
    pytest.importorskip("llvmlite")
    for b, m in (300, 1), (5, 70), (2, 700), (3, 0):
        operands = [("b, m, k", (b, m, 4)), ("k, n", (4, 5)), ("b, m, n", (b, m, 5))]
        assert_native_agrees(generic("bmnk", operands, MULTIPLY_ADD, dynamic=True))


@pytest.mark.parametrize("passes", ["linalg-tile-contractions", "linalg-vectorize"])
def test_a_kernel_reaches_through_the_views_of_its_operands(passes):
    text = """
    !A = memref<5x6xf32, strided<[?, 2], offset: ?>>
    !B = memref<6x9xf32, strided<[-9, 1], offset: 45>>
    func.func @main(%x: memref<3x?x12xf32>, %y: memref<54xf32>, %c: memref<5x9xf32>, %i: index) {
      %a = memref.subview %x[%i, 1, 1] [1, 5, 6] [1, %i, 2] : memref<3x?x12xf32> to !A
      %b = memref.reinterpret_cast %y to offset: [45], sizes: [6, 9], strides: [-9, 1] : memref<54xf32> to !B
      linalg.matmul ins(%a, %b : !A, !B) outs(%c : memref<5x9xf32>)
      return
    }"""
    arguments = [*map(numbers, [(3, 10, 12), (54,), (5, 9)]), 2]
    alike((text, arguments), f"{passes}{{assume-disjoint}}", gone=("linalg.matmul",))


def test_a_kernel_looks_through_only_the_last_of_many_subviews():
    views = "\n".join(
        f"%n{at} = arith.constant {24 - at} : index\n"
        f"%v{at + 1} = memref.subview %v{at}[%i, 0] [%n{at}, 9] [1, 1] : !V to !V"
        for at in range(20)
    )
    text = f"""
    !V = memref<?x9xf32, strided<[9, 1], offset: ?>>
    func.func @main(%a: memref<5x6xf32>, %b: memref<6x9xf32>, %c: memref<25x9xf32>, %i: index) {{
      %v0 = memref.cast %c : memref<25x9xf32> to !V
      {views}
      linalg.matmul ins(%a, %b : memref<5x6xf32>, memref<6x9xf32>) outs(%v20 : !V)
      return
    }}"""
    arguments = [*map(numbers, [(5, 6), (6, 9), (25, 9)]), 1]
    module = alike((text, arguments), "linalg-tile-contractions{assume-disjoint}", gone=("linalg.matmul",))
    assert 0 < count(module, "memref.subview") < 20


def test_an_output_that_the_other_operands_show_to_overlap_itself_gets_no_kernel():
    module = transformed(
        """
        !C = memref<8x?xf32, strided<[2, 1]>>
        func.func @main(%a: memref<8x8xf32>, %b: memref<8x8xf32>, %c: !C) {
          linalg.matmul ins(%a, %b : memref<8x8xf32>, memref<8x8xf32>) outs(%c : !C)
          return
        }""",
        "linalg-tile-contractions{assume-disjoint}",
    )
    assert (count(module, "linalg.matmul"), count(module, "linalg.generic")) == (1, 0)


def test_a_left_factor_that_lies_against_the_grain_is_copied_first():
    pytest.importorskip("llvmlite")
    case = generic("bmnk", [("k, b, m", (5, 2, 67)), ("b, k, n", (2, 5, 128)), ("b, m, n", (2, 67, 128))], MULTIPLY_ADD)
    module = transformed(case[0], "linalg-tile-contractions{assume-disjoint}")
    assert count(module, "memref.alloc") == count(module, "memref.dealloc") == 1
    assert_native_agrees(case)


@pytest.mark.parametrize(
    ("weights", "copies"), [(("n, k", (131, 517)), 1), (("k, n", (517, 131)), 0), (("b, n, k", (2, 131, 517)), 1)]
)
def test_a_small_batch_reads_its_weights_in_order(weights, copies):
    pytest.importorskip("llvmlite")
    case = generic("bmnk", [("b, m, k", (2, 9, 517)), weights, ("b, m, n", (2, 9, 131))], MULTIPLY_ADD)
    module = transformed(case[0], "linalg-tile-contractions{assume-disjoint}")
    assert count(module, "memref.alloc") == count(module, "memref.dealloc") == copies
    assert_native_agrees(case, threads=2)


@pytest.mark.parametrize("rows", [2, 6, 9, 140])
@pytest.mark.parametrize("weights", [("n, k", (130, 530), "i8"), ("k, n", (530, 130), "i8")])
def test_each_arrangement_keeps_the_casts_of_each_factor(rows, weights):
    pytest.importorskip("llvmlite")
    assert_native_agrees(generic("mnk", [("m, k", (rows, 530), "i8"), weights, ("m, n", (rows, 130), "i32")], WIDENING))


@pytest.mark.parametrize(("target", "rows", "depth"), [("sse", 4, 64), ("avx2", 7, 131)])
def test_a_few_rows_become_dot_products(target, rows, depth):
    operands = [("b, m, k", (2, rows, depth)), ("b, n, k", (2, 5, depth)), ("b, m, n", (2, rows, 5))]
    case = generic("bmnk", operands, MULTIPLY_ADD)
    module = alike(case, f"linalg-tile-contractions{{target={target} assume-disjoint}}")
    assert count(module, "vector.reduction")
    assert not count(module, "memref.alloca")


@pytest.mark.parametrize("rows", [2, 3, 5, 8])
def test_native_dot_products_agree(rows):
    pytest.importorskip("llvmlite")
    operands = [("m, k", (rows, 1029)), ("n, k", (401, 1029)), ("m, n", (rows, 401))]
    assert_native_agrees(generic("mnk", operands, MULTIPLY_ADD), threads=2)


def test_large_weights_are_prefetched():
    pytest.importorskip("llvmlite")
    case = generic("mnk", [("m, k", (69, 1072)), ("n, k", (131, 1072)), ("m, n", (69, 131))], MULTIPLY_ADD)
    assert count(transformed(case[0], "linalg-tile-contractions{assume-disjoint target=avx512}"), "memref.prefetch")
    assert_native_agrees(case)


def test_many_rows_and_a_long_depth_are_split():
    pytest.importorskip("llvmlite")
    assert_native_agrees(
        generic("mnk", [("m, k", (1100, 1301)), ("n, k", (70, 1301)), ("m, n", (1100, 70))], MULTIPLY_ADD), threads=3
    )


@pytest.mark.parametrize("options", ["", "{assume-disjoint reassociate=false}"])
def test_operands_that_may_overlap_and_ordered_sums_are_left_alone(options):
    text, _ = generic(*CASES["plain"])
    assert str(transformed(text, f"linalg-tile-contractions{options}")) == str(parse(text))


@pytest.mark.parametrize(("target", "cpu"), [("avx2", "haswell"), ("avx512", "skylake-avx512")])
@pytest.mark.parametrize(("rows", "columns"), [(48, 16), (48, 24), (48, 192), (3, 192), (4, 192)])
def test_the_tile_stays_in_registers(target, cpu, rows, columns):
    operands = [("m, k", (rows, 256)), ("n, k", (columns, 256)), ("m, n", (rows, columns))]
    text, *_ = generic("mnk", operands, MULTIPLY_ADD)
    llvm_ir = to_llvm_ir(transformed(text, f"cpu-pipeline{{assume-disjoint target={target}}}"))
    command = [upstream_tool("clang"), "--target=x86_64", f"-march={cpu}", "-O3", "-fno-unroll-loops", "-S", "-o-"]
    assembly = subprocess.run([*command, "-xir", "-"], input=llvm_ir, capture_output=True, text=True, check=True).stdout
    loops = [block for block in re.split(r"^\.LBB|^\tj", assembly, flags=re.M) if "vfmadd" in block]
    assert loops
    assert not any("Spill" in loop or "Reload" in loop for loop in loops)


@pytest.mark.parametrize(("weights", "loops"), [(("k, n", (301, 300)), 1), (("n, k", (300, 301)), 0)])
def test_one_row_takes_a_few_rows_of_a_large_matrix_at_a_time(weights, loops):
    case = generic("nk", [("k", (301,)), weights, ("n", (300,))], MULTIPLY_ADD)
    assert count(alike(case, "linalg-tile-contractions{assume-disjoint}", gone=()), "scf.for") == loops
    pytest.importorskip("llvmlite")
    assert_native_agrees(case)

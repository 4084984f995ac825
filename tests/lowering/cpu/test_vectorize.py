import numpy as np
import pytest

import pyopt
from tests.lowering.behaviour import floats, lowered_alike
from tests.lowering.cpu.cases import MULTIPLY_ADD, alike, assert_native_agrees, generic
from tests.support import count

COPY = "linalg.yield %a : f32"
SUM = "%s = arith.addf %a, %b : f32\nlinalg.yield %s : f32"
MAXIMUM = SUM.replace("addf", "maximumf")
POSITION = """%i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %p = arith.muli %i, %j : index
    %n = arith.index_cast %p : index to i64
    linalg.yield %n : i64"""
ARGMAX = """%j = linalg.index 1 : index
    %n = arith.index_cast %j : index to i64
    %m = arith.maximumf %a, %b : f32
    %more = arith.cmpf ogt, %a, %b : f32
    %at = arith.select %more, %n, %c : i64
    linalg.yield %m, %at : f32, i64"""
TWO_SUMS = """%s = arith.addf %a, %b : f32
    %n = arith.fptosi %a : f32 to i32
    %t = arith.minsi %c, %n : i32
    linalg.yield %s, %t : f32, i32"""

CASES = {
    "elementwise": ("ij", [("i, j", (5, 7)), ("i, j", (5, 7))], SUM),
    "broadcasts": ("ij", [("i", (3,)), ("j", (21,)), ("i, j", (3, 21))], MULTIPLY_ADD),
    "constant index": ("ij", [("i, 1", (3, 2)), ("i, j", (3, 16))], SUM),
    "transpose": ("ij", [("j, i", (19, 21)), ("i, j", (21, 19))], COPY),
    "transposed output": ("ijk", [("i, j, k", (17, 2, 16)), ("k, j, i", (16, 2, 17))], SUM),
    "reversed": ("i", [("10 - i", (11,)), ("i", (11,))], COPY),
    "every third": ("i", [("3 * i + 1", (56,)), ("i", (19,))], COPY),
    "positions": ("ij", [("i, j", (3, 11), "i64")], POSITION),
    "row sums": ("ij", [("i, j", (2, 139)), ("i", (2,))], SUM),
    "column sums": ("ij", [("i, j", (5, 19)), ("j", (19,))], SUM),
    "sum of all": ("ij", [("j, i", (13, 3)), ("", ())], SUM),
    "row maxima": ("ij", [("i, j", (3, 21)), ("i", (3,))], MAXIMUM),
    "two reductions": ("ij", [("i, j", (2, 37)), ("i", (2,)), ("i", (2,), "i32")], TWO_SUMS, 2),
    "argmax": ("ij", [("i, j", (9, 5)), ("i", (9,)), ("i", (9,), "i64")], ARGMAX, 2),
    "pooling": (
        "yxij",
        [("2 * y + i, 2 * x + j", (6, 22)), ("i, j", (2, 2)), ("y, x", (3, 11))],
        MAXIMUM.replace("%b", "%c"),
    ),
    "wide window": ("xci", [("x + i, c", (4, 16)), ("i, c", (3, 16)), ("x, c", (2, 16))], MULTIPLY_ADD),
    "matrix by vector": ("ik", [("i, k", (3, 29)), ("k", (29,)), ("i", (3,))], MULTIPLY_ADD),
}


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_an_op_is_vectorized(name, dynamic):
    target = "sse" if dynamic else "avx2"
    module = alike(generic(*CASES[name], dynamic=dynamic), f"linalg-vectorize{{target={target} assume-disjoint}}")
    assert any(op.name.startswith("vector") for op in module.walk())


@pytest.mark.parametrize(("name", "dynamic"), [(name, at % 3 == 0) for at, name in enumerate(CASES)])
def test_native_code_agrees(name, dynamic):
    pytest.importorskip("llvmlite")
    assert_native_agrees(generic(*CASES[name], dynamic=dynamic), "cpu-pipeline{assume-disjoint}")


@pytest.mark.parametrize(("size", "dynamic"), [(32, False), (27, True)])
def test_a_long_formula_takes_two_registers_at_a_time(size, dynamic):
    case = generic("i", [("i", (size,))] * 2, "%e = math.exp %a : f32\nlinalg.yield %e : f32", dynamic=dynamic)
    assert "vector<16xf32>" in str(alike(case, "linalg-vectorize{target=avx2 assume-disjoint}"))


def filled_product(subscripts="i, j"):
    """Fills a matrix with twos, and adds a product of three terms to it."""
    shape = (5, 21) if subscripts == "i, j" else (5, 2, 21)
    text, arguments = generic("ijk", [("i, k", (5, 3)), ("k, j", (3, 21)), (subscripts, shape)], MULTIPLY_ADD)
    fill = f"""%two = arith.constant 2.0 : f32
      linalg.fill ins(%two : f32) outs(%mc : memref<{"x".join(map(str, shape))}xf32>)"""
    return text.replace("linalg.generic", f"{fill}\nlinalg.generic"), arguments


def test_a_short_sum_starts_from_its_fill_and_is_stored_once_with_no_mask():
    module = alike(filled_product(), "linalg-vectorize{target=avx2 assume-disjoint}")
    stores = [op for op in module.walk() if op.name == "vector.transfer_write"]
    assert [(str(op.operand_types[0]), op.mask) for op in stores] == [("vector<8xf32>", None), ("vector<5xf32>", None)]
    assert count(module, "scf.for") == 2  # none for the terms


def test_a_fill_of_more_than_the_sum_writes_stays():
    module = alike(filled_product("i, 1, j"), "linalg-vectorize{target=avx2 assume-disjoint}")
    assert count(module, "vector.transfer_write") > 2


def test_without_reassociation_a_sum_keeps_every_bit():
    text, _ = generic("ij", [("i, j", (9, 100)), ("i", (9,))], SUM)
    pipeline = "linalg-vectorize{reassociate=false assume-disjoint}"
    terms = floats(9, 100)
    module = lowered_alike(
        text, pipeline, [np.round(terms), np.zeros(9, np.float32)], gone=("linalg", "vector.reduction")
    )
    total = np.zeros(9, np.float32)
    pyopt.run(module, terms, total, mutate=True)
    np.testing.assert_array_equal(total, np.cumsum(terms, axis=1)[:, -1])


def test_a_division_that_could_trap_in_an_unused_lane_is_left_alone():
    text, (a, b) = generic("i", [("i", (11,), "i32")] * 2, "%q = arith.divsi %b, %a : i32\nlinalg.yield %q : i32")
    assert count(alike((text, [a | 1, b]), "linalg-vectorize{assume-disjoint}", gone=()), "linalg.generic") == 1


SHIFT = """
func.func @main(%x: memref<600xf32>, %by: index) {
  %from = memref.subview %x[0] [300] [1] : memref<600xf32> to memref<300xf32, strided<[1]>>
  %to = memref.subview %x[%by] [300] [1] : memref<600xf32> to memref<300xf32, strided<[1], offset: ?>>
  linalg.add ins(%from, %from : memref<300xf32, strided<[1]>>, memref<300xf32, strided<[1]>>) outs(%to : memref<300xf32, strided<[1], offset: ?>>)
  return
}"""


def test_operands_that_may_overlap_are_left_alone_or_tested_at_run_time():
    calls = [[np.arange(600, dtype=np.float32), by] for by in (0, 3, 299, 300)]
    assert count(lowered_alike(SHIFT, "linalg-vectorize", *calls), "linalg.add") == 1
    guarded = lowered_alike(SHIFT, "linalg-guard-overlaps,linalg-vectorize{assume-disjoint}", *calls, gone=("linalg",))
    assert count(guarded, "vector.transfer_write")


def test_a_constant_power_needs_no_call_of_pow():
    text = """
    func.func @main(%x: tensor<19xf32>) -> tensor<19xf32> {
      %y = linalg.map ins(%x : tensor<19xf32>) outs(%x : tensor<19xf32>) (%a: f32, %b: f32) {
        %three = arith.constant 3 : i64
        %p = math.fpowi %a, %three : f32, i64
        linalg.yield %p : f32
      }
      return %y : tensor<19xf32>
    }"""
    module = lowered_alike(text, "cpu-pipeline", [floats(19)])
    assert count(module, "llvm.intr.powi")
    assert not count(module, "llvm.intr.pow")

import pytest

import pyopt
from tests.lowering.vector.levels import TO_LLVM, agrees_everywhere, numbers
from tests.support import count, transformed

TO_SCF = {"convert-vector-to-scf": ("vector.transfer", "vector.yield")}
STARTS = [(0, 0), (3, 4), (-1, -2), (9, 1), (1, 9)]
STRIDED = "memref<5x3xf32, strided<[6, 2]>>"


def attributes(results, in_bounds=None):
    promise = f", in_bounds = {in_bounds}" if in_bounds else ""
    return f"{{permutation_map = affine_map<(i, j) -> ({results})>{promise}}}"


def copying(shape, results, mask=None, element="f32", base="5x6"):
    """Reads a vector at (%i, %j), and writes it with the same map at (%j, %i) of a copy."""
    memref, vector = f"memref<{base}x{element}>", f"vector<{shape}{element}>"
    written = "%v, %out[%j, %i]" + (", %mask" if mask else "")
    return f"""func.func @f(%m: {memref}, %k: memref<{mask or "1x"}i1>, %i: index, %j: index) -> {memref} {{
      %zero = arith.constant 0 : index
      %pad = memref.load %m[%zero, %zero] : {memref}
      %mask = vector.load %k[{", ".join(["%zero"] * (mask or "x").count("x"))}]
        : memref<{mask or "1x"}i1>, vector<{mask or "1x"}i1>
      %v = vector.transfer_read %m[%i, %j], %pad {", %mask" if mask else ""} {attributes(results)} : {memref}, {vector}
      %out = memref.alloc() : {memref}
      memref.copy %m, %out : {memref} to {memref}
      vector.transfer_write {written} {attributes(results)} : {vector}, {memref}
      return %out : {memref}
    }}"""


@pytest.mark.parametrize(
    ("shape", "results", "mask", "element"),
    [
        ("3x4x", "i, j", None, "f32"),
        ("3x4x", "j, i", "4x3x", "f32"),
        ("3x4x", "i, j", "3x4x", "i1"),
        ("70x3x", "i, j", "70x3x", "i32"),
    ],
)
def test_lanes_outside_or_masked_off_are_skipped(shape, results, mask, element):
    arrays = numbers(f"5x6x{element}"), numbers(f"{mask or '1x'}i1")
    agrees_everywhere(copying(shape, results, mask, element), *([*arrays, *at] for at in STARTS), through=TO_SCF)


@pytest.mark.parametrize("mask", [None, "4x"])
def test_a_column_goes_lane_by_lane(mask):
    arrays = numbers("5x6xf32"), numbers(f"{mask or '1x'}i1")
    agrees_everywhere(copying("4x", "i", mask), *([*arrays, *at] for at in [(0, 0), (3, 4)]), through=TO_SCF)


def test_rank_zero():
    agrees_everywhere(copying("", ""), [numbers("5x6xf32"), numbers("1xi1"), 1, 2], through=TO_SCF)


@pytest.mark.parametrize(
    ("results", "mask", "sizes"),
    [("j, 0, i", "4x2x", "3, 1"), ("0, j, 0", "3x", "2"), ("0, 0, 0", "1x", "1"), ("0, 0, 0", "1x", "0")],
)
def test_a_masked_broadcast_from_a_strided_view(results, mask, sizes):
    text = f"""func.func @f(%m: memref<5x6xf32>, %i: index, %j: index) -> memref<2x3x4xf32> {{
      %zero = arith.constant 0 : index
      %pad = arith.constant 7.0 : f32
      %others = arith.constant dense<8.0> : vector<2x3x4xf32>
      %view = memref.subview %m[0, 0] [5, 3] [1, 2] : memref<5x6xf32> to {STRIDED}
      %mask = vector.constant_mask [{sizes}] : vector<{mask}i1>
      %v = vector.mask %mask, %others {{
        vector.transfer_read %view[%i, %j], %pad {attributes(results)} : {STRIDED}, vector<2x3x4xf32>
      }} : vector<{mask}i1> -> vector<2x3x4xf32>
      %out = memref.alloc() : memref<2x3x4xf32>
      vector.transfer_write %v, %out[%zero, %zero, %zero] : vector<2x3x4xf32>, memref<2x3x4xf32>
      return %out : memref<2x3x4xf32>
    }}"""
    through = TO_SCF | {"lower-vector-mask": ("vector.mask",)}
    agrees_everywhere(text, [numbers("5x6xf32"), 0, 0], [numbers("5x6xf32"), 3, 2], through=through)


def test_elements_that_are_vectors():
    text = """func.func @f(%m: memref<3x4xf32>, %i: index) -> memref<2x4xf32> {
      %zero = arith.constant 0 : index
      %pad = arith.constant dense<7.0> : vector<4xf32>
      %own = memref.alloc() : memref<3x4xf32>
      memref.copy %m, %own : memref<3x4xf32> to memref<3x4xf32>
      %rows = vector.type_cast %own : memref<3x4xf32> to memref<3xvector<4xf32>>
      %v = vector.transfer_read %rows[%i], %pad : memref<3xvector<4xf32>>, vector<2x4xf32>
      memref.dealloc %own : memref<3x4xf32>
      %out = memref.alloc() : memref<2x4xf32>
      vector.store %v, %out[%zero, %zero] : memref<2x4xf32>, vector<2x4xf32>
      return %out : memref<2x4xf32>
    }"""
    agrees_everywhere(text, [numbers("3x4xf32"), 0], [numbers("3x4xf32"), 2], through=TO_SCF)


def test_a_contiguous_transfer_in_bounds_is_one_access():
    text = """func.func @f(%m: memref<?xf32>, %i: index, %j: index, %pad: f32) {
      %v = vector.transfer_read %m[%i], %pad {in_bounds = [true]} : memref<?xf32>, vector<16xf32>
      vector.transfer_write %v, %m[%j] {in_bounds = [true]} : vector<16xf32>, memref<?xf32>
      return
    }"""
    lowered = transformed(text, TO_LLVM)
    accesses = [(op.name, op.alignment) for op in lowered.walk() if op.name.endswith(("load", "store"))]
    assert accesses == [("llvm.load", 4), ("llvm.store", 4)]
    assert count(lowered, "llvm.cond_br") == 0


@pytest.mark.parametrize(
    ("op", "words"),
    [
        ("vector.load %odd[%i] : memref<4xi24>, vector<4xi24>", "padding between elements of type i24"),
        ("vector.type_cast %m : memref<2x3xf32> to memref<vector<2x3xf32>>", "lays out the elements"),
        ("vector.transfer_read %m[%i, %i], %pad : memref<2x3xf32>, vector<2xf64>", "is not made of the elements"),
    ],
)
def test_what_has_no_faithful_layout_is_refused(op, words):
    text = f"func.func @f(%m: memref<2x3xf32>, %odd: memref<4xi24>, %i: index, %pad: f32) {{ %v = {op} return }}"
    with pytest.raises(pyopt.Error, match=words):
        transformed(text, "convert-vector-to-scf,convert-to-llvm{full=true}")

import pytest

import pyopt
from pyopt.interpreter import execute
from tests.lowering.behaviour import lowered_alike
from tests.lowering.vector.levels import TO_LLVM, agrees_everywhere, check, numbers, on_vectors
from tests.support import parse, transformed

SLICE = "{offsets = [1, 1], sizes = [2, 3], strides = [1, 1]}"


@pytest.mark.parametrize(
    ("inputs", "output", "op"),
    [
        (["3x5xi32"], "5x3xi32", "transpose %a, [1, 0] : {0} to {r}"),
        (["2x3x4xf32"], "4x2x3xf32", "transpose %a, [2, 0, 1] : {0} to {r}"),
        (["6x5xi32"], "3x10xi32", "shape_cast %a : {0} to {r}"),
        (["7x3xi1"], "21xi1", "shape_cast %a : {0} to {r}"),
        (["f32"], "1x1xf32", "shape_cast %a : {0} to {r}"),
        (["3x1xi8"], "2x3x4xi8", "broadcast %a : {0} to {r}"),
        (["f32"], "2x3xf32", "broadcast %a : {0} to {r}"),
        (["3x5xi32"], "2x3xi32", "extract_strided_slice %a {slice} : {0} to {r}"),
        (["2xi32", "3x5xi32"], "3x5xi32", "insert_strided_slice %a, %b {{offsets = [1, 2], strides = [1]}} : {0} into {r}"),
        (["2xi32", "5xi32"], "4xi32", "shuffle %a, %b [6, 0, 2, 1] : {0}, {1}"),
        (["1x3xi32", "2x3xi32"], "2x3xi32", "shuffle %a, %b [2, 0] : {0}, {1}"),
        (["i32", "i32"], "3xi32", "shuffle %a, %b [1, 0, 1] : {0}, {1}"),
        (["2x2xi32"], "2x8xi8", "bitcast %a : {0} to {r}"),
        (["2x3xf32"] * 3, "2x3xf32", "fma %a, %b, %c : {r}"),
    ],
)  # fmt: skip
def test_moving_lanes(inputs, output, op):
    spelled = op.format(*(f"vector<{type}>" for type in inputs), r=f"vector<{output}>", slice=SLICE)
    check(inputs, output, f"%r = vector.{spelled}")


def test_computed_positions():
    body = """%x = vector.extract %a[%i, 1, %j] : i32 from vector<3x2x4xi32>
      %row = vector.extract %a[2, %k] : vector<4xi32> from vector<3x2x4xi32>
      %t = vector.insert %row, %a[%i, 0] : vector<4xi32> into vector<3x2x4xi32>
      %r = vector.insert %x, %t[1, %k, %i] : i32 into vector<3x2x4xi32>"""
    text = on_vectors(["3x2x4xi32"], "3x2x4xi32", body, ", %i: index, %j: index, %k: index")
    agrees_everywhere(text, *([numbers("3x2x4xi32"), *at] for at in [(0, 0, 0), (2, 3, 1), (1, 2, 0)]))


def test_a_broadcast_lane_keeps_the_value_that_was_loaded():
    body = """%new = arith.constant dense<9.0> : vector<4xf32>
      vector.store %new, %ma[%zero] : memref<4xf32>, vector<4xf32>
      %x = vector.extract %a[2] : f32 from vector<4xf32>
      %r = vector.broadcast %x : f32 to vector<8xf32>"""
    lowered_alike(on_vectors(["4xf32"], "8xf32", body), TO_LLVM, [numbers("4xf32")])


def test_masks_clamp_their_sizes():
    text = on_vectors(["f32"], "3x5xi1", "%r = vector.create_mask %i, %j : vector<3x5xi1>", ", %i: index, %j: index")
    agrees_everywhere(text, *([numbers("f32"), *sizes] for sizes in [(2, 3), (-1, 9), (9, -1), (2**40, 2**32 + 1)]))


def test_print():
    text = """func.func @main() {
      %signed = arith.constant dense<[[-1, 2], [3, -4]]> : vector<2x2xi8>
      %halves = arith.constant dense<1.5> : vector<f16>
      %step = vector.step : vector<3xindex>
      %lanes:3 = vector.to_elements %step : vector<3xindex>
      %mask = vector.constant_mask [1] : vector<2xi1>
      vector.print %signed : vector<2x2xi8>
      vector.print %halves : vector<f16> punctuation <comma>
      vector.print %lanes#2 : index
      vector.print str "mask: "
      vector.print %mask : vector<2xi1>
      return
    }"""
    wanted = "( ( -1, 2 ), ( 3, -4 ) )\n( 1.5 ), 2\nmask: ( 1, 0 )\n"
    assert execute(parse(text), []).output == wanted
    assert execute(transformed(text, TO_LLVM), []).output == wanted
    assert execute(transformed(text, "convert-vector-to-llvm"), []).output == wanted


def test_a_passthru_needs_the_shape_of_its_mask():
    text = """func.func @f(%mask: vector<1xi1>, %a: i32, %b: i32) -> i32 {
      %r = vector.mask %mask, %a { vector.yield %b : i32 } : vector<1xi1> -> i32
      return %r : i32
    }"""
    with pytest.raises(pyopt.Error, match="does not have the shape of i32"):
        transformed(text, TO_LLVM)


def test_what_no_helper_prints_is_refused():
    with pytest.raises(pyopt.Error, match="no helper prints i128"):
        transformed("func.func @f(%x: i128) { vector.print %x : i128 return }", TO_LLVM)

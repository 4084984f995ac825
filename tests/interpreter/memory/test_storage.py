"""Numbers and vectors lie in the interpreter's memory as they do in the machine's."""

import numpy as np
import pytest

import pyopt
from pyopt.interpreter import execute
from pyopt.interpreter.values.poison import element_shape
from pyopt.runtime.calling import entry_function
from tests.interpreter.support import assert_faults, evaluate, line_of, main
from tests.support import mlir_opt, parse, transformed

BYTES = np.random.default_rng(0).integers(-128, 128, 64, np.int8)
ELEMENTS = [
    "vector<4xi4>", "vector<3xi4>", "vector<8xi1>", "vector<11xi1>", "vector<2x5xi2>", "vector<4xi3>", "vector<i4>",
    "vector<3xi12>", "vector<2xi24>", "vector<2xi72>", "vector<4xf4E2M1FN>", "vector<4xf6E2M3FN>", "vector<2xtf32>",
    "i4", "i12", "i24", "tf32", "f4E2M1FN",
]  # fmt: skip


def at_both_levels(text):
    return parse(text), transformed(text, "lower-to-llvm-pipeline")


@pytest.mark.parametrize("element", ELEMENTS)
def test_a_view_of_bytes_reads_and_writes_what_lowered_code_does(element):
    body = f"""%from = memref.view %in[%c0][] : memref<64xi8> to memref<2x{element}>
        %to = memref.view %out[%c0][] : memref<64xi8> to memref<2x{element}>
        %x = memref.load %from[%c1] : memref<2x{element}>  memref.store %x, %to[%c1] : memref<2x{element}>
        return %x, %to, %out : {element}, memref<2x{element}>, memref<64xi8>"""
    text = main(body, "%in: memref<64xi8>, %out: memref<64xi8>", f"{element}, memref<2x{element}>, memref<64xi8>")
    before, after = (execute(module, [BYTES, np.zeros(64, np.int8)]).results for module in at_both_levels(text))
    assert before[0].tolist() == before[1][1:].tolist()[0]
    assert [each.tolist() for each in before] == [each.tolist() for each in after]


@pytest.mark.parametrize(("lanes", "width"), [(4, 4), (16, 1), (8, 2), (8, 3)])
def test_lanes_are_packed_from_the_lowest_bit(lanes, width):
    pytest.importorskip("llvmlite")
    vector, wide = f"vector<{lanes}xi{width}>", f"vector<{lanes}xi32>"
    body = f"""%view = memref.view %m[%c0][] : memref<64xi8> to memref<1x{vector}>
        %x = memref.load %view[%c0] : memref<1x{vector}>  %y = arith.extui %x : {vector} to {wide}  return %y : {wide}"""
    module, number = parse(main(body, "%m: memref<64xi8>", wide)), int.from_bytes(BYTES.tobytes(), "little")
    wanted = [(number >> lane * width) % (1 << width) for lane in range(lanes)]
    assert pyopt.run(module, BYTES).tolist() == pyopt.compile(module)(BYTES).tolist() == wanted


@pytest.mark.parametrize("element", ["vector<3xi4>", "vector<2x9xi1>", "i4", "ui4", "i24", "tf32"])
def test_buffers_pass_to_and_from_lowered_code(element):
    type = f"memref<?x{element}>"
    body = f"""%new = memref.alloc(%c1) : {type}  %x = memref.load %m[%c1] : {type}  memref.store %x, %new[%c0] : {type}
        return %new : {type}"""
    text = main(body, f"%m: {type}", type)
    shape = (2, *element_shape(entry_function(parse(text)).signature.inputs[0].element))
    array = np.arange(np.prod(shape)).reshape(shape) % (2 if "i1" in element else 7)
    for module in at_both_levels(text):
        np.testing.assert_array_equal(pyopt.run(module, array), array[1:])


def test_a_packed_vector_keeps_its_undefined_bytes():
    body = """%p = ub.poison : vector<4xi4>  %pair = arith.constant dense<[3, -2]> : vector<2xi4>
        %v = vector.insert_strided_slice %pair, %p {offsets = [0], strides = [1]} : vector<2xi4> into vector<4xi4>
        %m = memref.alloca() : memref<vector<4xi4>>  memref.store %v, %m[] : memref<vector<4xi4>>
        %l = memref.load %m[] : memref<vector<4xi4>>  %x = vector.extract %l[%i] : i4 from vector<4xi4>
        return %x : i4 // here"""
    assert evaluate(main(body, "%i: index", "i4"), 1) == -2
    assert_faults(main(body, "%i: index", "i4"), "poison", 2)


def test_a_store_of_three_bytes_leaves_the_fourth():
    body = """%x = llvm.mlir.constant(1 : i24) : i24  %ones = llvm.mlir.constant(-1 : i32) : i32
        %p = llvm.alloca %x x i32 : (i24) -> !llvm.ptr  llvm.store %ones, %p : i32, !llvm.ptr
        llvm.store %x, %p : i24, !llvm.ptr  %r = llvm.load %p : !llvm.ptr -> i32  return %r : i32"""
    assert evaluate(main(body, "", "i32")) == -(1 << 24) + 1


HEAP = "llvm.func @malloc(i64) -> !llvm.ptr  llvm.func @free(!llvm.ptr)"
LOWERINGS = {
    "pyopt": lambda text: str(transformed(text, "convert-to-llvm")),
    "pyopt, simplified": lambda text: str(transformed(text, "convert-to-llvm,canonicalize,sccp,cse")),
    "upstream": lambda text: mlir_opt(text, "--convert-to-llvm"),
    "simplified": lambda text: mlir_opt(text, "--convert-to-llvm", "--canonicalize", "--cse"),
    "aligned_alloc": lambda text: mlir_opt(text, "--finalize-memref-to-llvm=use-aligned-alloc", "--convert-to-llvm"),
}


@pytest.mark.parametrize("lowering", LOWERINGS)
@pytest.mark.parametrize(
    ("sizes", "type", "alignment"),
    [
        ("", "memref<3xf32>", "{alignment = 64}"),
        ("%c3", "memref<?xi8>", "{alignment = 4096}"),
        ("", "memref<3xi8>", "{alignment = 8}"),
        ("", "memref<3xf64>", "{alignment = 32}"),
        ("%c3", "memref<?xvector<8xf32>>", ""),
        ("", "memref<3xvector<3x4xf32>>", ""),
    ],
)
def test_the_slack_of_an_aligned_allocation_is_out_of_bounds(lowering, sizes, type, alignment):
    element = type.partition("x")[2][:-1]
    body = f"""%m = memref.alloc({sizes}) {alignment} : {type}  memref.store %x, %m[%i] : {type}
        memref.dealloc %m : {type}"""
    text = main(body, f"%i: index, %x: {element}")
    signature, lowered = entry_function(parse(text)).signature, LOWERINGS[lowering](text)
    value = np.zeros(element_shape(signature.inputs[1]), int)
    for index in 0, 2:
        assert not execute(parse(lowered), [index, value], signature=signature).leaks
    for index in -1, 3:
        with pytest.raises(pyopt.Error, match="out of bounds") as caught:
            execute(parse(lowered), [index, value], signature=signature)
        assert caught.value.location.line == line_of(lowered, "llvm.store")


def test_a_block_that_is_not_aligned_by_hand_has_no_slack():
    body = """%extra = llvm.mlir.constant(64 : i64) : i64  %size = llvm.add %n, %extra : i64
        %p = llvm.call @malloc(%size) : (i64) -> !llvm.ptr
        %q = llvm.getelementptr %p[%n] : (!llvm.ptr, i64) -> !llvm.ptr, i8  llvm.store %n, %q : i64, !llvm.ptr
        %r = llvm.load %q : !llvm.ptr -> i64  llvm.call @free(%p) : (!llvm.ptr) -> ()  return %r : i64"""
    assert evaluate(main(body, "%n: i64", "i64", HEAP), 16) == 16


def test_a_header_before_an_aligned_pointer_is_in_bounds():
    """An allocator that always skips ahead, to keep the block's address there, is no lowered `memref.alloc`."""
    body = """%alignment = llvm.mlir.constant(64 : i64) : i64  %size = llvm.add %n, %alignment : i64
        %p = llvm.call @malloc(%size) : (i64) -> !llvm.ptr  %block = llvm.ptrtoint %p : !llvm.ptr to i64
        %bumped = llvm.add %block, %alignment : i64  %excess = llvm.urem %bumped, %alignment : i64
        %aligned = llvm.sub %bumped, %excess : i64  %q = llvm.inttoptr %aligned : i64 to !llvm.ptr
        %header = llvm.getelementptr %q[-1] : (!llvm.ptr) -> !llvm.ptr, !llvm.ptr
        llvm.store %p, %header : !llvm.ptr, !llvm.ptr  llvm.store %n, %q : i64, !llvm.ptr
        %r = llvm.load %q : !llvm.ptr -> i64  llvm.call @free(%p) : (!llvm.ptr) -> ()  return %r : i64"""
    assert evaluate(main(body, "%n: i64", "i64", HEAP), 16) == 16


@pytest.mark.parametrize("type", ["memref<3xf32>", "memref<3xf32, 1>"])
def test_the_pipeline_hides_no_access_in_the_slack(type):
    body = f"""%m = memref.alloc() {{alignment = 64}} : {type}  linalg.fill ins(%one : f32) outs(%m : {type})
        %x = memref.load %m[%i] : {type}  return %x, %m : f32, {type}"""
    module = transformed(main(body, "%i: index", f"f32, {type}"), "lower-to-llvm-pipeline")
    assert pyopt.run(module, 2)[0] == 1
    with pytest.raises(pyopt.Error, match="out of bounds: read of bytes 12 to 15 in an allocation of 12 bytes"):
        pyopt.run(module, 3)


@pytest.mark.parametrize("shape", ["8xi1", "4xi4", "2xi12", "4xi24", "2x4xtf32"])
def test_scalars_cannot_be_cast_to_packed_lanes(shape):
    body = f"""%v = vector.type_cast %m : memref<{shape}> to memref<vector<{shape}>> // here
        %x = memref.load %v[] : memref<vector<{shape}>>  return %x : vector<{shape}>"""
    text = main(body, f"%m: memref<{shape}>", f"vector<{shape}>")
    assert_faults(text, "packed", np.ones([int(size) for size in shape.split("x")[:-1]], int))
    with pytest.raises(pyopt.Error, match="lays out the elements"):
        transformed(text, "lower-to-llvm-pipeline")


@pytest.mark.parametrize(
    "access",
    [
        "%y = llvm.intr.masked.load %p, %mask, %x {alignment = 1 : i32} : (!llvm.ptr, vector<4xi1>, LANES) -> LANES",
        "llvm.intr.masked.store %x, %p, %mask {alignment = 1 : i32} : LANES, vector<4xi1> into !llvm.ptr",
    ],
)
@pytest.mark.parametrize("lanes", ["vector<4xi4>", "vector<4xi24>"])
def test_a_masked_access_to_packed_lanes_is_refused(access, lanes):
    body = f"""%n = llvm.mlir.constant(16 : i64) : i64  %p = llvm.alloca %n x i8 : (i64) -> !llvm.ptr
        {access.replace("LANES", lanes)} // here
    """
    assert_faults(main(body, f"%x: {lanes}, %mask: vector<4xi1>"), "under a mask", [1, 2, 3, 4], [True, False] * 2)

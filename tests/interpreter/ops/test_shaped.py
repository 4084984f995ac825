"""Tensors, memrefs and what passes between them, against numpy."""

import numpy as np
import pytest

from tests.interpreter.support import assert_faults, evaluate, main

X = np.arange(12, dtype=np.int32).reshape(3, 4)
T, M = "tensor<3x4xi32>", "memref<3x4xi32>"
ANY = "strided<[?, ?], offset: ?>"
NINE = "%nine = arith.constant 9 : i32\n"


def changed(where, value):
    array = X.copy()
    array[where] = value
    return array


TENSOR_CASES = [
    (f"%r = tensor.extract_slice %x[%c2, 1] [1, 2] [1, 2] : {T} to $", "tensor<2xi32>", X[2, 1::2]),
    (
        f"%back = arith.constant -1 : index\n %r = tensor.extract_slice %x[2, 0] [3, %c0] [%back, 1] : {T} to $",
        "tensor<3x?xi32>",
        X[::-1, :0],
    ),
    (
        f"%back = arith.constant -1 : index\n %r = tensor.extract_slice %x[2, 0] [3, 4] [%back, 1] : {T} to $",
        T,
        X[::-1],
    ),
    (
        f"{NINE} %s = tensor.splat %nine : tensor<2xi32>\n %r = tensor.insert_slice %s into %x[0, %c3] [2, 1] [2, 1] : tensor<2xi32> into $",
        T,
        changed(np.s_[::2, 3], 9),
    ),
    (f"{NINE} %r = tensor.insert %nine into %x[%c1, %c2] : $", T, changed((1, 2), 9)),
    (
        f"%f = tensor.collapse_shape %x [[0, 1]] : {T} into tensor<12xi32>\n %r = tensor.expand_shape %f [[0, 1]] output_shape [2, 6] : tensor<12xi32> into $",
        "tensor<2x6xi32>",
        X.reshape(2, 6),
    ),
    (
        f"%n = tensor.dim %x, %c1 : {T}\n %s = tensor.from_elements %n, %c3 : tensor<2xindex>\n %r = tensor.reshape %x(%s) : ({T}, tensor<2xindex>) -> $",
        "tensor<?x?xi32>",
        X.reshape(4, 3),
    ),
    (f"%r = tensor.concat dim(1) %x, %x : ({T}, {T}) -> $", "tensor<3x8xi32>", np.hstack([X, X])),
    (
        f"{NINE} %r = tensor.pad %x low[1, %c0] high[0, 2] {{ ^bb0(%i: index, %j: index): tensor.yield %nine : i32 }} : {T} to $",
        "tensor<4x?xi32>",
        np.pad(X, [(1, 0), (0, 2)], constant_values=9),
    ),
    # The body would be out of bounds anywhere but in the padding.
    (
        f"%r = tensor.pad %x low[0, 0] high[3, 0] {{ ^bb0(%i: index, %j: index): %k = arith.subi %i, %c3 : index %e = tensor.extract %x[%k, %j] : {T} tensor.yield %e : i32 }} : {T} to $",
        "tensor<6x4xi32>",
        np.vstack([X, X]),
    ),
    (
        f"%r = tensor.generate %c4 {{ ^bb0(%i: index, %j: index): %e = scf.execute_region -> i32 {{ %v = tensor.extract %x[%j, %i] : {T} scf.yield %v : i32 }} tensor.yield %e : i32 }} : $",
        "tensor<?x3xi32>",
        X.T,
    ),
    (f"%r = tensor.bitcast %x : {T} to $", "tensor<3x4xf32>", X.view(np.float32)),
    ("%r = arith.constant sparse<[[0, 1], [1, 0]], [5, 7]> : $", "tensor<2x2xi32>", np.int32([[0, 5], [7, 0]])),
    ("%r = arith.constant dense<[-3, 70000]> : $", "tensor<2xi24>", np.int32([-3, 70000])),
    (
        "%v = arith.constant dense<[1, 2]> : vector<2xi32>\n %r = tensor.splat %v : $",
        "tensor<3xvector<2xi32>>",
        np.int32([[1, 2]] * 3),
    ),
    (
        f"%m = bufferization.to_buffer %x : {T} to {M}\n {NINE} memref.store %nine, %m[%c0, %c0] : {M}\n %r = bufferization.alloc_tensor() copy(%x) : $",
        T,
        X,
    ),
    (
        f"{NINE} %e = tensor.empty() : $\n %r = linalg.pack %x padding_value(%nine : i32) outer_dims_perm = [1, 0] inner_dims_pos = [0] inner_tiles = [2] into %e : {T} -> $",
        "tensor<4x2x2xi32>",
        np.pad(X, [(0, 1), (0, 0)], constant_values=9).reshape(2, 2, 4).transpose(2, 0, 1),
    ),
    (
        f"%e = tensor.empty() : $\n %r = linalg.unpack %x inner_dims_pos = [0] inner_tiles = [4] into %e : {T} -> $",
        "tensor<10xi32>",
        X.ravel()[:10],
    ),
]
MEMREF_CASES = [
    (f"%r = arith.bitcast %x : {M} to $", "memref<3x4xf32>", X.view(np.float32)),
    (f"%r = arith.index_cast %x : {M} to $", "memref<3x4xindex>", X.astype(np.int64)),
    (
        f"%v = memref.subview %x[%c1, %c0] [2, 2] [%c1, %c2] : {M} to memref<2x2xi32, {ANY}>\n %r = memref.subview %v[0, 1] [2, 1] [1, 1] : memref<2x2xi32, {ANY}> to $",
        "memref<2xi32, strided<[?], offset: ?>>",
        X[1:, 2],
    ),
    (f"%r = memref.transpose %x (i, j) -> (j, i) : {M} to $", "memref<4x3xi32, strided<[1, 4]>>", X.T),
    (
        f"%r = memref.expand_shape %x [[0], [1, 2]] output_shape [3, 2, 2] : {M} into $",
        "memref<3x2x2xi32>",
        X.reshape(3, 2, 2),
    ),
    (f"%r = memref.collapse_shape %x [[0, 1]] : {M} into $", "memref<12xi32>", X.ravel()),
    (
        f"%u = memref.cast %x : {M} to memref<*xi32>\n %n = memref.rank %u : memref<*xi32>\n %r = memref.reinterpret_cast %u to offset: [%n], sizes: [2], strides: [5] : memref<*xi32> to $",
        "memref<2xi32, strided<[5], offset: ?>>",
        X.ravel()[2:8:5],
    ),
    (
        f"%b, %o, %n:2, %s:2 = memref.extract_strided_metadata %x : {M} -> memref<i32>, index, index, index, index, index\n %r = memref.reinterpret_cast %b to offset: [%o], sizes: [%n#0], strides: [%s#0] : memref<i32> to $",
        "memref<?xi32, strided<[?], offset: ?>>",
        X[:, 0],
    ),
    (
        f"%bytes = memref.alloc() : memref<52xi8>\n %v = memref.view %bytes[%c3][] : memref<52xi8> to {M}\n memref.copy %x, %v : {M} to {M}\n %r = memref.view %bytes[%c3][] : memref<52xi8> to $",
        "memref<4xi16>",
        X.view(np.int16)[0, :4],
    ),
    (
        f"%box = memref.alloca() : memref<1x{M}>\n memref.store %x, %box[%c0] : memref<1x{M}>\n %r = memref.load %box[%c0] : memref<1x$>",
        M,
        X,
    ),
    (
        f"%v = affine.vector_load %x[0, 1] : {M}, vector<3xi32>\n affine.vector_store %v, %x[2, 0] : {M}, vector<3xi32>\n %r = memref.assume_alignment %x, 16 : $",
        M,
        changed(np.s_[2, :3], X[0, 1:]),
    ),
]


@pytest.mark.parametrize(
    ("source", "body", "type", "expected"),
    [(T, *case) for case in TENSOR_CASES] + [(M, *case) for case in MEMREF_CASES],
)
def test_against_numpy(source, body, type, expected):
    text = main(f"{body}\n return %r : $".replace("$", type), f"%x: {source}", type)
    np.testing.assert_array_equal(evaluate(text, X), expected, strict=True)


def test_a_global_keeps_its_contents_within_a_run_only():
    before = """memref.global @count : memref<i32> = dense<5>
    func.func private @bump() -> i32 {
      %one = arith.constant 1 : i32
      %m = memref.get_global @count : memref<i32>
      %old = memref.atomic_rmw addi %one, %m[] : (i32, memref<i32>) -> i32
      return %old : i32
    }"""
    text = main(
        "%a = call @bump() : () -> i32\n %b = call @bump() : () -> i32\n return %a, %b : i32, i32",
        "",
        "i32, i32",
        before,
    )
    assert evaluate(text) == evaluate(text) == (5, 6)


def test_dealloc_frees_each_allocation_once_unless_it_is_retained():
    body = """%a = memref.alloc() : memref<f32>
      %b = memref.alloc() : memref<f32>
      %c = memref.alloca() : memref<f32>
      %owned:2 = bufferization.dealloc (%a, %a, %b, %c : memref<f32>, memref<f32>, memref<f32>, memref<f32>)
        if (%true, %true, %true, %false) retain (%b, %c : memref<f32>, memref<f32>)
      memref.dealloc %b : memref<f32>
      return %owned#0, %owned#1 : i1, i1"""
    assert evaluate(main(body, returns="i1, i1")) == (True, False)


def test_only_contiguous_dimensions_collapse():
    view = f"memref<3x?xi32, {ANY}>"
    body = f"""%v = memref.subview %x[%c0, 0] [3, %n] [%c1, %c1] : {M} to {view}
      %r = memref.collapse_shape %v [[0, 1]] : {view} into memref<?xi32, strided<[?], offset: ?>> // here
      return %r : memref<?xi32, strided<[?], offset: ?>>"""
    text = main(body, f"%x: {M}, %n: index", "memref<?xi32, strided<[?], offset: ?>>")
    assert evaluate(text, X, 1).tolist() == [0, 4, 8]
    assert_faults(text, "not contiguous", X, 2)

"""Buffers that overlap give the right answer on a GPU, or an error."""

import numpy as np
import pytest

import pyopt
from pyopt.interpreter import execute, run
from tests.lowering.gpu.support import assembly, assert_alike, for_gpu, randoms
from tests.support import count, transformed

VIEW = "memref<?xf32, strided<[1], offset: ?>>"


def calling(body):
    """`@main` passes `n` elements of its buffer from `i` and from `j` to a function with this body."""
    return f"""func.func @callee(%a: {VIEW}, %b: {VIEW}) attributes {{no_inline}} {{
      %c0 = arith.constant 0 : index
      {body}
      return
    }}
    func.func @main(%m: memref<16xf32>, %i: index, %j: index, %n: index) {{
      %a = memref.subview %m[%i] [%n] [1] : memref<16xf32> to {VIEW}
      %b = memref.subview %m[%j] [%n] [1] : memref<16xf32> to {VIEW}
      func.call @callee(%a, %b) : ({VIEW}, {VIEW}) -> ()
      return
    }}"""


ADD = f"linalg.add ins(%a, %a : {VIEW}, {VIEW}) outs(%b : {VIEW})"
STORE_THEN_DOUBLE = f"""%one = arith.constant 1.0 : f32
      memref.store %one, %a[%c0] : {VIEW}
      linalg.add ins(%b, %b : {VIEW}, {VIEW}) outs(%b : {VIEW})"""


@pytest.mark.parametrize("body", [ADD, STORE_THEN_DOUBLE])
def test_arguments_that_overlap_are_an_error_at_their_function(body):
    module = for_gpu(calling(body))
    assert_alike(module, calling(body), *randoms(16), 0, 8, 8)
    with pytest.raises(pyopt.Error, match=r"argument [01] of @callee overlaps another") as caught:
        run(module, *randoms(16), 0, 7, 8)
    assert caught.value.location.line == 1


def test_empty_arguments_overlap_nothing():
    text = """func.func @main(%a: memref<?x7xf32>, %b: memref<?x7xf32>) {
      linalg.copy ins(%a : memref<?x7xf32>) outs(%b : memref<?x7xf32>)
      return
    }"""
    assert_alike(for_gpu(text), text, *randoms((0, 7), (0, 7)))
    assert_alike(for_gpu(calling(ADD)), calling(ADD), *randoms(16), 3, 3, 0)


def test_arguments_that_are_only_read_may_overlap():
    body = f"""%n = memref.dim %a, %c0 : {VIEW}
      %sum = memref.alloc(%n) : memref<?xf32>
      linalg.add ins(%a, %b : {VIEW}, {VIEW}) outs(%sum : memref<?xf32>)
      %x = memref.load %sum[%c0] : memref<?xf32>
      vector.print %x : f32
      memref.dealloc %sum : memref<?xf32>"""
    assert_alike(for_gpu(calling(body)), calling(body), *randoms(16), 0, 1, 8)


def test_a_promise_saves_the_test():
    assert not count(for_gpu(calling(ADD), options="assume-disjoint"), "cf.assert")


def test_an_argument_may_be_a_global():
    text = """memref.global "private" @g : memref<4xf32> = dense<1.0>
    func.func @callee(%a: memref<4xf32>) attributes {no_inline} {
      %g = memref.get_global @g : memref<4xf32>
      linalg.add ins(%a, %a : memref<4xf32>, memref<4xf32>) outs(%g : memref<4xf32>)
      return
    }
    func.func @main() {
      %g = memref.get_global @g : memref<4xf32>
      func.call @callee(%g) : (memref<4xf32>) -> ()
      return
    }"""
    with pytest.raises(pyopt.Error, match="@g overlaps another buffer that @callee uses"):
        run(for_gpu(text))


def test_a_callee_does_not_get_two_copies_of_one_buffer():
    text = """func.func @set(%a: memref<4xf32>, %b: memref<?xf32>, %x: f32) attributes {no_inline} {
      affine.store %x, %a[0] : memref<4xf32>
      return
    }
    func.func @main(%m: memref<4xf32>, %x: f32) {
      linalg.add ins(%m, %m : memref<4xf32>, memref<4xf32>) outs(%m : memref<4xf32>)
      %same = memref.subview %m[0] [2] [1] : memref<4xf32> to memref<2xf32, strided<[1]>>
      %cast = memref.cast %same : memref<2xf32, strided<[1]>> to memref<?xf32>
      func.call @set(%m, %cast, %x) : (memref<4xf32>, memref<?xf32>, f32) -> ()
      return
    }"""
    with pytest.raises(pyopt.Error, match="operand 0 of this call overlaps another") as caught:
        run(for_gpu(text), *randoms(4), np.float32(5))
    assert caught.value.location.line == 9


@pytest.mark.parametrize("size", [8, 300])
@pytest.mark.parametrize("payload", ["arith.addf %x, %x : f32", "func.call @twice(%x) : (f32) -> f32"])
def test_an_op_whose_operands_overlap_keeps_the_order_of_its_loops(size, payload):
    view = f"memref<{size}xf32, strided<[1], offset: ?>>"
    text = f"""func.func private @twice(%x: f32) -> f32 attributes {{no_inline}} {{ return %x : f32 }}
    func.func @main(%m: memref<600xf32>, %i: index, %j: index) {{
      %a = memref.subview %m[%i] [{size}] [1] : memref<600xf32> to {view}
      %b = memref.subview %m[%j] [{size}] [1] : memref<600xf32> to {view}
      linalg.map ins(%a : {view}) outs(%b : {view}) (%x: f32, %old: f32) {{
        %y = {payload}
        linalg.yield %y : f32
      }}
      return
    }}"""
    module = for_gpu(text)
    for starts in (1, 0), (0, 5), (0, 300):
        assert_alike(module, text, *randoms(600), *starts)


def test_a_product_in_place():
    text = """func.func @main(%a: memref<8x8xf32>, %b: memref<8x8xf32>) {
      linalg.matmul ins(%a, %b : memref<8x8xf32>, memref<8x8xf32>) outs(%a : memref<8x8xf32>)
      return
    }"""
    assert_alike(for_gpu(text), text, *randoms((8, 8), (8, 8)))


def test_an_output_with_a_stride_of_zero():
    text = """func.func @main(%a: memref<8xf32>, %sum: memref<f32>) {
      %all = memref.reinterpret_cast %sum to offset: [0], sizes: [8], strides: [0] : memref<f32> to memref<8xf32, strided<[0]>>
      linalg.add ins(%a, %all : memref<8xf32>, memref<8xf32, strided<[0]>>) outs(%all : memref<8xf32, strided<[0]>>)
      return
    }"""
    assert_alike(for_gpu(text), text, *randoms(8, ()))


def test_the_arguments_of_a_later_block_may_be_one_buffer():
    text = """func.func @main(%m: memref<8xf32>) {
      cf.br ^next(%m, %m : memref<8xf32>, memref<8xf32>)
    ^next(%a: memref<8xf32>, %b: memref<8xf32>):
      affine.for %i = 0 to 7 {
        %x = affine.load %a[%i] : memref<8xf32>
        affine.store %x, %b[%i + 1] : memref<8xf32>
      }
      return
    }"""
    assert not count(transformed(text, "affine-parallelize{assume-disjoint}"), "affine.parallel")


@pytest.mark.parametrize("own", [False, True])
def test_a_view_of_an_argument_comes_back_as_one(own):
    text = """func.func @row(%m: memref<2x4xf32>, %own: i1) -> memref<?xf32, strided<[1], offset: ?>> attributes {no_inline} {
      linalg.add ins(%m, %m : memref<2x4xf32>, memref<2x4xf32>) outs(%m : memref<2x4xf32>)
      %whole = scf.if %own -> memref<2x4xf32> {
        %new = memref.alloc() : memref<2x4xf32>
        memref.copy %m, %new : memref<2x4xf32> to memref<2x4xf32>
        scf.yield %new : memref<2x4xf32>
      } else {
        scf.yield %m : memref<2x4xf32>
      }
      %row = memref.subview %whole[1, 0] [1, 4] [1, 1] : memref<2x4xf32> to memref<4xf32, strided<[1], offset: 4>>
      %cast = memref.cast %row : memref<4xf32, strided<[1], offset: 4>> to VIEW
      return %cast : VIEW
    }
    func.func @main(%m: memref<2x4xf32>, %own: i1, %x: f32) -> f32 {
      %row = func.call @row(%m, %own) : (memref<2x4xf32>, i1) -> VIEW
      affine.store %x, %row[1] : VIEW
      %y = affine.load %row[2] : VIEW
      scf.if %own {
        %base, %offset, %size, %stride = memref.extract_strided_metadata %row : VIEW -> memref<f32>, index, index, index
        memref.dealloc %base : memref<f32>
      }
      return %y : f32
    }""".replace("VIEW", VIEW)
    assert_alike(for_gpu(text), text, *randoms((2, 4)), own, np.float32(7))


def test_a_column_of_an_argument_comes_back_as_one():
    text = """func.func @main(%m: memref<2x4xf32>) -> memref<2xf32, strided<[4], offset: 1>> {
      linalg.add ins(%m, %m : memref<2x4xf32>, memref<2x4xf32>) outs(%m : memref<2x4xf32>)
      %column = memref.subview %m[0, 1] [2, 1] [1, 1] : memref<2x4xf32> to memref<2xf32, strided<[4], offset: 1>>
      return %column : memref<2xf32, strided<[4], offset: 1>>
    }"""
    assert_alike(for_gpu(text), text, *randoms((2, 4)))


def two_results(first, second):
    """The caller writes through one result, and reads through the other."""
    return f"""func.func @make(%x: f32, %flag: i1) -> (VIEW, VIEW) attributes {{no_inline}} {{
      %a = memref.alloc() : memref<8xf32>
      %b = memref.alloc() : memref<8xf32>
      linalg.fill ins(%x : f32) outs(%a : memref<8xf32>)
      linalg.fill ins(%x : f32) outs(%b : memref<8xf32>)
      %either = arith.select %flag, %a, %b : memref<8xf32>
      %c2 = arith.constant 2 : index
      %c4 = arith.constant 4 : index
      %low = memref.subview {first}[%c2] [%c4] [1] : memref<8xf32> to VIEW
      %high = memref.subview {second}[%c4] [%c4] [1] : memref<8xf32> to VIEW
      return %low, %high : VIEW, VIEW
    }}
    func.func @main(%x: f32, %y: f32, %flag: i1) -> f32 {{
      %low, %high = func.call @make(%x, %flag) : (f32, i1) -> (VIEW, VIEW)
      affine.store %y, %low[2] : VIEW
      %z = affine.load %high[0] : VIEW
      return %z : f32
    }}""".replace("VIEW", VIEW)


def test_two_views_of_a_new_buffer_come_back_as_views_of_one():
    assert execute(for_gpu(two_results("%a", "%a")), [1.0, 2.0, True]).results == [2]


def test_results_that_only_may_overlap_are_tested():
    module = for_gpu(two_results("%a", "%either"))
    assert execute(module, [1.0, 2.0, False]).results == [1]
    with pytest.raises(pyopt.Error, match="result 0 overlaps another result"):
        execute(module, [1.0, 2.0, True])


def test_the_tests_of_arguments_grow_with_their_number():
    def size(n):
        arguments = ", ".join(f"%m{i}: memref<4xf32>" for i in range(n))
        fills = "".join(f"linalg.fill ins(%x : f32) outs(%m{i} : memref<4xf32>)\n" for i in range(n))
        module = for_gpu(f"func.func @main(%x: f32, {arguments}) {{ {fills} return }}")
        assert count(module, "cf.assert") == n
        return len(list(module.walk()))

    assert size(30) < 11 * size(3)


@pytest.mark.parametrize("element", ["i8", "f32"])
def test_a_view_at_some_byte_of_an_argument_is_not_returned(element):
    text = f"""func.func @main(%bytes: memref<16xi8>, %at: index, %x: i8) -> memref<2x{element}> {{
      linalg.fill ins(%x : i8) outs(%bytes : memref<16xi8>)
      %view = memref.view %bytes[%at][] : memref<16xi8> to memref<2x{element}>
      return %view : memref<2x{element}>
    }}"""
    with pytest.raises(pyopt.Error, match="cannot be returned"):
        for_gpu(text)


def test_the_layout_of_a_copy_is_not_reinterpreted():
    text = f"""func.func @main(%a: {VIEW}, %x: f32) {{
      %b = memref.reinterpret_cast %a to offset: [2], sizes: [2], strides: [1] : {VIEW} to memref<2xf32, strided<[1], offset: 2>>
      linalg.fill ins(%x : f32) outs(%b : memref<2xf32, strided<[1], offset: 2>>)
      return
    }}"""
    with pytest.raises(pyopt.Error, match="depends on the layout") as caught:
        for_gpu(text)
    assert caught.value.location.line == 2


def test_a_view_at_any_byte_is_not_loaded_as_if_aligned():
    text = """func.func @main(%bytes: memref<260xi8>, %sums: memref<16xf32>) {
      %c4 = arith.constant 4 : index
      %m = memref.view %bytes[%c4][] : memref<260xi8> to memref<16x4xf32>
      linalg.reduce { arith.addf } ins(%m : memref<16x4xf32>) outs(%sums : memref<16xf32>) dimensions = [1]
      return
    }"""
    assert ".v4." not in assembly(for_gpu(text))


def test_a_tile_of_a_view_at_any_byte_is_not_loaded_as_if_aligned():
    text = """func.func @main(%bytes: memref<8194xi8>, %c: memref<64x64xf32>) {
      %c2 = arith.constant 2 : index
      %flat = memref.view %bytes[%c2][] : memref<8194xi8> to memref<4096xf16>
      %a = memref.expand_shape %flat [[0, 1]] output_shape [64, 64] : memref<4096xf16> into memref<64x64xf16>
      linalg.matmul ins(%a, %a : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf32>)
      return
    }"""
    assert not count(for_gpu(text, options="double-buffer"), "nvvm.cp.async.shared.global")


def test_a_load_after_a_barrier_sees_what_another_thread_stored():
    text = """func.func @main(%m: memref<3xf32>, %out: memref<2xf32>, %x: f32) {
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
                 threads(%t, %ty, %tz) in (%sx = %c2, %sy = %c1, %sz = %c1) {
        %first = memref.load %m[%t] : memref<3xf32>
        gpu.barrier
        %next = arith.addi %t, %c1 : index
        memref.store %x, %m[%next] : memref<3xf32>
        gpu.barrier
        %second = memref.load %m[%t] : memref<3xf32>
        %sum = arith.addf %first, %second : f32
        memref.store %sum, %out[%t] : memref<2xf32>
        gpu.terminator
      }
      return
    }"""
    module = for_gpu(text)
    assert_alike(module, text, *randoms(3, 2), np.float32(3))
    assert "ld.global" in assembly(module).rpartition("bar.sync")[2]


def test_a_buffer_of_a_kernel_cannot_leave_its_loop_through_a_select():
    text = """func.func @main(%m: memref<4xf32>, %flag: i1, %n: index) {
      scf.forall (%i) in (4) {
        %last = affine.for %k = 0 to 3 iter_args(%before = %m) -> memref<4xf32> {
          %new = memref.alloca() : memref<4xf32>
          %x = memref.load %before[%n] : memref<4xf32>
          memref.store %x, %new[%i] : memref<4xf32>
          %next = arith.select %flag, %new, %before : memref<4xf32>
          affine.yield %next : memref<4xf32>
        }
      }
      return
    }"""
    with pytest.raises(pyopt.Error, match="cannot be carried out of its block"):
        for_gpu(text)


@pytest.mark.parametrize("whole", ["%argument", "%new"])
@pytest.mark.parametrize("window", [(1, 2, 2, 2, 1, 2), (2, 4, 3, 2, -1, -3), (0, 0, 0, 5, 1, 1)])
def test_a_strided_view_is_returned(whole, window):
    any_layout = "memref<3x5xi32, strided<[?, ?], offset: ?>>"
    result = "memref<?x?xi32, strided<[?, ?], offset: ?>>"
    text = f"""func.func @window(%argument: {any_layout}, %i: index, %j: index, %m: index, %n: index, %s: index, %t: index) -> {result} {{
      %dense = memref.alloc() : memref<3x5xi32>
      %new = memref.cast %dense : memref<3x5xi32> to {any_layout}
      linalg.add ins(%argument, %argument : {any_layout}, {any_layout}) outs({whole} : {any_layout})
      %view = memref.subview {whole}[%i, %j] [%m, %n] [%s, %t] : {any_layout} to {result}
      return %view : {result}
    }}
    func.func @main(%big: memref<7x11xi32>, %i: index, %j: index, %m: index, %n: index, %s: index, %t: index) -> {result} {{
      %part = memref.subview %big[1, 1] [3, 5] [2, 2] : memref<7x11xi32> to memref<3x5xi32, strided<[22, 2], offset: 12>>
      %any = memref.cast %part : memref<3x5xi32, strided<[22, 2], offset: 12>> to {any_layout}
      %view = call @window(%any, %i, %j, %m, %n, %s, %t) : ({any_layout}, index, index, index, index, index, index) -> {result}
      return %view : {result}
    }}"""
    module = pyopt.parse(text)
    main = module.regions[0].entry.last
    main.detach()  # so that it is not inlined
    pyopt.PassManager.parse("gpu-pipeline").run(module)
    module.regions[0].entry.insert(main, None)
    arguments = [np.arange(77, dtype=np.int32).reshape(7, 11), *window]
    got, wanted = (execute(each, arguments, entry="main").results[0] for each in (module, pyopt.parse(text)))
    np.testing.assert_array_equal(got, wanted)


@pytest.mark.parametrize(
    ("escape", "words"),
    [
        ("memref.store %m, %box[] : memref<memref<4xf32>>", "stores a buffer that kernels use"),
        ("%parts = builtin.unrealized_conversion_cast %m : memref<4xf32> to !llvm.ptr", "gives the host a pointer"),
        (
            """%address = memref.extract_aligned_pointer_as_index %m : memref<4xf32> -> index
            %integer = arith.index_cast %address : index to i64
            %parts = llvm.inttoptr %integer : i64 to !llvm.ptr""",
            "gives the host a pointer",
        ),
    ],
)
def test_the_host_gets_no_pointer_to_the_device(escape, words):
    write = "llvm.store %x, %parts : f32, !llvm.ptr" if "%parts" in escape else ""
    text = f"""func.func @main(%m: memref<4xf32>, %box: memref<memref<4xf32>>, %x: f32) {{
      linalg.fill ins(%x : f32) outs(%m : memref<4xf32>)
      {escape}
      {write}
      return
    }}"""
    with pytest.raises(pyopt.Error, match=words):
        for_gpu(text)
